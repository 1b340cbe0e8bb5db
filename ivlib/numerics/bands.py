"""The power of each frame in mel bands. One transform of a recording serves all its copies and front ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ivlib.numerics import vad
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.spectra import Framing

TILE = 256  # frames transformed at a time, so that their spectra stay in the processor's cache
BLOCK = 16  # bands that are summed in one product
PRE_EMPHASIS = 0.97
KNEE = 700.0  # Hz, where the mel scale turns from linear to logarithmic
TELEPHONE = (280.0, 3500.0)  # Hz


@dataclass(frozen=True)
class Scale:
    """So many mel bands, from 20 Hz to nearly half the rate."""

    rate: int
    size: int

    @cached_property
    def centres(self) -> Floats:
        """In Hz, shape (bands,)."""
        return KNEE * np.expm1(_edges(self)[1:-1])

    @cached_property
    def white(self) -> Floats:
        """The power that white noise gives each band, with pre-emphasis: shape (bands,)."""
        return mel_filters(self)[:, 1:].sum(axis=0)

    @cached_property
    def emphasis(self) -> Floats:
        """The gain of pre-emphasis in each band, shape (bands,)."""
        return _emphasis(self.centres, self.rate).astype(np.float32)

    def between(self, low: float, high: float) -> slice:
        """The bands whose centres lie between two frequencies."""
        return slice(*np.searchsorted(self.centres, [low, high]))


class Bands(NamedTuple):
    """A recording's frames: their `power` (T, bands), with pre-emphasis, and their `total` (T,), without.

    `amplitude` (T,) is what the VAD reads, and `heard` (T,) is false in digital silence.
    """

    scale: Scale
    power: Floats
    total: Floats
    amplitude: Floats
    heard: Mask

    def cut(self, frames: slice | Integers) -> Bands:
        return Bands(self.scale, self.power[frames], self.total[frames], self.amplitude[frames], self.heard[frames])

    def speech(self, vad_weight: float) -> Mask:
        return vad.speech_frames(self.amplitude, vad_weight) & self.heard if len(self.heard) else self.heard


def analyse(samples: Floats, scale: Scale, speeds: Sequence[float] = (1.0,)) -> list[Bands]:
    """The bands of a signal at each speed. A speed multiplies every frequency, and so makes another voice."""
    framing = Framing(samples, scale.rate)
    noise = vad.noise_spectrum(framing)
    energy = np.empty(framing.count, np.float32)
    powers = np.empty((len(speeds), framing.count, 1 + scale.size), np.float32)
    for start in range(0, framing.count, TILE):
        stop = min(start + TILE, framing.count)
        magnitudes = framing.magnitudes(np.arange(start, stop))
        energy[start:stop] = vad.cleaned_energy(magnitudes, noise)
        np.square(magnitudes, out=magnitudes)
        for speed, power in zip(speeds, powers, strict=True):
            for bins, columns, weights in _blocks(scale, speed):
                np.matmul(magnitudes[:, bins], weights, out=power[start:stop, columns])
    amplitude = np.sqrt(energy * (2 / framing.size / (framing.window @ framing.window)))
    return [Bands(scale, power[:, 1:], power[:, 0], amplitude, framing.heard) for power in powers]


@cache
def mel_filters(scale: Scale, speed: float = 1.0) -> Floats:
    """Weights on a power spectrum, shape (bins, 1 + bands): the total, then mel triangles with pre-emphasis."""
    hertz, edges = speed * np.fft.rfftfreq(scale.rate // 40, 1 / scale.rate), _edges(scale)
    triangles = np.maximum(0, 1 - np.abs(np.log1p(hertz / KNEE)[:, None] - edges[1:-1]) / (edges[1] - edges[0]))
    return np.column_stack([np.ones_like(hertz), triangles * _emphasis(hertz, scale.rate)[:, None]]).astype(np.float32)


@cache
def _blocks(scale: Scale, speed: float) -> list[tuple[slice, slice, Floats]]:
    """`mel_filters` less most of its zeros: the bins, the columns and the weights of a few blocks."""
    filters, blocks = mel_filters(scale, speed), []
    for first, last in pairwise([0, *range(1, 1 + scale.size, BLOCK), 1 + scale.size]):
        used = np.flatnonzero(filters[:, first:last].any(axis=1))
        bins = slice(used.min(initial=len(filters)), used.max(initial=0) + 1)
        blocks.append((bins, slice(first, last), filters[bins, first:last].copy()))
    return blocks


@cache
def _edges(scale: Scale) -> Floats:
    return np.linspace(np.log1p(20 / KNEE), np.log1p(0.475 * scale.rate / KNEE), scale.size + 2)


def _emphasis(hertz: Floats, rate: int) -> Floats:
    return np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / rate)) ** 2
