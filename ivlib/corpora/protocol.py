"""A protocol is data: which recordings train, which are tested, and in which trials."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ivlib.errors import InputError, NotEnoughDataError

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Protocol:
    """All that a notebook knows about a corpus. docs/protocols.md describes the columns."""

    name: str
    label: str  # for captions: says whether the speech is synthetic, or its channels simulated
    manifest: pd.DataFrame  # the columns of `read_corpus`, and seconds, source and microphone
    trials: pd.DataFrame  # enrol, test, target, and a boolean column for each condition
    conditions: tuple[str, ...]  # "pooled" is always one
    long: pd.DataFrame  # a manifest of test recordings for the length study, with a `speech` column
    rate: int
    components: int
    rank: int
    notes: tuple[str, ...]  # what was chosen, to print


def cross_session_trials(manifest: pd.DataFrame, limit: int = 300_000, seed: int = 0) -> pd.DataFrame:
    """Trials (enrol, test, target) for the pairs that `cross_session_pairs` chooses."""
    return trial_table(manifest["id"], *cross_session_pairs(manifest, limit, seed))


def cross_session_pairs(
    manifest: pd.DataFrame, limit: int = 300_000, seed: int = 0
) -> tuple[Rows, Rows, NDArray[np.bool_]]:
    """Enrolment rows, test rows and target flags: each pair of recordings once, in one order.

    No target lies within a session, and no non-target joins speakers known to differ in sex. A class with more than
    `limit` pairs is a uniform sample of that size. Time and memory grow with the result, not with all the pairs.
    """
    if (unlabelled := manifest["id"][manifest["speaker"] == ""]).size:
        raise InputError(f"recording {unlabelled.iloc[0]} has no speaker, so its trials cannot be built")
    speaker = pd.factorize(manifest["speaker"])[0]
    session = np.where(manifest["session"] == "", -1 - np.arange(len(manifest)), pd.factorize(manifest["session"])[0])
    sex = manifest["sex"].map({"m": 0, "": 1, "f": 2}).groupby(speaker).transform("first").to_numpy(int)

    # In this order, a recording's later targets are one run of rows, and its later non-targets are the next run.
    order = np.lexsort((session, speaker, sex))
    speaker, session, sex = speaker[order], session[order], sex[order]
    session_end, speaker_end = _run_ends(speaker, session), _run_ends(speaker)
    rng = np.random.default_rng(seed)
    targets = _sample_runs(session_end, speaker_end, limit, rng)
    nontargets = _sample_runs(speaker_end, np.searchsorted(sex, sex + 1, side="right"), limit, rng)
    if not targets.size:
        raise NotEnoughDataError("no target trials: no test speaker has recordings from two sessions")
    if not nontargets.size:
        raise NotEnoughDataError("no non-target trials: they need two test speakers of one sex")

    first, second = np.hstack([targets, nontargets])
    swap = (first + second) % 2 == 0  # so that every recording is enrolled about as often as it is tested
    enrol, test = order[np.where(swap, second, first)], order[np.where(swap, first, second)]
    by_enrolment = np.argsort(enrol * len(order) + test)
    return enrol[by_enrolment], test[by_enrolment], by_enrolment < targets.shape[1]


def trial_table(ids: pd.Series, enrol: ArrayLike, test: ArrayLike, target: ArrayLike) -> pd.DataFrame:
    """The trials between positions `enrol` and `test` of `ids`."""
    names = pd.Categorical(ids)
    enrol_ids, test_ids = (names[np.asarray(rows)].remove_unused_categories() for rows in (enrol, test))
    return pd.DataFrame({"enrol": enrol_ids, "test": test_ids, "target": target})


def _run_ends(*keys: Rows) -> Rows:
    """For each row, the first later row at which a key changes."""
    run = np.cumsum(np.any([key != np.roll(key, 1) for key in keys], axis=0))
    return np.searchsorted(run, run, side="right")


def _sample_runs(start: Rows, stop: Rows, limit: int, rng: np.random.Generator) -> Rows:
    """Up to `limit` of the pairs (i, j) with start[i] <= j < stop[i]: shape (2, pairs)."""
    ends, total = np.cumsum(stop - start), int(np.sum(stop - start))
    chosen = np.arange(total) if total <= limit else rng.choice(total, limit, replace=False)
    rows = np.searchsorted(ends, chosen, side="right")
    return np.stack([rows, stop[rows] - (ends[rows] - chosen)])
