"""Simulated recordings, rendered once into the cache as ordinary WAV files."""

import hashlib
import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from ivlib.files import atomic, bundled, cache_dir

RATE = 8000
CLEAN = "none"  # in the place of a microphone: the speech as it is
PLAN = ["id", "speaker", "session", "source_start", "source_end", "voice_speed", "microphone"]

# From (speaker, session, seconds) to at least that much of the session's speech, and its rate.
Reader = Callable[[str, str, float], tuple[NDArray[np.float32], int]]


def render(name: str, plan: pd.DataFrame, read: Reader, stamp: str) -> pd.Series:
    """The path of each recording of `plan`, which has the columns PLAN. Those that the cache lacks are made first.

    `stamp` must change whenever `read` would give other speech.
    """
    recipe, code = bundled("data_manifests") / "channels.csv", Path(__file__)
    texts = [path.read_text(encoding="utf-8") for path in (recipe, code, code.with_name("channels.py"))]
    key = hashlib.sha256("\0".join([*texts, plan[PLAN].to_csv(index=False), stamp]).encode()).hexdigest()
    folder = cache_dir() / "audio" / f"{name}-{key[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    files = plan["id"] + ".wav"
    with FileLock(folder.with_suffix(".lock")):
        missing = plan[~files.isin(os.listdir(folder))]
        if len(missing):
            for abandoned in folder.glob(".*"):  # half written by a run that was killed
                abandoned.unlink()
            _make(name, missing, read, pd.read_csv(recipe), folder)
    return f"{folder}{os.sep}" + files


def _make(name: str, plan: pd.DataFrame, read: Reader, recipe: pd.DataFrame, folder: Path) -> None:
    # Slow to import, and a full cache needs neither.
    from joblib import cpu_count

    from ivlib.corpora.channels import build_channel

    channels = {row.microphone: build_channel(row, RATE) for row in recipe.itertuples()}
    codings = {CLEAN: "PCM_16"} | dict(zip(recipe["microphone"], recipe["coding"], strict=True))

    def make_session(rows: list) -> int:
        speech, rate = read(rows[0].speaker, rows[0].session, max(row.source_end for row in rows))
        played = {}
        for row in rows:
            cut = round(row.source_start * rate), round(row.source_end * rate), row.voice_speed
            if cut not in played:
                played[cut] = soxr.resample(speech[cut[0] : cut[1]], rate * row.voice_speed, RATE)
            heard = played[cut] if row.microphone == CLEAN else channels[row.microphone].record(played[cut], row.id)
            _write(folder / f"{row.id}.wav", heard, codings[row.microphone])
        return len(rows)

    sessions: dict[tuple, list] = {}
    for row in plan[PLAN].itertuples():
        sessions.setdefault((row.speaker, row.session), []).append(row)
    with (
        tqdm(total=len(plan), desc=f"Rendering {name}", unit="file", leave=False) as progress,
        ThreadPoolExecutor(cpu_count()) as pool,
    ):
        for made in pool.map(make_session, sessions.values()):
            progress.update(made)


def _write(path: Path, samples: NDArray[np.float32], coding: str) -> None:
    wav = io.BytesIO()  # libsndfile would wait for the disk after each file, and hide the cause if it were full
    soundfile.write(wav, np.rint(samples.clip(-1, 1) * 32767).astype(np.int16), RATE, coding, format="WAV")
    with atomic(path) as scratch:
        scratch.write_bytes(wav.getbuffer())
