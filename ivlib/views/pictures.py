"""Figures with a layout of their own: the front end at work, a corpus at a glance, and Table II beside the paper's."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ivlib.corpora.published import published
from ivlib.numerics.arrays import Floats, Mask
from ivlib.numerics.bands import analyse
from ivlib.numerics.bootstrap import fall
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.spectra import FRAMES_PER_SECOND, Framing
from ivlib.study import methods
from ivlib.views import plots

EXCERPT_SECONDS = 4
LOWEST_DECIBELS = -60
LOWEST_FALL = -130  # per cent
EIGHT_OR_MORE = 9.6  # where the paper's last column is drawn, apart from M = 8


def front_end(samples: Floats, settings: FrontEnd) -> tuple[Figure, pd.DataFrame]:
    """The start of a recording as a waveform, a spectrogram and features; and a row for each frame that is drawn."""
    excerpt = samples[: EXCERPT_SECONDS * settings.rate]
    framing = Framing(excerpt, settings.rate)
    is_speech = settings.speech(analyse(samples, settings.scale)[0])[: framing.count]
    decibels = 20 * np.log10(framing.magnitudes(np.arange(framing.count)) + 1e-9)
    decibels = np.maximum(decibels - decibels.max(), LOWEST_DECIBELS)
    cepstra = np.full((framing.count, settings.cepstra + 1), np.nan)
    cepstra[is_speech] = settings.features(samples)[: is_speech.sum(), : cepstra.shape[1]]
    seconds, end = np.arange(framing.count) / FRAMES_PER_SECOND, framing.count / FRAMES_PER_SECOND

    hops = excerpt[: framing.count * framing.hop].reshape(framing.count, -1)

    figure, (wave, spectrum, warped) = plots.new_figure(3, height=5, sharex=True)
    wave.fill_between(seconds, hops.min(axis=1), hops.max(axis=1), color="0.2", linewidth=0.4, zorder=2)
    wave.fill_between(seconds, 0, 1, where=is_speech, transform=wave.get_xaxis_transform(), color="0.88", lw=0)
    wave.set(title="Waveform, shaded where the VAD finds speech", ylabel="Amplitude")
    style = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    image = spectrum.imshow(decibels.T, extent=(0, end, 0, settings.rate / 2000), vmin=LOWEST_DECIBELS, **style)
    figure.colorbar(image, label="Level (dB)", pad=0.01, aspect=10)
    spectrum.set(title="Spectrogram", ylabel="Frequency (kHz)")
    image = warped.imshow(cepstra.T, extent=(0, end, -0.5, settings.cepstra + 0.5), vmin=-3, vmax=3, **style)
    figure.colorbar(image, label="Warped value", pad=0.01, aspect=10)
    warped.set(title="Energy (0) and MFCCs (from 1) of the speech frames", xlabel="Time (s)", ylabel="Coefficient")
    for ax in figure.axes:
        ax.grid(False)
    hertz = np.fft.rfftfreq(framing.size, 1 / settings.rate)
    drawn = {
        "seconds": seconds,
        "speech": is_speech,
        "least_sample": hops.min(axis=1),
        "greatest_sample": hops.max(axis=1),
    }
    drawn |= {f"db_at_{frequency:g}_hz": levels.round(1) for frequency, levels in zip(hertz, decibels.T, strict=True)}
    drawn |= {f"coefficient_{number}": values.round(2) for number, values in enumerate(cepstra.T)}
    return figure, pd.DataFrame(drawn)


def scores_and_curves(systems: Mapping[str, Floats], target: Mask) -> tuple[Figure, pd.DataFrame]:
    """The last system's scores as histograms, beside every system's DET curve; and the bars and points."""
    figure, (histogram, curves) = plots.new_figure(1, 2, height=3.7)
    name, scores = list(systems.items())[-1]
    bars = _bars(histogram, {"Non-target": scores[~target], "Target": scores[target]}, np.linspace(-1, 1, 51))
    histogram.set(title=f"Scores: {name}", xlabel="Cosine score", ylabel="Share of its kind (%)")
    histogram.legend()
    curves.set(title="DET curves")
    return figure, pd.concat([plots.det(curves, systems, target), bars.assign(system=name)])


def corpus(table: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Histograms of the recordings' lengths, the share of speech in them, and the speakers' sessions; and the bars."""
    table = table.assign(occasion=table["session"].mask(table["session"] == "", table["source"]))
    sessions = table[table["speaker"] != ""].groupby(["role", "speaker"])["occasion"].nunique().droplevel("speaker")
    table = table.set_index("role")
    shown = {
        "Duration (s)": (table["seconds"], np.linspace(0, 1.05 * table["seconds"].max(), 21)),
        "Speech found (% of duration)": (100 * table["speech_seconds"] / table["seconds"], np.linspace(0, 100, 21)),
        "Sessions of a speaker": (sessions, np.arange(0.5, sessions.max() + 1)),
    }
    figure, _ = plots.new_figure(1, 3, height=2.8, sharey=True)
    bars = []
    for ax, (label, (values, edges)) in zip(figure.axes, shown.items(), strict=True):
        by_role = {role.capitalize(): values[values.index == role].to_numpy() for role in ("train", "test")}
        bars.append(_bars(ax, by_role, edges).assign(panel=label))
        ax.set(xlabel=label)
    figure.axes[0].set(ylabel="Share of its role (%)")
    figure.axes[-1].locator_params("x", integer=True, min_n_ticks=1)
    plots.legend_above(figure)
    return figure, pd.concat(bars)


