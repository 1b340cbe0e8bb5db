"""From embeddings to scores: centring by group, a projection, a scoring rule and a score normalisation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.utils.validation import has_fit_parameter

from ivlib.errors import InputError, NotEnoughDataError, check_range
from ivlib.numerics.arrays import Floats, Integers, Labels
from ivlib.numerics.enrolments import Enrolments
from ivlib.numerics.labelled import Labelled
from ivlib.numerics.normalisation import NORMS, Cohort, normalised_scores
from ivlib.numerics.scoring import PLDA, SVM, Compare, Cosine, OwnRule, Rule

METHODS = ("cosine", "svm", "plda")
BACKGROUND_SIZE, COHORT_SIZE = 633, 288  # Section V-C


@dataclass(frozen=True)
class Scoring:
    """How trials are scored: one of METHODS or a `Compare` function, one of NORMS, and the SVM's penalty."""

    method: str | Compare = "cosine"
    norm: str = "none"
    svm_c: float = 1.0

    def __post_init__(self) -> None:
        if self.method not in METHODS and not callable(self.method):
            raise InputError(f"the method must be one of {', '.join(METHODS)}; got {self.method!r}")
        if self.norm not in NORMS:
            raise InputError(f"the norm must be one of {', '.join(NORMS)}; got {self.norm!r}")
        check_range("the SVM's C", self.svm_c, 1e-6, 1e6)


COSINE = Scoring()


@dataclass(frozen=True)
class Affine:
    """A projection that a file can hold: `w @ matrix + offset`."""

    matrix: Floats
    offset: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return vectors @ self.matrix + self.offset

    @classmethod
    def read_off(cls, projection: Callable[[Floats], Floats], samples: Floats) -> Affine:
        """The map that has the projection's images of 0 and of the axes. It must agree on the samples (n, K)."""
        images = _along_last_axis(projection, np.eye(samples.shape[1] + 1, samples.shape[1], -1))
        affine = cls(images[1:] - images[0], images[0])
        expected = _along_last_axis(projection, samples)
        if not np.abs(affine(samples) - expected).max() <= 1e-4 * np.abs(expected).max():
            raise InputError("a model holds its projection as a matrix, so it must be linear; a study takes any kind")
        return affine


@dataclass(frozen=True)
class Group:
    """One sex, or everyone: the mean vector (K,), and the projected impostors."""

    sex: str
    mean: Floats
    background: Cohort
    z_cohort: Cohort
    t_cohort: Cohort


