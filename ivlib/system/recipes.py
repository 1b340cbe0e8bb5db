"""Recipes: sets of default values for training. Every recipe runs through the same code."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from ivlib.errors import MAX_SEED, InputError, check_count, check_range
from ivlib.numerics import long_term
from ivlib.numerics.backend import Affine, Backend, Scoring
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.labelled import Labelled
from ivlib.numerics.partitioning import Partitioning
from ivlib.system.extractor_training import check_sizes
lazy from ivlib.numerics import projections

RATES = (8000, 16000)
PROJECTIONS = ("lda_wccn", "shrinkage_wccn", "none", "default")  # the default is shrinkage WCCN, or none for vectors
PAPER_COMPONENTS, PAPER_RANK = 1024, 400
UPAVR_DEFAULT = 4  # the paper's N and R, used for whichever of them is not given


class Stream(NamedTuple):
    """Another view of the audio, with its own extractor and back end, and its share of rough training copies."""

    front_end: FrontEnd
    rough_share: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """Everything that training can be told. A size or rate of None is fitted to the data.

    `seed` is that of every split, partition and draw. It is the extractor's too, unless `extractor_seed` is given.
    """

    front_end: FrontEnd
    components: int | None
    rank: int | None
    speeds: tuple[float, ...]
    projection: Any  # one of PROJECTIONS, or a linear scikit-learn transformer
    scoring: Scoring
    calibrated: bool  # whether `score` gives log-likelihood ratios; `verify` always does
    rate: int | None = None
    iterations: int = 5
    principal_start: bool = False  # whether T starts along the principal axes, and not at random
    n_partitions: int = 1
    n_resamplings: int = 0  # 0 turns UP-AVR off
    seed: int = 0
    extractor_seed: int | None = None
    streams: tuple[Stream, ...] = ()  # a rough and a narrow one, whose scores join PLDA's in the ratio

    def __post_init__(self) -> None:
        if self.rate not in (None, *RATES):
            raise InputError(f"the rate must be 8000 or 16000 Hz; got {self.rate}")
        if not self.speeds or len(set(self.speeds)) < len(self.speeds):
            raise InputError("list each speed once, as in 0.9,1,1.1")
        check_range("the number of speeds", len(self.speeds), 1, 15)
        for speed in self.speeds:
            check_range("a speed", speed, 0.5, 2)
        if isinstance(self.projection, str) and self.projection not in PROJECTIONS:
            raise InputError(f"the projection must be {', '.join(PROJECTIONS)} or an estimator; got {self.projection}")
        if len(self.streams) not in (0, 2):
            raise InputError("a recipe has a rough and a narrow stream, or none")
        if callable(self.scoring.method):
            raise InputError("a model cannot hold a scorer of your own; a study takes any")
        check_sizes(self.components, self.rank, self.front_end.dimension)
        self.partitioning  # noqa: B018  (it checks N, R and the seed)
        check_count("the extractor's seed", self.seed_of_extractor, 0, MAX_SEED)

    @property
    def partitioning(self) -> Partitioning:
        return Partitioning(self.n_partitions, self.n_resamplings, self.seed)

    @property
    def seed_of_extractor(self) -> int:
        return self.seed if self.extractor_seed is None else self.extractor_seed

    def projection_estimator(self) -> Any:
        """The scikit-learn transformer for `Backend.fit`, or None."""
        if not isinstance(self.projection, str):
            return self.projection
        named = {"lda_wccn": projections.lda_wccn(), "none": None}
        return named.get(self.projection, projections.ShrinkageWCCN())

    def fit_backend(self, training: Labelled, kept_means: int, least_shrinkage: float = 0) -> Backend:
        """The recipe's back end, as a model holds it, for vectors that end in so many long-term means."""
        varied = long_term.through_random_microphones(training.vectors, kept_means, np.random.default_rng(self.seed))
        projection = self.projection_estimator()
        backend = Backend.fit(replace(training, vectors=varied), projection, training, self.seed, least_shrinkage)
        samples = training.vectors[:64, 0] - training.centres[:64]
        return replace(backend, projection=Affine.read_off(backend.projection, samples))


_SHARED = FrontEnd(bands=60, warping=False, vad_weight=0.999, dropping_notes=True, derivatives=1, step=2)
_WIDE = replace(_SHARED, cepstra=24, aligning_cepstra=8, kept_means=24)
_THIN = replace(_SHARED, cepstra=19, aligning_cepstra=5, kept_means=19, narrow=True)
CLEAN = replace(_WIDE, temperature=3.0, covariances=("bright", "slopes", "harmonics"))
ROUGH = replace(_WIDE, subtracting=True, floor=3e-3, covariances=("cepstra", "harmonics"))
NARROW = replace(_THIN, floor=3e-4, temperature=2.0, covariances=("cepstra", "slopes"))
RECIPES = {
    "paper": Recipe(FrontEnd(), PAPER_COMPONENTS, PAPER_RANK, (1.0,), "lda_wccn", Scoring("cosine", "zt"), False),
    "default": Recipe(
        CLEAN,
        components=None,
        rank=None,
        speeds=(0.9, 1.0, 1.1),
        projection="default",
        scoring=Scoring("plda"),
        calibrated=True,
        iterations=1,
        principal_start=True,
        streams=(Stream(ROUGH, rough_share=0.6), Stream(NARROW)),
    ),
}


def recipe(name: str | Recipe = "default", **changes: Any) -> Recipe:
    """A recipe with some fields changed. None changes nothing, and either of N and R turns UP-AVR on."""
    if not isinstance(name, Recipe) and name not in RECIPES:
        raise InputError(f"the recipe must be one of {', '.join(RECIPES)}; got {name!r}")
    known = [field.name for field in fields(Recipe)]
    if unknown := sorted(set(changes) - set(known)):
        raise InputError(f"a recipe has no setting {unknown[0]}; it has {', '.join(known)}")
    base = name if isinstance(name, Recipe) else RECIPES[name]
    changes = {field: value for field, value in changes.items() if value is not None}
    if not base.n_resamplings and changes.keys() & {"n_partitions", "n_resamplings"}:
        changes = {"n_partitions": UPAVR_DEFAULT, "n_resamplings": UPAVR_DEFAULT} | changes
    return replace(base, **changes)


def partitioning(n_partitions: int | None, n_resamplings: int | None, seed: int) -> Partitioning:
    """UP-AVR as `recipe` reads it: off unless N or R is given."""
    return recipe(n_partitions=n_partitions, n_resamplings=n_resamplings, seed=seed).partitioning


def fitted_sizes(seconds: float, count: int, step: int = 1) -> tuple[int, int]:
    """Components and rank for `count` training recordings with `seconds` of speech in all, up to the paper's.

    Components are the power of two nearest to the square root of the seconds: 64 for an hour, 1024 from 146 hours.
    A front end that keeps one frame in `step` counts that share of the seconds, and has a higher rank.
    """
    components = min(2 ** round(np.log2(max(seconds / step, 16)) / 2), PAPER_COMPONENTS)
    return components, max(2, min(most_rank(components, step), count // 4, PAPER_RANK))


def most_rank(components: int, step: int) -> int:
    """The rank that so many components get if there are recordings enough."""
    return components if step == 1 else 5 * components // 2


def stream_sizes(components: int, rank: int) -> tuple[int, int]:
    """Those of the other streams, from the first one's. They need less, since they hear less detail."""
    return min(components, max(128, components // 4)), min(rank, 128)
