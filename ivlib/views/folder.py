"""A folder of results. It keeps a record of what studies wrote there, so that nothing else is ever replaced."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ivlib.errors import InputError
from ivlib.files import atomic
from ivlib.system.store import Store, entry

RECORD = ".ivlib-study.json"
INDEX = "index.html"
FIGURE_SUFFIXES = (".png", ".pdf", ".csv")
LINK = re.compile(rb"""<a href=['"](?P<file>[^'"#]+)[^>]*>(?P<text>.*?)</a>""")


def file_names(outputs: Iterable[str]) -> list[str]:
    """The files of a notebook's outputs. A name with no suffix is a figure's, which has three."""
    return [name + suffix for name in outputs for suffix in ([""] if Path(name).suffix else FIGURE_SUFFIXES)]


class Folder:
    """The record holds a hash of each file as it was written, and what the report's front page says of each page."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()

    def locked(self) -> AbstractContextManager[Any]:
        """To hold from reading the record to publishing."""
        return Store().locked(entry("folders", str(self.path)))

    def record(self) -> dict[str, dict[str, Any]]:
        try:
            record = json.loads((self.path / RECORD).read_bytes())
            return {part: dict(record[part]) for part in ("files", "pages")}
        except FileNotFoundError, NotADirectoryError:
            return {"files": {}, "pages": {}}
        except ValueError, KeyError, TypeError:
            raise InputError(f"{self.path / RECORD}: is damaged; choose another folder for the results") from None

    def check(self, names: Iterable[str]) -> None:
        """Refuse, if any of these files is there and is not as a study left it."""
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{self.path}: the results need a folder that can be written")
        hashes = self.record()["files"]
        theirs = [name for name in names if os.path.lexists(self.path / name) and not self._is_ours(name, hashes)]
        if theirs:
            listed = ", ".join(theirs[:5]) + (f" and {len(theirs) - 5} more" if len(theirs) > 5 else "")
            raise InputError(
                f"{self.path} holds {listed}, which a study did not write, or which changed since. Nothing was "
                "replaced. Choose another folder with --out, or move that"
            )

    def publish(self, files: Mapping[str, bytes], pages: Mapping[str, Any] | None = None) -> None:
        """Write the files, all or none, and record them.

        `pages` become the report's latest, and what their earlier runs wrote is removed, unless someone changed it.
        """
        self.check(files)
        record, pages = self.record(), pages or {}
        hashes = record["files"]
        replaced = [record["pages"].pop(name) for name in pages if name in record["pages"]]
        outdated = [name for page in replaced for name in page["files"] if name not in files]
        gone = [name for name in outdated if self._is_ours(name, hashes)]
        changed = {name for name, data in files.items() if _hash(data) != hashes.get(name)}
        for page in record["pages"].values():
            page["files"] = [name for name in page["files"] if name not in changed]
        record["pages"] |= pages
        files = {**files, **self._pages_with_true_links(files, record)}
        hashes |= {name: _hash(data) for name, data in files.items()}
        with ExitStack() as written:
            for name, data in {RECORD: json.dumps(record).encode(), **files}.items():
                written.enter_context(atomic(self.path / name)).write_bytes(data)
        for name in gone:
            (self.path / name).unlink()

    def _pages_with_true_links(self, new: Mapping[str, bytes], record: Mapping[str, Any]) -> dict[str, bytes]:
        """The pages that must lose a link: its file was deleted, or now holds the result of a later run by hand."""
        pages = [INDEX, *(f"{name}.html" for name in record["pages"])]
        listed = [*pages, *(name for page in record["pages"].values() for name in page["files"])]
        lost = record["files"].keys() - {name for name in listed if name in new or (self.path / name).exists()}

        def true_link(link: re.Match[bytes]) -> bytes:
            return link["text"] + b" (since replaced or deleted)" if unquote(link["file"]) in lost else link[0]

        texts = {name: (self.path / name).read_bytes() for name in pages if self._is_ours(name, record["files"])}
        texts |= {name: new[name] for name in pages if name in new}
        return {name: true for name, text in texts.items() if (true := LINK.sub(true_link, text)) != text}

    def _is_ours(self, name: str, hashes: Mapping[str, str]) -> bool:
        path = self.path / name
        inside = path.resolve().is_relative_to(self.path) and not path.is_symlink()
        return inside and path.is_file() and _hash(path.read_bytes()) == hashes.get(name)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