@dataclass(frozen=True)
class Backend:
    """All that scoring needs after the embedder. `projection` maps centred vectors (n, K) to (n, D)."""

    projection: Callable[[Floats], Floats]
    plda: PLDA
    groups: list[Group]

    @classmethod
    def fit(
        cls,
        training: Labelled,
        projection: Any = None,
        impostors: Labelled | None = None,
        seed: int | list[int] = 0,
        least_shrinkage: float = 0,
    ) -> Backend:
        """Fit a scikit-learn transformer (None for no projection), and draw backgrounds and cohorts with the seed.

        If the training vectors have parts, the projection learns from them all: that is UP-AVR (Section IV-B).
        The impostors come from `training`, unless others are given. `least_shrinkage` is PLDA's `least`.
        """
        if (speakers := len(np.unique(training.speakers))) < 2:
            raise NotEnoughDataError(f"training needs at least two speakers; got {speakers}")
        transform = np.asarray if projection is None else _fitted(projection, training).transform
        whole = training.vectors[:, 0]
        projected = _along_last_axis(transform, whole - training.centres)
        plda = PLDA.estimate(projected, training.voices, least=least_shrinkage)
        impostors = training if impostors is None else impostors
        numbers = np.unique(impostors.speakers, return_inverse=True)[1]
        rng = np.random.default_rng(seed)

        def cohort(rows: Integers, parts: int | None) -> Cohort:
            centred = impostors.vectors[rows, :parts] - impostors.centres[rows, None]
            return Cohort(_along_last_axis(transform, centred).astype(np.float32), numbers[rows])

        groups = []
        for sex in np.unique(impostors.groups):
            members = np.flatnonzero(impostors.groups == sex)
            background, z_rows, t_rows = (members[rows] for rows in _draw_impostors(numbers[members], rng))
            pool = np.flatnonzero(training.sexes == sex) if sex and sex in training.sexes else np.arange(len(whole))
            mean = whole[pool].mean(axis=0, dtype=np.float64)
            groups.append(Group(str(sex), mean, cohort(background, 1), cohort(z_rows, 1), cohort(t_rows, None)))
        return cls(transform, plda, groups)

    def without_impostors(self) -> Backend:
        """The same back end for scoring by PLDA or cosine with no normalisation, which is smaller to keep."""
        none = Cohort(np.empty((0, 1, len(self.plda.mean)), np.float32), np.empty(0, int))
        return replace(self, groups=[Group(group.sex, group.mean, none, none, none) for group in self.groups])

    def choose_groups(self, centres: Floats, sexes: Labels | None = None) -> Integers:
        """The group of each vector (n, K), as a position in `groups`: by its label, or else by the nearest mean."""
        chosen = np.argmin([np.linalg.norm(centres - group.mean, axis=1) for group in self.groups], axis=0)
        for position, group in enumerate(self.groups):
            if sexes is not None and group.sex:
                chosen[np.asarray(sexes) == group.sex] = position
        return np.asarray(chosen)

    def project(self, vectors: Floats, group: Group) -> Floats:
        """Centre vectors (..., K) on the group's mean and project them: shape (..., D)."""
        return _along_last_axis(self.projection, vectors - group.mean)

    def places(self, vectors: Floats) -> Floats:
        """Vectors (n, K) in PLDA's coordinates, as each group centres them: (groups, n, D). It takes an `Affine`."""
        assert isinstance(self.projection, Affine)
        turned = vectors.astype(np.float32, copy=False) @ self.projection.matrix.astype(np.float32)
        projected = turned + np.array([[self.projection(-group.mean)] for group in self.groups], np.float32)
        projected /= np.sqrt(np.einsum("gnd,gnd->gn", projected, projected) + np.float32(1e-30))[:, :, None]
        projected -= self.plda.mean.astype(np.float32)
        return projected @ self.plda.basis.astype(np.float32)

    def rule(self, scoring: Scoring, group: Group) -> Rule:
        if callable(scoring.method):
            return OwnRule(scoring.method)
        if scoring.method == "svm":
            return SVM(group.background.vectors[:, 0], group.background.speakers, scoring.svm_c)
        return self.plda if scoring.method == "plda" else Cosine()

    def score(
        self,
        enrolments: Enrolments | Floats,
        tests: Floats,
        trials: tuple[Integers, Integers],
        scoring: Scoring = COSINE,
        sexes: Labels | None = None,
    ) -> Floats:
        """Scores of trials, given as positions in `enrolments` and in `tests` (n, K).

        `enrolments` is an array (models, K), or `Enrolments` for several recordings or parts. `sexes` labels them.
        The enrolment picks the group, and both sides are centred on its mean.
        """
        enrolments = Enrolments.of(enrolments)
        scores = np.empty(len(trials[0]))
        chosen = self.choose_groups(enrolments.centres(), sexes).astype(np.int8)[trials[0]]
        for position, group in enumerate(self.groups):
            if (mine := chosen == position).any():
                models, model_rows = used(trials[0][mine])
                probes, probe_rows = used(trials[1][mine])
                enrolled = enrolments.take(models)
                scores[mine] = normalised_scores(
                    self.rule(scoring, group),
                    scoring.norm,
                    replace(enrolled, vectors=self.project(enrolled.vectors, group)),
                    self.project(tests[probes], group),
                    (model_rows, probe_rows),
                    group.z_cohort,
                    group.t_cohort,
                )
        return scores


def used(positions: Integers) -> tuple[Integers, Integers]:
    """The distinct positions, and each one's place among them. Unlike `np.unique`, it sorts nothing."""
    present = np.bincount(positions) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[positions]


def _along_last_axis(projection: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    projected = np.asarray(projection(vectors.reshape(-1, vectors.shape[-1])))
    return projected.reshape(*vectors.shape[:-1], -1)


def _fitted(projection: Any, training: Labelled) -> Any:
    """A copy of the transformer, fitted to every centred vector."""
    extras = {}
    if has_fit_parameter(projection, "precisions"):
        extras = {"precisions": training.precisions, "centres": training.centres}
    return clone(projection).fit(*training.samples(), **extras)


def _draw_impostors(speakers: Integers, rng: np.random.Generator) -> tuple[Integers, Integers, Integers]:
    """Rows for the background, the Z cohort and the T cohort, each spread evenly over all the speakers.

    An SVM scores its own negatives too low, so the Z cohort has other recordings than the rest, if there are enough.
    """
    shuffled = rng.permutation(len(speakers))
    _, index, counts = np.unique(speakers[shuffled], return_inverse=True, return_counts=True)
    turn = np.empty(len(speakers), int)
    turn[np.argsort(index, kind="stable")] = np.concatenate([np.arange(count) for count in counts])
    rows = shuffled[np.argsort(turn, kind="stable")]
    later = np.roll(rows, -COHORT_SIZE)
    return later[:BACKGROUND_SIZE], rows[:COHORT_SIZE], later[:COHORT_SIZE]
