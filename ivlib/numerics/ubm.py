"""The universal background model: a diagonal mixture, grown by splitting and fitted by EM."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ivlib.numerics.alignment import BEAM, MOST, Mixture, accumulate, align, expand
from ivlib.numerics.arrays import Floats, Integers

BLOCK = 8192  # frames summed in single precision
VARIANCE_FLOOR = 0.01  # of the variance of all frames
FRAMES_PER_COMPONENT = 600  # in the last iterations; the earlier ones use fewer
MIN_FRAMES_PER_COMPONENT = 20


@dataclass(frozen=True)
class Moments:
    """What an E step sums over frames: counts (C,), first and second moments (C, D), and the log-likelihood."""

    counts: Floats
    first: Floats
    second: Floats
    likelihood: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


def expect(mixture: Mixture, frames: Floats, beam: float = BEAM, most: int = MOST) -> Moments:
    """The E step over frames (T, D)."""
    size, dimension = mixture.means.shape
    total, likelihood = np.zeros((size, 2 * dimension + 1)), 0.0
    for start in range(0, len(frames), BLOCK):
        block = np.ascontiguousarray(frames[start : start + BLOCK], dtype=np.float32)
        posteriors, block_likelihood = align(mixture, block, beam, most)
        _, sums = accumulate(expand(block, np.arange(dimension)), *posteriors, np.zeros(len(block), np.int32), size)
        total += sums[0]
        likelihood += block_likelihood
    return Moments(total[:, -1], total[:, :dimension], total[:, dimension:-1], likelihood)


def maximise(moments: Moments) -> Mixture:
    """The M step. Components that hold under two frames are dropped."""
    frames = moments.counts.sum()
    overall = moments.second.sum(axis=0) / frames - (moments.first.sum(axis=0) / frames) ** 2
    alive = moments.counts >= 2
    counts = moments.counts[alive, None]
    means = moments.first[alive] / counts
    variances = np.maximum(moments.second[alive] / counts - means**2, VARIANCE_FLOOR * overall + 1e-6)
    return Mixture(counts[:, 0] / counts.sum(), means, variances)


def grow(mixture: Mixture, size: int, rng: np.random.Generator) -> Mixture:
    """Split the heaviest components in two until there are `size`."""
    while (present := len(mixture.weights)) < size:
        split = np.sort(np.argsort(-mixture.weights, kind="stable")[: size - present])
        step = 0.2 * np.sqrt(mixture.variances[split]) * rng.choice([-1, 1], mixture.means[split].shape)
        rows = np.concatenate([np.arange(present), split])
        weights, means = mixture.weights[rows], mixture.means[rows]
        weights[split] /= 2
        weights[present:] /= 2
        means[split] -= step
        means[present:] += step
        mixture = Mixture(weights, means, mixture.variances[rows])
    return mixture


def schedule(size: int) -> Iterator[tuple[int, int]]:
    """The number of components, and the most frames worth using, for each iteration."""
    for halvings in range((size - 1).bit_length(), 0, -1):
        smaller = -(-size // 2**halvings)
        yield from [(smaller, max(10_000, 200 * smaller))] * 5
    for share in (3, 3, 3, 2, 1, 1):
        yield size, max(50_000, FRAMES_PER_COMPONENT * size // share)


def train_ubm(
    e_step: Callable[[Mixture, int], Moments],
    dimension: int,
    size: int,
    rng: np.random.Generator,
    aligning: Integers | None = None,
) -> Mixture:
    """A mixture of `size` components. `e_step(mixture, n)` is `expect` over up to n frames drawn at random."""
    mixture = Mixture(np.ones(1), np.zeros((1, dimension)), np.ones((1, dimension)))
    for components, frames in schedule(size):
        mixture = maximise(e_step(replace(grow(mixture, components, rng), aligning=aligning), frames))
    return replace(grow(mixture, size, rng), aligning=aligning)
