"""A study is a protocol and a recipe. It measures any method on every fold, and keeps the results in the store."""

import copy
import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ivlib.corpora.audio import holds_vectors
from ivlib.corpora.protocol import FLATTERIES, Protocol
from ivlib.errors import NotEnoughDataError, check_count
from ivlib.files import bundled
from ivlib.numerics.arrays import Floats
from ivlib.numerics.partitioning import Partitioning
from ivlib.study.folds import Setting, TrainedFold
from ivlib.study.measuring import rates_of
from ivlib.study.methods import NONE, Method
from ivlib.study.results import Result
from ivlib.system import recipes
from ivlib.system.embedders import IVectorEmbedder
from ivlib.system.model import Model
from ivlib.system.rates import choose_rate
from ivlib.system.recipes import PAPER_RANK, UPAVR_DEFAULT, Recipe
from ivlib.system.runner import Runner
from ivlib.system.tested import Counts
from ivlib.system.training import train

MOST_SESSIONS = 8
PAPER_PEOPLE = 191  # who train its LDA
N_DRAWS = 5

log = logging.getLogger(__name__)


class Study:
    """The embedders of a protocol's folds, and what is measured with them.

    Parameters
    ----------
    recipe
        Gives the embedder and the seeds. None is `paper_recipe`.
    n_partitions, n_resamplings
        The N and R of `upavr`.
    n_draws
        The draws of the training sessions that a result is averaged over.
    people
        The training speakers of Table II, if not the paper's share.
    """

    def __init__(
        self,
        protocol: Protocol,
        recipe: Recipe | None = None,
        *,
        n_partitions: int = UPAVR_DEFAULT,
        n_resamplings: int = UPAVR_DEFAULT,
        n_draws: int = N_DRAWS,
        people: int | None = None,
        runner: Runner | None = None,
        skip_bad: bool = False,
    ) -> None:
        check_count("n_draws", n_draws, 1, 1000)
        self.protocol, self.n_draws, self.runner, self.skip_bad = protocol, n_draws, runner or Runner(), skip_bad
        self.recipe = recipe or paper_recipe(protocol)
        self.has_audio = not holds_vectors(protocol.manifest)
        self._wanted = Partitioning(n_partitions, n_resamplings, self.recipe.seed)
        self._people = people

    @cached_property
    def folds(self) -> list[TrainedFold]:
        """The trained folds. One rate serves them all, and suits the test recordings too."""
        if self.has_audio:
            self.recipe = replace(self.recipe, rate=choose_rate(self.protocol.manifest, self.recipe.rate))
        folds = enumerate(self.protocol.folds)
        return [TrainedFold(fold, number, self.recipe, self.runner, self.skip_bad) for number, fold in folds]

    @cached_property
    def upavr(self) -> Partitioning:
        """UP-AVR's partitioning: the one asked for, or the one that stored vectors have."""
        offered = self.folds[0].train.offered(self._wanted)
        return offered if offered.n_resamplings else self._wanted

    @property
    def dimension(self) -> int:
        return min(fold.embedder.dimension for fold in self.folds)

    @property
    def conditions(self) -> list[str]:
        """Those of the protocol that have both kinds of trial."""
        return list(self.folds[0].tested.conditions)

    @cached_property
    def all_people(self) -> int:
        """The training speakers that every fold has."""
        return min(len(set(fold.train.columns["speaker"])) for fold in self.folds)

    @cached_property
    def people(self) -> int:
        """As many for each dimension as the paper has, or all if there are fewer: S_w is singular up to M = 3."""
        return self._people or min(max(2, round(PAPER_PEOPLE / PAPER_RANK * self.dimension)), self.all_people)

    @cached_property
    def most_sessions(self) -> int:
        """What half of the training speakers with several recordings have, and at most 8."""
        counts = pd.concat([pd.Series(fold.train.columns["speaker"]).value_counts() for fold in self.folds])
        return min(int(counts[counts > 1].median()), MOST_SESSIONS) if counts.max() > 1 else 1

    @property
    def sessions(self) -> list[int]:
        """The values of M for LDA: from 2 to `most_sessions`."""
        if self.most_sessions < 2:
            raise NotEnoughDataError("LDA needs training speakers with two recordings or more, and each has one")
        return list(range(2, self.most_sessions + 1))

    def within_spectrum(self, method: Method, sessions: int) -> Floats:
        """The eigenvalues of the S_w that a method gets in the first draw of the first fold. See `TrainedFold`."""
        return self.folds[0].within_spectrum(method.training_parts, Setting(sessions, self.people))

    def within_rank(self, sessions: int) -> int:
        """The rank of that S_w, for whole recordings."""
        return self.folds[0].within_rank(Setting(sessions, self.people))

    def background(self) -> int:
        """The fewest speakers in any SVM's background."""
        groups = [*fold.backend(NONE).groups for fold in self.folds]
        return min(len(set(group.background.speakers)) for group in groups)

    def trial_counts(self) -> pd.DataFrame:
        """The trials and the distinct pairs of each condition."""
        trials, rows = self.trials, []
        for condition in self.conditions:
            target, counts = trials["target"][trials[condition]], self.counts(condition)
            rows.append((condition, target.sum(), (~target).sum(), counts.targets, counts.nontargets))
        return pd.DataFrame(rows, columns=["condition", "targets", "nontargets", "target_pairs", "nontarget_pairs"])

    def counts(self, condition: str = "pooled") -> Counts:
        """The test speakers and distinct pairs of all the folds."""
        return Counts.total(fold.tested.counts[condition] for fold in self.folds)

    def shortfall(self, measure: str = "eer", condition: str = "pooled") -> str:
        """Why a measure has no interval in some fold, or "" if it has one."""
        reason = max(fold.tested.counts[condition].shortfall(measure) for fold in self.folds)
        return f"in each fold, {reason}" if reason and len(self.folds) > 1 else reason

    def caveat(self, measure: str) -> str:
        """`shortfall` as a caption's last sentence, or nothing."""
        reasons = (self.shortfall(measure, condition) for condition in self.conditions)
        name = "The new minDCF has" if measure == "min_dcf_new" else "There is"
        return next((f" {name} no interval: {reason}." for reason in reasons if reason), "")

    def need_audio(self, what: str) -> None:
        if not self.has_audio:
            raise NotEnoughDataError(f"{what} needs the frames of the audio, and this corpus holds stored vectors")

    def need_parts(self) -> None:
        """Stop if stored vectors have no parts."""
        self.folds[0].training(self.upavr)

    def on(self, protocol: Protocol | None = None, recipe: Recipe | None = None) -> Study:
        """The same study on another protocol, or with another recipe."""
        return Study(
            protocol or self.protocol,
            recipe or self.recipe,
            n_partitions=self._wanted.n_partitions,
            n_resamplings=self._wanted.n_resamplings,
            n_draws=self.n_draws,
            people=self._people,
            runner=self.runner,
            skip_bad=self.skip_bad,
        )

    def changed(self, unheard: bool = False, cohort_apart: bool = False, first_in_order: bool = False) -> Study:
        """The same study with the changes that `TrainedFold` describes, or with no shuffle before the first cut."""
        folds = [fold.changed(unheard, cohort_apart) for fold in self.folds] if unheard or cohort_apart else self.folds
        other = copy.copy(self)
        other.folds, other.upavr = folds, replace(self.upavr, first_in_order=first_in_order)
        return other

    def first_fold(self) -> Study:
        """The same study on its first fold alone, for a quick look."""
        other = copy.copy(self)
        other.folds, other.people = self.folds[:1], self.people
        return other

    def result(self, method: Method, sessions: int | None = None, people: int | None = None) -> Result:
        """A method's error rates, with up to M = `sessions` recordings of each of `people` to train its back end.

        Each fold's rates are the mean over draws of those. The store keeps them, unless the method has your own code.
        """
        for name, count in {"sessions": sessions, "people": people}.items():
            check_count(name, 1 if count is None else count, 1, np.inf)
        setting = Setting(sessions and int(sessions), people and int(people))
        return Result(self.conditions, rates_of(method, setting, self.folds, self.n_draws, self.runner))

    def table(
        self,
        methods: Iterable[Method],
        sessions: Sequence[int | None] = (None,),
        people: Sequence[int | None] | None = None,
        *,
        against: Method | None = None,
        measure: str = "eer",
        conditions: Sequence[str] = ("pooled",),
    ) -> pd.DataFrame:
        """A row for each method, M, number of people and condition, with MEASURES and their 95% intervals.

        `people` is by default the paper's share, or everyone where all the sessions train. With `against`, each row
        has the paired `fall` of `measure` from that method, in per cent, and the `answer` whether its own helps.
        A method that the data cannot support is left out, with a warning.
        """
        people = people or [None if list(sessions) == [None] else self.people]
        rows = []
        tasks = list(itertools.product(methods, people, sessions))
        for method, its_people, its_sessions in self.runner.bar(tasks, desc="Methods"):
            try:
                result = self.result(method, its_sessions, its_people)
                base = against and self.result(against, its_sessions, its_people)
            except NotEnoughDataError as error:
                log.warning("%s is left out: %s", method.name, error)
                continue
            for condition in conditions:
                row = _labels(method) | {"sessions": its_sessions, "voices": its_people or self.all_people}
                row |= {"condition": condition, "singular": result.singular, **result.columns(condition)}
                if against and base:
                    row |= {"against": against.name, **result.gain_over(base, measure, condition)}
                rows.append(row)
        if not rows:
            raise NotEnoughDataError("none of the methods can be run on this corpus")
        table = pd.DataFrame(rows)
        if self.protocol.sessions in FLATTERIES:
            table["caution"] = FLATTERIES[self.protocol.sessions]
        return table.drop(columns=[name for name in ("sessions", "svm_c") if table[name].isna().all()])

    def models(self, recipe: Recipe | str | None = None, **changes: Any) -> list[Model]:
        """The whole system that `ivlib.train` makes of each fold, by the study's recipe or another, with any changes.

        Another recipe gets the study's rate, sizes and seeds, but no higher a rank than it would fit for itself.
        """
        models = []
        for fold in self.folds:
            shared: dict[str, Any] = {"seed": self.recipe.seed, "extractor_seed": self.recipe.extractor_seed}
            if isinstance(fold.embedder, IVectorEmbedder):
                components, _, rank = fold.embedder.extractor.loadings.shape
                step = recipes.recipe(recipe or self.recipe).front_end.step
                rank = self.recipe.rank or min(rank, recipes.most_rank(components, step))
                shared |= {"rate": self.recipe.rate, "components": components, "rank": rank}
            its_recipe = recipes.recipe(recipe or self.recipe, **shared | changes)
            models.append(train(fold.fold.manifest, its_recipe, runner=self.runner, skip_bad=self.skip_bad))
        return models

    @property
    def trials(self) -> pd.DataFrame:
        """The usable trials of all the folds, one after another."""
        return pd.concat([fold.trials for fold in self.folds], ignore_index=True)

    def scores(self, system: Method | Sequence[Model]) -> Floats:
        """A score for each of `trials`, from a method fitted to all the training recordings, or from `models`."""
        if isinstance(system, Method):
            return np.concatenate([fold.scores(system) for fold in self.folds])
        found = [
            model.score(fold.fold.manifest, fold.trials, runner=self.runner, skip_bad=self.skip_bad)
            for model, fold in zip(system, self.folds, strict=True)
        ]
        if np.isnan(scores := np.concatenate(found)).any():
            raise NotEnoughDataError("it finds too little speech in recordings that the other systems can use")
        return scores

    def measured(self, scores: Floats) -> Result:
        """The result of any scores for `trials`."""
        by_fold = np.split(scores, np.cumsum([len(fold.trials) for fold in self.folds])[:-1])
        rates = [fold.tested.rates(own) for fold, own in zip(self.folds, by_fold, strict=True)]
        return Result(self.conditions, np.array(rates))

    def describe(self, parts: bool = True, draws: bool = True) -> str:
        """The settings, with or without UP-AVR's and the number of draws, and any caution on the sessions."""
        embedder = self.folds[0].embedder
        settings = [f"{self.dimension} dimensions"]
        if isinstance(embedder, IVectorEmbedder):
            settings = [f"{len(embedder.extractor.loadings)} components", f"rank {embedder.dimension}"]
            settings.append(f"extractor's seed {self.recipe.seed_of_extractor}")
        if parts:
            settings.append(f"N = {self.upavr.n_partitions}, R = {self.upavr.n_resamplings}")
        if draws:
            settings.append(f"up to {self.n_draws} draws")
        caution = FLATTERIES.get(self.protocol.sessions, "")
        return f"Settings: {', '.join(settings)}, seed {self.recipe.seed}. {caution}".strip()


def paper_recipe(protocol: Protocol) -> Recipe:
    """The paper's recipe, at the sizes in data_manifests/study_recipes.csv, or else at sizes fitted to the data."""
    designs = pd.read_csv(bundled("data_manifests") / "study_recipes.csv", index_col="design", dtype={"speeds": str})
    if protocol.design not in designs.index:
        return replace(recipes.RECIPES["paper"], components=None, rank=None)
    rate, components, rank, speeds = designs.loc[protocol.design]
    sizes = {"rate": int(rate), "components": int(components), "rank": int(rank)}
    return recipes.recipe("paper", speeds=tuple(map(float, speeds.split())), **sizes)


def _labels(method: Method) -> dict[str, Any]:
    parts = method.training_parts if method.training_parts.n_resamplings else method.enrolment_parts
    return {
        "method": method.name,
        "norm": method.norm,
        "n_partitions": parts.least_frames,
        "n_resamplings": parts.n_resamplings,
        "svm_c": method.svm_c if method.scorer == "svm" else None,
    }
