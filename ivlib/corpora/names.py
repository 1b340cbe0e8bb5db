"""File names and ids as text. A name may not be UTF-8, and an accent can be stored in two ways."""

import os
import unicodedata
from contextlib import suppress
from functools import lru_cache


def as_text(name: str) -> str:
    r"""A name that a table can hold: a byte that is not UTF-8 is spelt out, as in `caf\xe9.wav`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def composed(name: str) -> str:
    """The one spelling under which names are compared."""
    return unicodedata.normalize("NFC", as_text(name))


def on_disk(path: str) -> str:
    """The path as the file system spells it, or as it is if there is no such file."""
    if (path.isascii() and "\\x" not in path) or os.path.exists(path):
        return path
    folder, name = os.path.split(path)
    with suppress(OSError, ValueError):
        folder = on_disk(folder) if folder != path else folder
        name = _spellings(folder or ".", os.stat(folder or ".").st_mtime_ns).get(composed(name), name)
    return os.path.join(folder, name)


@lru_cache(maxsize=256)
def _spellings(folder: str, changed: int) -> dict[str, str]:
    return {composed(name): name for name in os.listdir(folder)}