def table_two(table: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """A column for each method's fall in EER from no projection: pooled, beside the paper's, then in any other rows.

    Also gives the table with the paper's points added.
    """
    views = np.where(table["condition"] == "pooled", "Pooled, ZT-norm", "Single conditions, no norm")
    label = "Fall in EER from no projection (%)"
    figure = plots.panels(
        table.assign(view=views), "sessions", "fall", "condition", across="method", down="view", label=label
    )
    figure.legends.clear()
    paper = published("table2")
    baseline = paper["eer"][paper["method"] == methods.NONE.name].iloc[0]
    paper = paper[paper["method"].isin(table["method"])].assign(
        fall=lambda rows: fall(baseline, rows["eer"].to_numpy())
    )
    for ax, name in zip(figure.axes, table["method"].unique(), strict=False):
        rows = paper[paper["method"] == name]
        places, falls = rows["sessions"].replace(8, EIGHT_OR_MORE), rows["fall"]
        ax.plot(places[:-1], falls[:-1], "k*:", markersize=6, linewidth=0.8, label="Paper")
        ax.plot(places[-1:], falls[-1:], "k*", markersize=6)
        ax.set_xticks([*range(2, 9), EIGHT_OR_MORE], [*map(str, range(2, 9)), "8 or\nmore"])
    for ax in figure.axes:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], LOWEST_FALL))
        for line in ax.lines:
            line.set_label("_" if line.get_label() == "Pooled" else line.get_label())  # its row's heading names it
    plots.legend_above(figure, ink="0.3")
    paper["condition"] = np.where(paper["sessions"] < 8, "the paper", "the paper, 8 sessions or more")
    return figure, pd.concat([table, paper])


def _bars(ax: Axes, groups: Mapping[str, Floats], edges: Floats) -> pd.DataFrame:
    """Two overlaid histograms, each in per cent of its own group."""
    tables = []
    for (name, values), colour in zip(groups.items(), ("0.65", "0.1"), strict=True):
        shares = 100 * np.histogram(values, edges)[0] / len(values)
        ax.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=name)
        tables.append(pd.DataFrame({"bars": name, "from": edges[:-1], "to": edges[1:], "per_cent": shares}))
    return pd.concat(tables)
