"""The style of every figure, and the kinds of plot that notebooks share. No figure is ever given to pyplot."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image
from scipy.special import ndtr, ndtri

from ivlib.numerics.metrics import det_curve

DPI = 160
COLOURS = [sns.color_palette("colorblind").as_hex()[i] for i in (0, 3, 2, 1, 4, 9, 5, 7, 6, 8)]
MARKERS = "osD^vPX<>*"  # so that lines differ in more than colour
DASHES = ["-", "--", "-.", ":"]
STYLE = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans"],  # comes with matplotlib, so figures look the same everywhere
    "grid.color": "0.92",
    "image.cmap": "cividis",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.title_fontsize": 8,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}
DET_TICKS = np.array([0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80])  # per cent


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = 7.2,
    height: float = 3.2,
    sharex: bool = False,
    sharey: bool | Literal["row"] = False,
) -> tuple[Figure, Any]:
    """Make STYLE matplotlib's default, and return a figure and its axes, as `subplots` does. Sizes are in inches."""
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, sharex=sharex, sharey=sharey)


def plain(text: object) -> str:
    """Text that matplotlib will show as it stands, and not as mathematics. Pass users' ids and names through this."""
    return str(text).replace("$", r"\$")


def footer(figure: Figure, text: str) -> None:
    """Write a caption under the figure, in place of any earlier one."""
    wrapped = textwrap.fill(text, int(18 * figure.get_figwidth()))
    figure.supxlabel(plain(wrapped), x=0.01, ha="left", fontsize=7, color="0.3")


def distinct_pairs(trials: pd.DataFrame) -> tuple[int, int]:
    """Target and non-target pairs in a table of `enrol`, `test` and `target`. One tried in both orders counts once."""
    sides, ids = pd.factorize(pd.concat([trials["enrol"], trials["test"]]))
    first, second = np.sort(sides.reshape(2, -1), axis=0)
    pairs, target = first * len(ids) + second, trials["target"].to_numpy()
    return len(pd.unique(pairs[target])), len(pd.unique(pairs[~target]))


def trial_counts(trials: pd.DataFrame) -> str:
    """A caption's sentence on the distinct pairs among some trials."""
    return "{:,} target and {:,} non-target distinct pairs.".format(*distinct_pairs(trials))


def lines(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str | None = None, order: Sequence[object] = ()) -> None:
    """Draw `y` against `x`, a line for each value of `by`, in a band if there are columns `<y>_low` and `<y>_high`.

    Colours follow `order`, then the table: give panels one `order` and they share their colours. NaN leaves a gap.
    """
    groups = dict(list(table.groupby(by, sort=False, observed=True))) if by else {"": table}
    names = list(dict.fromkeys([*order, *groups]))
    for name, unsorted in groups.items():
        rows, place = unsorted.sort_values(x), names.index(name) % len(COLOURS)
        ax.plot(rows[x], rows[y], color=COLOURS[place], marker=MARKERS[place], label=plain(name))
        if f"{y}_low" in rows:
            ax.fill_between(rows[x], rows[f"{y}_low"], rows[f"{y}_high"], color=COLOURS[place], alpha=0.15, lw=0)
    if pd.api.types.is_integer_dtype(table[x]) and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if by:
        ax.legend()


def spreads(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str) -> None:
    """`lines`, with bars that reach `<y>_sd` above and below each point."""
    lines(ax, table, x, y, by)
    for colour, (_, rows) in zip(COLOURS, table.groupby(by, sort=False, observed=True), strict=False):
        ax.errorbar(rows[x], rows[y], rows[f"{y}_sd"], fmt="none", ecolor=colour, elinewidth=0.7, capsize=2.5)


def legend_above(figure: Figure) -> None:
    """Replace the panels' legends with the first panel's, in a row above them all, where it covers nothing."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels) if len(labels) <= 5 else 3)


def det(ax: Axes, systems: Mapping[str, ArrayLike], target: ArrayLike) -> pd.DataFrame:
    """Draw the DET curve of each system's scores, and return the points drawn: system, p_fa and p_miss, in per cent."""
    ticks, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    grid = np.linspace(ticks[0], ticks[-1], 200)
    curves = []
    for place, (name, scores) in enumerate(systems.items()):
        p_fa, p_miss = det_curve(scores, target)
        misses = np.interp(ndtr(grid), p_fa[::-1], p_miss[::-1])
        ax.plot(grid, ndtri(misses.clip(1e-9, 1 - 1e-9)), linestyle=DASHES[place % len(DASHES)], label=plain(name))
        curves.append(pd.DataFrame({"system": name, "p_fa": 100 * ndtr(grid), "p_miss": 100 * misses}))
    ax.plot(ticks[:-2], ticks[:-2], color="0.75", linewidth=0.6, zorder=1)  # each curve meets this line at its EER
    ax.set_xticks(ticks, labels)
    ax.set_yticks(ticks, labels)
    ax.set(xlim=ticks[[0, -1]], ylim=ticks[[1, -1]], xlabel="False alarms (%)", ylabel="Misses (%)")
    ax.legend(loc="upper right")
    return pd.concat(curves, ignore_index=True)


def png(figure: Figure) -> bytes:
    """The figure as a PNG of 256 colours, which is small enough to keep in a notebook."""
    pixels, packed = io.BytesIO(), io.BytesIO()
    figure.savefig(pixels, format="tiff", dpi=DPI)
    Image.open(pixels).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(packed, "png", dpi=(DPI, DPI))
    return packed.getvalue()
