"""What enrols each speaker: some recordings, each perhaps with UP-AVR's parts.

Recordings are independent evidence, and parts are not, so the axis after the models is never taken for parts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Enrolments:
    """Vectors (recordings, parts, K), each whole recording first. The first `sizes[0]` enrol model 0, and so on."""

    vectors: Floats
    sizes: Integers

    @classmethod
    def of_recordings(cls, recordings: Sequence[Floats] | Floats) -> Enrolments:
        """From an array (recordings, K) for each model. Their numbers of recordings may differ."""
        if any(np.ndim(own) != 2 or len(own) == 0 for own in recordings):
            raise InputError("each model needs the vectors of one or more recordings, in the shape (recordings, K)")
        return cls(np.concatenate(list(recordings))[:, None], np.array([len(own) for own in recordings]))

    @classmethod
    def of_parts(cls, parts: Floats) -> Enrolments:
        """From one recording for each model: shape (models, parts, K), with the whole recording first."""
        if np.ndim(parts) != 3:
            raise InputError(f"need the shape (models, parts, K); got {np.shape(parts)}")
        return cls(np.asarray(parts), np.ones(len(parts), int))

    @classmethod
    def of(cls, given: Enrolments | Floats) -> Enrolments:
        """From (models, K) or (models, recordings, parts, K). Three axes could mean two things, and are refused."""
        if isinstance(given, Enrolments):
            return given
        vectors = np.asarray(given)
        if vectors.ndim == 2:
            return cls.of_parts(vectors[:, None])
        if vectors.ndim == 4:
            return cls(vectors.reshape(-1, *vectors.shape[2:]), np.full(len(vectors), vectors.shape[1]))
        raise InputError(
            f"enrolments of shape {vectors.shape} may hold recordings or UP-AVR's parts; say which, with "
            "Enrolments.of_recordings or Enrolments.of_parts from ivlib.numerics.enrolments"
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, models: Integers) -> Enrolments:
        """The models at these positions, which must rise."""
        chosen = np.zeros(len(self), bool)
        chosen[models] = True
        return Enrolments(self.vectors[np.repeat(chosen, self.sizes)], self.sizes[models])

    def centres(self) -> Floats:
        """The mean of each model's whole recordings, shape (models, K)."""
        return np.add.reduceat(self.vectors[:, 0], self._starts()) / self.sizes[:, None]

    def by_size(self) -> Iterator[tuple[Integers, Floats]]:
        """The models that have equally many recordings: their positions, and (models, recordings, parts, K)."""
        starts = self._starts()
        for size in np.unique(self.sizes):
            models = np.flatnonzero(self.sizes == size)
            yield models, self.vectors[starts[models, None] + np.arange(size)]

    def _starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes
