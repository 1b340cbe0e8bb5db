"""Whether a sound is speech at all. The VAD finds only what is loud.

Speech has a pitch in the human range that glides, and vowels that differ. Noise has no pitch, music holds its notes,
an engine keeps its colour, and most animals' calls are too high.
"""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from ivlib.numerics.arrays import Floats

BIN = 20  # Hz; so a frame lasts 50 ms, which resolves the harmonics of a low voice
FRAMES_PER_SECOND = 50
PITCHES = np.geomspace(60, 1200, 300)  # Hz, in steps of 1%
HUMAN = (68, 400)  # Hz
HARMONIC_BINS = 100
VOWEL_EDGES = np.array([250, 500, 800, 1150, 1550, 2000, 2600, 3400])  # Hz
LAG = 4  # frames
GLANCE, STRETCH, MOST_STRETCHES = 2, 8, 60  # seconds, seconds, and a count
# For each sign of speech, the value at which it begins to count, and that at which it counts in full.
SIGNS = {
    "frames": (2, 20),  # voiced at a human pitch
    "share": (0.04, 0.16),  # theirs, of the loud frames
    "pitch": (370, 280),  # Hz: the lower quartile
    "shrill": (0.6, 0.3),  # the share of the voiced frames that are too high
    "gliding": (0.28, 0.42),  # the share in which the pitch moves
    "vowels": (3.2, 4.6),  # dB: how far the spectrum's shape varies in its three main directions
    "pace": (4.8, 6.5),  # dB: how far a band of that shape moves in LAG voiced frames, at the median
}


def speechlikeness(samples: Floats, rate: int) -> float:
    """From 0 to 1, for the stretch of a signal that is most like speech. A glance at the middle mostly settles it."""
    glance = samples[max(0, (len(samples) - GLANCE * rate) // 2) :][: GLANCE * rate]
    if _likeness(glance, rate) == 1:
        return 1.0
    stretches = np.array_split(samples, -(-len(samples) // (STRETCH * rate)) or 1)
    best = 0.0
    for stretch in stretches[:: 1 + len(stretches) // MOST_STRETCHES]:
        best = max(best, _likeness(stretch, rate))
        if best == 1:
            break
    return best


def signs_of_speech(samples: Floats, rate: int) -> dict[str, float]:
    """The SIGNS of a signal, or none if it is hardly ever voiced at a human pitch."""
    window, hop = np.hanning(rate // BIN).astype(np.float32), rate // FRAMES_PER_SECOND
    if len(samples) < len(window) + 3 * hop:
        return {}
    magnitudes = np.abs(scipy.fft.rfft(sliding_window_view(samples, len(window))[::hop] * window))
    colours = np.add.reduceat(np.square(magnitudes), VOWEL_EDGES // BIN, axis=1)[1:, :-1]
    levels = colours.sum(axis=1)
    loud = levels > 0.01 * np.sort(levels)[len(levels) * 19 // 20]
    notes, is_voiced = _pitch_track(magnitudes[:, :HARMONIC_BINS])
    steps, pitches = np.abs(np.diff(notes)), PITCHES[notes[1:]]
    smooth = loud & is_voiced[1:] & is_voiced[:-1] & (steps < 8)
    voiced = smooth & (np.convolve(smooth, [1, 0, 1], "same") > 0)
    human = voiced & (HUMAN[0] < pitches) & (pitches < HUMAN[1])
    if human.sum() <= LAG:
        return {}
    shapes = 10 * np.log10(colours[human] / levels[human, None] + 1e-4)
    variances = np.linalg.eigvalsh(np.cov((shapes - shapes.mean(axis=1, keepdims=True)).T))[-3:]
    moves = np.abs(shapes[LAG:] - shapes[:-LAG]).max(axis=1)
    return {
        "frames": human.sum(),
        "share": human.sum() / loud.sum(),
        "pitch": np.sort(pitches[voiced])[voiced.sum() // 4],
        "shrill": np.mean(pitches[voiced] >= HUMAN[1]),
        "gliding": np.mean(steps[human] > 0),
        "vowels": np.abs(variances.prod()) ** (1 / 6),
        "pace": np.sort(moves)[len(moves) // 2],
    }


def _likeness(samples: Floats, rate: int) -> float:
    signs = signs_of_speech(np.asarray(samples, np.float32), rate)
    counted = [(signs[name] - none) / (full - none) for name, (none, full) in SIGNS.items()] if signs else [0]
    return float(np.clip(counted, 0, 1).prod())


def _pitch_track(magnitudes: Floats) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the position in PITCHES whose comb fits its ripple best, and whether that fits well."""
    ripple = np.sqrt(magnitudes) @ _detrending()
    fits = ripple @ _combs()
    return fits.argmax(axis=1), fits.max(axis=1) > 0.33 * np.linalg.norm(ripple, axis=1)


@cache
def _detrending() -> Floats:
    """Takes from each bin the mean of those within 240 Hz: shape (bins, bins)."""
    near = np.abs(np.subtract.outer(*[np.arange(HARMONIC_BINS)] * 2)) <= 12
    return (np.eye(HARMONIC_BINS) - near / near.sum(axis=0)).astype(np.float32)


@cache
def _combs() -> Floats:
    """Peaks at each pitch's harmonics, and troughs between, fading upward: shape (bins, pitches), of unit length."""
    hertz = BIN * np.arange(HARMONIC_BINS)[:, None]
    harmonics = hertz / PITCHES
    combs = np.cos(2 * np.pi * harmonics) / np.sqrt(np.maximum(harmonics, 1)) * (harmonics > 0.5) * (hertz > 70)
    combs -= combs.mean(axis=0)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)
