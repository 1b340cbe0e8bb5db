"""Training vectors with their labels, and their centring by group."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ivlib.errors import InputError
from ivlib.numerics import scatter
from ivlib.numerics.arrays import Floats, Integers, Labels, Mask

MIN_GROUP_SPEAKERS = 4  # with fewer, a group's mean would be some speakers' own voices


def is_natural(speeds: Floats) -> Mask:
    """Which recordings are at the speed nearest to 1."""
    shifts = np.abs(speeds - 1)
    return np.isclose(shifts, shifts.min())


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
    def of(cls, vectors: Floats, speakers: Labels, **known: Any) -> Labelled:
        """From anyone's embeddings, (n, K) or (n, parts, K), their speakers, and any other fields that are known."""
        vectors = np.asarray(vectors)
        if vectors.ndim not in (2, 3) or len(vectors) != len(speakers) or not np.isfinite(vectors).all():
            raise InputError("need finite vectors, (n, K) or (n, parts, K), and a speaker for each")
        unknown = np.full(len(speakers), "")
        labels = {"speakers": speakers, "voices": speakers, "sexes": unknown, "sessions": unknown}
        numbers = {"speeds": np.ones(len(vectors)), "precisions": np.empty((len(vectors), 0))}
        given = labels | numbers | known
        arrays = {name: np.asarray(given[name], str if name in labels else None) for name in given}
        return cls(vectors if vectors.ndim == 3 else vectors[:, None], **arrays)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Integers | Mask) -> Labelled:
        return Labelled(*(getattr(self, item.name)[rows] for item in fields(self)))

    def whole(self) -> Labelled:
        """The same recordings without their parts."""
        return replace(self, vectors=self.vectors[:, :1])

    @cached_property
    def groups(self) -> Labels:
        """Each recording's group: its sex, or "" for all unless each sex has enough speakers."""
        speakers = {sex: len(np.unique(self.speakers[self.sexes == sex])) for sex in np.unique(self.sexes)}
        usable = "" not in speakers and (len(speakers) == 1 or min(speakers.values()) >= MIN_GROUP_SPEAKERS)
        return self.sexes if usable else np.full(len(self), "")

    @cached_property
    def centres(self) -> Floats:
        """For each recording, the mean whole-recording vector of its group: shape (n, K)."""
        index, _, means = scatter.classes(self.vectors[:, 0], self.groups)
        return means[index]

    def centred(self) -> Floats:
        """The vectors (n, parts, K), less their centres."""
        return self.vectors - self.centres[:, None]

    def samples(self) -> tuple[Floats, Integers]:
        """What a projection is fitted to: every centred vector (n parts, K), and its voice's number."""
        voices = np.unique(self.voices, return_inverse=True)[1]
        return self.centred().reshape(-1, self.vectors.shape[2]), np.repeat(voices, self.vectors.shape[1])
