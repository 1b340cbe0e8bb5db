"""One fold of a study: its embedder, its draws of the training set, and the scores of any method on its trials."""

import copy
import threading
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ivlib.corpora.located import locate
from ivlib.corpora.protocol import Fold
from ivlib.errors import NotEnoughDataError
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.backend import Backend, Group, Scoring
from ivlib.numerics.enrolments import Enrolments
from ivlib.numerics.labelled import Labelled, is_natural
from ivlib.numerics.normalisation import Cohort
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.numerics.splits import Pairs, speaker_folds
from ivlib.study import tuning
from ivlib.study.methods import Chosen, Method
from ivlib.system.embeddings import Columns
from ivlib.system.recipes import Recipe
from ivlib.system.runner import Runner
from ivlib.system.store import Store, digest
from ivlib.system.tested import Tested
from ivlib.system.training import fit_embedder

UNHEARD_FOLDS = 8
KEPT_PARTITIONINGS = 8  # in memory


class Setting(NamedTuple):
    """How much trains a back end: up to M recordings of each of so many people. None takes all."""

    sessions: int | None = None
    people: int | None = None


EVERYTHING = Setting()


class TrainedFold:
    """The recipe's embedder, trained on a fold or fetched from the store.

    `train` and `test` are the sources of the two roles' embeddings. Speed copies train the embedder, but are not in
    `train`, so every class of a back end is a person. With `skip_bad`, bad recordings are left out with their trials.
    With `unheard`, the back ends learn from vectors whose speakers T has not heard. With `cohort_apart`, no
    recording of the Z cohort is in an SVM's background.
    """

    def __init__(self, fold: Fold, number: int, recipe: Recipe, runner: Runner, skip_bad: bool) -> None:
        self.fold, self.number, self.seed = fold, number, recipe.seed
        self.unheard = self.cohort_apart = False
        train, test = (fold.manifest[fold.manifest["role"] == role] for role in ("train", "test"))
        self.embedder, self._heard = fit_embedder(train, replace(recipe, projection="none"), runner, skip_bad)
        self._natural = is_natural(self._heard.columns["voice_speed"])
        self.train = self._heard.take(self._natural)
        self.test = self.embedder.open(Columns.of(test), runner, Store(), skip_bad=skip_bad)
        self.located, usable = locate(fold.trials, test, "the trial list").among(self.test.rows, len(test))
        self.trials = fold.trials[usable].reset_index(drop=True)
        pairs = Pairs(self.located.first_members()[self.located.enrol], self.located.test, self.trials["target"].values)
        conditions = {
            name: self.trials[name].to_numpy() for name in self.trials.columns.drop(["enrol", "test", "target"])
        }
        self.tested = Tested(self.test.columns, pairs, conditions, [self.seed, number])
        self._forget()

    def changed(self, unheard: bool, cohort_apart: bool) -> TrainedFold:
        other = copy.copy(self)
        other.unheard, other.cohort_apart = unheard, cohort_apart
        other._forget()
        return other

    @cached_property
    def _data_key(self) -> str:
        labels = [side.columns[name] for side in (self._heard, self.test) for name in ("speaker", "session", "sex")]
        names = self.train.columns["source"], self.train.columns["voice"], self.test.columns["source"]
        trials = *self.located, self.tested.pairs.target, list(self.tested.conditions), *self.tested.conditions.values()
        return digest(self._heard.key, self.test.key, self._natural, *labels, *names, *trials)

    @property
    def key(self) -> str:
        """A hash of all that a method's results on this fold depend on."""
        return digest(self._data_key, self.number, self.seed, self.unheard, self.cohort_apart)

    def draw(self, setting: Setting, number: int = 0) -> Integers:
        """Rows of `train` at random. For one draw's `number`, a larger M or more people only add rows.

        A person's recordings come from different occasions first, and the people from each sex in proportion.
        """
        turns = self._turns(number)
        if setting.people is not None and setting.people > (people := turns["person"].max() + 1):
            raise NotEnoughDataError(f"{setting.people} training speakers are needed, and there are {people}")
        if setting.sessions is not None and setting.sessions > (most := turns["recording"].max() + 1):
            raise NotEnoughDataError(f"no training speaker has {setting.sessions} recordings; the most is {most}")
        few_enough = (turns["recording"] < (setting.sessions or np.inf)) & (
            turns["person"] < (setting.people or np.inf)
        )
        return np.flatnonzero(few_enough)

    def within_rank(self, setting: Setting, draw: int = 0) -> int:
        """The rank of S_w for the whole recordings of a draw."""
        return len(self.within_spectrum(WHOLE, setting, draw))

    def within_spectrum(self, parts: Partitioning, setting: Setting, draw: int = 0) -> Floats:
        """The eigenvalues of a draw's S_w that are not zero, largest first, over the mean of them all."""
        within = scatter.within_scatter(*self.training(parts)[self.draw(setting, draw)].samples())
        values = np.linalg.eigvalsh(within)[::-1]
        return values[: scatter.rank(within)] / (values.mean() or 1)

    def pca_dimension(self, setting: Setting) -> int:
        """The dimension of PCA that held-out training speakers choose on the first draw. It serves every draw."""
        with self._tuning:
            if setting not in self._pca_dimensions:
                self._pca_dimensions[setting] = tuning.best_dimension(
                    self.training(WHOLE), self.draw(setting), self.seed
                )
            return self._pca_dimensions[setting]

    def load(self, method: Method) -> None:
        """Embed all that a method needs, so that workers can then fit and score it side by side."""
        for parts in (WHOLE, method.training_parts, method.enrolment_parts):
            self.training(parts)
        self.enrolments(method.enrolment_parts)
        self.tests()

    def backend(self, method: Method, setting: Setting = EVERYTHING, draw: int = 0) -> Backend:
        """The method's back end. The draw gives its means and its projection; all of `train` gives its impostors."""
        projection = method.projection
        if isinstance(projection, Chosen):
            projection = projection.choose(self, setting, draw)
        drawn = self.training(method.training_parts)[self.draw(setting, draw)]
        impostors = self.training(method.enrolment_parts)
        if not method.by_sex:
            drawn, impostors = (replace(one, sexes=np.full(len(one), "")) for one in (drawn, impostors))
        backend = Backend.fit(drawn, projection, impostors, seed=[self.seed, self.number, draw])
        groups = [_with_cohort_apart(group) if self.cohort_apart else group for group in backend.groups]
        return replace(backend, groups=[_with_background(group, method.background) for group in groups])

    def scoring(self, method: Method, backend: Backend, setting: Setting = EVERYTHING, draw: int = 0) -> Scoring:
        """How the method scores. A scorer that is an estimator learns from the draw's projected whole recordings."""
        scorer = method.scorer
        if hasattr(scorer, "fit"):
            samples, voices = self.training(WHOLE)[self.draw(setting, draw)].samples()
            scorer = clone(scorer, safe=False)
            scorer.fit(backend.projection(samples), voices)
            scorer = scorer.compare
        return Scoring(scorer, method.norm, method.svm_c)

    def scores(self, method: Method, setting: Setting = EVERYTHING, draw: int = 0) -> Floats:
        """A score for each of `trials`."""
        backend = self.backend(method, setting, draw)
        scoring = self.scoring(method, backend, setting, draw)
        sexes = self.test.columns["sex"][self.located.first_members()].astype(str)
        pairs = self.located.enrol, self.located.test
        return backend.score(self.enrolments(method.enrolment_parts), self.tests(), pairs, scoring, sexes)

    def example_trials(self, each: int = 3) -> tuple[list[pd.Series], list[pd.Series]]:
        """The manifest's rows that enrol in the first target trial, and a few of each kind that are tried on them."""
        rows = self.fold.manifest[self.fold.manifest["role"] == "test"].iloc[self.test.rows]
        target = self.tested.pairs.target
        model = self.located.enrol[target.argmax()]
        members = self.located.members[np.repeat(np.arange(len(self.located.sizes)), self.located.sizes) == model]
        tests = [self.located.test[(self.located.enrol == model) & kind][:each] for kind in (target, ~target)]
        return [rows.iloc[row] for row in members], [rows.iloc[row] for row in np.concatenate(tests)]

    def _forget(self) -> None:
        """Start afresh all that is remembered between calls."""
        self.training = lru_cache(KEPT_PARTITIONINGS)(self._training)
        self.enrolments = lru_cache(KEPT_PARTITIONINGS)(self._enrolments)
        self.tests = lru_cache(1)(lambda: self.test.embed().vectors)
        self._turns = lru_cache(None)(self._drawing_order)
        self._pca_dimensions: dict[Setting, int] = {}
        self._tuning = threading.Lock()

    def _training(self, parts: Partitioning) -> Labelled:
        """The labelled vectors of `train`."""
        if not self.unheard:
            embeddings = self.train.embed(parts)
            return embeddings.columns.labelled(embeddings.parts)
        heard = self._heard.columns
        folds = speaker_folds(heard["speaker"], heard["session"], heard["sex"], UNHEARD_FOLDS, self.seed)
        return self.train.embed().columns.labelled(self._heard.unheard(folds, self._natural, parts))

    def _enrolments(self, parts: Partitioning) -> Enrolments:
        return Enrolments(self.test.embed(parts).parts[self.located.members], self.located.sizes)

    def _drawing_order(self, number: int) -> pd.DataFrame:
        """For each row of `train`, the turn of the `recording` among its person's, and the `person`'s turn, from 0."""
        rng = np.random.default_rng([self.seed, self.number, number])
        table = pd.DataFrame({name: self.train.columns[name] for name in ("speaker", "session", "sex")})
        table = table.iloc[rng.permutation(len(table))]
        repeat = table.groupby(["speaker", "session"]).cumcount().where(table["session"] != "", 0)
        recording = table.loc[repeat.sort_values(kind="stable").index].groupby("speaker").cumcount()
        people = table.drop_duplicates("speaker").sample(frac=1, random_state=rng).set_index("speaker").groupby("sex")
        places = (people.cumcount() + 0.5) / people["session"].transform("size")
        person = table["speaker"].map(places.rank(method="first").astype(int) - 1)
        return pd.DataFrame({"recording": recording, "person": person}).sort_index()


def _with_cohort_apart(group: Group) -> Group:
    """The group with a Z cohort of at most a third as many recordings as its background, which then loses them."""
    cohort = Cohort(*(part[: len(group.background.speakers) // 3] for part in group.z_cohort))
    kept = ~np.isin(group.background.vectors[:, 0, 0], cohort.vectors[:, 0, 0])
    return replace(group, z_cohort=cohort, background=Cohort(*(part[kept] for part in group.background)))


def _with_background(group: Group, people: int | None) -> Group:
    """The group with only the first so many people of its background, who are in random order."""
    kept = np.isin(group.background.speakers, pd.unique(group.background.speakers)[:people])
    return replace(group, background=Cohort(*(part[kept] for part in group.background)))
