"""Any corpus as a manifest: a table with a row for each recording, and the columns in `columns.py`."""

from pathlib import Path

import pandas as pd

from ivlib.corpora.audio import CHANNELS, SUFFIXES, Recording
from ivlib.corpora.columns import complete
from ivlib.corpora.folders import read_kaldi, read_tree
from ivlib.corpora.nist import is_sre10, read_sre10
from ivlib.corpora.spreadsheets import read_manifest, write_manifest
from ivlib.errors import InputError

__all__ = ["complete", "read_corpus", "recordings", "write_manifest"]


def read_corpus(path: str | Path, channel: str = "") -> pd.DataFrame:
    """Read a CSV manifest, a folder of audio, a Kaldi data folder or NIST SRE 2010's folder. No audio is opened.

    `channel`, A or B, applies to the recordings for which the corpus names none.
    """
    path, channel = Path(path).expanduser(), channel.upper()
    if channel not in ("", *CHANNELS):
        raise InputError(f"the channel must be A or B; got {channel!r}")
    if not path.is_dir():
        if path.suffix.lower() in SUFFIXES:
            raise InputError(f"{path}: a corpus is a folder or a manifest, not one audio file")
        manifest = read_manifest(path)
    elif (path / "wav.scp").exists():
        manifest = read_kaldi(path)
    elif is_sre10(path):
        manifest, _ = read_sre10(path)
    else:
        manifest = read_tree(path)
    return manifest.assign(channel=manifest["channel"].replace("", channel))


def recordings(manifest: pd.DataFrame) -> list[Recording]:
    """What `audio.load` needs of each row. `voice_speed` only labels a file, so each plays at speed 1."""
    return list(map(Recording, *(manifest[name].tolist() for name in ("id", "path", "channel", "start", "end"))))
