"""The front end of Section V-A: from samples to normalised cepstra of the speech frames."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ivlib.errors import InputError
from ivlib.numerics import covariance, vad
from ivlib.numerics.arrays import Floats, Integers, Mask, kernel
from ivlib.numerics.bands import KNEE, TELEPHONE, Bands, Scale, analyse
from ivlib.numerics.elementary import take_logarithms
from ivlib.numerics.spectra import FRAMES_PER_SECOND

WARPING_WINDOW = 3 * FRAMES_PER_SECOND + 1
BRIGHT = 1e-3, 4000.0  # a floor, and a knee in Hz that resolves the treble more finely than the mel scale's does
# What a `log_covariance` can be of, with its weight in its stream beside the i-vector's 1.
COVARIANCES = {
    "cepstra": 0.55,
    "bright": 0.55,  # cepstra by BRIGHT, whose errors differ more from the i-vector's
    "slopes": 0.35,  # of the cepstra
    "harmonics": 0.35,  # of the pitch
}
DECIBELS_A_NAT = 10 / float(np.log(10))


class Description(NamedTuple):
    """A recording's features (T, D), and the means of its cepstra before they were normalised, (kept_means,).

    `snr` is the level of the frame at the 80th percentile over that of the frame at the 5th, in dB. `covariance` has
    the front end's `covariances`, end to end.
    """

    frames: Floats
    means: Floats
    snr: float
    covariance: Floats = np.empty(0, np.float32)


@dataclass(frozen=True)
class FrontEnd:
    """Settings of the front end. The defaults are the paper's."""

    rate: int = 16000
    cepstra: int = 19  # beside the energy
    bands: int = 30
    warping: bool = True
    vad_weight: float = 0.95
    aligning_cepstra: int = 19  # only the first so many, the energy and their derivatives decide a frame's components
    kept_means: int = 0  # the back end also gets the means of the first so many cepstra: see `long_term`
    derivatives: int = 2
    narrow: bool = False  # whether only a telephone's band is used
    subtracting: bool = False  # whether the noise is subtracted from each band
    floor: float = 0.0  # added to each band, as a share of their mean, to hide what noise would change
    dropping_notes: bool = False  # whether the VAD leaves out the held notes of music and ring tones
    step: int = 1  # one speech frame in so many is kept, since neighbours say much the same
    temperature: float = 1.0  # above 1, the UBM shares each frame among more components: see `tempered`
    covariances: tuple[str, ...] = ()  # those of the COVARIANCES that are kept

    def __post_init__(self) -> None:
        if unknown := set(self.covariances) - set(COVARIANCES):
            raise InputError(f"a covariance is of {', '.join(COVARIANCES)}; got {unknown.pop()!r}")
        if "slopes" in self.covariances and self.derivatives < 1:
            raise InputError("the covariance of the slopes needs a derivative")

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.rate, self.bands)

    @property
    def dimension(self) -> int:
        return (1 + self.derivatives) * (self.cepstra + 1)

    @cached_property
    def covariance_sizes(self) -> list[int]:
        widths = dict.fromkeys(COVARIANCES, self.cepstra + 1) | {"harmonics": len(self._harmonics)}
        return [widths[name] * (widths[name] + 1) // 2 for name in self.covariances]

    @cached_property
    def used_bands(self) -> slice:
        return self.scale.between(*TELEPHONE) if self.narrow else slice(None)

    @property
    def aligning(self) -> Integers:
        """The columns of the features that decide a frame's components."""
        return np.flatnonzero(np.arange(self.dimension) % (self.cepstra + 1) <= self.aligning_cepstra)

    def features(self, samples: Floats) -> Floats:
        """Features of the speech frames of a signal at `rate`: shape (T, dimension), where T may be 0."""
        return self.describe(samples).frames

    def describe(self, samples: Floats) -> Description:
        """The features, with what normalising them takes away."""
        bands = analyse(samples, self.scale)[0]
        return self.describe_bands(bands, self.speech(bands))

    def speech(self, bands: Bands) -> Mask:
        """Which frames are speech, shape (T,)."""
        loud = bands.speech(self.vad_weight)
        return vad.without_notes(loud, np.ascontiguousarray(bands.power)) if self.dropping_notes else loud

    def describe_bands(self, bands: Bands, speech: Mask) -> Description:
        """`describe`, from a recording's bands and which of its frames are speech."""
        if not speech.any():
            means, covariances = (np.zeros(size, np.float32) for size in (self.kept_means, sum(self.covariance_sizes)))
            return Description(np.empty((0, self.dimension), np.float32), means, 0.0, covariances)
        orders = [statics := self.statics(bands)]
        for _ in range(self.derivatives):
            orders.append(derivative(orders[-1]))
        frames = np.hstack(orders).compress(speech, axis=0)
        means = np.full(len(frames), 1 / len(frames), np.float32) @ frames
        frames -= means
        quiet, loud = np.sort(statics[:, 0])[[len(statics) // 20, len(statics) * 4 // 5]]
        snr = DECIBELS_A_NAT * float(loud - quiet)
        kept = np.ascontiguousarray((warp(frames) if self.warping else frames)[:: self.step])
        described = Description(kept, means[1 : 1 + self.kept_means], snr)
        if not self.covariances:
            return described
        return described._replace(covariance=self._covariances(bands, speech, frames))

    def _covariances(self, bands: Bands, speech: Mask, frames: Floats) -> Floats:
        """From the speech's `frames`, which have lost their mean."""
        loud, width, found = covariance.loudest(frames[:, 0]), self.cepstra + 1, []
        for name in self.covariances:
            match name:
                case "cepstra":
                    deviations = covariance.evened(frames, loud, 0, width)
                case "slopes":
                    deviations = covariance.evened(frames, loud, width, width)
                case "bright":
                    bright = covariance.centred(self.statics(bands.cut(np.flatnonzero(speech)), *BRIGHT))
                    deviations = covariance.evened(bright, loud, 0, width)
                case "harmonics":
                    deviations = covariance.ripple(bands.power, np.flatnonzero(speech)[loud], self._harmonics)
            found.append(covariance.log_covariance(deviations))
        return np.concatenate(found)

    @cached_property
    def _harmonics(self) -> Floats:
        """What undoes the pre-emphasis of the lowest bands."""
        return 1 / self.scale.emphasis[self.scale.between(0, covariance.HARMONICS_HZ)]

    def statics(self, bands: Bands, floor: float = 0.0, knee: float = KNEE) -> Floats:
        """Log energy and MFCCs of every frame, shape (T, cepstra + 1). The higher of the two floors counts."""
        power = bands.power[:, self.used_bands]
        total = power @ np.ones(power.shape[1], np.float32) if self.narrow else bands.total
        noise = np.zeros(power.shape[1], np.float32)
        if self.subtracting:
            noise = power[bands.heard][vad.quietest(total[bands.heard])].mean(axis=0)
        levels = _floored(total, power, noise, np.float32(max(floor, self.floor)))
        take_logarithms(levels)
        statics = levels @ _cepstral_basis(self, knee)
        if not bands.heard.all():  # the step into digital silence would make outliers of the derivatives
            latest = np.maximum.accumulate(np.arange(len(total)) * bands.heard)
            statics = statics[np.maximum(latest, bands.heard.argmax())]
        return statics


@kernel
def _floored(total: Floats, power: Floats, noise: Floats, floor: np.float32) -> Floats:
    """The total, then each band less its noise: (T, 1 + bands). Floors follow the level, so gain changes nothing."""
    out, added = np.empty((len(total), 1 + len(noise)), np.float32), 0.0
    for t in range(len(total)):
        row, own, row_sum = power[t], out[t, 1:], np.float32(0)
        for b in range(len(noise)):
            own[b] = max(row[b] - noise[b], np.float32(0.1) * row[b])
            row_sum += own[b]
        added += float(row_sum)
    mean = total.astype(np.float64).mean()
    least = 1e-10 * mean + 1e-30
    of_total, of_bands = np.float32(least + floor * mean), np.float32(least + floor * added / power.size)
    for t in range(len(total)):
        out[t, 0], own = total[t] + of_total, out[t, 1:]
        for b in range(len(noise)):
            own[b] += of_bands
    return out


@cache
def _cepstral_basis(front_end: FrontEnd, knee: float) -> Floats:
    """Passes the energy, and takes the bands' cosines along log(1 + f / knee). With the mel's knee, it is the DCT."""
    hertz, cepstra = front_end.scale.centres[front_end.used_bands, None], front_end.cepstra
    widths = (KNEE + hertz) / (knee + hertz)
    widths /= widths.sum()
    cosines = np.cos(np.pi * (np.cumsum(widths, axis=0) - widths / 2) * np.arange(1, cepstra + 1))
    basis = np.zeros((len(hertz) + 1, cepstra + 1), np.float32)
    basis[0, 0] = 1
    basis[1:, 1:] = (cosines - widths.T @ cosines) * widths * np.sqrt(2 * len(hertz))
    return basis


@kernel
def derivative(frames: Floats) -> Floats:
    """Slope of the line fitted through five frames, with the first and last repeated: (T, D) to (T, D)."""
    out, last = np.empty_like(frames), len(frames) - 1
    for t in range(len(frames)):
        a, b, c, d = frames[max(t - 2, 0)], frames[max(t - 1, 0)], frames[min(t + 1, last)], frames[min(t + 2, last)]
        row = out[t]
        for i in range(len(row)):
            row[i] = np.float32(0.1) * (c[i] - b[i]) + np.float32(0.2) * (d[i] - a[i])
    return out


def warp(frames: Floats, window: int = WARPING_WINDOW) -> Floats:
    """Feature warping: each value's rank in a centred window, through the normal quantile function.

    The window stops at the ends, and speech shorter than it is one window. Shape (T, D) to (T, D).
    """
    window = min(window, len(frames))
    quantiles = ndtri((np.arange(window) + 0.5) / window).astype(np.float32)
    return _warp(np.ascontiguousarray(frames.T, dtype=np.float32), quantiles)


@kernel
def _warp(columns: Floats, quantiles: Floats) -> Floats:
    dimension, count = columns.shape
    window = len(quantiles)
    out = np.empty((count, dimension), np.float32)
    for d in range(dimension):
        column = columns[d]
        for t in range(count):
            start = min(max(t - window // 2, 0), count - window)
            neighbours, value, below = column[start : start + window], column[t], np.int32(0)
            for i in range(len(neighbours)):
                below = np.int32(below + np.int32(neighbours[i] < value))
            out[t, d] = quantiles[below]
    return out
