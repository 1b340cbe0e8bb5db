"""Scoring rules (Section II-C). Each gives a row for every enrolment, and a map of every test vector.

A score is the dot product of the two. A map always ends in 1, so a row's last entry is its bias.
`rows` takes the shape (models, recordings, parts, D), with each whole recording as its part 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ivlib.errors import InputError, NotEnoughDataError, check_range
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Floats, Integers, Labels, kernel
from ivlib.numerics.enrolments import Enrolments
from ivlib.numerics.svm import train_svms

Compare = Callable[[Floats, Floats], Floats]  # from enrolments (models, D) and tests (n, D) to scores (models, n)
OWN_BLOCK = 256  # models that a `Compare` function gets at a time


class Rule:
    """What the rules share. Each has its own `rows` and `map`."""

    def rows(self, enrolments: Floats, speakers: Labels | None = None) -> Floats:
        """A row for each enrolment, shape (models, F). `speakers` names them, if they are training speakers."""
        raise NotImplementedError

    def map(self, tests: Floats) -> Floats:
        """What the rows multiply: (n, D) to (n, F)."""
        raise NotImplementedError

    def enrol(self, enrolments: Enrolments) -> Floats:
        """`rows` for models with any numbers of recordings."""
        positions, rows = zip(*((models, self.rows(own)) for models, own in enrolments.by_size()), strict=True)
        return np.concatenate(rows)[np.argsort(np.concatenate(positions))]

    def matrix(self, rows: Floats, mapped: Floats) -> Floats:
        """Every model's score for every test, shape (models, n)."""
        return rows @ mapped.T

    def paired(self, rows: Floats, mapped: Floats, models: Integers, tests: Integers) -> Floats:
        """The scores of the listed pairs alone, shape (trials,)."""
        return paired_scores(rows, mapped, models, tests)


