"""The store: every costly result, as a file of arrays named by a hash of all that went into it.

A file is a line of JSON with each array's name, type, shape and checksum, and then the arrays' bytes. It opens in
microseconds, so a recording can have a file of its own. A damaged entry counts as missing, and is computed again.
"""

import errno
import hashlib
import json
import math
import os
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray
lazy from filelock import FileLock

from ivlib.files import atomic, cache_dir

Arrays = Mapping[str, NDArray[Any]]

ALIGNMENT = 16  # bytes; the header is padded to a multiple of it


@cache
def code(*patterns: str) -> str:
    """A hash of modules, such as "numerics/vad". A stage puts its code among its inputs, so an edit is never missed."""
    package = Path(__file__).parents[1]
    paths = [*sorted(package.glob(f"{pattern}.py")) for pattern in ("system/store", *patterns)]
    return digest(*(path.read_bytes() for path in paths))


def digest(*inputs: object) -> str:
    """A hash of arrays, and of values whose `repr` says all about them."""
    hashed = hashlib.sha256()
    for value in inputs:
        if isinstance(value, np.ndarray):
            hashed.update(np.ascontiguousarray(value.astype(str) if value.dtype == object else value).data)
            value = value.shape
        hashed.update(value if isinstance(value, bytes) else ascii(value).encode() + b"\0")
    return hashed.hexdigest()[:32]


def entry(stage: str, *inputs: object) -> str:
    """The name under which a stage keeps its result for these inputs."""
    return f"{stage}/{digest(*inputs)}"


def _bytes(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _checksum(key: str, array: NDArray[Any]) -> int:
    return xxhash.xxh3_64_intdigest(_bytes(array), zlib.crc32(f"{key} {array.dtype.str} {array.shape}".encode()))


class Store:
    """Entries in the cache's folder, which several processes can share."""

    def __init__(self, folder: str = "") -> None:
        self.folder = folder or str(cache_dir() / "store")

    def has(self, name: str) -> bool:
        return self.find(name) is not None

    def find(self, name: str, start: str = "") -> Arrays | None:
        """An entry's arrays, or those whose names so `start`. None if it is missing or damaged."""
        arrays = {}
        try:
            with open(self._path(name), "rb") as file:
                for key, kind, shape, checksum in json.loads(file.readline()):
                    if not key.startswith(start):
                        file.seek(math.prod(shape) * np.dtype(kind).itemsize, os.SEEK_CUR)
                        continue
                    array = arrays[key] = np.empty(shape, kind)
                    if file.readinto(_bytes(array)) < array.nbytes or _checksum(key, array) != checksum:
                        return None
        except FileNotFoundError, ValueError, TypeError, SyntaxError:  # NumPy parses some types as Python does
            return None
        return arrays

    def read(self, name: str) -> Arrays:
        """An entry that this run has made or found."""
        if (arrays := self.find(name)) is None:
            raise FileNotFoundError(errno.ENOENT, "it was removed or damaged during the run", self._path(name))
        return arrays

    def mapped(self, name: str) -> Arrays:
        """An entry of one array, which `ensure` has just checked. Only the pages in use are read."""
        with open(self._path(name), "rb") as file:
            ((key, kind, shape, _),) = json.loads(header := file.readline())
            return {key: np.memmap(file, kind, "r", len(header), tuple(shape))}

    def write(self, name: str, arrays: Arrays) -> None:
        arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        header = json.dumps([(key, one.dtype.str, one.shape, _checksum(key, one)) for key, one in arrays.items()])
        with atomic(self._path(name)) as scratch, open(scratch, "wb") as file:
            file.write(f"{header}{' ' * (-(len(header) + 1) % ALIGNMENT)}\n".encode())
            file.writelines(map(_bytes, arrays.values()))

    def ensure(self, name: str, compute: Callable[[], Arrays]) -> str:
        """Compute and write an entry, unless it exists. Of several processes, one computes and the rest wait."""
        if not self.has(name):
            with self.locked(name):
                if not self.has(name):
                    self.write(name, compute())
        return name

    def ensure_by_steps(self, name: str, compute: Callable[[], Arrays], steps: list[str]) -> Arrays:
        """The arrays of an entry. The steps that lead to it are kept until it is written, so a killed run resumes."""
        self.ensure(name, compute)
        for step in steps:
            self.discard(step)
        return self.read(name)

    def locked(self, name: str) -> AbstractContextManager[Any]:
        """A lock that one process or thread holds at a time."""
        return FileLock(f"{self.folder}/{name}.lock")

    def discard(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}.arrays"


class Memory(Store):
    """A store that leaves nothing on disk, for recordings that are heard once."""

    def __init__(self) -> None:
        self.entries: dict[str, Arrays] = {}

    def find(self, name: str, start: str = "") -> Arrays | None:
        arrays = self.entries.get(name)
        return arrays and {key: array for key, array in arrays.items() if key.startswith(start)}

    def write(self, name: str, arrays: Arrays) -> None:
        self.entries[name] = arrays

    def locked(self, name: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def discard(self, name: str) -> None:
        self.entries.pop(name, None)
