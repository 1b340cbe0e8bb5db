"""How time, memory and disk grow with the hours of speech, the number of recordings and the number of trials."""

import math
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.inputs import RATE, SPEAKERS, Inputs, write_clips
from benchmarks.measure import Line, call, ivlib
from ivlib.corpora.audio import Header, Recording
from ivlib.corpora.columns import complete
from ivlib.corpora.protocol import trial_table
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.metrics import equal_error_rate
from ivlib.numerics.splits import Pairs
from ivlib.system import hearing, recipes, speech, training
from ivlib.system.hearing import MEASURES, Version
from ivlib.system.model import Model
from ivlib.system.runner import Runner
from ivlib.system.store import Arrays

SESSIONS = 10  # of each generated speaker


def full_scale(inputs: Inputs) -> Iterator[Line]:
    """Past a scale of 1, recordings get shorter as they get more numerous, so that the store keeps its size."""
    folder, seconds, sizes = inputs.folder(), 90 / max(1, inputs.scale), inputs.sizes(1024, 400)
    n_train, n_test, n_trials = inputs.scaled(9511), inputs.scaled(2000, 2 * SESSIONS), inputs.scaled(2_000_000)
    source = Generated(inputs.frames, seconds)
    cost, _ = call(folder, source.train, n_train, *sizes)
    yield Line(f"Training {sizes} on {n_train} x {seconds:g} s of generated features", "ivlib", cost)
    cost, eer = call(folder, source.score, n_test, n_trials)
    yield Line(f"Scoring {n_trials} trials of {n_test} more such recordings", "ivlib", cost, note=f"EER {eer:.2%}")


def trial_lists(inputs: Inputs) -> Iterator[Line]:
    folder, model = inputs.folder(), shlex.quote(str(inputs.model))
    names = pd.Series(write_clips(folder, math.isqrt(inputs.scaled(25_000_000))))
    ivlib(f"extract {model} clips -o vectors.npz", folder)  # the i-vectors are then in the store
    for count in (inputs.scaled(2_000_000), inputs.scaled(20_000_000)):
        enrol, test = np.divmod(np.arange(count) * len(names) ** 2 // count, len(names))
        trials = trial_table(names, Pairs(enrol, test, enrol % SPEAKERS == test % SPEAKERS)).astype({"target": np.int8})
        trials[["target", "enrol", "test"]].to_csv(folder / "trials", sep=" ", header=False, index=False)
        for command in (f"score {model} clips trials -o scores --jobs 1", "evaluate trials scores"):
            yield Line(f"ivlib {command.split()[0]}, {count} synthetic trials", "ivlib", ivlib(command, folder))


class Generated:
    """Stands in for audio files and the front end. The store, training and scoring are the real ones.

    A recording is a stretch of the given frames, moved by an offset for its speaker and another for its session.
    """

    def __init__(self, frames: Floats, seconds: float) -> None:
        self.stored, self.seconds = (frames / hearing.STEP).astype(np.int16), seconds

    def train(self, count: int, components: int, rank: int) -> None:
        with self._standing_in():
            recipe = recipes.recipe("paper", rate=RATE, components=components, rank=rank)
            training.train(self._manifest(np.arange(count)), recipe, runner=Runner(1)).save("model")

    def score(self, count: int, n_trials: int) -> float:
        manifest = self._manifest(10**7 + np.arange(count))
        enrol, step = np.random.default_rng(0).integers(1, count, (2, n_trials))
        test = (enrol + step) % count
        trials = trial_table(manifest["id"], Pairs(enrol, test, enrol // SESSIONS == test // SESSIONS))
        with self._standing_in():
            scores = Model.load("model").score(manifest, trials, runner=Runner(1))
        return equal_error_rate(scores, trials["target"])

    @contextmanager
    def _standing_in(self) -> Iterator[None]:
        with (
            patch.object(speech, "probe", lambda _: Header(RATE, self.seconds)),
            patch.object(hearing, "read_features", self._features),
        ):
            yield

    def _manifest(self, numbers: Integers) -> pd.DataFrame:
        """Features are kept by file and segment, so each recording gets a start of its own."""
        return complete(
            pd.DataFrame({"id": numbers, "path": __file__, "start": numbers, "speaker": numbers // SESSIONS})
        )

    def _features(self, recording: Recording, versions: Mapping[str, Version]) -> Iterator[tuple[str, Arrays]]:
        (name,) = versions
        number, length = int(recording.start), round(100 * self.seconds)
        speaker, session = np.random.default_rng([0, number // SESSIONS]), np.random.default_rng([1, number])
        offset = sum(rng.normal(0, 0.1 / hearing.STEP, self.stored.shape[1]) for rng in (speaker, session))
        start = session.integers(len(self.stored) - length)
        frames = self.stored[start : start + length] + offset.astype(np.int16)
        yield name, {"summary 0": np.append(length, np.full(len(MEASURES), RATE)), "frames 0": frames}
