"""T from the principal axes of the recordings' adapted means, by subspace iteration. This is not in the paper.

It needs no posterior covariances, so it costs a fraction of EM. Under either T, an i-vector is the same posterior mean.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ivlib.numerics import scatter
from ivlib.numerics.alignment import Mixture, Statistics
from ivlib.numerics.arrays import Floats
from ivlib.numerics.total_variability import Extractor, batches, initialise

RELEVANCE = 2  # frames at the UBM's mean, which steady a component's adapted mean
STEPS = 2  # on the sample


@dataclass
class Sums:
    """What a step sums over utterances, each with the adapted means z and the place w along the axes."""

    cross: Floats  # (C D, K): sum of z w'
    second: Floats  # (K, K): sum of w w'

    def __iadd__(self, other: Sums) -> Sums:
        self.cross += other.cross
        self.second += other.second
        return self


def start(ubm: Mixture, sample: Statistics, rank: int, rng: np.random.Generator) -> Extractor:
    """A T from a sample, along which its places have unit variance. It overwrites the sample's sums."""
    offsets, axes = _adapted(ubm, sample), initialise(ubm, rank, rng).loadings.reshape(-1, rank)
    for _ in range(STEPS):
        places = offsets @ axes
        factor = np.linalg.cholesky(_steadied(places.T @ places / len(places)))
        places = places @ np.linalg.inv(factor).T.astype(np.float32)
        axes = offsets.T @ places / np.float32(len(places))
    return _along(ubm, axes)


def project(extractor: Extractor, utterances: Iterable[Statistics]) -> Sums:
    """The first half of a step, as the E step is of EM: each place fits the adapted means by least squares."""
    axes = (extractor.loadings * _roots(extractor.ubm)).reshape(-1, extractor.rank)
    fitting = axes @ np.linalg.inv(_steadied(axes.T @ axes)).astype(np.float32)
    sums = Sums(np.zeros_like(axes), np.zeros((extractor.rank, extractor.rank)))
    for batch in batches(utterances):
        offsets = _adapted(extractor.ubm, batch)
        places = offsets @ fitting
        sums += Sums(offsets.T @ places, places.T @ places)
    return sums


def solve_loadings(ubm: Mixture, sums: Sums) -> Extractor:
    """The second half: the axes fit the adapted means by least squares. That keeps the i-vectors' coordinates."""
    return _along(ubm, sums.cross @ np.linalg.inv(_steadied(sums.second)).astype(np.float32))


def _adapted(ubm: Mixture, statistics: Statistics) -> Floats:
    """How far each utterance moves the means, by the roots of their weights: shape (n, C D). It overwrites the sums."""
    offsets = statistics.sums.reshape(-1, *ubm.means.shape)
    offsets *= _roots(ubm)[:, 0] / (statistics.counts[:, :, None] + RELEVANCE)
    return statistics.sums


def _along(ubm: Mixture, axes: Floats) -> Extractor:
    return Extractor(ubm, axes.reshape(*ubm.means.shape, -1) / _roots(ubm))


def _roots(ubm: Mixture) -> Floats:
    return np.sqrt(ubm.weights, dtype=np.float32)[:, None, None]


def _steadied(products: Floats) -> Floats:
    """So that it has an inverse, even with fewer utterances than axes."""
    return scatter.shrink(products.astype(np.float64), 1e-5)
