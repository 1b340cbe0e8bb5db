"""Music, ring tones and barks, drawn at random in the bands. The VAD keeps such sounds, since they are loud."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ivlib.numerics.arrays import Floats
from ivlib.numerics.bands import Bands, Scale, mel_filters

NOTES, WAVERING = 12, 0.7


class Instrument(NamedTuple):
    """The bands of its `notes` (NOTES, bands), each of unit power, and how it is played."""

    notes: Floats
    pace: int  # frames of a note
    fading: float  # nats by which a note's power falls while it lasts
    level: float  # its mean power, over the speech's
    intro: int  # frames that it plays before the speech, or 0 if it plays under the speech


@lru_cache(maxsize=256)
def draw_instrument(scale: Scale, seed: int) -> Instrument:
    rng, hertz = np.random.default_rng(seed), np.fft.rfftfreq(scale.rate // 40, 1 / scale.rate)
    semitones = rng.integers(rng.choice([2, 12, 24, 24]), size=(NOTES, rng.integers(1, 4), 1))  # of each chord
    pitches = 80 * 6 ** rng.random() * 2 ** (semitones / 12)
    detuning = hertz - np.maximum(1, np.round(hertz / pitches)) * pitches
    harmonics = np.exp(-np.square(detuning / 35)) * (1 + hertz / pitches) ** -rng.uniform(1, 6)
    colour = np.exp(np.interp(np.log1p(hertz / 700), np.linspace(0, 2.5, 8), rng.normal(0, 1.5, 8)))
    breath = 10 ** rng.uniform(-6, -0.5) * (1 + hertz / 500) ** -2
    powers = ((harmonics.sum(axis=1) / harmonics.max() + breath) * colour) @ mel_filters(scale)
    intro = int(rng.integers(150, 800)) if rng.random() < 0.5 else 0
    level = 10 ** (rng.uniform(-4 if intro else -10, 4) / 10)
    return Instrument(powers[:, 1:] / powers[:, :1], int(rng.integers(6, 40)), rng.uniform(0, 7), level, intro)


def with_a_tune(bands: Bands, instrument: Instrument, flicker: Floats, rng: np.random.Generator) -> Floats:
    """The bands' power, with a random tune before or under it.

    The notes waver by some of `flicker` (frames, bands), as in a room. The VAD would leave out steady ones.
    """
    notes, pace, fading, level, intro = instrument
    beats, phases = np.divmod(np.arange(intro or len(bands.total)), pace)
    loudness = np.exp(-fading * phases / pace)
    loudness *= level * bands.total.mean() / loudness.mean()
    tune = (notes[rng.integers(NOTES, size=beats[-1] + 1)[beats]] * loudness[:, None]).astype(np.float32)
    tune *= flicker.take(rng.integers(len(flicker)) + np.arange(len(tune)), axis=0, mode="wrap") ** np.float32(WAVERING)
    return np.vstack([tune, bands.power]) if intro else bands.power + tune
