"""What each view of two recordings says of the pair: PLDA's score, and their closeness.

A channel that both sides share moves both vectors alike. That raises PLDA's score, but drops out of their difference.
The *closeness* asks only whether that difference lies where speakers differ, or where one speaker varies. It is the
weaker cue on clean speech, but it means about the same in any shared channel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivlib.numerics.arrays import Floats, Integers, Labels, kernel
from ivlib.numerics.backend import Backend

TILE = 128  # recordings of each side whose vectors stay in the processor's cache


@dataclass(frozen=True)
class Cues:
    """Recordings in PLDA's coordinates, with the views side by side, which `edges` (views + 1,) divides.

    Each side has `places` (groups, n, D), and its scores against itself, `selves` (groups, n, views).
    """

    places: tuple[Floats, Floats]
    selves: tuple[Floats, Floats]
    groups: Integers  # of the enrolments
    weights: Floats  # (D,): how far speakers differ along each axis, from 0 to 1/2
    edges: Integers

    @classmethod
    def of(
        cls, backends: Sequence[Backend], enrolled: Sequence[Floats], tests: Sequence[Floats], sexes: Labels
    ) -> Cues:
        """From each view's back end and vectors (n, K). Most views' choice is an unlabelled enrolment's group."""
        votes = [backend.choose_groups(own, sexes) for backend, own in zip(backends, enrolled, strict=True)]
        places, selves = zip(*(_placed(backends, side) for side in (enrolled, tests)), strict=True)
        between = np.concatenate([backend.plda.between for backend in backends], dtype=np.float32)
        edges = np.cumsum([0, *(len(backend.plda.between) for backend in backends)])
        return cls(places, selves, np.rint(np.mean(votes, axis=0)).astype(int), between / (1 + 2 * between), edges)

    def __call__(self, enrol: Integers, test: Integers) -> Floats:
        """The score and the closeness of each pair, in each view: shape (trials, 2, views)."""
        return _cues(*self.places, *self.selves, self.groups, enrol, test, self.weights, self.edges)


def in_tiles(enrol: Integers, test: Integers) -> Integers:
    """An order of the trials in which neighbours share recordings."""
    tiles = (enrol // TILE % 256).astype(np.uint16) * 256 + (test // TILE % 256).astype(np.uint16)
    return np.argsort(tiles, kind="stable")


def _placed(backends: Sequence[Backend], views: Sequence[Floats]) -> tuple[Floats, Floats]:
    places, selves = [], []
    for backend, vectors in zip(backends, views, strict=True):
        places.append(backend.places(vectors))
        selves.append(backend.plda.against_themselves(places[-1]))
    return np.concatenate(places, axis=2), np.stack(selves, axis=2, dtype=np.float32)


@kernel
def _cues(
    firsts: Floats,
    seconds: Floats,
    first_selves: Floats,
    second_selves: Floats,
    groups: Integers,
    enrol: Integers,
    test: Integers,
    weights: Floats,
    edges: Integers,
) -> Floats:
    """PLDA's score is the mean of the sides' own, less half their weighted distance.

    Closeness is how far that distance, over the plain one, lies below what it would be in a random direction.
    """
    out = np.empty((len(enrol), 2, len(edges) - 1), np.float32)
    views = [weights[edges[view] : edges[view + 1]] for view in range(len(edges) - 1)]
    usual, spreads = [own.mean() for own in views], [own.std() + 1e-6 for own in views]
    for trial in range(len(enrol)):
        group, i, j = groups[enrol[trial]], enrol[trial], test[trial]
        for view in range(len(edges) - 1):
            weighted, plain = np.float32(0), np.float32(1e-6)
            for axis in range(np.uintp(edges[view]), np.uintp(edges[view + 1])):
                square = (firsts[group, i, axis] - seconds[group, j, axis]) ** 2
                weighted += weights[axis] * square
                plain += square
            out[trial, 0, view] = (first_selves[group, i, view] + second_selves[group, j, view] - weighted) / 2
            out[trial, 1, view] = (usual[view] - weighted / plain) / spreads[view]
    return out
