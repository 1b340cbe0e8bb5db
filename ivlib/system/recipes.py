"""Recipes: sets of default values for training. Every recipe runs through the same code."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ivlib.errors import InputError, check_range
from ivlib.numerics import long_term
from ivlib.numerics.backend import Backend, Labelled, Scoring
from ivlib.numerics.features import FrontEnd

RATES = (8000, 16000)
UPAVR_DEFAULT = 4  # the paper's N and R, used for whichever of them is not given


@dataclass(frozen=True)
class Recipe:
    """Everything that training can be told. A size or rate of None is fitted to the data."""

    front_end: FrontEnd
    components: int | None
    rank: int | None
    speeds: tuple[float, ...]
    projection: Literal["lda_wccn", "shrinkage_wccn"]
    scoring: Scoring
    calibrated: bool  # whether `score` gives log-likelihood ratios; `verify` always does
    rate: int | None = None
    iterations: int = 5
    n_partitions: int = 1
    n_resamplings: int = 0  # 0 turns UP-AVR off
    seed: int = 0

    def __post_init__(self) -> None:
        if self.rate not in (None, *RATES):
            raise InputError(f"the rate must be 8000 or 16000 Hz; got {self.rate}")
        if not self.speeds or len(set(self.speeds)) < len(self.speeds):
            raise InputError("list each speed once, as in 0.9,1,1.1")
        check_range("the number of speeds", len(self.speeds), 1, 15)
        for speed in self.speeds:
            check_range("a speed", speed, 0.5, 2)
        check_range("the seed", self.seed, 0, 2**32 - 1)

    def projection_estimator(self) -> Any:
        """A new scikit-learn transformer for `Backend.fit`."""
        from ivlib.numerics import projections

        return projections.lda_wccn() if self.projection == "lda_wccn" else projections.ShrinkageWCCN()

    def fit_backend(self, training: Labelled) -> Backend:
        """The recipe's back end, for i-vectors that `long_term.append` has given the front end's kept means."""
        rng = np.random.default_rng(self.seed)
        varied = long_term.through_random_microphones(training.vectors, self.front_end.kept_means, rng)
        return Backend.fit(replace(training, vectors=varied), self.projection_estimator(), impostors=training)


RECIPES = {
    "paper": Recipe(FrontEnd(), 1024, 400, (1.0,), "lda_wccn", Scoring("cosine", "zt"), calibrated=False),
    "default": Recipe(
        FrontEnd(bands=40, warping=False, vad_weight=0.99, aligning_cepstra=10, kept_means=19),
        components=None,
        rank=None,
        speeds=(0.9, 1.0, 1.1),
        projection="shrinkage_wccn",
        scoring=Scoring("plda"),
        calibrated=True,
        iterations=4,
    ),
}


def recipe(name: str = "default", **changes: Any) -> Recipe:
    """A named recipe with some fields changed. None changes nothing, and either of N and R turns UP-AVR on."""
    if name not in RECIPES:
        raise InputError(f"the recipe must be one of {', '.join(RECIPES)}; got {name!r}")
    changes = {field: value for field, value in changes.items() if value is not None}
    if "n_partitions" in changes or "n_resamplings" in changes:
        changes = {"n_partitions": UPAVR_DEFAULT, "n_resamplings": UPAVR_DEFAULT} | changes
    return replace(RECIPES[name], **changes)
