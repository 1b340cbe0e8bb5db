"""Paired intervals, by resampling the test speakers, and the verdict that an interval gives on a claim.

A measure comes as an array of shape (1 + draws,): its value on the trials as they are, then on each draw. Systems
share the draws, so a difference, a ratio or a mean over training sets is plain arithmetic on those arrays, and
`interval` comes last.
"""

from typing import Literal, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ivlib.errors import InputError
from ivlib.numerics.metrics import NEW_DCF, OLD_DCF, Floats, split

TAIL = 0.025  # on each side of a 95% interval


class Interval(NamedTuple):
    """A measure and the ends of its 95% interval."""

    value: float
    low: float
    high: float


class Rates(NamedTuple):
    """The paper's three measures, each of shape (1 + draws,). NaN marks a draw that lacks one kind of trial."""

    eer: Floats
    min_dcf_old: Floats
    min_dcf_new: Floats


class Bootstrap:
    """Draws of the test speakers, with replacement and within each sex, for one list of trials.

    Where speaker i is drawn n_i times, a target trial weighs n_i and a non-target trial n_i n_j.

    Parameters
    ----------
    speakers, sexes : shape (recordings,)
        Labels of each recording. The draws depend only on these and the seed, so give the test recordings alone.
    enrol, test : shape (trials,)
        Positions of each trial's two recordings in `speakers`.
    target : shape (trials,)
    """

    def __init__(
        self,
        speakers: ArrayLike,
        sexes: ArrayLike,
        enrol: ArrayLike,
        test: ArrayLike,
        target: ArrayLike,
        *,
        draws: int = 500,
        seed: int = 0,
    ) -> None:
        names, first, speaker = np.unique(np.asarray(speakers, dtype=str), return_index=True, return_inverse=True)
        sex = np.asarray(sexes, dtype=str)[first]
        rng = np.random.default_rng(seed)
        # Row i holds n_i for each draw. A last row of ones stands for the second side of every target trial.
        self.counts = np.ones((len(names) + 1, 1 + draws), dtype=np.float32)
        for group in np.unique(sex):
            members = np.flatnonzero(sex == group)
            self.counts[members, 1:] = rng.multinomial(len(members), np.full(len(members), 1 / len(members)), draws).T
        self.target = np.asarray(target, dtype=bool)
        self._left = speaker[np.asarray(enrol)].astype(np.int32)
        self._right = np.where(self.target, len(names), speaker[np.asarray(test)]).astype(np.int32)
        self._totals = np.array([self._sums(kind, np.ones(kind.sum())) for kind in (self.target, ~self.target)])

    def rates(self, scores: ArrayLike) -> Rates:
        """EER and both minDCFs of one system's scores, shape (trials,), exactly, on every draw."""
        split(scores, self.target)
        scores = np.asarray(scores, dtype=np.float64)
        prices = np.array([OLD_DCF.weights()[1], NEW_DCF.weights()[1]])
        usable = (self._totals > 0).all(axis=0)
        counts, totals = self.counts.compress(usable, axis=1), self._totals.compress(usable, axis=1)
        found = np.full((3, self.counts.shape[1]), np.nan)
        order = np.argsort(-scores)
        found[:, usable] = _sweep(scores, order, self.target, self._left, self._right, counts, totals, prices)
        return Rates(*found)

    def means(self, scores: ArrayLike) -> Floats:
        """Mean target and mean non-target score on every draw: shape (2, 1 + draws)."""
        targets, nontargets = split(scores, self.target)
        sums = np.array([self._sums(self.target, targets), self._sums(~self.target, nontargets)])
        return sums / np.where(self._totals > 0, self._totals, np.nan)

    def fisher_score(self, scores: ArrayLike) -> Floats:
        """The Fisher score on every draw: shape (1 + draws,)."""
        means = self.means(scores)
        spread = (self.means(np.square(scores, dtype=np.float64)) - means**2).sum(axis=0)
        return (means[0] - means[1]) ** 2 / np.where(spread > 0, spread, np.nan)

    def _sums(self, chosen: NDArray[np.bool_], values: Floats) -> Floats:
        """The weighted sum of the chosen trials' values on every draw: n' V n, with V summed by pair of speakers."""
        by_pair = sparse.csr_array((values, (self._left[chosen], self._right[chosen])), shape=(len(self.counts),) * 2)
        return (self.counts * (by_pair @ self.counts)).sum(axis=0)


