"""Error rates and costs of a list of trials.

Each function takes `scores`, shape (trials,), and `target`, True where both sides of a trial are one speaker.
A trial is accepted if its score is at least the threshold, so equal scores share one threshold.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.optimize import isotonic_regression
lazy from scipy.special import entr

from ivlib.errors import InputError, NotEnoughDataError

Floats = NDArray[np.float64]


class Cost(NamedTuple):
    """The prior and the prices of a detection cost function (DCF)."""

    p_target: float
    c_miss: float = 1.0
    c_fa: float = 1.0

    def weights(self) -> tuple[float, float]:
        """Weights of P_miss and P_fa, normalised so that the better of "accept all" and "reject all" costs 1."""
        if not 0 < self.p_target < 1:
            raise InputError(f"the target prior must be above 0 and below 1; got {self.p_target}")
        miss, false_alarm = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        return miss / min(miss, false_alarm), false_alarm / min(miss, false_alarm)

    def threshold(self) -> float:
        """The log-likelihood ratio from which accepting a trial costs least."""
        miss, false_alarm = self.weights()
        return math.log(false_alarm / miss)


OLD_DCF = Cost(0.01, c_miss=10.0)  # NIST SRE 2008, in Figs. 2 and 6: P_miss + 9.9 P_fa
NEW_DCF = Cost(0.001)  # NIST SRE 2010, in Tables II and III: P_miss + 999 P_fa


def split(scores: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats]:
    """Copies of the target and the non-target scores, once the trials are known to be fit to measure."""
    scores, target = np.asarray(scores, dtype=np.float64), np.asarray(target)
    if scores.ndim != 1 or scores.shape != target.shape:
        raise InputError(f"need one label for each score; got shapes {scores.shape} and {target.shape}")
    if target.dtype != bool and not np.isin(target, (0, 1)).all():
        raise InputError("labels must be True or 1 for a target trial, and False or 0 for a non-target trial")
    if not np.isfinite(scores).all():
        raise InputError(f"the score of trial {np.argmin(np.isfinite(scores)) + 1} is NaN or infinite")
    target = target.astype(bool, copy=False)
    if not target.any():
        raise NotEnoughDataError("there are no target trials")
    if target.all():
        raise NotEnoughDataError("there are no non-target trials")
    return scores[target], scores[~target]


def det_curve(scores: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats]:
    """P_fa and P_miss at the corners of the DET curve, from "accept all" to "reject all"."""
    return _rates(*_corners(*split(scores, target)))


def equal_error_rate(scores: ArrayLike, target: ArrayLike) -> float:
    """The fraction at which P_miss and P_fa cross, interpolated between the corners on either side."""
    return _crossing(*det_curve(scores, target))


def min_dcf(scores: ArrayLike, target: ArrayLike, cost: Cost = OLD_DCF) -> float:
    """The normalised detection cost at the best threshold."""
    return _least_cost(*det_curve(scores, target), cost)


def actual_dcf(scores: ArrayLike, target: ArrayLike, cost: Cost = OLD_DCF) -> float:
    """The normalised detection cost of taking the scores as natural-log likelihood ratios."""
    return _actual_cost(*split(scores, target), cost)


def fisher_score(scores: ArrayLike, target: ArrayLike) -> float:
    """(mean_intra - mean_inter)^2 / (var_intra + var_inter): how far apart the two kinds of score lie."""
    targets, nontargets = split(scores, target)
    spread = targets.var() + nontargets.var()
    if spread == 0:
        raise NotEnoughDataError("the Fisher score needs scores that vary within a class")
    return float((targets.mean() - nontargets.mean()) ** 2 / spread)


def cllr(scores: ArrayLike, target: ArrayLike) -> float:
    """The cost in bits of taking the scores as natural-log likelihood ratios. Always saying 0 costs 1."""
    return _cllr(*split(scores, target))


def min_cllr(scores: ArrayLike, target: ArrayLike) -> float:
    """Cllr after the best calibration that keeps the scores' order."""
    return _min_cllr(*_corners(*split(scores, target)))


def error_rates(scores: ArrayLike, target: ArrayLike) -> dict[str, float]:
    """The paper's three measures, `eer`, `min_dcf_old` and `min_dcf_new`, from one sort."""
    return _error_rates(*det_curve(scores, target))


def summary(scores: ArrayLike, target: ArrayLike, p_target: float = 0.01) -> dict[str, float]:
    """Every measure and both trial counts. `min_dcf` and `actual_dcf` have unit costs and the prior `p_target`."""
    targets, nontargets = split(scores, target)
    corners = _corners(targets, nontargets)
    curve = _rates(*corners)
    return {
        **_error_rates(*curve),
        "p_target": p_target,
        "min_dcf": _least_cost(*curve, Cost(p_target)),
        "actual_dcf": _actual_cost(targets, nontargets, Cost(p_target)),
        "cllr": _cllr(targets, nontargets),
        "min_cllr": _min_cllr(*corners),
        "targets": len(targets),
        "nontargets": len(nontargets),
    }


def _corners(targets: Floats, nontargets: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Counts of rejected targets and non-targets, as the threshold rises. Sorts both arrays in place.

    The curve turns only at a score of the rarer class, so thresholds at and just above each of those are enough.
    """
    targets.sort()
    nontargets.sort()
    turns = np.unique(min(targets, nontargets, key=len))

    def rejected(ordered: Floats) -> NDArray[np.intp]:
        around = np.column_stack([ordered.searchsorted(turns, "left"), ordered.searchsorted(turns, "right")])
        return np.concatenate([[0], around.ravel(), [len(ordered)]])

    return rejected(targets), rejected(nontargets)


def _rates(misses: NDArray[np.intp], rejections: NDArray[np.intp]) -> tuple[Floats, Floats]:
    return (rejections[-1] - rejections) / rejections[-1], misses / misses[-1]


def _error_rates(p_fa: Floats, p_miss: Floats) -> dict[str, float]:
    return {
        "eer": _crossing(p_fa, p_miss),
        "min_dcf_old": _least_cost(p_fa, p_miss, OLD_DCF),
        "min_dcf_new": _least_cost(p_fa, p_miss, NEW_DCF),
    }


def _crossing(p_fa: Floats, p_miss: Floats) -> float:
    return float(np.interp(0.0, p_miss - p_fa, p_miss))


def _least_cost(p_fa: Floats, p_miss: Floats, cost: Cost) -> float:
    miss, false_alarm = cost.weights()
    return float(np.min(miss * p_miss + false_alarm * p_fa))


def _actual_cost(targets: Floats, nontargets: Floats, cost: Cost) -> float:
    miss, false_alarm = cost.weights()
    return float(miss * np.mean(targets < cost.threshold()) + false_alarm * np.mean(nontargets >= cost.threshold()))


def _cllr(targets: Floats, nontargets: Floats) -> float:
    return float((np.logaddexp(0, -targets).mean() + np.logaddexp(0, nontargets).mean()) / math.log(4))


def _min_cllr(misses: NDArray[np.intp], rejections: NDArray[np.intp]) -> float:
    """Pool adjacent violators over the runs of scores between corners, with the two classes weighing the same."""
    target_share = np.diff(misses) / misses[-1]
    mass = target_share + np.diff(rejections) / rejections[-1]
    target_share, mass = target_share[mass > 0], mass[mass > 0]
    posterior = isotonic_regression(target_share / mass, weights=mass).x.clip(0, 1)
    return float(mass @ (entr(posterior) + entr(1 - posterior)) / math.log(4))
