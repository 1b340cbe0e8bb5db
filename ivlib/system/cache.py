"""What ivlib keeps in the cache's folder. The folder may hold other things, so entries are known by their form."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ivlib.files import cache_dir
from ivlib.system import store


def contents() -> dict[str, list[Path]]:
    """The files and folders of each kind that ivlib wrote."""

    def named(folder: str, pattern: str) -> list[Path]:
        return [path for path in (cache_dir() / folder).glob("*") if re.fullmatch(pattern, path.name)]

    return {
        "results": store.folders(),
        "simulated audio": named("audio", r"(demo|librispeech)[\w-]*-[0-9a-f]{16}(\.lock)?"),
        "downloads": named("downloads", r"(dev|test)-(clean|other)(\.tar\.gz)?|\.partial-[0-9a-f]{32}"),
    }


def size(paths: Iterable[Path]) -> int:
    """The bytes in these files and folders."""
    total = 0
    for path in paths:
        for file in [path, *path.rglob("*")]:
            with suppress(FileNotFoundError):  # another run may be tidying up
                total += file.stat().st_size * file.is_file()
    return total


def clear() -> None:
    """Remove all that can be computed again. Downloads stay, since they would need the network."""
    found = contents()
    for folder in found["results"]:
        store.discard(folder / "arrays")
    for path in found["simulated audio"]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
