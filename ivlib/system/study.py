"""What the notebooks share: a protocol, the extractor trained on it, and its i-vectors, all through the store."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ivlib.corpora.manifests import recordings
from ivlib.corpora.protocol import Protocol
from ivlib.corpora.trials import locate
from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.backend import COSINE, Backend, Labelled, Scoring
from ivlib.numerics.bootstrap import Bootstrap
from ivlib.system.em import train_extractor
from ivlib.system.extraction import Extraction
from ivlib.system.recipes import RECIPES
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, prepare
from ivlib.system.training import labelled


class Study:
    """The paper's front end and extractor, trained on a protocol at its sizes, or fetched from the store.

    `train` and `test` are the manifests of the two roles, and `train_side` and `test_side` their i-vectors.
    `pairs` gives the two sides of `trials` as rows of `test`. With `skip_bad`, bad recordings are reported, and left
    out with their trials.
    """

    def __init__(self, protocol: Protocol, seed: int = 0, runner: Runner | None = None, skip_bad: bool = False) -> None:
        self.protocol, self.seed, self.runner, self.skip_bad = protocol, seed, runner or Runner(), skip_bad
        self.front_end = replace(RECIPES["paper"].front_end, rate=protocol.rate)
        manifest, trials = protocol.manifest, protocol.trials
        train, test = (self._prepare(manifest[manifest["role"] == role]) for role in ("train", "test"))
        self.train, self.test = (manifest[manifest["id"].isin(one.ids)].reset_index(drop=True) for one in (train, test))
        self.trials = trials[trials["enrol"].isin(test.ids) & trials["test"].isin(test.ids)].reset_index(drop=True)
        self.pairs = locate(self.trials, test.ids, protocol.name)
        self.extractor = train_extractor(train, protocol.components, protocol.rank, self.runner, seed=seed)
        self.train_side, self.test_side = (Extraction(self.extractor, one, self.runner) for one in (train, test))

    def training(self, n_partitions: int = 1, n_resamplings: int = 0) -> Labelled:
        """The labelled i-vectors of `train`, with UP-AVR's R N parts of each recording."""
        precisions = self.extractor.precision_diagonals(self.train_side.counts())
        vectors = self.train_side.ivectors(n_partitions, n_resamplings, self.seed)
        return labelled(self.train, vectors, precisions=precisions)

    def draw(self, sessions: int | None = None, voices: int | None = None, number: int = 0) -> Integers:
        """Rows of `train`: up to M = `sessions` recordings of each of `voices` voices, at random. None takes all.

        A voice's recordings come from different occasions first, and a speaker's voices come together and share
        their choice. For one draw's `number`, a larger M or more voices only add rows.
        """
        table, rng = self.train, np.random.default_rng([self.seed, number])
        if voices is not None and voices > table["voice"].nunique():
            raise NotEnoughDataError(f"{voices} training voices are needed, and there are {table['voice'].nunique()}")

        def shuffled(column: str) -> Integers:
            codes, names = pd.factorize(table[column], sort=True)
            return rng.permutation(len(names))[codes]

        table = table.assign(luck=shuffled("source"), place=shuffled("speaker")).sort_values(["luck", "id"])
        turn = table.groupby(["voice", "session"]).cumcount().where(table["session"] != "", 0)
        table = table.assign(turn=turn).sort_values("turn", kind="stable")
        table = table.groupby("voice").head(sessions or len(table))
        chosen = table.sort_values(["place", "voice"])["voice"].unique()[:voices]
        return np.sort(table.index[table["voice"].isin(chosen)])

    def score(
        self, backend: Backend, scoring: Scoring = COSINE, n_partitions: int = 1, n_resamplings: int = 0
    ) -> Floats:
        """A score for each of `trials`. N and R turn on UP-AVR at enrolment."""
        vectors = self.test_side.ivectors(n_partitions, n_resamplings, self.seed)
        return backend.score(vectors, vectors[:, 0], self.pairs, scoring, self.test["sex"].to_numpy(str))

    def bootstrap(self, condition: str = "pooled") -> Bootstrap:
        """Draws of the test speakers, for the trials of one condition. All conditions share the draws."""
        chosen = self.trials[condition].to_numpy()
        enrol, test = (side[chosen] for side in self.pairs)
        return Bootstrap(
            self.test["speaker"], self.test["sex"], enrol, test, self.trials["target"][chosen], seed=self.seed
        )

    def extract(self, manifest: pd.DataFrame) -> Extraction:
        """The i-vectors of other recordings, such as cuts of `protocol.long`."""
        return Extraction(self.extractor, self._prepare(manifest), self.runner)

    def _prepare(self, manifest: pd.DataFrame) -> Speech:
        return prepare(recordings(manifest), self.front_end, self.runner, skip_bad=self.skip_bad)
