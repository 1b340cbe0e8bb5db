"""Where files live, and how they are written so that none is ever seen half done."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The folder of everything that can be computed again. IVLIB_CACHE moves it.

    If the usual one cannot be written, a temporary one serves this process and its children.
    """
    if not os.environ.get("IVLIB_CACHE"):
        usual = Path(platformdirs.user_cache_dir("ivlib")).absolute()
        existing = next(folder for folder in (usual, *usual.parents) if os.path.exists(folder))
        if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
            return usual.resolve()
        os.environ["IVLIB_CACHE"] = tempfile.mkdtemp(prefix="ivlib-")
        atexit.register(shutil.rmtree, os.environ["IVLIB_CACHE"], ignore_errors=True)
    return Path(os.environ["IVLIB_CACHE"]).expanduser().resolve()


def bundled(name: str) -> Path:
    """The `notebooks` or `data_manifests` folder: inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Yield a scratch name for a file or folder, which takes the place of `path` only if the block succeeds.

    A fault in writing it, such as a full disk, names `path`.
    """
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    scratch = Path(f"{folder}/.partial-{os.urandom(16).hex()}{os.path.splitext(path)[1]}")
    try:
        yield scratch
        scratch.replace(path)
    except BaseException as error:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno and str(error.filename) in ("None", str(scratch)):
            error.filename = str(path)
        raise
