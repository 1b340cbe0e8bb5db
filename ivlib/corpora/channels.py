"""Simulated microphones and a telephone line, built from the recipe in data_manifests/channels.csv."""

import io
import threading
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile
from numpy.typing import NDArray
from scipy import fft, signal
lazy import pyroomacoustics as pra

from ivlib.corpora.simulated import SHARED_MICROPHONE
from ivlib.errors import InputError
from ivlib.files import bundled

Samples = NDArray[np.float32]

LEVEL = 0.05  # RMS of the speech that leaves a channel: 26 dB below full scale
NOISE_SAMPLES = 2**20  # the loop of noise from which each recording takes a stretch: 131 s at 8 kHz
DECIBELS = ["tilt_db_per_octave", "peak_db", "noise_db_per_octave", "snr_db"]

_building = threading.Lock()


class Channel(NamedTuple):
    response: Samples  # of the room and the microphone together
    noise: Samples  # a seamless loop, at the level that gives the recipe's signal-to-noise ratio
    mu_law: bool

    def record(self, speech: Samples, occasion: str) -> Samples:
        """`speech` as the channel hears it, at the same length. The name of the occasion picks its noise."""
        heard = signal.oaconvolve(speech, self.response)[: len(speech)]
        heard *= LEVEL / (np.sqrt(np.mean(np.square(heard))) or 1)
        start = zlib.crc32(ascii(occasion).encode()) % len(self.noise)
        heard += np.resize(np.roll(self.noise, -start), len(heard))
        return _through_mu_law(heard) if self.mu_law else heard


def channel(name: str, rate: int) -> Channel:
    """A channel of the recipe, such as "mic3". A row with no reverberation time has no room.

    "mic3*2" has the harshness 2: each of its DECIBELS lies twice as far from the shared microphone's.
    """
    with _building:
        return _build(name, rate)


@lru_cache(maxsize=32)
def _build(name: str, rate: int) -> Channel:
    recipes = pd.read_csv(bundled("data_manifests") / "channels.csv", dtype=dict.fromkeys(DECIBELS, float))
    recipes = recipes.set_index("microphone")
    microphone, _, harshness = name.partition("*")
    if microphone not in recipes.index or not (harshness or "1").replace(".", "", 1).isdecimal():
        raise InputError(f"there is no simulated channel {name!r}; there are {', '.join(recipes.index)}")
    recipe = recipes.loc[microphone].copy()
    middle = recipes.loc[SHARED_MICROPHONE, DECIBELS]
    recipe[DECIBELS] = middle + float(harshness or 1) * (recipe[DECIBELS] - middle)
    response = _microphone_response(recipe, rate)
    if not np.isnan(recipe.rt60_s):
        response = signal.fftconvolve(response, _room_response(recipe, rate))
    return Channel(response.astype(np.float32), _noise(recipe, rate), recipe.coding == "ULAW")


def _through_mu_law(samples: Samples) -> Samples:
    coded = io.BytesIO()
    soundfile.write(coded, samples.clip(-1, 1), 8000, "ULAW", format="WAV")
    coded.seek(0)
    return soundfile.read(coded, dtype="float32")[0]


def _room_response(recipe: Any, rate: int) -> NDArray[np.float64]:
    """A shoebox room by the image-source method, with the talker off centre."""
    pra.constants.set("num_threads", 1)  # the caller's workers fill the cores
    size = np.array([recipe.length_m, recipe.width_m, recipe.height_m])
    absorption, order = pra.inverse_sabine(recipe.rt60_s, size)
    room = pra.ShoeBox(size, fs=rate, materials=pra.Material(absorption), max_order=order)
    mouth = size * [0.31, 0.42, 0.47]
    room.add_source(mouth)
    room.add_microphone(mouth + recipe.distance_m * np.array([0.8, 0.48, -0.36]))
    room.compute_rir()
    return room.rir[0][0][: round(recipe.rt60_s * rate)]


def _microphone_response(recipe: Any, rate: int) -> NDArray[np.float64]:
    """A pass band with a tilt, and one peak or dip about an octave wide."""
    hertz = np.linspace(0, rate / 2, 257)
    octaves = np.log2(np.maximum(hertz, 1) / recipe.peak_hz)
    decibels = recipe.tilt_db_per_octave * octaves + recipe.peak_db * np.exp(-0.5 * (octaves / 0.4) ** 2)
    band = signal.butter(4, [recipe.low_hz, recipe.high_hz], "bandpass", fs=rate)
    return signal.firwin2(257, hertz, np.abs(signal.freqz(*band, hertz, fs=rate)[1]) * 10 ** (decibels / 20), fs=rate)


def _noise(recipe: Any, rate: int) -> Samples:
    """Gaussian noise whose spectrum is flat up to 100 Hz, and has the recipe's slope above."""
    white = np.random.default_rng(zlib.crc32(recipe.name.encode())).standard_normal(NOISE_SAMPLES, np.float32)
    octaves = np.log2(np.maximum(fft.rfftfreq(NOISE_SAMPLES, 1 / rate), 100), dtype=np.float32)
    noise = fft.irfft(fft.rfft(white) * 10 ** (recipe.noise_db_per_octave * octaves / 20))
    return (noise * (LEVEL * 10 ** (-recipe.snr_db / 20) / noise.std())).astype(np.float32)
