"""How a recording's cepstra vary together, as a vector. This is not in the paper.

An i-vector says where the sounds of a voice lie. Their covariance says how the voice moves between them. It needs no
training, and its errors differ from the i-vector's, so the two are worth more together.
"""

from functools import cache

import numpy as np
from scipy.linalg.lapack import ssyev

from ivlib.numerics.arrays import Floats, Integers

LOUD_SHARE = 0.6  # of the frames; the others tell more of the room than of the voice
PRIOR_FRAMES = 30  # of a round covariance, which steady that of a short recording
SHRINKAGE = 0.5  # of the back end's WCCN; Ledoit and Wolf's amount trusts the few speakers too far here


def log_covariance(statics: Floats) -> Floats:
    """The upper triangle of the matrix logarithm of the loud frames' covariance: (T, D) to (D (D + 1) / 2,).

    `statics` are the log energy and the cepstra of the speech, about whose mean it is taken. The logarithm makes a
    ratio of variances into a difference, which a linear back end can weigh.
    """
    count, size = statics.shape
    scales, triangle = _constants(size)
    loud = statics.take(np.argsort(statics[:, 0])[int(count * (1 - LOUD_SHARE)) :], axis=0)
    loud -= np.full(count, 1 / count, np.float32) @ statics
    loud *= scales
    variances, axes, _ = ssyev(loud.T @ loud / len(loud))  # NumPy's `eigh` works in double precision
    variances += variances.mean() * PRIOR_FRAMES / len(loud) + 1e-6
    return np.asarray((axes * np.log(variances)) @ axes.T).take(triangle)


@cache
def _constants(size: int) -> tuple[Floats, Integers]:
    """What gives the energy and each cepstrum about the same spread, and the positions of the upper triangle."""
    scales = np.append(5, np.arange(1, size) ** 0.75) / 10
    return scales.astype(np.float32), np.flatnonzero(np.triu(np.ones((size, size))))
