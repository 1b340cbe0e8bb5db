"""What the notebooks share: a protocol, the extractor trained on it, and its i-vectors, all through the store."""

import time
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ivlib.corpora.manifests import recordings
from ivlib.corpora.protocol import Protocol, trial_table
from ivlib.corpora.trials import locate
from ivlib.errors import NotEnoughDataError, check_range
from ivlib.numerics.alignment import statistics
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.backend import COSINE, Backend, Labelled, Scoring
from ivlib.numerics.bootstrap import Bootstrap, Rates
from ivlib.numerics.projections import SingularScatterError
from ivlib.system.em import train_extractor
from ivlib.system.extraction import Cut, Extraction, align_all, utterances
from ivlib.system.recipes import RECIPES
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, prepare
from ivlib.system.training import labelled

MOST_SESSIONS = 8  # the last column of Table II
SINGULAR_SHARE = 191 / 400  # the paper's training speakers for each dimension of its i-vectors
TIMED_RECORDINGS = 48
MOST_ENROLMENTS = 1000
ZT_NORM = Scoring(norm="zt")  # as in Tables II and III


class Study:
    """The paper's front end and extractor, trained on a protocol at its sizes, or fetched from the store.

    `train` and `test` are the manifests of the two roles, and `train_side` and `test_side` their i-vectors.
    `pairs` gives the two sides of `trials` as rows of `test`. With `skip_bad`, bad recordings are reported, and left
    out with their trials. A test recording whose speaker is unknown, as many of NIST's are, is a speaker of its own.
    `conditions` are those of the protocol that have both kinds of trial.
    """

    def __init__(self, protocol: Protocol, seed: int = 0, runner: Runner | None = None, skip_bad: bool = False) -> None:
        self.protocol, self.seed, self.runner, self.skip_bad = protocol, seed, runner or Runner(), skip_bad
        self.front_end = replace(RECIPES["paper"].front_end, rate=protocol.rate)
        manifest, trials = protocol.manifest, protocol.trials
        train, test = (self._prepare(manifest[manifest["role"] == role]) for role in ("train", "test"))
        self.train, self.test = (manifest[manifest["id"].isin(one.ids)].reset_index(drop=True) for one in (train, test))
        self.test["speaker"] = self.test["speaker"].mask(self.test["speaker"] == "", "unknown: " + self.test["id"])
        self.trials = trials[trials["enrol"].isin(test.ids) & trials["test"].isin(test.ids)].reset_index(drop=True)
        self.pairs = locate(self.trials, test.ids, protocol.name)
        self.extractor = train_extractor(train, protocol.components, protocol.rank, self.runner, seed=seed)
        self.train_side, self.test_side = (Extraction(self.extractor, one, self.runner) for one in (train, test))
        self.conditions = [
            name for name in protocol.conditions if self.trials["target"][self.trials[name]].nunique() > 1
        ]
        self.voices: int = self.train["voice"].nunique()
        self._bootstraps: dict[str, Bootstrap] = {}
        self._orders: dict[int, pd.DataFrame] = {}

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
        if voices is not None and voices > self.voices:
            raise NotEnoughDataError(f"{voices} training voices are needed, and there are {self.voices}")
        if number not in self._orders:
            self._orders[number] = _drawing_order(self.train, np.random.default_rng([self.seed, number]))
        order = self._orders[number]
        return np.flatnonzero((order["recording"] < (sessions or np.inf)) & (order["voice"] < (voices or np.inf)))

    def session_counts(self) -> list[int]:
        """The values of M to sweep: from 2 to what half of the voices with several recordings have, at most 8."""
        counts = self.train["voice"].value_counts()
        if counts.max() < 2:
            raise NotEnoughDataError("LDA needs training speakers with two recordings or more, and each has one")
        return list(range(2, min(int(counts[counts > 1].median()), MOST_SESSIONS) + 1))

    def singular_voices(self) -> int:
        """As many voices for each dimension as the paper has, or all if there are fewer: S_w is singular to M = 3."""
        return min(max(2, round(SINGULAR_SHARE * self.extractor.rank)), self.voices)

    def score(
        self, backend: Backend, scoring: Scoring = COSINE, n_partitions: int = 1, n_resamplings: int = 0
    ) -> Floats:
        """A score for each of `trials`. N and R turn on UP-AVR at enrolment."""
        vectors = self.test_side.ivectors(n_partitions, n_resamplings, self.seed)
        return backend.score(vectors, vectors[:, 0], self.pairs, scoring, self.test["sex"].to_numpy(str))

    def drawn_scores(
        self,
        training: Labelled,
        projection: Any,
        sessions: int | None = None,
        voices: int | None = None,
        n_draws: int = 1,
        scoring: Scoring = ZT_NORM,
    ) -> Floats:
        """Scores, shape (n_draws, trials), with the means and the projection fitted to each `draw` of `training`.

        The cohorts always come from all of `training`. If S_w is singular in any draw, the result has no rows.
        """
        check_range("the number of draws", n_draws, 1, 1000)
        subsets = (training[self.draw(sessions, voices, number)] for number in range(n_draws))
        try:
            return np.array([self.score(Backend.fit(one, projection, training.whole()), scoring) for one in subsets])
        except SingularScatterError:
            return np.empty((0, len(self.trials)))

    def rates(self, scores: Floats, condition: str = "pooled") -> Rates:
        """A condition's rates for scores (trials,), or their mean over the rows of `drawn_scores`: NaN if none."""
        bootstrap = self.bootstrap(condition)
        found = [bootstrap.rates(row) for row in np.atleast_2d(scores)[:, self.trials[condition].to_numpy()]]
        return Rates(*(np.mean(found, axis=0) if found else np.full((3, bootstrap.counts.shape[1]), np.nan)))

    def bootstrap(self, condition: str = "pooled") -> Bootstrap:
        """Draws of the test speakers, for the trials of one condition. All conditions share the draws."""
        if condition not in self._bootstraps:
            labels = self.test["speaker"], self.test["sex"]
            self._bootstraps[condition] = Bootstrap(*labels, *self._sides(condition), seed=self.seed)
        return self._bootstraps[condition]

    def source_trials(self, condition: str = "pooled") -> pd.DataFrame:
        """A condition's trials between stretches of speech, whatever their channels: for counting distinct pairs."""
        return trial_table(self.test["source"], *self._sides(condition))

    def extract(self, manifest: pd.DataFrame) -> Extraction:
        """The i-vectors of other recordings, such as cuts of `protocol.long`."""
        return Extraction(self.extractor, self._prepare(manifest), self.runner)

    def seconds_to_extract(self, cuts: list[Cut]) -> float:
        """Processor seconds that these cuts' i-vectors take for one aligned training recording, timed afresh."""
        ubm = self.extractor.ubm
        chunks = map(utterances, align_all(ubm, self.train_side.speech, self.runner))
        sample = list(islice(chain.from_iterable(chunks), TIMED_RECORDINGS))
        for batch in (sample[:1], sample):  # the first only loads the compiled code and the extractor's tables
            start = time.process_time()
            self.extractor.ivectors(
                statistics(ubm, frames, posteriors, cut.parts(len(frames), name))
                for cut in cuts
                for name, frames, posteriors in batch
            )
        return (time.process_time() - start) / len(sample)

    def enrolment_trials(self, size: int) -> tuple[Integers, tuple[Integers, Integers], Mask]:
        """Enrolments of several recordings (models, size), their trials as (model, test), and which are targets.

        Recordings are rows of `test`, one for each source, of the speakers who have more than `size`. An enrolment
        is tried on all those of its sex, except those from its own sessions.
        """
        pool = self.test.drop_duplicates("source").sort_values(["session", "id"])
        runs = [run.index.to_numpy() for _, run in pool.groupby("speaker") if len(run) > size]
        if len(runs) < 2:
            raise NotEnoughDataError(f"it needs two test speakers with {size + 1} recordings each")
        models = np.concatenate([np.column_stack([np.roll(run, -turn) for turn in range(size)]) for run in runs])
        models, tests = models[:: 1 + len(models) // MOST_ENROLMENTS], np.concatenate(runs)
        labels = self.test.assign(session=self.test["session"].mask(self.test["session"] == "", self.test["source"]))
        codes = (pd.factorize(labels[name])[0] for name in ("speaker", "sex", "session"))
        target, same_sex, same_session = ((code[models, None] == code[tests]).any(axis=1) for code in codes)
        model, test = np.nonzero(same_sex & ~(target & same_session))
        if len(set(target[model, test])) < 2:
            raise NotEnoughDataError("it needs test speakers of one sex, with a session left over after enrolment")
        return models, (model, tests[test]), target[model, test]

    def _prepare(self, manifest: pd.DataFrame) -> Speech:
        return prepare(recordings(manifest), self.front_end, self.runner, skip_bad=self.skip_bad)

    def _sides(self, condition: str) -> tuple[Integers, Integers, Mask]:
        chosen = self.trials[condition].to_numpy()
        return self.pairs[0][chosen], self.pairs[1][chosen], self.trials["target"].to_numpy()[chosen]


def _drawing_order(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """For each row, the turn of its `recording` among those of its voice, and the turn of its `voice`, from 0."""

    def shuffled(column: str) -> Integers:
        codes, names = pd.factorize(train[column], sort=True)
        return rng.permutation(len(names))[codes]

    table = train.assign(luck=shuffled("source"), place=shuffled("speaker")).sort_values(["luck", "id"])
    repeat = table.groupby(["voice", "session"]).cumcount().where(table["session"] != "", 0)
    table = table.assign(repeat=repeat).sort_values("repeat", kind="stable")
    turns = {"recording": table.groupby("voice").cumcount(), "voice": table.groupby(["place", "voice"]).ngroup()}
    return pd.DataFrame(turns).sort_index()
