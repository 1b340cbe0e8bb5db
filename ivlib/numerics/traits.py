"""What the fusion knows of each recording alone: how its channel and its voice differ from training's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.linear_model import Ridge
lazy from sklearn.model_selection import PredefinedSplit, cross_val_predict
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

from ivlib.numerics import scatter
from ivlib.numerics.arrays import Floats, Integers, Labels
from ivlib.numerics.backend import Affine
from ivlib.numerics.effects import ROOM, TUNE
from ivlib.numerics.quality import TREBLES, Quality

type Streams = Sequence[Sequence[Floats]]  # each stream's views of n recordings, the i-vectors first

CLEAN, NARROW = 0, 2  # among the streams. Those before the narrow one hear all the bands.
GAUGED = 2  # views of each of those that the regression reads
PENALTY = 0.3  # of the ridge regression, for each of its inputs


class Traits(NamedTuple):
    """Of n recordings, each (n,). The first CHANNEL_TRAITS are 0 or 1 in the plainest cases."""

    width: Floats  # of the band
    strangeness: Floats  # of the long-term spectrum
    inner_strangeness: Floats  # of its part within a telephone's band
    roughness: Floats  # noise and reverberation
    smallness: Floats  # of the voice, as a child's is
    tunefulness: Floats  # how much is music, or another loud sound that is not speech
    flatness: Floats  # how little the bands in a telephone's range rise and fall
    shortness: Floats  # one over the seconds of speech
    speechlikeness: Floats

    def as_rows(self) -> Floats:
        return np.column_stack(self).astype(np.float32)


CHANNEL_TRAITS = 7


class Familiar(NamedTuple):
    """The long-term spectra that a stream was trained on: their mean (S,), and a matrix (S, S) that whitens them."""

    mean: Floats
    whitening: Floats

    @classmethod
    def fit(cls, spectra: Floats, folds: Integers) -> Familiar:
        """From spectra (n, S). It is scaled so that a stranger's median distance is 1, as a held-out fold's is."""

        def unscaled(own: Floats) -> Familiar:
            return cls(own.mean(axis=0), scatter.whitening(scatter.shrink(np.cov(own.T), 0.1)))

        held_out = [unscaled(spectra[folds != fold]).distances(spectra[folds == fold]) for fold in np.unique(folds)]
        mean, whitening = unscaled(spectra)
        return cls(mean, whitening / np.median(np.concatenate(held_out)))

    def distances(self, vectors: Floats) -> Floats:
        """Those of vectors (n, K + S) that end in their spectra."""
        return np.asarray(np.linalg.norm((vectors[:, -len(self.mean) :] - self.mean) @ self.whitening, axis=1))


@dataclass(frozen=True)
class Gauge:
    """Reads the traits from a recording's views. `regression` gives its roughness, smallness and tunefulness."""

    whole: Familiar
    inner: Familiar
    regression: Affine

    @classmethod
    def fit(
        cls,
        familiar: tuple[Familiar, Familiar],
        quality: Quality,
        streams: Streams,
        kinds: Labels,
        speeds: Floats,
        folds: Integers,
    ) -> tuple[Gauge, Traits]:
        """From copies whose effects are known. Also gives their traits, each from a fit that lacked its fold."""
        inputs = _inputs(quality, streams)
        wanted = np.column_stack([2 * (kinds == ROOM), 5 * np.log(speeds), 2 * (kinds == TUNE)])
        ridge = make_pipeline(StandardScaler(), Ridge(PENALTY * inputs.shape[1]))
        held_out = cross_val_predict(ridge, inputs, wanted, cv=PredefinedSplit(folds))
        gauge = cls(*familiar, Affine.read_off(ridge.fit(inputs, wanted).predict, inputs[:64]))
        return gauge, gauge._traits(quality, streams, held_out)

    def __call__(self, quality: Quality, streams: Streams) -> Traits:
        return self._traits(quality, streams, self.regression(_inputs(quality, streams)))

    def _traits(self, quality: Quality, streams: Streams, regressed: Floats) -> Traits:
        roughness, smallness, tunefulness = regressed.clip(0, 1).T
        return Traits(
            width=np.interp(quality.treble, (TREBLES[0], -35), (0, 1)),
            strangeness=np.interp(self.whole.distances(streams[CLEAN][0]), (1.2, 4), (0, 1.5)),
            inner_strangeness=np.interp(self.inner.distances(streams[NARROW][0]), (1.2, 3), (0, 1)),
            roughness=roughness,
            smallness=smallness,
            tunefulness=tunefulness,
            flatness=np.interp(quality.contrast, (15, 45), (1, 0)),
            shortness=(1 / quality.speech_seconds).clip(0.05, 3),
            speechlikeness=quality.speechlikeness,
        )


def _inputs(quality: Quality, streams: Streams) -> Floats:
    views = [*own[:GAUGED] for own in streams[:NARROW]]
    return np.column_stack([*views, quality.contrast, np.log(quality.speech_seconds)])
