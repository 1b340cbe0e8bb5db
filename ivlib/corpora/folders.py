"""A corpus that is a tree of audio files."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ivlib.corpora.audio import SUFFIXES
from ivlib.corpora.columns import DOUBT, complete
from ivlib.corpora.names import as_text
from ivlib.errors import InputError

FEW = 3  # so many top folders that share more subfolders than this may be conditions, and not people


def read_tree(folder: Path) -> pd.DataFrame:
    """Audio laid out as `file`, `speaker/file` or `speaker/session/file`, sorted by name."""
    root = str(folder.resolve())
    files = list(_walk(root, (), frozenset()))
    if not files:
        raise InputError(f"{folder}: holds no audio files ({', '.join(SUFFIXES)})")
    deepest = max(files, key=len)
    wrappers = max(len(deepest) - 3, 0)
    if any(parts[:wrappers] != deepest[:wrappers] for parts in files):
        raise InputError(
            f"{folder}: cannot tell which folder of {'/'.join(deepest)} is the speaker; "
            "give a folder laid out as speaker/session/file, or a manifest"
        )
    rows = [
        ("/".join(parts), os.path.join(as_text(root), *parts), *(*parts[wrappers:-1], "", "")[:2]) for parts in files
    ]
    frame = pd.DataFrame(rows, columns=["id", "path", "speaker", "session"])
    nested = frame[frame["session"] != ""]
    tops, spread = nested["speaker"].unique(), nested.groupby("session")["speaker"].nunique()
    if len(tops) <= FEW < len(shared := spread.index[spread > 1]):
        doubt = (
            f"{as_text(str(folder))}: read as speaker/session/file, this tree has only the speakers {', '.join(tops)}, "
            f"and they share {len(shared)} sessions, such as {', '.join(shared[:3])}. Those may be the real speakers. "
            "To state which, give a CSV manifest with the columns path, speaker and session"
        )
        frame = frame.assign(speaker="", session="", **{DOUBT: doubt})
    return complete(frame)


def _walk(folder: str, parts: tuple[str, ...], above: frozenset[str]) -> Iterator[tuple[str, ...]]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror})") from None
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, (*parts, as_text(entry.name)), above | {real})
        elif entry.name.lower().endswith(SUFFIXES):
            yield (*parts, as_text(entry.name))
