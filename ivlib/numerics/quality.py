"""What limits the evidence in a recording: its length, its noise, its bandwidth, and doubt that it is speech."""

from typing import NamedTuple

import numpy as np

from ivlib.numerics.arrays import Floats, Integers
from ivlib.numerics.bands import TELEPHONE, Bands
from ivlib.numerics.spectra import FRAMES_PER_SECOND

MOST_FRAMES = 200  # that are sorted to find the contrast
LOUD = 10**-2.5  # of the 90th percentile of the frames' power
PAUSES = 11  # dB: about what its pauses add to the contrast of clean speech
STILL = (6.5, 8.5)  # dB: a band that spans the first holds no speech, and one that spans the second does
TREBLE_HZ = 6200
TREBLES = (-62, -50)  # dB: a wholly narrow and a wholly wide recording
EMPTY = 1e-6  # a band is empty if its density is this share of that in a telephone's band
NARROW_BAND = 4900  # Hz
# A line that hisses has little BASS, and falls by a CLIFF from its EDGE to the noise BEYOND it.
BASS, EDGE, BEYOND = (120, 220), (2500, TELEPHONE[1]), (4200, np.inf)  # Hz
NO_BASS, CLIFF = 0.16, 160  # ratios of densities: -8 dB and 22 dB
LEAST_SPEECHLIKENESS, DOUBT = 0.1, 0.3
# Below these, a recording is said to be short, noisy, narrow or not surely speech.
LIMITS = {"length": 4.0, "noise": 28.0, "bandwidth": TREBLES[1], "speech": 0.5}


class Quality(NamedTuple):
    """Of n recordings, each (n,). The names are also those of columns of `Embeddings`."""

    speech_seconds: Floats
    contrast: Floats
    treble: Floats
    speechlikeness: Floats

    def take(self, rows: Integers) -> Quality:
        return Quality(*(measure[rows] for measure in self))

    def pooled(self, sizes: Integers) -> Quality:
        """That of enrolments, each of so many recordings: their lengths add up, and the worst channel counts."""
        starts, ways = np.cumsum(sizes) - sizes, (np.add, np.minimum, np.minimum, np.maximum)
        return Quality(*(way.reduceat(measure, starts) for way, measure in zip(ways, self, strict=True)))

    def limits(self) -> set[str]:
        """The LIMITS that any of the recordings is below."""
        return {name for (name, least), measure in zip(LIMITS.items(), self, strict=True) if measure.min() < least}


def measures(bands: Bands) -> tuple[float, float, float]:
    """The `contrast`, the `treble` and the `bandwidth`."""
    spans = _spans(bands)
    return contrast(bands, spans), treble(bands, spans), bandwidth(bands)


def contrast(bands: Bands, spans: Floats) -> float:
    """How far the bands in a telephone's range rise and fall, in dB. Clean speech has about 40.

    Noise and reverberation fill the gaps in every band, and a steady tone those in one.
    """
    inside = spans[bands.scale.between(*TELEPHONE)]
    return float(min(inside.mean(), inside.min() + 20))


def treble(bands: Bands, spans: Floats) -> float:
    """The mean density above TREBLE_HZ over that in a telephone's band, in dB. Speech has about -25.

    It counts for less if a high band hardly moves, since that holds a hiss or a whine. A scale that ends below
    TREBLE_HZ cannot tell, and gives the middle of TREBLES for every recording.
    """
    high = _densities(bands)[bands.scale.centres > TREBLE_HZ]
    if len(high) == 0:
        return float(np.mean(TREBLES))
    level, stillest = 10 * np.log10(high.mean() + 1e-10), spans[bands.scale.centres > TELEPHONE[1]].min()
    return float(level if stillest > STILL[1] else min(level, np.interp(stillest, STILL, TREBLES)))


def bandwidth(bands: Bands) -> float:
    """The centre of the highest band that is not EMPTY, in Hz.

    A dull utterance fades by degrees, where a line falls off a cliff. So a band must also lie 20 dB under a
    telephone's highest, unless that is empty too.
    """
    densities = _densities(bands)
    highest = densities[bands.scale.between(*TELEPHONE)][-1]
    least = EMPTY if highest < EMPTY else min(EMPTY, highest / 100)
    return float(bands.scale.centres[densities >= least].max(initial=0))


def with_benefit_of_doubt(speechlikeness: float, bands: Bands, its_contrast: float) -> float:
    """One word shows few signs of speech, and a whisper none, so a short and lively sound is never ruled out."""
    is_too_short_to_tell = len(bands.total) < 3 * FRAMES_PER_SECOND and its_contrast >= 20
    return max(speechlikeness, DOUBT) if is_too_short_to_tell else speechlikeness


def _spans(bands: Bands) -> Floats:
    """From the 10th to the 90th percentile of each band, in dB: shape (bands,).

    Padding or a noise gate empties the pauses alone. So a span is at most PAUSES more than that in the loud frames.
    """
    rows = np.flatnonzero(bands.heard)
    rows = rows[:: 1 + len(rows) // MOST_FRAMES]
    levels = bands.total[rows]
    loud = rows[levels >= LOUD * np.sort(levels)[len(levels) * 9 // 10]]

    def spans(chosen: Integers) -> Floats:
        ordered = np.sort(np.ascontiguousarray(bands.power[chosen].T))
        low, high = (ordered[:, len(chosen) * tenths // 10] + 1e-30 for tenths in (1, 9))
        return 10 * np.log10(high / (low + 1e-5 * high))

    return np.minimum(spans(rows), spans(loud) + PAUSES)


def _densities(bands: Bands) -> Floats:
    """Each band's mean density, over that in a telephone's band. The hiss above such a band counts as nothing."""
    sums = np.ones(len(bands.power), np.float32) @ bands.power / bands.scale.white
    densities = sums / (sums[bands.scale.between(*TELEPHONE)].mean() + 1e-30)
    bass, edge, beyond = (densities[bands.scale.between(*hertz)] for hertz in (BASS, EDGE, BEYOND))
    if bass.max() < NO_BASS and edge.max() > CLIFF * beyond.max(initial=0):
        beyond[:] = 0
    return np.asarray(densities)
