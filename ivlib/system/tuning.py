"""The dimension of PCA + LDA, chosen on training speakers who are held out in turn. No test speaker has a say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ivlib.corpora.protocol import cross_session_pairs
from ivlib.errors import NotEnoughDataError
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Integers
from ivlib.numerics.metrics import equal_error_rate
from ivlib.numerics.projections import pca_lda_wccn
from ivlib.numerics.scoring import paired_scores, unit
from ivlib.system.study import Study

FOLDS = 4
MOST_PAIRS = 20_000  # of each class, in a fold


def pca_dimensions(rank: int) -> list[int]:
    """The dimensions to try: up to eight even steps, of which the last keeps all of the i-vector."""
    return sorted({max(1, round(rank * step / 8)) for step in range(1, 9)})


class HeldOut:
    """The training speakers in folds, each with trials of its own. All the voices of a person lie in one fold.

    `folds` holds, for each fold that has both kinds of trial, its people and its trials, as rows of `study.train`.
    """

    def __init__(self, study: Study) -> None:
        train, self.training = study.train, study.training()
        people = train.drop_duplicates("speaker").sort_values("speaker").sample(frac=1, random_state=study.seed)
        people = people.sort_values("sex", kind="stable")["speaker"]
        shift = (train["voice_speed"] - 1).abs()
        self.folds = []
        for fold in range(FOLDS):
            held = train["speaker"].isin(people.iloc[fold::FOLDS])
            rows = np.flatnonzero(held & (shift == shift.min()))
            try:
                enrol, test, target = cross_session_pairs(train.iloc[rows], MOST_PAIRS, study.seed)
            except NotEnoughDataError:
                continue
            self.folds.append((held.to_numpy(), rows[enrol], rows[test], target))

    def errors(self, rows: Integers, dimensions: Sequence[int]) -> pd.Series:
        """The mean EER of the folds at each PCA dimension, each fitted to `rows` less its people.

        A dimension above the rank of some fold's S_w is left out.
        """
        centred, found = self.training.centred()[:, 0], []
        for held, enrol, test, target in self.folds:
            kept = self.training[rows[~held[rows]]]
            if len(set(kept.speakers)) < 2:
                continue
            samples, errors = kept.samples(), {}
            rank = scatter.rank(scatter.within_scatter(*samples))
            for dimension in (one for one in dimensions if one <= rank):
                vectors = unit(pca_lda_wccn(dimension).fit(*samples).transform(centred))
                errors[dimension] = equal_error_rate(paired_scores(vectors, vectors, enrol, test), target)
            found.append(errors)
        return pd.DataFrame(found, dtype=float).mean(skipna=False).dropna()

    def best(self, rows: Integers, dimensions: Sequence[int]) -> int:
        """The dimension with the least held-out error."""
        errors = self.errors(rows, dimensions)
        if errors.empty:
            raise NotEnoughDataError("too few training speakers have two sessions for some to be held out")
        return int(errors.idxmin())
