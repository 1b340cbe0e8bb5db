"""The error rates of a score list, as `ivlib evaluate` reports them. Nothing here needs Numba."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivlib.corpora.trials import SIDES, read_trials
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.files import atomic
from ivlib.numerics.metrics import split, summary

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
ROWS = {
    "targets": ("Target trials", ","),
    "nontargets": ("Non-target trials", ","),
    "eer": ("EER", ".2%"),
    "min_dcf": ("minDCF, prior {p_target:g}", ".4f"),
    "min_dcf_old": ("minDCF, old (SRE 2008)", ".4f"),
    "min_dcf_new": ("minDCF, new (SRE 2010)", ".4f"),
    "min_cllr": ("Minimum Cllr", ".4f"),
    "cllr": ("Cllr *", ".4f"),
    "actual_dcf": ("Actual DCF, prior {p_target:g} *", ".4f"),
}

log = logging.getLogger(__name__)


def labelled_trials(path: Path, without: Path | None) -> pd.DataFrame:
    """A trial list that has both kinds of trial, less the pairs listed in `without`."""
    trials = read_trials(path)
    if "target" not in trials:
        raise InputError(f"{path}: the trials have no labels; expected `enrol test target|nontarget`")
    if without:
        listed, unwanted = (pd.MultiIndex.from_frame(table[list(SIDES)]) for table in (trials, read_trials(without)))
        trials = trials[~listed.isin(unwanted)].reset_index(drop=True)
        log.warning("Leaving out %d of %d trials, as listed in %s.", len(listed) - len(trials), len(listed), without)
    try:
        split(np.zeros(len(trials)), trials["target"])
    except NotEnoughDataError as error:
        raise InputError(f"{path}: {error}") from None
    return trials


def measure(trials: pd.DataFrame, scores: NDArray[np.float64], p_target: float) -> dict[str, Any]:
    """`summary` of all the trials, and under `conditions` that of each. One that lacks a class has only counts."""
    target = trials["target"].to_numpy()
    results: dict[str, Any] = summary(scores, target, p_target)
    for name in trials.columns.drop([*SIDES, "target"]):
        chosen = trials[name].to_numpy()
        counts = {"targets": int((chosen & target).sum()), "nontargets": int((chosen & ~target).sum())}
        measured = summary(scores[chosen], target[chosen], p_target) if all(counts.values()) else counts
        results.setdefault("conditions", {})[name] = measured
    return results


def as_text(results: dict[str, Any]) -> str:
    """`measure`'s results with a row for each measure, and a column for each condition."""
    columns = {"all": results, **results.get("conditions", {})}
    rows = [["", *columns]] if len(columns) > 1 else []
    for key, (label, form) in ROWS.items():
        cells = (format(column[key], form) if key in column else "-" for column in columns.values())
        rows.append([label.format(**results), *cells])
    lines = [f"{label:<28}" + "".join(f" {cell:>10}" for cell in cells) for label, *cells in rows]
    return "\n".join([*lines, "* Meaningful only if the scores are log-likelihood ratios."])


def draw_det(path: Path, trials: pd.DataFrame, scores: NDArray[np.float64], name: str) -> None:
    """Save the DET curve of all the trials, in the format that the path's suffix names."""
    from ivlib.views import plots

    figure, ax = plots.new_figure(width=4.5, height=4.5)
    plots.det(ax, {f" {name}": scores}, trials["target"])  # a legend would hide a name that began with an underscore
    plots.footer(figure, plots.trial_counts(trials))
    with atomic(path) as scratch:
        figure.savefig(scratch)
