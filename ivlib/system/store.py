"""The store: every costly result, as a folder of arrays named by a hash of all that went into it."""

import hashlib
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ivlib.files import atomic, cache_dir

Arrays = Mapping[str, NDArray[Any]]

# The code that stored results depend on. A change to any of it starts a new set of entries.
SOURCES = {
    "corpora": "audio",
    "numerics": "arrays spectra vad features alignment ubm packed total_variability partitioning",
    "system": "speech extraction em",
}

_parsing = threading.Lock()  # NumPy reads a header with `ast`, which some Python releases cannot run in two threads


@cache
def _source_hash() -> bytes:
    package = Path(__file__).parents[1]
    paths = [package / layer / f"{name}.py" for layer, names in SOURCES.items() for name in names.split()]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def entry(stage: str, *inputs: object) -> Path:
    """Where a stage keeps its result for these inputs: arrays, or values whose `repr` says all about them."""
    digest = hashlib.sha256(_source_hash())
    for value in inputs:
        if isinstance(value, np.ndarray):
            digest.update(np.ascontiguousarray(value).data)
            value = value.shape
        digest.update(ascii(value).encode() + b"\0")
    return cache_dir() / "store" / stage / digest.hexdigest()[:32] / "arrays"


def key(path: Path) -> str:
    """The hash that names an entry, for use as an input of a later stage."""
    return path.parent.name


def ensure(path: Path, compute: Callable[[], Arrays]) -> Path:
    """Compute and write an entry, unless it exists. Of several processes that ask, one computes and the rest wait."""
    if not path.exists():
        with locked(path):
            if not path.exists():
                for abandoned in path.parent.glob(".partial-*"):
                    shutil.rmtree(abandoned)
                arrays = compute()
                with atomic(path) as scratch:
                    scratch.mkdir()
                    for name, array in arrays.items():
                        _write(scratch / f"{name}.npy", array)
    return path


def locked(path: Path) -> FileLock:
    """An entry's lock, which one process or thread holds at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name("lock"))


def _write(path: Path, array: NDArray[Any]) -> None:
    """Given a real file, NumPy can cut an array short on a full disk and raise nothing. So it gets only `write`."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def read(path: Path, name: str) -> NDArray[Any]:
    """One array of an entry, mapped from disk, so that only the pages in use take memory."""
    with _parsing:
        return np.asarray(np.load(path / f"{name}.npy", mmap_mode="c"))


def discard(path: Path) -> None:
    """Remove an entry. It goes out of sight first, so that a kill cannot leave half of it."""
    with suppress(FileNotFoundError):  # it is gone, or another process is removing it
        path.rename(path.with_name(f".partial-{uuid.uuid4().hex}"))
    with suppress(FileNotFoundError):
        shutil.rmtree(path.parent)


def folders() -> list[Path]:
    """The folder of each entry, finished or not. Whatever else lies among them is not the store's."""
    return [
        folder
        for folder in (cache_dir() / "store").glob("*/" + "[0-9a-f]" * 32)
        if folder.is_dir() and all(re.fullmatch(r"arrays|lock|\.partial-\w+", part.name) for part in folder.iterdir())
    ]
