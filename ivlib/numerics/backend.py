"""From i-vectors to scores: centring by group, a projection, a scoring rule and a score normalisation."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ivlib.errors import InputError, NotEnoughDataError, check_range
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Floats, Integers, Labels, Mask
from ivlib.numerics.normalisation import NORMS, Cohort, normalised_scores
from ivlib.numerics.scoring import PLDA, SVM, Cosine, Rule, as_enrolments

METHODS = ("cosine", "svm", "plda")
BACKGROUND_SIZE, COHORT_SIZE = 633, 288  # Section V-C
MIN_GROUP_SPEAKERS = 4  # with fewer, a group's mean would be some speakers' own voices


@dataclass(frozen=True)
class Scoring:
    """How trials are scored: one of METHODS, one of NORMS, and the SVM's penalty."""

    method: str = "cosine"
    norm: str = "none"
    svm_c: float = 1.0

    def __post_init__(self) -> None:
        for name, choices in {"method": METHODS, "norm": NORMS}.items():
            if getattr(self, name) not in choices:
                raise InputError(f"the {name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}")
        check_range("the SVM's C", self.svm_c, 1e-6, 1e6)


COSINE = Scoring()


@dataclass(frozen=True)
class Labelled:
    """Vectors of n recordings, shape (n, parts, K) with the whole recording first, and what is known of each, (n,).

    A speaker played at another speed is another voice, but the same speaker. An unknown sex or session is "".
    `precisions` (n, K) is for closed-form UP-AVR. Indexing picks recordings.
    """

    vectors: Floats
    speakers: Labels
    voices: Labels
    speeds: Floats
    sexes: Labels
    sessions: Labels
    precisions: Floats

    @classmethod
    def of(cls, vectors: Floats, speakers: Labels, **known: Any) -> "Labelled":
        """From anyone's embeddings, (n, K) or (n, parts, K), their speakers, and any other fields that are known."""
        vectors, unknown = as_enrolments(np.asarray(vectors))[:, 0], np.full(len(speakers), "")
        if len(vectors) != len(speakers) or not np.isfinite(vectors).all():
            raise InputError("need finite vectors, and a speaker for each")
        labels = {"speakers": speakers, "voices": speakers, "sexes": unknown, "sessions": unknown}
        numbers = {"speeds": np.ones(len(vectors)), "precisions": np.empty((len(vectors), 0))}
        given = labels | numbers | known
        return cls(vectors, **{name: np.asarray(given[name], str if name in labels else None) for name in given})

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Integers | Mask) -> "Labelled":
        return Labelled(*(getattr(self, item.name)[rows] for item in fields(self)))

    def whole(self) -> "Labelled":
        """The same recordings without their parts."""
        return replace(self, vectors=self.vectors[:, :1])

    def natural(self) -> Mask:
        """Which recordings are at the speed nearest to 1."""
        return np.isclose(np.abs(self.speeds - 1), np.abs(self.speeds - 1).min())

    def groups(self) -> Labels:
        """Each recording's group: its sex, or "" for all unless each sex has enough speakers."""
        speakers = {sex: len(set(self.speakers[self.sexes == sex])) for sex in set(self.sexes)}
        usable = "" not in speakers and (len(speakers) == 1 or min(speakers.values()) >= MIN_GROUP_SPEAKERS)
        return self.sexes if usable else np.full(len(self), "")

    def centred(self) -> Floats:
        """The vectors (n, parts, K), less the mean whole-recording vector of their group at their speed."""
        index, _, means = scatter.classes(self.vectors[:, 0], np.char.add(self.groups(), self.speeds.astype(str)))
        return self.vectors - means[index, None]

    def samples(self) -> tuple[Floats, Integers]:
        """What a projection is fitted to: every centred vector (n parts, K), and its voice's number."""
        voices = np.unique(self.voices, return_inverse=True)[1]
        return self.centred().reshape(-1, self.vectors.shape[2]), np.repeat(voices, self.vectors.shape[1])


@dataclass(frozen=True)
class Group:
    """One sex, or everyone: the mean i-vector (K,), and the projected impostors."""

    sex: str
    mean: Floats
    background: Cohort
    z_cohort: Cohort
    t_cohort: Cohort


