"""The total variability model of Eq. 1, m_s = m + T w: its i-vectors, and its training by EM.

Statistics and T are whitened by the UBM, so an utterance with counts n_c and sums f has the posterior
precision L = I + sum_c n_c T_c' T_c, and the i-vector w = L^-1 T' f.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivlib.numerics import packed
from ivlib.numerics.alignment import Mixture, Statistics
from ivlib.numerics.arrays import Floats

BATCH = 256  # utterances that share one pass over the model
COLUMNS = 2048  # of a sum updated at a time, so that the product is added while it is still in the cache


@dataclass(frozen=True)
class Extractor:
    """A UBM, and the whitened total variability matrix T as `loadings`, shape (C, D, K)."""

    ubm: Mixture
    loadings: Floats

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    @cached_property
    def grams(self) -> Floats:
        """Each T_c' T_c as a packed triangle, shape (C, K (K + 1) / 2)."""
        grams = np.empty((len(self.loadings), self.rank * (self.rank + 1) // 2), np.float32)
        for block, gram in zip(self.loadings, grams, strict=True):
            packed.pack(block.T @ block.copy(), gram)  # the copy avoids NumPy's slower routine for A' A
        return grams

    def ivectors(self, utterances: Iterable[Statistics]) -> Floats:
        """The i-vector of every row of the statistics, shape (n, K)."""
        return np.concatenate([self._infer(batch, second_moments=False)[0] for batch in batches(utterances)])

    def precision_diagonals(self, counts: Floats) -> Floats:
        """The diagonal of L for each row of counts (n, C), shape (n, K). After `diagonalise`, it is most of L."""
        return 1 + counts @ self._gram_diagonals

    @cached_property
    def _gram_diagonals(self) -> Floats:
        return np.einsum("cdk,cdk->ck", self.loadings, self.loadings)

    def _infer(self, batch: Statistics, second_moments: bool) -> tuple[Floats, Floats, float]:
        """I-vectors (n, K); packed E[w w'] if asked for; and the log-likelihood, up to a constant."""
        linear = batch.sums @ self.loadings.reshape(-1, self.rank)
        ivectors, matrices = linear.copy(), batch.counts @ self.grams
        log_determinant = packed.solve(matrices, 1.0, ivectors[:, None, :], second_moments)
        return ivectors, matrices, 0.5 * (float(np.sum(linear * ivectors, dtype=np.float64)) - log_determinant)


@dataclass
class Sums:
    """What an E step sums over utterances. `+=` adds another's in place, since they can be large."""

    weighted: Floats  # (C, packed): sum of n_c E[w w']
    cross: Floats  # (C D, K): sum of f w'
    second: Floats  # (packed,): sum of E[w w']
    utterances: int = 0
    likelihood: float = 0.0

    def __iadd__(self, other: Sums) -> Sums:
        self.weighted += other.weighted
        self.cross += other.cross
        self.second += other.second
        self.utterances += other.utterances
        self.likelihood += other.likelihood
        return self


def batches(utterances: Iterable[Statistics]) -> Iterator[Statistics]:
    """Gather statistics into batches of about BATCH rows."""
    waiting: list[Statistics] = []
    rows = 0
    for utterance in utterances:
        waiting.append(utterance)
        rows += len(utterance.counts)
        if rows >= BATCH:
            yield Statistics.joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield Statistics.joined(waiting)


def initialise(ubm: Mixture, rank: int, rng: np.random.Generator) -> Extractor:
    """A small random T."""
    return Extractor(ubm, rng.standard_normal((*ubm.means.shape, rank), np.float32) * np.float32(0.1 / rank**0.5))


def expect(extractor: Extractor, utterances: Iterable[Statistics]) -> Sums:
    """The E step. Every utterance counts as a speaker of its own (Section II-A)."""
    size, dimension, rank = extractor.loadings.shape
    weighted = np.zeros((size, rank * (rank + 1) // 2), np.float32)
    cross = np.zeros((size * dimension, rank), np.float32)
    sums = Sums(weighted, cross, np.zeros(weighted.shape[1]))
    for batch in batches(utterances):
        ivectors, moments, likelihood = extractor._infer(batch, second_moments=True)
        for start in range(0, weighted.shape[1], COLUMNS):
            weighted[:, start : start + COLUMNS] += batch.counts.T @ moments[:, start : start + COLUMNS]
        for start in range(0, len(cross), COLUMNS):
            cross[start : start + COLUMNS] += batch.sums[:, start : start + COLUMNS].T @ ivectors
        sums.second += moments.sum(axis=0)
        sums.utterances += len(ivectors)
        sums.likelihood += likelihood
    return sums


def solve_loadings(ubm: Mixture, sums: Sums) -> Extractor:
    """The M step alone, which keeps the i-vectors' coordinates."""
    loadings = sums.cross.reshape(*ubm.means.shape, -1).copy()
    packed.solve(sums.weighted, 1e-3, loadings, False)  # the ridge gives an unvisited component T_c = 0
    return Extractor(ubm, loadings)


def maximise(ubm: Mixture, sums: Sums) -> Extractor:
    """The M step, then a minimum-divergence step, which rescales T so that E[w w'] = I over the utterances."""
    second = packed.symmetric(sums.second, sums.cross.shape[1]) / sums.utterances
    return _rotated(ubm, solve_loadings(ubm, sums).loadings, np.linalg.cholesky(second))


def diagonalise(extractor: Extractor) -> Extractor:
    """The same model, turned so that an average utterance's precision is diagonal, and largest first."""
    mean_gram = packed.symmetric(extractor.ubm.weights.astype(np.float32) @ extractor.grams, extractor.rank)
    axes = np.linalg.eigh(mean_gram.astype(np.float64))[1][:, ::-1]
    signs = np.where(extractor.loadings.sum(axis=(0, 1)) @ axes < 0, -1, 1)  # LAPACK's choice of signs varies
    return _rotated(extractor.ubm, extractor.loadings, axes * signs)


def _rotated(ubm: Mixture, loadings: Floats, matrix: Floats) -> Extractor:
    return Extractor(ubm, (loadings.reshape(-1, len(matrix)) @ matrix.astype(np.float32)).reshape(loadings.shape))
