"""Rows of the study's tables: error rates with their intervals, the paper's values, and verdicts on its claims."""

from typing import Any

import numpy as np
import pandas as pd

from ivlib.numerics.arrays import Floats
from ivlib.numerics.bootstrap import Rates, interval, verdict

# The paper's common condition for each of ours. The simulated ones are loose stand-ins.
COUNTERPARTS = {"same_microphone": "CC1", "different_microphone": "CC2", "telephone_test": "CC4", "pooled": "Mic"}
COUNTERPARTS |= {f"cc{number}": f"CC{number}" for number in (1, 2, 4, 7, 9)}


def interval_columns(**measures: Floats) -> dict[str, float]:
    """Each measure (1 + draws,) under its name, with `_low` and `_high`, the ends of its 95% interval."""
    return {
        name + end: value
        for name, measure in measures.items()
        for end, value in zip(("", "_low", "_high"), interval(measure), strict=True)
    }


def rate_columns(rates: Rates) -> dict[str, float]:
    """`interval_columns` of `eer`, in per cent, and of both minDCFs."""
    return interval_columns(**rates._replace(eer=100 * rates.eer)._asdict())


def beside(table: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Add a published table's results as `paper_...` columns, to the rows that have the same settings."""
    results = paper.columns.intersection(["eer", "min_dcf_new", "targets", "nontargets"])
    paper = paper.rename(columns={name: f"paper_{name}" for name in [*results, "condition"]})
    if "paper_condition" in paper:
        table = table.assign(paper_condition=[COUNTERPARTS.get(name, "") for name in table["condition"]])
    return table.merge(paper, how="left", validate="many_to_one")


def fall(before: Floats | float, after: Floats | float) -> Floats:
    """By how many per cent of `before` a measure falls. From zero, that is undefined."""
    return 100 * (before - after) / np.where(np.abs(before) > 0, np.abs(before), np.nan)


class Scorecard:
    """Claims, each that some measure falls from one system to another or, given a margin, that it stays put."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, Any]] = {}

    def add(
        self,
        topic: str,
        claim: str,
        measure: str,
        ours: tuple[Floats, Floats] | None,
        paper: tuple[float, float] = (np.nan, np.nan),
        margin: float | None = None,
    ) -> None:
        """Judge a claim on the measure before and after, each (1 + draws,). None says that the data cannot test it."""
        before, after = ours or np.full((2, 2), np.nan)
        effect = interval(fall(before, after))
        self.rows[claim] = {
            "topic": topic,
            "claim": claim,
            "measure": measure,
            "paper_before": paper[0],
            "paper_after": paper[1],
            "paper_fall": float(fall(*paper)),
            "before": before[0],
            "after": after[0],
            "fall": effect.value,
            "fall_low": effect.low,
            "fall_high": effect.high,
            "margin": np.nan if margin is None else margin,
            "verdict": verdict(effect, margin),
        }

    def table(self) -> pd.DataFrame:
        """A row for each claim, in the order in which they were first added."""
        return pd.DataFrame(self.rows.values())
