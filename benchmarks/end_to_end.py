"""LibriSpeech's utterance protocol, from audio to scores, through the command line and from a cold cache."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, Line, against, ivlib
from benchmarks.recipe import run_recipe
from ivlib.corpora.librispeech import utterance_protocol
from ivlib.corpora.trials import read_scores
from ivlib.numerics.metrics import equal_error_rate

Lists = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def against_kaldi(inputs: Inputs) -> Iterator[Line]:
    lists, sizes = _lists(inputs), inputs.size_options()
    systems = {f"--speeds 1 {sizes}": 10, f"--recipe paper {sizes}": 5, "": 2}
    lines = []
    for options, target in systems.items():
        lines.append((_system(inputs, lists, options, jobs=1), target))
        yield lines[-1][0]
    folder = inputs.folder()
    stages = run_recipe(folder, *lists, *inputs.sizes(512, 200))
    note = f"PLDA, {_accuracy(folder, lists[2])}; " + ", ".join(
        f"{name} {stages[name].seconds:.0f} s" for name in stages
    )
    for ours, target in lines:
        yield against(ours, "Kaldi", reduce(Cost.then, stages.values()), target, note)


def two_cores(inputs: Inputs) -> Iterator[Line]:
    lists = _lists(inputs)
    one, two = (_system(inputs, lists, f"--speeds 1 {inputs.size_options()}", jobs) for jobs in (1, 2))
    yield one._replace(side="1 core")
    yield two._replace(side="2 cores", ratio=one.cost.clock / two.cost.clock, target=1.7)


def _lists(inputs: Inputs) -> Lists:
    train, test, trials = utterance_protocol(inputs.data)
    if inputs.limit:
        train, test = (
            rows.sample(frac=1, random_state=0).groupby("speaker").head(inputs.limit).sort_index()
            for rows in (train, test)
        )
        trials = trials[trials["enrol"].isin(test["id"]) & trials["test"].isin(test["id"])]
    return train, test, trials


def _system(inputs: Inputs, lists: Lists, options: str, jobs: int) -> Line:
    inputs.model  # noqa: B018  (training it compiles the inner loops, which a machine does once)
    folder, (train, test, trials) = inputs.folder(), lists
    for name, manifest in {"train": train, "test": test}.items():
        manifest[["id", "path", "speaker", "session", "sex"]].to_csv(folder / f"{name}.csv", index=False)
    labels = np.where(trials["target"], "target", "nontarget")
    trials[["enrol", "test"]].assign(label=labels).to_csv(folder / "trials", sep=" ", header=False, index=False)
    cost = ivlib(f"train train.csv -o model {options} --jobs {jobs}", folder, jobs)
    cost = cost.then(ivlib(f"score model test.csv trials -o scores --jobs {jobs}", folder, jobs))
    work = f"LibriSpeech, {len(train) + len(test)} utterances, {options or 'defaults'}"
    return Line(work, "ivlib", cost, note=_accuracy(folder, trials))


def _accuracy(folder: Path, trials: pd.DataFrame) -> str:
    return f"EER {equal_error_rate(read_scores(folder / 'scores', trials), trials['target']):.2%}"
