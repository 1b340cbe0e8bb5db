"""A method's error rates on every fold, the paired fall between two methods, and the columns of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ivlib.corpora.published import published
from ivlib.numerics import metrics
from ivlib.numerics.arrays import Floats, Mask
from ivlib.numerics.bootstrap import fall, fall_interval, interval
from ivlib.study.verdicts import answer
from ivlib.system.tested import MEASURES

SINGLE = "mean of the single conditions"
# The paper's common condition for each of ours. The simulated ones are loose stand-ins.
COUNTERPARTS = {"same_microphone": "CC1", "different_microphone": "CC2", "telephone_test": "CC4", "pooled": "Mic"}
COUNTERPARTS |= {f"cc{number}": f"CC{number}" for number in (1, 2, 4, 7, 9)}


@dataclass(frozen=True)
class Result:
    """MEASURES in each condition: `rates` (folds, conditions, 3, 1 + resamples). They are NaN if S_w was singular."""

    conditions: list[str]
    rates: Floats

    @property
    def singular(self) -> bool:
        return bool(np.isnan(self.rates[..., 0]).any())

    def of(self, measure: str = "eer", condition: str = "pooled") -> Floats:
        """One measure, shape (folds, 1 + resamples), in a condition or as the mean that SINGLE names."""
        names = [condition]
        if condition == SINGLE:
            names = [name for name in self.conditions if name != "pooled"] or ["pooled"]
        return self.rates[:, [self.conditions.index(name) for name in names], MEASURES.index(measure)].mean(axis=1)

    def columns(self, condition: str = "pooled") -> dict[str, float]:
        """`interval_columns` of each measure. No error rate is below zero."""
        found = interval_columns(**{measure: self.of(measure, condition) for measure in MEASURES})
        return {name: float(np.maximum(value, 0)) for name, value in found.items()}

    def gain_over(self, base: Result, measure: str = "eer", condition: str = "pooled") -> dict[str, Any]:
        """`interval_columns` of the paired `fall` from another result, and the `answer` whether this one helps."""
        effect = fall_interval(fall(base.of(measure, condition), self.of(measure, condition)))
        return {"measure": measure, **effect.columns("fall"), "answer": answer(effect)}


def interval_columns(**measures: Floats) -> dict[str, float]:
    """Each measure's mean over folds under its name, with `_low` and `_high`, the ends of its 95% interval."""
    return {column: value for name, one in measures.items() for column, value in interval(one).columns(name).items()}


def beside_paper(table: pd.DataFrame, name: Literal["table1", "table2", "table3", "slides"]) -> pd.DataFrame:
    """Add a published table's results as `paper_...` columns, to the rows that have the same settings.

    The paper's "8 or more" sessions, 31 on average, is no match for 8.
    """
    paper = published(name).drop(columns=["enrol_speech", "test_speech"], errors="ignore")
    if "sessions" in paper:
        paper = paper[paper["sessions"] < 8]
    results = paper.columns.intersection(["eer", "min_dcf_new", "targets", "nontargets", "condition"])
    paper = paper.rename(columns={column: f"paper_{column}" for column in results})
    if "paper_condition" in paper:
        table = table.assign(paper_condition=[COUNTERPARTS.get(condition, "") for condition in table["condition"]])
    return table.merge(paper, how="left", validate="many_to_one")


def bayes_errors(ratios: Mapping[str, Floats], target: Mask) -> pd.DataFrame:
    """The normalised cost of deciding by each set of ratios at each prior, and by the last set's best threshold."""
    rows = []
    for log_odds in np.linspace(-6, 6, 25):
        cost = metrics.Cost(1 / (1 + np.exp(-log_odds)))
        found = {name: metrics.actual_dcf(scores, target, cost) for name, scores in ratios.items()}
        found["Best threshold"] = metrics.min_dcf([*ratios.values()][-1], target, cost)
        rows += [{"scores": name, "prior_log_odds": log_odds, "dcf": dcf} for name, dcf in found.items()]
    return pd.DataFrame(rows)
