"""The clean sessions of a built-in corpus, written once into the cache as WAV files. Their copies are never written."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import soxr
import xxhash
from filelock import FileLock
from numpy.typing import NDArray

from ivlib.files import atomic, cache_dir

RATE = 8000

# From (speaker, session, seconds) to at least that much of the session's speech, and its rate.
Reader = Callable[[str, str, float], tuple[NDArray[np.float32], int]]
Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]  # such as `map`, or a pool of workers'


def session_files(name: str, stretches: pd.DataFrame, read: Reader, stamp: str, mapper: Mapper) -> pd.Series:
    """The file that holds each stretch: a row with a speaker, a session and an end. Missing files are made first.

    `stamp` must change whenever `read` would give other speech.
    """
    files = stretches["speaker"] + "-" + stretches["session"] + ".wav"
    sessions = stretches.groupby(files).agg({"speaker": "first", "session": "first", "end": "max"})
    inputs = [Path(__file__).read_text(encoding="utf-8"), sessions.to_csv(), stamp]
    folder = cache_dir() / "audio" / f"{name}-{hashlib.sha256(chr(0).join(inputs).encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)

    def write(session: Any) -> None:
        speech, rate = read(session.speaker, session.session, session.end)
        samples = soxr.resample(speech[: round(session.end * rate)], rate, RATE)
        wav = io.BytesIO()  # libsndfile would wait for the disk after each file, and hide the cause if it were full
        soundfile.write(wav, np.rint(samples.clip(-1, 1) * 32767).astype(np.int16), RATE, format="WAV")
        with atomic(folder / session.Index) as scratch:
            scratch.write_bytes(wav.getvalue() + xxhash.xxh3_64_digest(wav.getbuffer()))

    with FileLock(folder.with_suffix(".lock")):
        for abandoned in folder.glob(".*"):  # half written by a run that was killed
            abandoned.unlink()
        list(mapper(write, [one for one in sessions.itertuples() if not _is_whole(folder / one.Index)]))
    return f"{folder}{os.sep}" + files


def _is_whole(path: Path) -> bool:
    """A session's file ends in its checksum, which readers of WAV pass over."""
    data = memoryview(path.read_bytes() if path.is_file() else b"")
    return xxhash.xxh3_64_digest(data[:-8]) == data[-8:]
