"""Any corpus as a manifest: a table with a row for each recording, and the columns in `columns.py`."""

import zipfile
from pathlib import Path
from typing import Protocol

import pandas as pd

from ivlib.corpora.audio import CHANNELS, SUFFIXES
from ivlib.corpora.columns import checked
from ivlib.corpora.folders import read_tree
from ivlib.corpora.kaldi import read_kaldi, read_kaldi_vectors
from ivlib.corpora.nist import is_sre10, read_sre10
from ivlib.corpora.spreadsheets import read_manifest, write_manifest
from ivlib.corpora.vectors import read_archive
from ivlib.errors import InputError

__all__ = ["Corpus", "as_manifest", "read_corpus", "write_manifest"]

VECTOR_LISTS = ("xvector.scp", "ivector.scp")


class Embedded(Protocol):
    """The result of a model's `embed`."""

    def as_manifest(self) -> pd.DataFrame: ...


type Corpus = str | Path | pd.DataFrame | Embedded


def read_corpus(path: str | Path, channel: str = "") -> pd.DataFrame:
    """Read a CSV manifest, a folder of audio, stored vectors, or Kaldi's or NIST's folder. No audio is decoded.

    `channel`, A or B, applies to the recordings for which the corpus names none.
    """
    path, channel = Path(path).expanduser(), channel.upper()
    if channel not in ("", *CHANNELS):
        raise InputError(f"the channel must be A or B; got {channel!r}")
    manifest = _read_folder(path) if path.is_dir() else _read_file(path)
    return manifest.assign(channel=manifest["channel"].replace("", channel))


def as_manifest(corpus: Corpus) -> pd.DataFrame:
    """A manifest from a corpus's path, from a table with some of a manifest's columns, or from embeddings."""
    if isinstance(corpus, str | Path):
        return read_corpus(corpus)
    if not isinstance(corpus, pd.DataFrame) and not hasattr(corpus, "as_manifest"):
        raise InputError(f"a corpus is a path, a pandas table or the result of `embed`; got {type(corpus).__name__}")
    table = corpus if isinstance(corpus, pd.DataFrame) else corpus.as_manifest()
    if not {"path", "vector"} & set(table):
        raise InputError(f"the table needs a column `path` or `vector`; it has {', '.join(map(str, table))}")
    table = table if "sex" in table else table.rename(columns={"gender": "sex"})
    return checked(table.reset_index(drop=True), "the table", "row")


def _read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        raise InputError(f"{path}: a corpus is a folder or a manifest, not one audio file")
    if suffix == ".ark" or path.name == "wav.scp":
        raise InputError(f"{path}: give {'its .scp file' if suffix == '.ark' else 'its folder'} as the corpus")
    if suffix == ".npz" or (not suffix and zipfile.is_zipfile(path)):
        return read_archive(path)
    return read_kaldi_vectors(path) if suffix == ".scp" else read_manifest(path)


def _read_folder(folder: Path) -> pd.DataFrame:
    if (folder / "wav.scp").exists():
        return read_kaldi(folder)
    lists = [folder / name for name in VECTOR_LISTS if (folder / name).exists()]
    if len(lists) > 1:
        raise InputError(f"{folder}: holds both {' and '.join(VECTOR_LISTS)}; give one of those files as the corpus")
    if lists:
        return read_kaldi_vectors(lists[0])
    return read_sre10(folder)[0] if is_sre10(folder) else read_tree(folder)
