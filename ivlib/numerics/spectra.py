"""Short-time spectra: 25 ms frames, every 10 ms. One transform serves both the VAD and the cepstra."""

import numpy as np
import scipy.fft

from ivlib.numerics.arrays import Floats, Integers, kernel

FRAMES_PER_SECOND = 100
SILENCE = 1e-5  # r.m.s. amplitude, a third of a 16-bit step: nothing below it is speech, or noise


class Framing:
    """The frames of one signal at `rate` Hz. A frame that would run past the end is dropped."""

    def __init__(self, samples: Floats, rate: int) -> None:
        self.samples = np.ascontiguousarray(samples, dtype=np.float32)
        self.hop = rate // FRAMES_PER_SECOND
        self.window = np.hanning(rate // 40 + 2)[1:-1].astype(np.float32)
        self.size = len(self.window)  # 200 or 400: the transform needs no padding to be fast
        self.count = max(0, (len(samples) - self.size) // self.hop + 1)
        self.variances = _variances(self.samples, self.hop, self.size, self.count)  # each frame's, shape (T,)
        self.heard = self.variances > SILENCE**2  # false for digital silence, such as padding

    def magnitudes(self, frames: Integers) -> Floats:
        """Magnitude spectra of the numbered frames, less their means and under a Hann window: shape (frames, bins)."""
        windowed = _window(self.samples, frames * self.hop, self.window)
        return _modulus(scipy.fft.rfft(windowed).view(np.float32))


@kernel
def _mean(frame: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(frame)):
        total += frame[i]
    return total / np.float32(len(frame))


@kernel
def _variances(samples: Floats, hop: int, length: int, count: int) -> Floats:
    out = np.empty(count, np.float32)
    for t in range(count):
        frame = samples[t * hop : t * hop + length]
        mean, total = _mean(frame), np.float32(0)
        for i in range(len(frame)):
            total += (frame[i] - mean) * (frame[i] - mean)
        out[t] = total / length
    return out


@kernel
def _window(samples: Floats, starts: Integers, window: Floats) -> Floats:
    out = np.empty((len(starts), len(window)), np.float32)
    for t in range(len(starts)):
        frame, row = samples[starts[t] : starts[t] + len(window)], out[t]
        mean = _mean(frame)
        for i in range(len(frame)):
            row[i] = (frame[i] - mean) * window[i]
    return out


@kernel
def _modulus(pairs: Floats) -> Floats:
    """Moduli of complex numbers held as (real, imaginary) pairs. NumPy's `abs` takes longer than the transform."""
    flat = pairs.ravel()
    out = np.empty(len(flat) // 2, np.float32)
    for i in range(len(out)):
        out[i] = np.sqrt(flat[2 * i] * flat[2 * i] + flat[2 * i + 1] * flat[2 * i + 1])
    return out.reshape(len(pairs), pairs.shape[1] // 2)
