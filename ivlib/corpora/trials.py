"""Trial lists and score lists. Ids are categorical and joins are on integers, to suit tens of millions of trials."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from ivlib.corpora.layouts import LABEL_WORDS, open_list, score_layouts, trial_layout, with_sides
from ivlib.corpora.names import composed
from ivlib.corpora.nist import is_key, read_key
from ivlib.corpora.tables import THREADS
from ivlib.errors import InputError
from ivlib.files import atomic

SIDES = ("enrol", "test")
BLOCK_LINES = 1 << 18

log = logging.getLogger(__name__)


def read_trials(path: str | Path) -> pd.DataFrame:
    """Read a trial list in any of the forms of `layouts`, or a NIST trial key.

    Returns `enrol` and `test` (categorical), `target` if the list has labels, and a column for each of NIST's
    conditions. A trial that is listed twice is kept twice.
    """
    table = open_list(Path(path))
    if is_key(table):
        trials = read_key(table)
    else:
        rows = with_sides(table, table.read(trial_layout(table)))
        trials = rows[list(SIDES)].reset_index(drop=True)
        if "label" not in rows:
            return trials
        trials["target"] = table.meanings(rows["label"], LABEL_WORDS, "target or nontarget, or 1 or 0")
    pairs, target = _pair_codes(trials, trials), trials["target"].to_numpy()
    if _has_repeats(pairs) and (both := pd.Index(pairs).isin(pairs[target]) & ~target).any():
        raise InputError(f"{path}: the trial {_name(trials, both)} is listed as both target and nontarget")
    return trials


def as_trials(trials: str | Path | pd.DataFrame) -> pd.DataFrame:
    """A trial list from its path, or from a table with the columns `enrol`, `test` and perhaps `target`."""
    if not isinstance(trials, pd.DataFrame):
        return read_trials(Path(trials).expanduser())
    if not set(SIDES) <= set(trials) or trials.empty or trials[list(SIDES)].isna().any(axis=None):
        raise InputError("a table of trials needs the columns enrol and test, with one row or more and no gaps")
    sides = {side: trials[side].astype("category").cat.rename_categories(str) for side in SIDES}
    table = trials.assign(**sides).reset_index(drop=True)
    if "target" in table and table["target"].dtype != bool:
        target = table["target"].astype(str).str.lower().map(LABEL_WORDS)
        if target.isna().any():
            row = target.isna().idxmax()
            raise InputError(
                f"the table of trials, row {row}: expected target or nontarget; got {table['target'][row]!r}"
            )
        table["target"] = target.astype(bool)
    return table


def read_scores(path: str | Path, trials: pd.DataFrame) -> NDArray[np.float64]:
    """Read a score list in any of the forms of `layouts`, in any order, and return the scores in the trials' order."""
    table, trials = open_list(Path(path)), trials[list(SIDES)].astype("category")
    readings, errors = [], []
    for layout in score_layouts(table, trials["enrol"].cat.categories):
        try:
            readings.append(_match(table.path, with_sides(table, table.read(layout, number="score")), trials))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    scores, spare = readings[0]
    if not all(np.array_equal(scores, other) for other, _ in readings[1:]):
        raise InputError(f"{path}: ambiguous, since both `enrol test score` and `score enrol test` fit the trials")
    if spare:
        log.warning("%s: ignored %d score(s) for pairs that are not in the trial list", path, spare)
    return scores


def write_scores(path: str | Path, trials: pd.DataFrame, scores: ArrayLike) -> None:
    """Write `enrol test score` atomically, with all the digits that tell one score from another."""
    scores = np.asarray(scores)
    if scores.shape != (len(trials),):
        raise ValueError(f"need a score for each of {len(trials)} trials; got shape {scores.shape}")
    if (bad := ~np.isfinite(scores)).any():
        raise InputError(f"{path}: not written, since the score of {_name(trials, bad)} is not a finite number")
    sides = [pd.Categorical(trials[side]) for side in SIDES]
    names = [pa.array([f"{_quoted(name)} " for name in side.categories], pa.large_string()) for side in sides]

    def lines(start: int) -> pa.Buffer:
        rows = slice(start, start + BLOCK_LINES)
        cells = [its_names.take(side.codes[rows]) for its_names, side in zip(names, sides, strict=True)]
        ends = (pa.scalar(end, pa.large_string()) for end in ("\n", ""))
        text = pc.binary_join_element_wise(*cells, pa.array(scores[rows]).cast(pa.large_string()), *ends)
        return text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py()]

    with atomic(path) as scratch, open(scratch, "wb") as file, ThreadPoolExecutor(THREADS) as threads:
        file.writelines(threads.map(lines, range(0, len(scores), BLOCK_LINES)))


