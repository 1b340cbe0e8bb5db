"""Writing i-vectors: as a NumPy archive, or as Kaldi's ark and scp."""

import io
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ivlib.errors import InputError
from ivlib.files import atomic

KALDI_SUFFIXES = (".ark", ".scp")


def vector_files(path: Path, ids: Iterable[str]) -> list[Path]:
    """The files that `write_vectors` would write, once it is known that their format can hold these ids."""
    if path.suffix.lower() not in KALDI_SUFFIXES:
        return [path]
    if not find_spec("kaldiio"):
        raise InputError(f"{path}: ark and scp files need the kaldiio package: pip install kaldiio")
    for name in ids:
        if " " in name or not name.isprintable():
            raise InputError(f"{path}: Kaldi's ids cannot hold spaces or control characters, as {name!r} does")
    return [path if path.suffix.lower() == suffix else path.with_suffix(suffix) for suffix in KALDI_SUFFIXES]


def write_vectors(path: Path, ids: Sequence[str], vectors: NDArray[np.floating]) -> None:
    """Write a vector or a matrix for each id, atomically. A name that ends in .ark or .scp gives both those files."""
    files = [file.resolve() for file in vector_files(path, ids)]
    if len(files) == 1:
        with atomic(files[0]) as scratch, scratch.open("wb") as file:
            np.savez(file, ids=np.array(ids, str), ivectors=vectors)
        return
    import kaldiio

    ark, scp = files
    index = io.StringIO()
    with atomic(scp) as scp_scratch, atomic(ark) as ark_scratch:
        kaldiio.save_ark(str(ark_scratch), dict(zip(ids, vectors, strict=True)), scp=index)
        scp_scratch.write_text(index.getvalue().replace(str(ark_scratch), str(ark)), encoding="utf-8", newline="\n")
