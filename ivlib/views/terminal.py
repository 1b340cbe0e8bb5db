"""What every command owes its user: plain messages on standard error, and outputs checked before the long work."""

import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from ivlib.errors import InputError
from ivlib.files import cache_dir

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # all but the new line

log = logging.getLogger("ivlib")


def printable(text: str) -> str:
    """Spell out control characters, so that no id or file name can command the terminal."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


class _PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(printable(record.getMessage()), err=True)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show ivlib's log, and turn each fault that a user can put right into a message and the exit status 1."""
    handler, level = _PlainLines(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except BrokenPipeError:
        raise  # a reader such as `head` has seen enough, and typer ends quietly
    except (InputError, OSError, MemoryError) as error:
        log.error("Error: %s", _describe(error))
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _describe(error: Exception) -> str:
    resume = "Finished stages are kept, so the same command goes on from there."
    if isinstance(error, MemoryError):
        return f"out of memory; try fewer --jobs or a smaller model. {resume}"
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        is_elsewhere = error.filename and not Path(str(error.filename)).resolve().is_relative_to(cache_dir())
        cache = "" if is_elsewhere else f" The cache is in {cache_dir()}; IVLIB_CACHE moves it."
        return f"{place}{error.strerror or error}\n{resume}{cache}"
    return str(error)


def writable(path: Path, inputs: Iterable[Path | str]) -> Path:
    """Where an output will really go, once it is known that it can be written and would replace no input."""
    target = Path(os.path.realpath(path))
    try:
        if path.exists():
            if not path.is_file():
                raise InputError(f"{path}: the output must be an ordinary file, not a folder, a device or a pipe")
            if any(os.path.exists(source) and path.samefile(source) for source in inputs):
                raise InputError(f"{path}: the output would replace one of the inputs; choose another name")
            path.open("ab").close()
        tempfile.TemporaryFile(dir=next(folder for folder in target.parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    return target
