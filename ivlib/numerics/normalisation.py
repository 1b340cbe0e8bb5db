"""Score normalisation (Section II-C), written once for every scoring rule."""

from typing import NamedTuple

import numpy as np

from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats, Integers, Labels, Mask
from ivlib.numerics.scoring import Rule, as_enrolments, paired_scores

NORMS = ("none", "z", "t", "zt", "as")
ADAPTIVE_SHARE = 0.2  # of the cohort, the part with the highest scores, that adaptive S-norm uses
ADAPTIVE_LEAST = 30
BLOCK = 2048  # vectors scored against a cohort at a time


class Cohort(NamedTuple):
    """Impostors: projected vectors (n, parts, D), and a number for each one's speaker (n,)."""

    vectors: Floats
    speakers: Labels


def normalised_scores(
    rule: Rule,
    norm: str,
    enrolments: Floats,
    tests: Floats,
    trials: tuple[Integers, Integers],
    z_cohort: Cohort,
    t_cohort: Cohort,
) -> Floats:
    """Scores of the trials, given as positions in `enrolments` (models, recordings, parts, D) and `tests` (n, D).

    Z-norm standardises each model by its scores for the Z cohort; T-norm, each test by its scores from the T cohort's
    models. ZT-norm T-normalises with Z-normalised models. Adaptive S-norm is the mean of a Z- and a T-norm, each
    over the highest scores for the T cohort.
    """
    rows, mapped = rule.rows(enrolments), rule.map(tests)
    if norm in ("z", "zt"):
        impostors = rule.map(z_cohort.vectors[:, 0])
        rows = z_normalise(rows, impostors)
    scores = paired_scores(rows, mapped, *trials)
    if norm in ("none", "z"):
        return scores

    cohort_rows = rule.rows(as_enrolments(t_cohort.vectors[:, : enrolments.shape[2]]), t_cohort.speakers)
    if norm == "zt":
        cohort_rows = z_normalise(cohort_rows, impostors, t_cohort.speakers[:, None] != z_cohort.speakers)
    top = max(ADAPTIVE_LEAST, round(ADAPTIVE_SHARE * len(cohort_rows))) if norm == "as" else len(cohort_rows)
    by_test = _standardise(scores, trials[1], *_moments(mapped, cohort_rows, top))
    if norm != "as":
        return by_test
    return (by_test + _standardise(scores, trials[0], *_moments(rows, rule.map(t_cohort.vectors[:, 0]), top))) / 2


def z_normalise(rows: Floats, impostors: Floats, usable: Mask | None = None) -> Floats:
    """Rows whose scores for the mapped impostors (Z, F) have mean 0 and variance 1. `usable` is (models, Z)."""
    means, deviations = _moments(rows, impostors, len(impostors), usable)
    rows = rows.copy()
    rows[:, -1] -= means
    return rows / deviations[:, None]


def _moments(vectors: Floats, cohort: Floats, top: int, usable: Mask | None = None) -> tuple[Floats, Floats]:
    """Mean and standard deviation of each vector's `top` highest products with the cohort."""
    if (len(cohort) if usable is None else usable.sum(axis=1).min()) < 2:
        raise NotEnoughDataError("the model has too few impostor recordings for score normalisation; use --norm none")
    means, deviations = np.empty((2, len(vectors)))
    for start in range(0, len(vectors), BLOCK):
        block = slice(start, start + BLOCK)
        scores = vectors[block] @ cohort.T
        if top < len(cohort):
            scores = np.partition(scores, -top, axis=1)[:, -top:]
        counted = True if usable is None else usable[block]
        means[block], deviations[block] = scores.mean(axis=1, where=counted), scores.std(axis=1, where=counted)
    return means, np.where(deviations > 1e-12, deviations, 1)


def _standardise(scores: Floats, positions: Integers, means: Floats, deviations: Floats) -> Floats:
    return (scores - means[positions]) / deviations[positions]
