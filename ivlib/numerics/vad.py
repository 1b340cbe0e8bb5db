"""Voice activity detection by spectral subtraction (Section V-A; Yu and Mak, 2011).

The cleaned signal is never rebuilt: by Parseval's theorem, its amplitude can be read from its spectrum.
"""

import numpy as np

from ivlib.numerics.arrays import Floats, Integers, Mask, kernel
from ivlib.numerics.spectra import SILENCE, Framing

SMOOTHING = np.array([1, 2, 2, 2, 1], np.float32) / 8  # about 40 ms
MAX_NOISE_FRAMES = 2000
HELD_FRAMES, HELD_LIKENESS = 12, 0.995  # a note keeps its spectrum for so long, to such a cosine; a vowel seldom does
LEAST_LEFT = 50  # frames


def noise_spectrum(framing: Framing) -> Floats:
    """Mean magnitudes of the quietest 5% of frames, shape (bins,). Digital silence, such as padding, is left out."""
    heard = np.flatnonzero(framing.heard)
    if len(heard) == 0:
        return np.full(framing.size // 2 + 1, SILENCE, np.float32)
    return framing.magnitudes(heard[quietest(framing.variances[heard])]).mean(axis=0)


def quietest(levels: Floats) -> Integers:
    """The positions of the lowest 5% of the levels (T,), or of a sample of those."""
    lowest = np.argsort(levels)[: max(1, len(levels) // 20)]
    return lowest[:: 1 + len(lowest) // MAX_NOISE_FRAMES]


@kernel
def cleaned_energy(magnitudes: Floats, noise: Floats) -> Floats:
    """Energy left in each frame of `magnitudes` (T, bins) once `noise` (bins,) is over-subtracted: shape (T,)."""
    out = np.empty(len(magnitudes), np.float32)
    noise_total = noise.sum()
    for t in range(len(magnitudes)):
        row, total, energy = magnitudes[t], np.float32(0), np.float32(0)
        for k in range(len(row)):
            total += row[k]
        snr = float(total / noise_total)
        excess = np.float32(min(max(4.5 - 0.5 * snr, 0.5), 4.0))
        floor = np.float32(0.0 if total == 0 else 0.01 if snr < 1 else 0.05)
        for k in range(len(row)):
            cleaned = max(row[k] - excess * noise[k], floor * noise[k])
            energy += cleaned * cleaned
        out[t] = energy
    return out


def speech_frames(amplitude: Floats, weight: float = 0.95) -> Mask:
    """Which frames are speech, from the cleaned signal's r.m.s. amplitude (T,).

    The threshold lies between the mean of the lowest 10% of frames, which has the given weight, and the least of the
    highest 5%. It is at most a fifth of the mean of those highest.
    """
    smooth = np.convolve(amplitude, SMOOTHING)[2:-2]
    ordered = np.sort(smooth[smooth > 0])
    if len(ordered) == 0:
        return np.zeros(len(amplitude), bool)
    lowest, highest = ordered[: max(1, len(ordered) // 10)], ordered[-max(1, len(ordered) // 20) :]
    threshold = min(weight * lowest.mean() + (1 - weight) * highest[0], highest.mean() / 5)
    return np.asarray(smooth > max(threshold, SILENCE))


def without_notes(speech: Mask, power: Floats) -> Mask:
    """The `speech` (T,) less held notes, as of music or a ring tone, with their edges. `power` is (T, bands).

    If next to nothing would be left, all is kept, and other measures must say whether it is speech.
    """
    left = _less_notes(speech, power)
    return left if np.count_nonzero(left) >= LEAST_LEFT else speech


@kernel
def _less_notes(speech: Mask, power: Floats) -> Mask:
    left = speech.copy()
    for t in range(len(speech) - HELD_FRAMES):
        if speech[t]:
            now, later = power[t], power[t + HELD_FRAMES]
            both, first, second = np.float32(0), np.float32(0), np.float32(0)
            for b in range(len(now)):
                both += np.sqrt(now[b]) * np.sqrt(later[b])
                first += now[b]
                second += later[b]
            if both > HELD_LIKENESS * np.sqrt(first) * np.sqrt(second):
                left[max(0, t - HELD_FRAMES) : t + 2 * HELD_FRAMES + 1] = False
    return left
