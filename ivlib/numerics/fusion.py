"""One likelihood ratio from all the cues of a pair, as a mixture over the kinds of pair that it may be.

Two clean recordings, two on one telephone line and two in one noisy room each need a rule of their own. A *gate* says
how likely each kind is, and each kind's *expert* gives the odds of one speaker. Doubt about the kind so tempers the
ratio: if two voices may well share a room, their likeness counts for little.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats, Labels, Mask
from ivlib.numerics.calibration import logistic
from ivlib.numerics.traits import CHANNEL_TRAITS, Gauge

# The terms of a pair: three streams' scores, its shortness, a constant, the streams' closeness, then the lesser and the
# greater of the sides' traits. An expert takes only the first so many, since more would fit few speakers too well.
# SHARED_TRAITS ends before the lesser flatness, which is for the gate alone.
SCORES, CLOSENESS, SHARED_TRAITS, TERMS = 5, 8, 14, 8 + 2 * CHANNEL_TRAITS
CONSTANT = SCORES - 1
BOLDNESS = 3  # the size of the constant and the traits, so that the ridges hold them back less than the cues
EXPERT_RIDGE = 0.35  # over the number of held-out speakers and the kind's share, since a rare kind has few scenes
GATE_RIDGE, GATE_PAIRS = 0.007, 20_000
KNEES = (3, 12)  # nats against and for one speaker, beyond which more evidence counts for less


class Kind(NamedTuple):
    """How much a kind of pair counts, how many terms its expert takes, and the nats that being of this kind adds."""

    share: float
    terms: int
    lean: float = 0.0


@dataclass(frozen=True)
class Fusion:
    """The cues' `centres` (2, views) on clean pairs, and the `gate` and the `experts`, (kinds, TERMS).

    `blends` (2, 3, views) scale the views' cues to one spread, and average those of each stream.
    Every ratio is multiplied by the `caution`.
    """

    centres: Floats
    blends: Floats
    gate: Floats
    experts: Floats
    caution: float = 1.0

    @classmethod
    def fit(
        cls,
        cues: Floats,
        says: Floats,
        sides: tuple[Floats, Floats],
        target: Mask,
        kinds: Labels,
        shares: Floats,
        known: Mapping[str, Kind],
        speakers: int,
    ) -> Fusion:
        """From pairs of so many speakers' recordings, which count by their `shares`; for the rest, see `__call__`.

        `says` (3, views) has the weight of each view in each stream. The first of the `known` kinds is the clean one.
        """
        if not shares.any():
            raise NotEnoughDataError("holding speakers out needs some with two or more recordings")
        clean = shares * np.where(kinds == next(iter(known)), 1, 1e-6)
        centres = np.average(cues, axis=0, weights=clean)
        spreads = np.sqrt(np.average((cues - centres) ** 2, axis=0, weights=clean)) + 1e-6
        blends = says / says.sum(axis=1, keepdims=True) / spreads[:, None]
        design, names = terms(cues, centres, blends, *sides).T, np.unique(kinds[shares > 0])
        gate, experts = np.zeros((2, len(names), TERMS))
        for expert, name in zip(experts, names, strict=True):
            own, (share, size, lean) = kinds == name, known[name]
            expert[:size] = logistic(design[own, :size], target[own], shares[own], EXPERT_RIDGE / speakers / share)
            expert[CONSTANT] += lean / BOLDNESS
        if len(names) > 1:
            drawn = np.searchsorted(np.cumsum(shares / shares.sum()), (np.arange(GATE_PAIRS) + 0.5) / GATE_PAIRS)
            sample = np.append(drawn, [np.argmax(shares * (kinds == name)) for name in names])
            fitted = LogisticRegression(alpha=GATE_RIDGE * GATE_PAIRS, solver="newton-cholesky")
            fitted.fit(design[sample].astype(float), kinds[sample])
            gate[-len(fitted.coef_) :] = fitted.coef_  # of two kinds, the first has no row
            gate[-len(fitted.coef_) :, CONSTANT] += fitted.intercept_ / BOLDNESS
        return cls(centres, blends, gate, experts)

    def __call__(self, cues: Floats, first: Floats, second: Floats) -> Floats:
        """Each pair's log-likelihood ratio, from its `Cues` (trials, 2, views) and each side's rows of `Traits`.

        Doubt that a side is speech draws it to 0.
        """
        design = terms(cues, self.centres, self.blends, first, second)
        leanings, odds = np.float32(self.gate) @ design, np.exp(softened(np.float32(self.experts) @ design))
        against = np.exp(leanings - leanings.max(axis=0)) / (1 + odds)
        ratios = np.log((against * odds).sum(axis=0) / against.sum(axis=0))
        return doubted(self.caution * ratios, np.minimum(first[:, -1], second[:, -1]))


class Weigher(NamedTuple):
    """All that a model with streams needs to turn its views into ratios."""

    gauge: Gauge
    fusion: Fusion


def terms(cues: Floats, centres: Floats, blends: Floats, first: Floats, second: Floats) -> Floats:
    """What the gate and the experts weigh: shape (TERMS, trials)."""
    cues, first, second = (np.ascontiguousarray(np.moveaxis(one, 0, -1), np.float32) for one in (cues, first, second))
    scores, closeness = np.float32(blends) @ (cues - np.float32(centres[:, :, None]))
    shortness = np.log(first[CHANNEL_TRAITS] + second[CHANNEL_TRAITS] + 0.2) + 0.5  # the floor is the sessions' noise
    ends = (BOLDNESS * end(first[:CHANNEL_TRAITS], second[:CHANNEL_TRAITS]) for end in (np.minimum, np.maximum))
    return np.vstack([scores, shortness, np.full_like(shortness, BOLDNESS), closeness, *ends])


def doubted(ratios: Floats, speechlikeness: Floats) -> Floats:
    """Ratios in the same order, but within 1 of zero up to a speechlikeness of 2/3. At 1 they do not change."""
    squeeze = np.minimum(1, 3 * (1 - speechlikeness))
    return np.asarray(np.minimum(1, 4 * speechlikeness) * ratios / np.hypot(1, squeeze * ratios))


def softened(evidence: Floats) -> Floats:
    """Real scores have heavier tails than PLDA's, above all a target's low ones. This keeps order, and has no bound."""
    knee = np.where(evidence < 0, np.float32(KNEES[0]), np.float32(KNEES[1]))
    return np.asarray(knee * np.arcsinh(evidence / knee))
