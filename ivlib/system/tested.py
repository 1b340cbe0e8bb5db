"""A list of trials as a measuring instrument: error rates with their resamples, where there is enough to resample."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats, Mask
from ivlib.numerics.bootstrap import REACH, Bootstrap, Rates
from ivlib.numerics.splits import Pairs
from ivlib.system.embeddings import Columns

MEASURES = Rates._fields
# With less, intervals hold the truth too seldom. tests/test_coverage.py checks them on data with a known answer.
LEAST_SPEAKERS = 15
LEAST_TARGETS = 30
LEAST_NONTARGETS_FOR_NEW_DCF = 30_000


class Counts(NamedTuple):
    """Test speakers who have a target trial, and distinct pairs of stretches of speech, whatever their channels."""

    speakers: int
    targets: int
    nontargets: int

    @classmethod
    def total(cls, counts: Iterable[Counts]) -> Counts:
        return cls(*map(sum, zip(*counts, strict=True)))

    def shortfall(self, measure: str = "eer") -> str:
        """Why a measure can have no interval, or "" if it can."""
        if self.speakers < LEAST_SPEAKERS:
            return f"{LEAST_SPEAKERS} test speakers with two sessions are needed, and there are {self.speakers}"
        if self.targets < LEAST_TARGETS:
            return f"{LEAST_TARGETS} target pairs are needed, and there are {self.targets}"
        if measure == "min_dcf_new" and self.nontargets < LEAST_NONTARGETS_FOR_NEW_DCF:
            return f"{LEAST_NONTARGETS_FOR_NEW_DCF:,} non-target pairs are needed, and there are {self.nontargets:,}"
        return ""

    def __str__(self) -> str:
        return f"{self.targets:,} target and {self.nontargets:,} non-target distinct pairs."


class Tested:
    """Pairs of the rows of a table, in conditions that share their resamples of the speakers.

    A condition that lacks a kind of trial is left out. A recording whose speaker is unknown, as many of NIST's are,
    is a speaker of its own.
    """

    __test__ = False  # not for pytest

    def __init__(self, columns: Columns, pairs: Pairs, conditions: Mapping[str, Mask], seed: list[int]) -> None:
        self.pairs = pairs
        self.conditions = {name: mask for name, mask in conditions.items() if pairs.take(mask).has_both_kinds()}
        if not self.conditions:
            raise NotEnoughDataError("the usable trials must hold both targets and non-targets")
        speakers = np.where(columns["speaker"] == "", "unknown: " + columns["id"], columns["speaker"]).astype(str)
        sources = pd.factorize(columns["source"])[0]
        self.bootstraps, self.counts = {}, {}
        for name, mask in self.conditions.items():
            own = pairs.take(mask)
            self.bootstraps[name] = Bootstrap(speakers, columns["sex"], own, seed=seed)
            first, second = np.sort([sources[own.enrol], sources[own.test]], axis=0)
            numbers = first * len(sources) + second
            distinct = (len(pd.unique(numbers[kind])) for kind in (own.target, ~own.target))
            self.counts[name] = Counts(len(set(speakers[pd.unique(own.enrol[own.target])])), *distinct)

    def rates(self, scores: Floats) -> Floats:
        """MEASURES of scores (trials,), with the EER in per cent: shape (conditions, 3, 1 + resamples)."""
        found = []
        for name, mask in self.conditions.items():
            rates = self.bootstraps[name].rates(scores[mask])
            rates = rates._replace(eer=100 * rates.eer)
            found.append([self.trusted(values, name, measure) for measure, values in rates._asdict().items()])
        return np.array(found)

    def trusted(self, values: Floats, condition: str = "pooled", measure: str = "eer") -> Floats:
        """A measure (..., 1 + resamples) fit for `interval`: with NaN for its resamples if the trials are too few.

        Resamples of n speakers in two sexes show (n - 2) / n of the variance, and a variance that is itself estimated
        needs Student's t. So they are moved that much further from the value.
        """
        value, counts = values[..., :1], self.counts[condition]
        spread = np.nan
        if not counts.shortfall(measure):
            freedom = counts.speakers - 2
            spread = np.sqrt(counts.speakers / freedom) * stdtrit(freedom, 0.975) / REACH
        return np.concatenate([value, value + spread * (values[..., 1:] - value)], axis=-1)
