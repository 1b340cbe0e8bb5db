"""How a recording's frames vary together, as a vector. This is not in the paper.

An i-vector says where the sounds of a voice lie. A covariance says how the voice moves between them. It needs no
training, and its errors differ from the i-vector's, so the two are worth more together.
"""

from functools import cache

import numpy as np
from scipy.linalg.lapack import ssyev

from ivlib.numerics.arrays import Floats, Integers, kernel

LOUD_SHARE = 0.6  # of the frames; the others tell more of the room than of the voice
PRIOR_FRAMES = 30  # of a round covariance, which steady that of a short recording
SHRINKAGE = 0.5  # of the back end's within-speaker covariances; the usual amounts trust the few speakers too far here
HARMONICS_HZ = 530  # below this, the bands are narrow enough to follow the first harmonics of the pitch
HARMONICS_FLOOR = 0.03  # of their mean power


def loudest(levels: Floats) -> Integers:
    """The positions of the LOUD_SHARE of the levels (T,)."""
    quiet = int(len(levels) * (1 - LOUD_SHARE))
    return np.argpartition(levels, quiet)[quiet:]


def centred(frames: Floats) -> Floats:
    return frames - np.full(len(frames), 1 / len(frames), np.float32) @ frames


def evened(frames: Floats, rows: Integers, first: int, width: int) -> Floats:
    """Some rows' log energy and cepstra, or their slopes, from the column `first` on, at about the same spread."""
    return _picked(frames, rows, first, _scales(width))


def ripple(power: Floats, rows: Integers, gains: Floats) -> Floats:
    """The logarithms of some rows' lowest bands, with their `gains`, less each frame's level and each band's mean."""
    low = _picked(power, rows, 0, gains)
    low += np.float32(HARMONICS_FLOOR * low.sum() / low.size + 1e-30)
    return centred(centred(np.log(low, out=low).T).T)


def log_covariance(deviations: Floats) -> Floats:
    """The upper triangle of the matrix logarithm of the covariance of deviations: (T, D) to (D (D + 1) / 2,).

    The logarithm makes a ratio of variances into a difference, which a linear back end can weigh.
    """
    count, size = deviations.shape
    variances, axes, _ = ssyev(deviations.T @ deviations / count)  # NumPy's `eigh` works in double precision
    variances += variances.sum() / size * PRIOR_FRAMES / count + 1e-6
    return np.asarray((axes * np.log(variances)) @ axes.T).take(_triangle(size))


@kernel
def _picked(frames: Floats, rows: Integers, first: int, scales: Floats) -> Floats:
    out = np.empty((len(rows), len(scales)), np.float32)
    for t in range(len(rows)):
        frame, own = frames[rows[t], first:], out[t]
        for i in range(len(scales)):
            own[i] = frame[i] * scales[i]
    return out


@cache
def _scales(size: int) -> Floats:
    return np.append(0.5, np.arange(1, size) ** 0.75 / 10).astype(np.float32)


@cache
def _triangle(size: int) -> Integers:
    return np.flatnonzero(np.triu(np.ones((size, size))))