def unit(vectors: Floats) -> Floats:
    """Length normalisation along the last axis. A zero vector stays zero."""
    vectors = np.asarray(vectors, dtype=np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


@kernel
def paired_scores(rows: Floats, mapped: Floats, models: Integers, tests: Integers) -> Floats:
    """The score of each listed pair of a row and a mapped test vector, without the full matrix."""
    scores = np.empty(len(models))
    for trial in range(len(models)):
        row, test, total = rows[models[trial]], mapped[tests[trial]], 0.0
        for i in range(len(row)):
            total += row[i] * test[i]
        scores[trial] = total
    return scores


@dataclass(frozen=True)
class Cosine(Rule):
    """Cosine scoring (Eq. 8), averaged over an enrolment's vectors (Section VI-D)."""

    def rows(self, enrolments: Floats, speakers: Labels | None = None) -> Floats:
        return np.column_stack([unit(enrolments).mean(axis=(1, 2)), np.zeros(len(enrolments))])

    def map(self, tests: Floats) -> Floats:
        return np.column_stack([unit(tests), np.ones(len(tests))])


@dataclass(frozen=True)
class SVM(Cosine):
    """SVM scoring with the cosine kernel (Eqs. 9 and 10), which is a linear machine on unit vectors.

    `background` has the shape (B, D). A speaker who is in it is left out of their own machine's negatives.
    Features are not rescaled, as MATLAB's `svmtrain` would by default, since that would break Eq. 10.
    """

    background: Floats
    background_speakers: Labels
    penalty: float = 1.0

    def rows(self, enrolments: Floats, speakers: Labels | None = None) -> Floats:
        check_range("the SVM's C", self.penalty, 1e-6, 1e6)
        usable = np.broadcast_to(True, (len(enrolments), len(self.background)))
        if speakers is not None:
            usable = np.asarray(speakers)[:, None] != self.background_speakers
        if not usable.any(axis=1).all():
            raise NotEnoughDataError("an SVM needs background vectors from another speaker")
        targets = unit(enrolments).reshape(len(enrolments), -1, enrolments.shape[-1])
        return train_svms(targets, unit(self.background), usable, self.penalty)


@dataclass(frozen=True)
class PLDA(Rule):
    """Two-covariance PLDA on length-normalised vectors. The score is a log-likelihood ratio.

    After `(unit(x) - mean) @ basis`, the within-speaker covariance is I and the between-speaker one is diag(between).
    Parts are not independent recordings, so only whole recordings enrol.
    """

    mean: Floats
    basis: Floats
    between: Floats

    @classmethod
    def estimate(cls, vectors: Floats, speakers: Labels, shrinkage: float | None = None, least: float = 0) -> PLDA:
        """Estimate both covariances from vectors (n, D) of S speakers.

        The within-speaker one is shrunk by `scatter.count_amount`, a, or by `least` if that is more. The
        between-speaker one is then shrunk toward a multiple of it, by `shrinkage` or else by 1 - (1 - a) S / (S + D).
        With one vector a speaker, both become multiples of I, and scores fall in nearly the order of cosines.
        """
        vectors = unit(vectors)
        counts, amount = scatter.classes(vectors, speakers).counts, scatter.count_amount(vectors, speakers)
        freedom = float(np.sum(1 - 1 / counts))
        between = scatter.between_scatter(vectors, speakers) / len(counts)
        within = scatter.within_scatter(vectors, speakers) / freedom if freedom else between
        values, basis = scipy.linalg.eigh(between, scatter.shrink(within, max(amount, least)))
        if shrinkage is None:
            shrinkage = 1 - (1 - amount) * len(counts) / (len(counts) + vectors.shape[1])
        check_range("shrinkage", shrinkage, 0, 1)
        return cls(vectors.mean(axis=0), basis, (1 - shrinkage) * np.maximum(values, 0) + shrinkage * values.mean())

    def rows(self, enrolments: Floats, speakers: Labels | None = None) -> Floats:
        count = enrolments.shape[1]
        spread = self.between / (1 + count * self.between)  # of the speaker's mean, given the enrolment
        centre = spread * self.diagonalised(enrolments[:, :, 0]).sum(axis=1)
        same, different = 1 + spread, 1 + self.between  # a test vector's variances under each hypothesis
        bias = 0.5 * (np.log(different / same) - centre**2 / same).sum(axis=1)
        return np.column_stack([centre / same, np.broadcast_to(0.5 / different - 0.5 / same, centre.shape), bias])

    def map(self, tests: Floats) -> Floats:
        diagonalised = self.diagonalised(tests)
        return np.column_stack([diagonalised, diagonalised**2, np.ones(len(tests))])

    def diagonalised(self, vectors: Floats) -> Floats:
        return (unit(vectors) - self.mean) @ self.basis

    def against_themselves(self, diagonalised: Floats) -> Floats:
        """The score that each diagonalised vector (..., D) would give itself."""
        both, either = 1 + 2 * self.between, 1 + self.between  # the variances of a target pair's sum, and of one side
        return np.asarray(diagonalised**2 @ (1 / either - 1 / both) + 0.5 * np.log(either**2 / both).sum())


@dataclass(frozen=True)
class OwnRule(Rule):
    """Any function of two vectors. It gets the mean of an enrolment's whole recordings."""

    compare: Compare

    def rows(self, enrolments: Floats, speakers: Labels | None = None) -> Floats:
        return enrolments[:, :, 0].mean(axis=1)

    def map(self, tests: Floats) -> Floats:
        return tests

    def matrix(self, rows: Floats, mapped: Floats) -> Floats:
        scores = np.asarray(self.compare(rows, mapped))
        if scores.shape != (wanted := (len(rows), len(mapped))):
            raise InputError(f"a scorer must give scores of shape (enrolments, tests), {wanted}; got {scores.shape}")
        return scores

    def paired(self, rows: Floats, mapped: Floats, models: Integers, tests: Integers) -> Floats:
        scores = np.empty(len(models))
        for start in range(0, len(rows), OWN_BLOCK):
            mine = (start <= models) & (models < start + OWN_BLOCK)
            scores[mine] = self.matrix(rows[start : start + OWN_BLOCK], mapped)[models[mine] - start, tests[mine]]
        return scores
