"""Errors in rooms, on telephone lines and on short clips, for models that trained on clean speech alone."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import ivlib
from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, Line
from benchmarks.recipe import score_with_kaldi
from benchmarks.rough import write_versions
from ivlib.corpora.protocol import cross_session_trials
from ivlib.numerics.arrays import Floats
from ivlib.numerics.cues import Cues
from ivlib.system.recipes import CLEAN, RECIPES, Stream

CONFIDENT = 5  # a ratio this far on the wrong side is a confident error
MOST_PAIRS = 100_000  # of each class, in each condition
ROUGH, NARROW = RECIPES["default"].streams
# The default recipe with one thing taken away. A second clean stream stands in for a missing one.
WITHOUT = {
    "the rough stream": {"streams": (Stream(CLEAN), NARROW)},
    "the narrow stream": {"streams": (ROUGH, Stream(CLEAN))},
    "rough training copies": {"streams": (Stream(ROUGH.front_end), NARROW)},
    "added voices": {"speeds": (1,)},
}
VIEWS = np.array([*("i-vector", *one.covariances) for one in (CLEAN, ROUGH.front_end, NARROW.front_end)])
# Cues that are set to 0.
SILENCED = {
    "the covariances": np.s_[:, :, VIEWS != "i-vector"],
    "the harmonics and the slopes": np.s_[:, :, np.isin(VIEWS, ("harmonics", "slopes"))],
    "closeness": np.s_[:, 1],
}


def table(inputs: Inputs) -> Iterator[Line]:
    """Write conditions.csv beside the results: the default, Kaldi, and the default without each of its additions."""
    folder, (train, test, _) = inputs.folder(), inputs.lists
    os.environ["IVLIB_CACHE"] = str(folder / "cache")
    start, clock = time.process_time(), time.perf_counter()
    manifest, trials = rough_lists(test, inputs.noises, folder / "audio")
    model = ivlib.train(train)
    systems = {"ivlib": _scores(model, manifest, trials)}
    systems["ivlib, the first stream's raw score"] = _scores(replace(model, calibration=None), manifest, trials)
    for name, cues in SILENCED.items():
        with _silenced(cues):
            systems[f"without {name}"] = _scores(ivlib.train(train), manifest, trials)
    for name, changes in WITHOUT.items():
        systems[f"without {name}"] = _scores(ivlib.train(train, **changes), manifest, trials)
    score_with_kaldi(inputs.kaldi[0], manifest, trials)
    theirs = pd.read_csv(inputs.kaldi[0] / "scores", sep=" ", names=["enrol", "test", "score"])
    systems["Kaldi"] = trials.merge(theirs, how="left")["score"].to_numpy()
    rows = [row | {"system": name} for name, scores in systems.items() for row in errors(manifest, trials, scores)]
    path = inputs.out.with_name("conditions.csv")
    pd.DataFrame(rows).to_csv(path, index=False, float_format="%.4g")
    cost = Cost(time.process_time() - start, time.perf_counter() - clock, 0)
    yield Line(f"{len(trials):,} trials in rough conditions", "ivlib", cost, note=f"the errors are in {path}")


def rough_lists(test: pd.DataFrame, noises: Any, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A quarter of the test utterances, with ESC-10's folds 3 to 5. Its first two served to choose the recipe."""
    quarter = test[::4].reset_index(drop=True)
    trials = cross_session_trials(quarter, MOST_PAIRS)
    return write_versions(quarter, trials, sorted(noises.glob("*/[345]-*.ogg")), folder)


def errors(manifest: pd.DataFrame, trials: pd.DataFrame, scores: Floats) -> Iterator[dict[str, Any]]:
    """A row for each condition, with rates in per cent. Trials that a system refused are counted, and left out."""
    for condition, rows in trials.assign(score=scores).groupby("condition", sort=False):
        scored = rows.dropna(subset="score")
        row = {"condition": condition, "trials": len(rows), "refused": len(rows) - len(scored)}
        if len(scored):
            found, target = ivlib.evaluate(scored, scored["score"], corpus=manifest), scored["target"]
            row |= {name: 100 * found.get(name, np.nan) for name in ("eer", "eer_low", "eer_high")}
            row["cllr"] = found["cllr"]
            row["confident_false_alarms"] = 100 * np.mean(scored["score"][~target] > CONFIDENT)
            row["confident_misses"] = 100 * np.mean(scored["score"][target] < -CONFIDENT)
        yield row


def _silenced(cues: tuple[Any, ...]) -> AbstractContextManager[Any]:
    heard = Cues.__call__

    def without(*arguments: Any) -> Floats:
        found = heard(*arguments)
        found[cues] = 0
        return found

    return patch.object(Cues, "__call__", without)


def _scores(model: Any, manifest: pd.DataFrame, trials: pd.DataFrame) -> Floats:
    return np.asarray(model.score(manifest, trials, skip_bad=True))
