"""The error rates of a score list, as `ivlib evaluate` reports them. Nothing here needs Numba."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivlib.corpora.protocol import FLATTERIES
from ivlib.files import atomic
from ivlib.views.terminal import printable
lazy from ivlib.views import plots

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


def as_text(results: dict[str, Any]) -> str:
    """`evaluate`'s results with a row for each measure, and a column for each condition."""
    columns = {"all": results, **results.get("conditions", {})}
    rows = [["", *map(printable, columns)]] if len(columns) > 1 else []
    for key, (label, form) in ROWS.items():
        for end, name in {"": label.format(**results), "_low": "  95% interval from", "_high": "  to"}.items():
            if any(key + end in column for column in columns.values()):
                cells = (format(one[key + end], form) if key + end in one else "-" for one in columns.values())
                rows.append([name, *cells])
    widths = [max(10, *map(len, cells)) for cells in list(zip(*rows, strict=True))[1:]]
    lines = [f"{label:<28}" + "".join(map(" {:>{}}".format, cells, widths, strict=False)) for label, *cells in rows]
    lines.append("* Meaningful only if the scores are log-likelihood ratios.")
    if "no_interval" in results:
        lines.append(f"There is no interval: {results['no_interval']}.")
    return "\n".join([*lines, caution(results)]).strip("\n")


def caution(results: dict[str, Any]) -> str:
    """A sentence if the sessions flatter the results, and otherwise nothing."""
    return FLATTERIES.get(results.get("sessions", ""), "")


def draw_det(path: Path, trials: pd.DataFrame, scores: NDArray[np.float64], name: str, remark: str) -> None:
    """Save the DET curve of all the trials, in the format that the path's suffix names."""
    target = trials["target"].to_numpy()
    figure, _ = plots.det_figure({f" {name}": scores}, target)  # a legend would hide a name that began with "_"
    plots.footer(figure, f"{target.sum():,} target and {(~target).sum():,} non-target trials. {remark}")
    with atomic(path) as scratch:
        figure.savefig(scratch)
