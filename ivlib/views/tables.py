"""Tidy tables of results, laid out for reading as the paper lays out its own."""

import pandas as pd

from ivlib.numerics.metrics import NEW_DCF
from ivlib.views.plots import distinct_pairs

AXIS_LABELS = {"eer": "EER (%)", "min_dcf_old": "Old minDCF", "min_dcf_new": "New minDCF"}
LEAST_FALSE_ALARMS = 30  # for a rate to be known to within about a third


def with_interval(table: pd.DataFrame, measure: str, digits: int, missing: str) -> pd.Series:
    """Each row's measure as text: "7.3 (6.1 to 8.5)", with no break in the brackets, or else `missing`."""
    value, low, high = (table[measure + end].map(f"{{:.{digits}f}}".format) for end in ("", "_low", "_high"))
    text = value.where(table[f"{measure}_low"].isna(), value + " (" + low + "\xa0to\xa0" + high + ")")
    return text.where(table[measure].notna(), missing)


def wide(table: pd.DataFrame, measure: str, rows: list[str], columns: str) -> pd.DataFrame:
    """A cell for each result: ours, its interval, then the paper's in square brackets. NaN means a singular S_w."""
    text = with_interval(table, measure, 1 if measure.startswith("eer") else 2, "singular")
    paper = table.get(f"paper_{measure}", pd.Series(float("nan"), table.index))
    cells = table.assign(text=text.where(paper.isna(), text + paper.map(" [{:.2f}]".format)))
    cells = cells.pivot(index=rows, columns=columns, values="text")
    return cells.reindex(index=table.set_index(rows).index.unique(), columns=table[columns].unique())


def new_dcf_caveat(trials: pd.DataFrame) -> str:
    """A caption's warning, if the trials have too few distinct non-targets for the new minDCF; else nothing."""
    needed = round(LEAST_FALSE_ALARMS / NEW_DCF.p_target)
    enough = distinct_pairs(trials)[1] >= needed
    return "" if enough else f" With under {needed:,} non-target pairs, the new minDCF means little."
