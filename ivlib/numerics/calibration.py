"""Calibration: the affine map that turns scores into log-likelihood ratios."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ivlib.errors import NotEnoughDataError, check_range
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.backend import Backend, Labelled, Scoring

FOLDS = 4
MOST_RECORDINGS = 600  # of each fold that are scored


class Calibration(NamedTuple):
    """The natural log-likelihood ratio of a score s is `scale * s + offset`."""

    scale: float
    offset: float

    def __call__(self, scores: Floats) -> Floats:
        return self.scale * scores + self.offset


def bayes_threshold(p_target: float) -> float:
    """The log-likelihood ratio above which to accept, at this prior and equal costs."""
    check_range("the prior of a target", p_target, 1e-9, 1 - 1e-9)
    return float(np.log((1 - p_target) / p_target))


def calibrate(scores: Floats, target: Mask) -> Calibration:
    """Logistic regression, with both classes weighing the same, which minimises Cllr.

    Labels are softened as Platt (1999) proposed, so that scores which happen not to overlap give finite ratios.
    """
    counts = np.where(target, target.sum(), (~target).sum())
    if target.all() or not target.any() or scores[target].mean() <= scores[~target].mean():
        raise NotEnoughDataError("calibration needs target trials that score above non-target trials")
    doubt = 1 / (min(target.sum(), (~target).sum()) + 2)
    labels, centre, spread = np.where(target, 1 - doubt, doubt), scores.mean(), scores.std()
    design, line = np.column_stack([(scores - centre) / spread, np.ones(len(scores))]), np.zeros(2)
    for _ in range(50):  # Newton's method; from zero it never overshoots far, as the curvature is greatest there
        posteriors = expit(design @ line)
        curvature = design.T @ (design * (posteriors * (1 - posteriors) / counts)[:, None])
        step = np.linalg.solve(curvature, design.T @ ((labels - posteriors) / counts))
        line += step
        if np.abs(step).max() < 1e-8:
            break
    return Calibration(float(line[0] / spread), float(line[1] - line[0] * centre / spread))


class Fold(NamedTuple):
    """The recordings of some speakers who are held out, and those of them that are scored: masks of shape (n,)."""

    members: Mask
    scored: Mask


def speaker_folds(training: Labelled) -> list[Fold]:
    """Deal the speakers into folds, two of a sex at a time. Only recordings at the most natural speed are scored."""
    _, first, index = np.unique(training.speakers, return_index=True, return_inverse=True)
    n_folds = min(FOLDS, len(first) // 2)
    if n_folds < 2:
        raise NotEnoughDataError("calibration needs at least four speakers")
    numbers = (np.argsort(np.argsort(training.sexes[first], kind="stable")) // 2 % n_folds)[index]
    natural, rows = training.natural(), np.arange(len(training))
    memberships = (numbers == fold for fold in range(n_folds))
    folds = [Fold(members, np.isin(rows, _thin(rows[members & natural], index))) for members in memberships]
    if not any(_pairs(training[fold.scored])[1].any() for fold in folds):
        raise NotEnoughDataError("calibration needs speakers with two or more sessions")
    return folds


def calibrate_held_out(
    training: Labelled, fit: Callable[[Labelled], Backend], scoring: Scoring, unseen: Floats | None = None
) -> Calibration:
    """Calibrate on scores of speakers that the back end was not fitted to, over `speaker_folds`.

    `unseen`, in the shape of the training vectors, gives those to score from an extractor that has not heard them.
    """
    scores, targets = [], []
    for fold in speaker_folds(training):
        held = training[fold.scored]
        vectors, (trials, target) = held.vectors if unseen is None else unseen[fold.scored], _pairs(held)
        scores.append(fit(training[~fold.members]).score(vectors, vectors[:, 0], trials, scoring, held.sexes))
        targets.append(target)
    return calibrate(np.concatenate(scores), np.concatenate(targets))


def _thin(rows: Integers, speakers: Integers) -> Integers:
    """At most MOST_RECORDINGS rows. Speakers are dropped first, so that those who stay keep several recordings."""
    present = np.unique(speakers[rows])
    rows = rows[np.isin(speakers[rows], present[:: 1 + len(present) // (MOST_RECORDINGS // 4)])]
    return rows[:: 1 + len(rows) // MOST_RECORDINGS]


def _pairs(held: Labelled) -> tuple[tuple[Integers, Integers], Mask]:
    """Every pair of one sex, except those within a session, and which of them are targets."""
    speakers, sexes, sessions = (
        np.unique(x, return_inverse=True)[1] for x in (held.speakers, held.sexes, held.sessions)
    )
    first, second = np.triu_indices(len(held), 1)
    target = speakers[first] == speakers[second]
    same_session = target & (sessions[first] == sessions[second]) & (held.sessions != "")[first]
    known = held.sexes != ""
    kept = ~same_session & ((sexes[first] == sexes[second]) | ~known[first] | ~known[second])
    return (first[kept], second[kept]), target[kept]