def pair_lines(trials: pd.DataFrame) -> str:
    """The trials as an unlabelled list, which `read_trials` reads back."""
    return "".join(f"{_quoted(enrol)} {_quoted(test)}\n" for enrol, test in trials[list(SIDES)].to_numpy())


def _match(path: Path, listed: pd.DataFrame, trials: pd.DataFrame) -> tuple[NDArray[np.float64], int]:
    """Each trial's score, and the number of scores that belong to no trial."""
    wanted, given, values = _pair_codes(trials, trials), _pair_codes(listed, trials), listed["score"].to_numpy()
    if np.array_equal(wanted, given) and not _has_repeats(wanted):
        return np.require(values, requirements="W"), 0
    wanted, pairs = pd.factorize(wanted)
    given = pd.Index(pairs).get_indexer(given)
    used = given >= 0
    listed, given, values = listed[used], given[used], values[used]
    counts = np.bincount(given, minlength=len(pairs))
    if (missing := counts[wanted] == 0).any():
        raise InputError(f"{path}: the score is missing for {missing.sum()} trial(s), such as {_name(trials, missing)}")
    scores = np.empty(len(pairs))
    scores[given] = values
    too_many = (counts > np.bincount(wanted))[given]
    differing = np.abs(values - scores[given]) > 1e-5 * (1 + np.abs(values))  # a trial scored twice may round two ways
    for bad, cause in ((too_many, "is repeated"), (differing, "is repeated, with another value")):
        if bad.any():
            lines = listed.index[given == given[bad.argmax()]]
            raise InputError(
                f"{path}, line {lines[-1]}: the score of {_name(listed, bad)} {cause} (see line {lines[0]})"
            )
    return scores[wanted], int(np.sum(~used))


def look_up(names: pd.Index, ids: pd.Index) -> NDArray[np.intp]:
    """Where each name lies in `ids`, or -1. If it is not there as written, its accents may be stored the other way."""
    found = ids.get_indexer(names)
    if (found < 0).any():
        places = {composed(name): place for place, name in enumerate(ids.tolist())}
        found[found < 0] = [places.get(composed(name), -1) for name in names[found < 0].tolist()]
    return found


def positions(column: pd.Series, ids: pd.Index) -> NDArray[np.int32]:
    """Where each value lies in `ids`, or -1."""
    values = pd.Categorical(column)
    return look_up(values.categories, ids).astype(np.int32)[values.codes]


def _pair_codes(rows: pd.DataFrame, trials: pd.DataFrame) -> NDArray[np.signedinteger]:
    """One integer for each row's pair of ids, or -1 if either is not among the trials' ids.

    One list may name a segment's first side, as in `x:A`, where the other does not.
    """
    enrolments, tests = (trials[side].cat.categories for side in SIDES)
    names = rows["test"].cat.categories
    others = names.str.removesuffix(":A").where(names.str.endswith(":A"), names + ":A")
    places = np.where((places := look_up(names, tests)) < 0, look_up(others, tests), places).astype(np.int32)
    enrol, test = positions(rows["enrol"], enrolments), places[rows["test"].cat.codes]
    kind: type[np.signedinteger] = np.int32 if len(enrolments) * len(tests) < 2**31 else np.int64
    codes = enrol.astype(kind) * len(tests)
    codes += test
    codes[(enrol < 0) | (test < 0)] = -1
    return codes


def _has_repeats(codes: NDArray[np.signedinteger]) -> bool:
    ordered = np.sort(codes)
    return bool(np.any(ordered[1:] == ordered[:-1]))


def _name(rows: pd.DataFrame, chosen: NDArray[np.bool_]) -> str:
    """The first chosen row's pair of ids."""
    return repr(" ".join(rows[side].iloc[chosen.argmax()] for side in SIDES))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search(r'"|\s|[,;|]$|^[,;|]', name) else name
