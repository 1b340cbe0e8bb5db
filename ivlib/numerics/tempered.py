"""Statistics from tempered posteriors, which share each frame among many components. This is not in the paper.

A few seconds of speech leave most components of a sharp alignment empty, and a small change of channel moves frames
from one to another. Sharing steadies both. No posterior is then small enough to drop, so the sums are matrix products.
"""

from collections.abc import Sequence

import numpy as np

from ivlib.numerics.alignment import TILE, Mixture, Statistics, expand, whitened
from ivlib.numerics.arrays import Floats, Integers, kernel
from ivlib.numerics.elementary import take_exponentials

LEAST = np.float32(-30)  # nats under a frame's best; lower would give subnormal numbers, which are slow


def posteriors(mixture: Mixture, frames: Floats) -> Floats:
    """Each component's share of each frame (T, D), with the log densities divided by the temperature: shape (C, T)."""
    shares = mixture.coefficients.T @ expand(frames, mixture.columns).T
    _below_the_best(shares, np.float32(1 / mixture.temperature))
    take_exponentials(shares)
    _normalise(shares)
    return np.asarray(shares)


def statistics(mixture: Mixture, frames: Floats, cuts: Sequence[Integers]) -> list[Statistics]:
    """Those of the parts of one recording (T, D), for each of the `cuts`, which number each frame's part from 0."""
    size, dimension = mixture.means.shape
    counts = [np.zeros((parts.max() + 1, size), np.float32) for parts in cuts]
    sums = [np.zeros((len(own), size, dimension), np.float32) for own in counts]
    ones = np.ones(TILE, np.float32)
    for start in range(0, len(frames), TILE):
        tile = frames[start : start + TILE]
        shares = posteriors(mixture, tile)
        for parts, its_counts, its_sums in zip(cuts, counts, sums, strict=True):
            for part in range(len(its_counts)):
                own = slice(None) if len(its_counts) == 1 else parts[start : start + TILE] == part
                its_counts[part] += shares[:, own] @ ones[: len(tile)][own]
                its_sums[part] += shares[:, own] @ tile[own]
    return [whitened(mixture, *raw) for raw in zip(counts, sums, strict=True)]


@kernel
def _below_the_best(joint: Floats, cooling: np.float32) -> None:
    """Take each column's maximum from it (C, T), and scale it."""
    best = joint[0].copy()
    for c in range(len(joint)):
        for t in range(len(best)):
            best[t] = joint[c, t] if joint[c, t] > best[t] else best[t]
    for c in range(len(joint)):
        for t in range(len(best)):
            below = (joint[c, t] - best[t]) * cooling
            joint[c, t] = below if below > LEAST else LEAST


@kernel
def _normalise(shares: Floats) -> None:
    """Make each column (C, T) sum to 1."""
    scales = np.float32(1) / (np.ones(len(shares), np.float32) @ shares)
    for c in range(len(shares)):
        for t in range(len(scales)):
            shares[c, t] *= scales[t]
