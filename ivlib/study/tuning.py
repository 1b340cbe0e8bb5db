"""The dimension of PCA + LDA, chosen on training speakers who are held out in turn. No test speaker has a say."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ivlib.errors import NotEnoughDataError
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Integers
from ivlib.numerics.calibration import hold_out
from ivlib.numerics.labelled import Labelled
from ivlib.numerics.metrics import equal_error_rate
from ivlib.numerics.projections import PseudoInverseLDA, pca_lda_wccn
from ivlib.numerics.scoring import paired_scores, unit
lazy from ivlib.study.folds import Setting, TrainedFold


def pca_dimensions(rank: int) -> list[int]:
    """The dimensions to try: up to eight even steps, of which the last keeps all of the vector."""
    return sorted({max(1, round(rank * step / 8)) for step in range(1, 9)})


def held_out_errors(training: Labelled, rows: Integers, dimensions: Sequence[int], seed: int) -> pd.Series:
    """The mean EER of held-out speakers at each PCA dimension, with the projection fitted to the rest of `rows`.

    A dimension above the rank of some S_w is left out.
    """
    found = []
    for members, scored, pairs in hold_out(training, seed):
        kept = training[rows[~members[rows]]]
        if not pairs.has_both_kinds() or len(set(kept.speakers)) < 2:
            continue
        samples = kept.samples()
        rank = scatter.rank(scatter.within_scatter(*samples))
        centred = training.vectors[scored, 0] - training.centres[scored]
        errors = {}
        for dimension in (one for one in dimensions if one <= rank):
            vectors = unit(pca_lda_wccn(dimension).fit(*samples).transform(centred))
            errors[dimension] = equal_error_rate(paired_scores(vectors, vectors, pairs.enrol, pairs.test), pairs.target)
        found.append(errors)
    return pd.DataFrame(found, dtype=float).mean(skipna=False).dropna()


def best_dimension(training: Labelled, rows: Integers, seed: int) -> int:
    """The one of `pca_dimensions` with the least held-out error."""
    errors = held_out_errors(training, rows, pca_dimensions(training.vectors.shape[2]), seed)
    if errors.empty:
        raise NotEnoughDataError("too few training speakers have two sessions for some to be held out")
    return int(errors.idxmin())


def held_out_pca(fold: TrainedFold, setting: Setting, draw: int) -> Any:
    return pca_lda_wccn(fold.pca_dimension(setting))


def pca_at_rank(fold: TrainedFold, setting: Setting, draw: int) -> Any:
    """What is left of S_w is then all but singular, so it gets the pseudo-inverse."""
    return pca_lda_wccn(max(1, fold.within_rank(setting, draw))).set_params(lda=PseudoInverseLDA())