def interval(measure: ArrayLike) -> Interval:
    """The value and the 95% percentile interval of a measure of shape (1 + draws,).

    The ends are NaN if more draws are undefined than a tail holds: there are then too few speakers for an interval.
    """
    measure = np.asarray(measure, dtype=np.float64)
    draws = measure[1:][np.isfinite(measure[1:])]
    enough = len(draws) >= (1 - TAIL) * len(measure[1:])
    low, high = np.quantile(draws, [TAIL, 1 - TAIL]) if enough else (np.nan, np.nan)
    return Interval(float(measure[0]), float(low), float(high))


def verdict(effect: Interval, margin: float | None = None) -> Literal["holds", "does not hold", "cannot tell"]:
    """Judge the claim that an effect is above zero or, given a margin fixed beforehand, that it is within it of zero.

    A claim holds if the whole interval agrees with it, and does not hold if none of the interval does.
    """
    if margin is not None and not margin > 0:
        raise InputError(f"a margin must be above 0; got {margin}")
    least, most = (0.0, np.inf) if margin is None else (-margin, margin)
    if least < effect.low and effect.high < most:
        return "holds"
    if effect.high <= least or effect.low >= most:
        return "does not hold"
    return "cannot tell"


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sweep(
    scores: Floats,
    order: NDArray[np.intp],
    target: NDArray[np.bool_],
    left: NDArray[np.int32],
    right: NDArray[np.int32],
    counts: NDArray[np.float32],
    totals: Floats,
    prices: Floats,
) -> Floats:
    """Lower the threshold through the scores, for all draws at once: the EER, then min(P_miss + price P_fa) by price.

    It stops once every draw has crossed and false alarms alone cost more than its best, so most non-targets are
    never weighed.
    """
    draws = counts.shape[1]
    found = np.ones((1 + len(prices), draws))
    accepted = np.zeros((2, draws))  # weights of targets, then of non-targets
    p_miss, p_fa = np.ones(draws), np.zeros(draws)  # at the last corner
    turning = False
    for position, trial in enumerate(order):
        kind, i, j = 0 if target[trial] else 1, left[trial], right[trial]
        for d in range(draws):
            accepted[kind, d] += counts[i, d] * counts[j, d]
        turning |= target[trial]
        if position + 1 < len(order):
            following = order[position + 1]
            if scores[following] == scores[trial]:
                continue
            # The curve has a corner just after each run of equal scores that holds a target, and just before it.
            ahead = position + 1
            while not target[order[ahead]] and ahead + 1 < len(order) and scores[order[ahead + 1]] == scores[following]:
                ahead += 1
            if not (turning or target[order[ahead]]):
                continue
        turning, unfinished = False, 0
        for d in range(draws):
            miss, fa = 1 - accepted[0, d] / totals[0, d], accepted[1, d] / totals[1, d]
            before, after = p_miss[d] - p_fa[d], miss - fa
            if before > 0 >= after:
                found[0, d] = p_miss[d] + (miss - p_miss[d]) * before / (before - after)
            p_miss[d], p_fa[d] = miss, fa
            unfinished += after > 0
        for k, price in enumerate(prices):
            for d in range(draws):
                found[1 + k, d] = min(found[1 + k, d], p_miss[d] + price * p_fa[d])
                unfinished += price * p_fa[d] < found[1 + k, d]
        if not unfinished:
            break
    return found
