"""Recordings in rough conditions, made from waveforms. Training's simulation works on spectra, and shares nothing."""

import io
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyroomacoustics as pra
import soundfile
import soxr
from scipy import signal

from ivlib.corpora.audio import Recording, load
from ivlib.numerics.arrays import Floats

RATE = 16000
ROOMS = 90
SHARED_ROOMS = 4
# The version of each side of a trial, in each condition.
CONDITIONS = [
    *(("clean", version) for version in ("clean", "short", "room")),
    *(("room", "room"), ("shared", "shared"), ("clean", "phone"), ("phone", "phone")),
]


def write_versions(
    test: pd.DataFrame, trials: pd.DataFrame, noises: list[Path], folder: Path, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write every version of the recordings. Gives their manifest, and the trials with the `condition` of each.

    A shared trial has both sides in one of SHARED_ROOMS, so that no single room or noise decides the result.
    """
    rng = np.random.default_rng(seed)
    shared_noises = rng.choice(len(noises), SHARED_ROOMS, replace=False)
    places = dict(zip(test["id"], rng.integers(SHARED_ROOMS, size=len(test)), strict=True))

    def in_a_room(speech: Floats, key: str) -> Floats:
        return heard_in(speech, room(seed, rng.integers(ROOMS)), noise(rng.choice(noises)), rng.uniform(5, 20), rng)

    def in_a_shared_room(speech: Floats, key: str) -> Floats:
        return heard_in(speech, room(seed, ROOMS + places[key]), noise(noises[shared_noises[places[key]]]), 10, rng)

    versions: dict[str, Callable[[Floats, str], Floats]] = {
        "clean": lambda speech, key: speech,
        "short": lambda speech, key: speech[max(0, len(speech) // 2 - RATE) :][: 2 * RATE],
        "room": in_a_room,
        "shared": in_a_shared_room,
        "phone": lambda speech, key: on_the_phone(speech),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for key, path in zip(test["id"], test["path"], strict=True):
        speech = load(Recording(key, path), RATE)
        for name, change in versions.items():
            samples = change(speech, key)
            soundfile.write(folder / f"{key}-{name}.wav", samples / max(1, np.abs(samples).max()), RATE)
    rows = pd.concat(test[["speaker", "session", "sex"]].assign(id=test["id"] + f"-{name}") for name in versions)

    enrol, tested = (trials[side].astype(str) for side in ("enrol", "test"))
    lists = []
    for first, second in CONDITIONS:
        pairs = pd.DataFrame({"enrol": enrol + f"-{first}", "test": tested + f"-{second}", "target": trials["target"]})
        pairs = pairs[enrol.map(places) == tested.map(places)] if first == "shared" else pairs
        lists.append(pairs.assign(condition=f"{first}, {second}"))
    return rows.assign(path=f"{folder}/" + rows["id"] + ".wav"), pd.concat(lists, ignore_index=True)


def heard_in(speech: Floats, response: Floats, sound: Floats, snr: float, rng: np.random.Generator) -> Floats:
    """Speech through a room's response, with a sound that loops from a random start, `snr` dB below it."""
    heard = signal.oaconvolve(speech, response)[: len(speech)]
    added = np.resize(np.roll(sound, rng.integers(len(sound))), len(heard))
    return np.asarray(0.05 * (heard / heard.std() + added / sound.std() * 10 ** (-snr / 20)))


def on_the_phone(speech: Floats) -> Floats:
    """300 to 3,400 Hz, in mu-law at 8 kHz, and resampled to RATE."""
    narrow = signal.sosfilt(signal.butter(6, [300, 3400], "bandpass", fs=RATE, output="sos"), speech)
    coded = io.BytesIO()
    soundfile.write(coded, soxr.resample(narrow, RATE, 8000).clip(-1, 1), 8000, "ULAW", format="WAV")
    coded.seek(0)
    return np.asarray(soxr.resample(soundfile.read(coded)[0], 8000, RATE))


@cache
def room(seed: int, number: int) -> Floats:
    """The response of a random shoebox room by the image-source method, with the talker 0.5 to 2 m away."""
    rng = np.random.default_rng([seed, number])
    size, seconds = rng.uniform([4.5, 4.5, 2.5], [9, 8, 3.5]), rng.uniform(0.2, 0.7)
    absorption, order = pra.inverse_sabine(seconds, size)
    shoebox = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=min(order, 40))
    mouth, angle = size * rng.uniform(0.46, 0.54, 3), rng.uniform(0, 2 * np.pi)
    shoebox.add_source(mouth)
    shoebox.add_microphone(mouth + rng.uniform(0.5, 2) * np.array([np.cos(angle), np.sin(angle), -0.2]))
    shoebox.compute_rir()
    return np.asarray(shoebox.rir[0][0][: round(seconds * RATE)], np.float32)


@cache
def noise(path: Path) -> Floats:
    """A recorded noise, without the silence that pads it."""
    samples = load(Recording("", str(path)), RATE)
    return samples[: np.flatnonzero(np.abs(samples) > 1e-4)[-1] + 1]


@cache
def tune() -> Floats:
    """Six seconds of a buzzing instrument in the range of a voice, at unit power."""
    times = np.arange(6 * RATE) / RATE
    pitches = 110 * 2 ** (times // 0.3 * 7 % 18 / 12)
    notes = sum(np.sin(2 * np.pi * k * pitches * times) / k for k in range(1, 20)) * np.sin(np.pi * times / 0.3) ** 2
    return np.asarray(notes / notes.std())