@dataclass(frozen=True)
class Backend:
    """All that scoring needs after the extractor. The projection is `(w - mean) @ matrix + offset`."""

    matrix: Floats
    offset: Floats
    plda: PLDA
    groups: list[Group]

    @classmethod
    def fit(cls, training: Labelled, projection: Any = None, impostors: Labelled | None = None) -> "Backend":
        """Fit a linear scikit-learn transformer (None for no projection), and draw backgrounds and cohorts.

        If the training vectors have parts, the projection learns from them all: that is UP-AVR (Section IV-B).
        The impostors come from `training`, unless others are given.
        """
        if len(set(training.speakers)) < 2:
            raise NotEnoughDataError(f"training needs at least two speakers; got {len(set(training.speakers))}")
        matrix, offset = _affine_map(projection, training)
        whole = training.whole()
        plda = PLDA.estimate(whole.centred()[:, 0] @ matrix + offset, whole.voices)
        impostors = training if impostors is None else impostors
        centred, sexes = impostors.centred(), impostors.groups()
        numbers = np.unique(impostors.speakers, return_inverse=True)[1]
        groups = []
        for sex in np.unique(sexes):
            members = np.flatnonzero(sexes == sex)
            background, z_rows, t_rows = (members[rows] for rows in _draw_impostors(numbers[members]))
            cohorts = (
                Cohort((centred[rows, :parts] @ matrix + offset).astype(np.float32), numbers[rows])
                for rows, parts in ((background, 1), (z_rows, 1), (t_rows, None))
            )
            pool = whole[whole.sexes == sex] if sex and sex in whole.sexes else whole
            groups.append(Group(str(sex), pool.vectors[pool.natural(), 0].mean(axis=0, dtype=np.float64), *cohorts))
        return cls(matrix, offset, plda, groups)

    def choose_groups(self, enrolments: Floats, sexes: Labels | None = None) -> Integers:
        """Each enrolment's group, as a position in `groups`: by its label, or else by the nearest mean."""
        centres = as_enrolments(enrolments)[:, :, 0].mean(axis=1)
        chosen = np.argmin([np.linalg.norm(centres - group.mean, axis=1) for group in self.groups], axis=0)
        for position, group in enumerate(self.groups):
            if sexes is not None and group.sex:
                chosen[np.asarray(sexes) == group.sex] = position
        return np.asarray(chosen)

    def project(self, vectors: Floats, group: Group) -> Floats:
        """Centre vectors (..., K) on the group's mean and project them: shape (..., D)."""
        flat = (vectors - group.mean).reshape(-1, len(self.matrix))
        return (flat @ self.matrix + self.offset).reshape(*vectors.shape[:-1], -1)

    def rule(self, scoring: Scoring, group: Group) -> Rule:
        if scoring.method == "svm":
            return SVM(group.background.vectors[:, 0], group.background.speakers, scoring.svm_c)
        return self.plda if scoring.method == "plda" else Cosine()

    def score(
        self,
        enrolments: Floats,
        tests: Floats,
        trials: tuple[Integers, Integers],
        scoring: Scoring = COSINE,
        sexes: Labels | None = None,
    ) -> Floats:
        """Scores of trials, given as positions in `enrolments` and in `tests` (n, K).

        `enrolments` is (models, K), (models, parts, K) or (models, recordings, parts, K), and `sexes` labels them.
        The enrolment picks the group, and both sides are centred on its mean.
        """
        enrolments, scores = as_enrolments(enrolments), np.empty(len(trials[0]))
        chosen = self.choose_groups(enrolments, sexes).astype(np.int8)[trials[0]]
        for position, group in enumerate(self.groups):
            if (mine := chosen == position).any():
                (models, model_rows), (probes, probe_rows) = _used(trials[0][mine]), _used(trials[1][mine])
                sides = self.project(enrolments[models], group), self.project(tests[probes], group)
                rule, cohorts = self.rule(scoring, group), (group.z_cohort, group.t_cohort)
                scores[mine] = normalised_scores(rule, scoring.norm, *sides, (model_rows, probe_rows), *cohorts)
        return scores


def _used(positions: Integers) -> tuple[Integers, Integers]:
    """The distinct positions, and each one's place among them. Unlike `np.unique`, it sorts nothing."""
    present = np.bincount(positions) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[positions]


def _affine_map(projection: Any, training: Labelled) -> tuple[Floats, Floats]:
    """Fit a copy of the transformer, and read its matrix and offset from the images of 0 and of the axes."""
    rank = training.vectors.shape[2]
    if projection is None:
        return np.eye(rank), np.zeros(rank)
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    extras = {"precisions": training.precisions} if has_fit_parameter(projection, "precisions") else {}
    samples, voices = training.samples()
    fitted = clone(projection).fit(samples, voices, **extras)
    images = fitted.transform(np.eye(rank + 1, rank, -1))
    matrix, offset, check = images[1:] - images[0], images[0], fitted.transform(samples[:8])
    if np.abs(samples[:8] @ matrix + offset - check).max() > 1e-4 * np.abs(check).max():
        raise InputError("the projection must be a linear map; the scoring rules normalise lengths themselves")
    return matrix, offset


def _draw_impostors(speakers: Integers) -> tuple[Integers, Integers, Integers]:
    """Rows for the background, the Z cohort and the T cohort, each spread evenly over all the speakers.

    An SVM scores its own negatives too low, so the Z cohort has other recordings than the rest, if there are enough.
    """
    shuffled = np.random.default_rng(0).permutation(len(speakers))
    _, index, counts = np.unique(speakers[shuffled], return_inverse=True, return_counts=True)
    turn = np.empty(len(speakers), int)
    turn[np.argsort(index, kind="stable")] = np.concatenate([np.arange(count) for count in counts])
    rows = shuffled[np.argsort(turn, kind="stable")]
    later = np.roll(rows, -COHORT_SIZE)
    return later[:BACKGROUND_SIZE], rows[:COHORT_SIZE], later[:COHORT_SIZE]
