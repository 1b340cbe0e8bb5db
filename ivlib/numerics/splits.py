"""Who is held out, and which recordings are compared. Every fold and every built trial comes from here.

Labels have the shape (recordings,). An unknown sex or session is "".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ivlib.numerics.arrays import Integers, Mask

MOST_PAIRS = 300_000  # of each class


class Pairs(NamedTuple):
    """Trials, as the positions of their two sides, and whether those are one speaker. Each is (trials,)."""

    enrol: Integers
    test: Integers
    target: Mask

    @classmethod
    def joined(cls, lists: Sequence[tuple[Integers, Integers, Mask]]) -> Pairs:
        return cls(*map(np.concatenate, zip(*lists, strict=True)))

    def take(self, chosen: Mask | Integers) -> Pairs:
        return Pairs(self.enrol[chosen], self.test[chosen], self.target[chosen])

    def has_both_kinds(self) -> bool:
        return bool(self.target.any() and not self.target.all())


def speaker_folds(speakers: ArrayLike, sessions: ArrayLike, sexes: ArrayLike, n_folds: int, seed: int) -> Integers:
    """Each recording's fold, from 0. A speaker lies in one fold, whatever the order of the recordings.

    The folds get equal shares of each sex, and of the speakers with several sessions, who alone give target trials.
    A sex with too few speakers for that is dealt two at a time, since a non-target trial needs two.
    """
    _, first, speaker = np.unique(np.asarray(speakers, str), return_index=True, return_inverse=True)
    occasions = np.unique(np.column_stack([speaker, _session_numbers(sessions)]), axis=0)
    repeated = np.bincount(occasions[:, 0]) > 1
    sex = np.asarray(sexes, str)[first]
    rng = np.random.default_rng(seed)
    folds = np.empty(len(first), int)
    next_fold = 0
    for group in np.unique(sex):
        strata = [rng.permutation(np.flatnonzero((sex == group) & kind)) for kind in (repeated, ~repeated)]
        places = np.concatenate([np.linspace(0, 1, len(stratum), endpoint=False) for stratum in strata])
        line = np.concatenate(strata)[np.argsort(places, kind="stable")]
        starts = [max(2 * fold, fold * len(line) // n_folds) for fold in range(1, n_folds)]
        dealt = next_fold + np.searchsorted(starts, np.arange(len(line)), side="right")
        folds[line] = dealt % n_folds
        next_fold = dealt[-1] + 1
    return folds[speaker]


def spans_sessions(speakers: ArrayLike, sessions: ArrayLike) -> bool:
    """Whether any speaker has two sessions, where a recording with no label counts as one of its own."""
    speaker = np.unique(np.asarray(speakers, str), return_inverse=True)[1]
    return len(np.unique(np.column_stack([speaker, _session_numbers(sessions)]), axis=0)) > int(speaker.max()) + 1


def cross_session_pairs(
    speakers: ArrayLike, sessions: ArrayLike, sexes: ArrayLike, limit: float = MOST_PAIRS, seed: int = 0
) -> Pairs:
    """Each pair of recordings once, in one order.

    No target lies within a session, and no non-target joins speakers known to differ in sex. A class with more than
    `limit` pairs is a uniform sample of that size. Time and memory grow with the result, not with all the pairs.
    """
    _, first, speaker = np.unique(np.asarray(speakers, str), return_index=True, return_inverse=True)
    session = _session_numbers(sessions)
    label = np.asarray(sexes, str)[first][speaker]
    sex = np.select([label == "m", label == "f"], [0, 2], 1)  # an unknown sex lies next to both

    # In this order, a recording's later targets are one run of rows, and its later non-targets are the next run.
    order = np.lexsort((session, speaker, sex))
    speaker, session, sex = speaker[order], session[order], sex[order]
    session_end = _run_ends(speaker, session)
    speaker_end = _run_ends(speaker)
    rng = np.random.default_rng(seed)
    targets = _sample_runs(session_end, speaker_end, limit, rng)
    nontargets = _sample_runs(speaker_end, np.searchsorted(sex, sex + 1, side="right"), limit, rng)

    earlier, later = np.hstack([targets, nontargets])
    swap = (earlier + later) % 2 == 0  # so that every recording is enrolled about as often as it is tested
    enrol = order[np.where(swap, later, earlier)]
    test = order[np.where(swap, earlier, later)]
    pairs = Pairs(enrol, test, np.arange(len(enrol)) < targets.shape[1])
    return pairs.take(np.argsort(enrol * len(order) + test))


def _session_numbers(sessions: ArrayLike) -> Integers:
    """A number for each session. A recording with no label is a session of its own."""
    labels = np.asarray(sessions, str)
    return np.where(labels == "", -1 - np.arange(len(labels)), np.unique(labels, return_inverse=True)[1])


def _run_ends(*keys: Integers) -> Integers:
    """For each row, the first later row at which a key changes."""
    run = np.cumsum(np.any([key != np.roll(key, 1) for key in keys], axis=0))
    return np.searchsorted(run, run, side="right")


def _sample_runs(start: Integers, stop: Integers, limit: float, rng: np.random.Generator) -> Integers:
    """Up to `limit` of the pairs (i, j) with start[i] <= j < stop[i]: shape (2, pairs)."""
    ends = np.cumsum(stop - start)
    total = int(np.sum(stop - start))
    chosen = np.arange(total) if total <= limit else rng.choice(total, int(limit), replace=False)
    rows = np.searchsorted(ends, chosen, side="right")
    return np.stack([rows, stop[rows] - (ends[rows] - chosen)])
