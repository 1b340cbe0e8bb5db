"""The table of a `Scorecard`, as a forest plot and as text."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ivlib.views import plots, tables

STYLES = {"holds": ("C0", "o"), "does not hold": ("C1", "s"), "cannot tell": ("0.45", "D")}
REACH = 100  # per cent; what lies further from zero is drawn at the edge


def forest(scorecard: pd.DataFrame) -> Figure:
    """A row for each claim, under its topic: our effect and interval, the paper's effect, any margin, the verdict."""
    topics = pd.factorize(scorecard["topic"])[0]
    rows = scorecard.iloc[np.argsort(topics, kind="stable")].assign(y=np.arange(len(topics)) + np.sort(topics) + 1)
    effects = ["fall", "fall_low", "fall_high", "paper_fall"]
    rows[effects] = rows[effects].clip(-REACH, REACH)
    figure, ax = plots.new_figure(width=8.4, height=1.6 + 0.2 * rows["y"].max())
    ax.axvline(0, color="0.2", linewidth=0.8)
    for name, (colour, marker) in STYLES.items():
        judged = rows[rows["verdict"] == name]
        ax.hlines(judged["y"], judged["fall_low"], judged["fall_high"], color=colour)
        ax.plot(judged["fall"], judged["y"], marker, color=colour, label=name.capitalize())
        for y, missing in zip(judged["y"], judged["fall"].isna(), strict=True):
            text = f"{name} (no data)" if missing else name
            ax.text(1.01, y, text, color=colour, fontsize=8, va="center", transform=ax.get_yaxis_transform())
    ax.plot(rows["paper_fall"], rows["y"], "kx", label="Paper")
    if len(bounded := rows.dropna(subset="margin")):
        ax.barh(bounded["y"], 2 * bounded["margin"], left=-bounded["margin"], color="0.87", label="Margin of no effect")
    headings = rows.groupby("topic", sort=False)["y"].min() - 1
    ax.set_yticks([*headings, *rows["y"]], map(plots.plain, [*headings.index, *rows["claim"]]), fontsize=8)
    for label in ax.get_yticklabels()[: len(headings)]:
        label.set_fontweight("bold")
    ax.tick_params(axis="y", length=0)
    ax.use_sticky_edges = False
    ax.set(xlabel=f"Relative fall in the measure (%), shown up to ±{REACH}", ylim=(rows["y"].max() + 0.7, -0.7))
    plots.legend_above(figure)
    return figure


def listing(scorecard: pd.DataFrame) -> pd.DataFrame:
    """A row of text for each claim: the paper's values, ours, the fall with its interval, and the verdict."""

    def change(prefix: str) -> pd.Series:
        before, after = (scorecard[prefix + name].map("{:.3g}".format) for name in ("before", "after"))
        return (before + " → " + after).where(scorecard[prefix + "before"].notna(), "")

    return scorecard.assign(
        paper=change("paper_"), ours=change(""), fall=tables.with_interval(scorecard, "fall", 1, "no data")
    ).set_index(["topic", "claim"])[["measure", "paper", "ours", "fall", "verdict"]]
