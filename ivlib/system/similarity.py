"""How alike the i-vectors that UP-AVR makes of one recording are (Section IV-D)."""

from typing import NamedTuple

import numpy as np

from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats
from ivlib.numerics.backend import Backend
from ivlib.numerics.scoring import unit
from ivlib.system.study import Study

MIN_FRAMES = 50  # half a second of speech


class Moments(NamedTuple):
    """The mean and standard deviation of some scores, each of shape (1 + draws,), as `interval` takes them."""

    mean: Floats
    sd: Floats


def cosines(vectors: Floats) -> Floats:
    """The cosine of each pair of a recording's vectors: shape (recordings, parts, D) to (recordings, parts, parts)."""
    directions = unit(vectors)
    return directions @ directions.swapaxes(1, 2)


def part_scores(vectors: Floats) -> dict[str, Floats]:
    """The paper's two sets of scores, each (recordings, pairs), from vectors with the whole recording's first.

    A set with no pair is left out.
    """
    matrices = cosines(vectors)
    first, second = np.triu_indices(vectors.shape[1] - 1, 1)
    sets = {"whole and part": matrices[:, 0, 1:], "part and part": matrices[:, 1 + first, 1 + second]}
    return {name: scores for name, scores in sets.items() if scores.size}


def moments(scores: Floats, weights: Floats) -> Moments:
    """Moments of all the scores (recordings, pairs), where each draw weighs the recordings: (recordings, 1 + draws)."""
    scores, totals = scores.astype(np.float64), weights.sum(axis=0, dtype=np.float64)
    mean, square = ((scores**power).mean(axis=1) @ weights / np.where(totals > 0, totals, np.nan) for power in (1, 2))
    return Moments(mean, np.sqrt(np.maximum(square - mean**2, 0)))


class PartSample:
    """Up to `size` test recordings that share no speech, drawn at random, and their parts in a back end's space."""

    def __init__(self, study: Study, backend: Backend, size: int = 100) -> None:
        usable = study.test[study.test_side.speech.frames >= MIN_FRAMES].drop_duplicates("source")
        if usable.empty:
            raise NotEnoughDataError(f"no test recording has {MIN_FRAMES} frames of speech to partition")
        self.manifest = usable.sample(min(size, len(usable)), random_state=study.seed).reset_index(drop=True)
        self.extraction, self.backend, self.seed = study.extract(self.manifest), backend, study.seed
        speakers = np.unique(study.test["speaker"].to_numpy(str))
        self.weights = study.bootstrap().counts[np.searchsorted(speakers, self.manifest["speaker"].to_numpy(str))]

    def vectors(self, n_partitions: int, n_resamplings: int) -> Floats:
        """Centred and projected i-vectors, shape (recordings, R N + 1, D), the whole recording first."""
        raw = self.extraction.ivectors(n_partitions, n_resamplings, self.seed)
        groups = self.backend.choose_groups(raw, self.manifest["sex"].to_numpy(str))
        return np.stack([self.backend.project(w, self.backend.groups[g]) for w, g in zip(raw, groups, strict=True)])

    def similarities(self, n_partitions: int, n_resamplings: int) -> dict[str, Moments]:
        """The moments of each of `part_scores`, on the study's draws of the test speakers."""
        sets = part_scores(self.vectors(n_partitions, n_resamplings))
        return {name: moments(scores, self.weights) for name, scores in sets.items()}
