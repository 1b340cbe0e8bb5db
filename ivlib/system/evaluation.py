"""The error rates of a list of scores. Only intervals need Numba, so what they need is imported late."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ivlib.corpora.columns import need_labels
from ivlib.corpora.located import Located, locate
from ivlib.corpora.manifests import Corpus, as_manifest
from ivlib.corpora.protocol import sessions_of
from ivlib.corpora.trials import SIDES, as_trials, read_scores
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.arrays import Floats, Mask
from ivlib.numerics.metrics import split, summary
from ivlib.numerics.splits import Pairs
lazy from ivlib.numerics.bootstrap import interval
lazy from ivlib.system.embeddings import Columns
lazy from ivlib.system.tested import MEASURES, Tested

type Trials = pd.DataFrame | Path | str

MOST_VALUES = 50  # of the column by which trials are reported

log = logging.getLogger(__name__)


def evaluate(
    trials: Trials,
    scores: ArrayLike | Path,
    p_target: float = 0.01,
    corpus: Corpus | None = None,
    by: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """`metrics.summary` of labelled trials, for a score list's path or a score for each trial.

    Each boolean column beside `target` is a condition, and has its own summary under `conditions`. One that lacks a
    kind of trial has only its counts. The `corpus` adds 95% intervals over its speakers, and says how the targets lie
    in its `sessions`. `by` names a column of it: only trials whose sides agree there count, and each value is a
    condition.
    """
    trials = labelled_trials(trials)
    values = read_scores(Path(scores).expanduser(), trials) if isinstance(scores, Path | str) else np.asarray(scores)
    if unscored := np.count_nonzero(pd.isna(values)):
        raise InputError(f"{unscored} score(s) are NaN, as `skip_bad` leaves them; take those trials out of both lists")
    target = trials["target"].to_numpy()
    conditions = {name: trials[name].to_numpy() for name in trials.select_dtypes(bool).columns.drop("target")}
    if corpus is None and by:
        raise InputError(f"reporting by {by} needs the corpus that has that column; give it with --corpus")
    if corpus is not None:
        need_labels(manifest := as_manifest(corpus))
        located = locate(trials, manifest, "the trial list")

    def measured(chosen: Mask | slice) -> dict[str, Any]:
        counts = {"targets": int(target[chosen].sum()), "nontargets": int((~target[chosen]).sum())}
        if not all(counts.values()):
            return counts
        found: dict[str, Any] = summary(values[chosen], target[chosen], p_target)
        if corpus is not None:
            own = located._replace(enrol=located.enrol[chosen], test=located.test[chosen])
            found["sessions"] = sessions_of(manifest, own, target[chosen])
            found |= _intervals(manifest, own, values[chosen], target[chosen], seed)
        return found

    split(values, target)
    if by:
        agreed = _agreed_values(manifest, located, by)
        kept = agreed.codes >= 0
        conditions = {name: chosen & kept for name, chosen in conditions.items()}
        conditions |= {str(name): agreed.codes == number for number, name in enumerate(agreed.categories)}
    results = measured(kept if by else slice(None))
    if "eer" not in results:
        raise InputError(f"the trials whose sides agree in {by} must hold both targets and non-targets")
    if by:
        log.info("Leaving out %d of %d trials, whose sides do not agree in %s.", (~kept).sum(), len(kept), by)
    return results | ({"conditions": {name: measured(one) for name, one in conditions.items()}} if conditions else {})


def agreeing(trials: pd.DataFrame, corpus: Corpus, column: str) -> Mask:
    """Which trials `evaluate` keeps, to report by a column."""
    manifest = as_manifest(corpus)
    return _agreed_values(manifest, locate(trials, manifest, "the trial list"), column).codes >= 0


def _agreed_values(manifest: pd.DataFrame, located: Located, column: str) -> pd.Categorical:
    """For each trial, the value that all its recordings have in a column, or NaN if they differ or lack one."""
    if column not in manifest:
        raise InputError(f"the corpus has no column {column}; it has {', '.join(manifest)}")
    numbers, names = pd.factorize(manifest[column].astype(str).where(manifest[column].notna()).replace("", None), True)
    if names.empty:
        raise InputError(f"the corpus's column {column} is empty")
    starts = np.cumsum(located.sizes) - located.sizes
    least, most = (end.reduceat(numbers[located.members], starts)[located.enrol] for end in (np.minimum, np.maximum))
    agreed = pd.Categorical.from_codes(np.where((least == most) & (most == numbers[located.test]), most, -1), names)
    agreed = agreed.remove_unused_categories()
    if len(agreed.categories) > MOST_VALUES:
        raise InputError(f"the column {column} has over {MOST_VALUES} values; group them into fewer")
    return agreed


def _intervals(manifest: pd.DataFrame, located: Located, scores: Floats, target: Mask, seed: int) -> dict[str, Any]:
    """The ends of the EER's and the two NIST costs' intervals, or else `no_interval`, which says what is lacking."""
    enrolled = located.first_members()[located.enrol]
    rows = np.flatnonzero(np.bincount(np.append(enrolled, located.test)))
    columns = Columns.of(manifest[["id", "speaker", "sex"]].iloc[rows].assign(source=rows))
    if (columns["speaker"] == "").all():
        return {"no_interval": "the corpus names no speakers"}
    pairs = Pairs(np.searchsorted(rows, enrolled), np.searchsorted(rows, located.test), target)
    tested = Tested(columns, pairs, {"pooled": np.ones(len(target), bool)}, [seed])
    if reason := tested.counts["pooled"].shortfall():
        return {"no_interval": reason}
    ends: dict[str, float] = {}
    for measure, values in zip(MEASURES, tested.rates(scores)[0], strict=True):
        _, low, high = interval(values / 100 if measure == "eer" else values)
        ends |= {f"{measure}_low": max(0.0, low), f"{measure}_high": high} if np.isfinite(low) else {}
    return ends


def labelled_trials(given: Trials, without: Path | None = None) -> pd.DataFrame:
    """A trial list that has both kinds of trial, less the pairs listed in `without`."""
    trials = as_trials(given)
    place = "the table of trials" if isinstance(given, pd.DataFrame) else given
    if "target" not in trials:
        raise InputError(f"{place}: the trials have no labels; expected `enrol test target|nontarget`")
    if without:
        listed, unwanted = (pd.MultiIndex.from_frame(table[list(SIDES)]) for table in (trials, as_trials(without)))
        trials = trials[~listed.isin(unwanted)].reset_index(drop=True)
        log.warning("Leaving out %d of %d trials, as listed in %s.", len(listed) - len(trials), len(listed), without)
    try:
        split(np.zeros(len(trials)), trials["target"])
    except NotEnoughDataError as error:
        raise InputError(f"{place}: {error}") from None
    return trials
