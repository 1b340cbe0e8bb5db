"""Frames against a diagonal Gaussian mixture: sparse posteriors, and the statistics summed from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ivlib.numerics.arrays import Floats, Integers, kernel

BEAM = 5.0  # a component is dropped if it is this many nats less likely than the frame's best
MOST = 12  # the beam narrows until a frame has at most this many components
LANES = 64  # components whose likelihoods are compared side by side
TILE = 512  # frames at a time, so that their likelihoods stay in the processor's cache


@dataclass(frozen=True)
class Mixture:
    """C Gaussians over D features: weights (C,), means (C, D) and variances (C, D).

    Posteriors come from the features in the columns `aligning`, or from all of them. Statistics cover all.
    A `temperature` above 1 is for `tempered` statistics; `align` and training ignore it.
    """

    weights: Floats
    means: Floats
    variances: Floats
    aligning: Integers | None = None
    temperature: float = 1.0

    @cached_property
    def columns(self) -> Integers:
        return np.arange(self.means.shape[1]) if self.aligning is None else self.aligning

    @cached_property
    def coefficients(self) -> Floats:
        """A, for which [x, x^2, 1] @ A is each component's log joint density, where x holds the aligning features."""
        means, variances = self.means[:, self.columns], self.variances[:, self.columns]
        constant = np.log(self.weights) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        return np.ascontiguousarray(np.vstack([(means / variances).T, -0.5 / variances.T, constant]), np.float32)

    @cached_property
    def whitening(self) -> tuple[Floats, Floats]:
        """The means and the reciprocal standard deviations, in single precision."""
        return self.means.astype(np.float32), (self.variances**-0.5).astype(np.float32)


class Posteriors(NamedTuple):
    """Frame t gives `weights[i]` to `components[i]`, for i from `starts[t]` to `starts[t + 1]`."""

    starts: Integers
    components: Integers
    weights: Floats

    def between(self, start: int, stop: int) -> Posteriors:
        return self._replace(starts=self.starts[start : stop + 1])


class Statistics(NamedTuple):
    """Baum-Welch statistics of n utterances: counts (n, C), and sums (n, C D) centred and whitened by the UBM."""

    counts: Floats
    sums: Floats

    @classmethod
    def joined(cls, utterances: Iterable[Statistics]) -> Statistics:
        return cls(*map(np.concatenate, zip(*utterances, strict=True)))


def align(mixture: Mixture, frames: Floats, beam: float = BEAM, most: int = MOST) -> tuple[Posteriors, float]:
    """Posteriors of frames (T, D), and their total log-likelihood. An infinite beam and `most` = C prune nothing."""
    frames = np.ascontiguousarray(frames, dtype=np.float32)
    starts = np.zeros(len(frames) + 1, np.uint32)
    components, weights = np.empty(len(frames) * most, np.uint16), np.empty(len(frames) * most, np.float32)
    scores = np.empty((TILE, len(mixture.weights)), np.float32)
    likelihood = 0.0
    for start in range(0, len(frames), TILE):
        tile = frames[start : start + TILE]
        joint = np.matmul(expand(tile, mixture.columns), mixture.coefficients, out=scores[: len(tile)])
        likelihood += _prune(joint, np.float32(beam), most, starts[start:], components, weights)
    return Posteriors(starts, components[: starts[-1]], weights[: starts[-1]]), likelihood


def statistics(mixture: Mixture, frames: Floats, posteriors: Posteriors, parts: Integers | None = None) -> Statistics:
    """Statistics of one recording (T, D), or of its parts if `parts` (T,) numbers each frame's part from 0."""
    parts = np.zeros(len(frames), np.int32) if parts is None else parts
    return whitened(mixture, *accumulate(frames, *posteriors, parts, len(mixture.weights)))


def whitened(mixture: Mixture, counts: Floats, sums: Floats) -> Statistics:
    """The statistics of counts (n, C) and plain sums (n, C, D), which are overwritten."""
    _whiten(counts, sums, *mixture.whitening)
    return Statistics(counts, sums.reshape(len(sums), -1))


@kernel
def expand(frames: Floats, columns: Integers) -> Floats:
    """[x, x^2, 1], where x is each frame's values in the A `columns`: (T, D) to (T, 2A + 1)."""
    size = len(columns)
    out = np.empty((len(frames), 2 * size + 1), np.float32)
    for t in range(len(frames)):
        frame, values, squares = frames[t], out[t, :size], out[t, size:]
        for d in range(size):
            values[d] = frame[np.uintp(columns[d])]
        for d in range(size):
            squares[d] = values[d] * values[d]
        out[t, -1] = 1
    return out


@kernel
def accumulate(
    frames: Floats, starts: Integers, components: Integers, weights: Floats, parts: Integers, size: int
) -> tuple[Floats, Floats]:
    """Posterior-weighted counts (parts, size) and sums (parts, size, D) of frames (T, D)."""
    n_parts = parts.max() + 1 if len(parts) else 1
    counts, sums = np.zeros((n_parts, size), np.float32), np.zeros((n_parts, size, frames.shape[1]), np.float32)
    for t in range(len(frames)):
        part = np.uintp(parts[t])
        for i in range(starts[t], starts[t + 1]):
            component, weight = components[i], weights[i]
            counts[part, component] += weight
            for d in range(frames.shape[1]):
                sums[part, component, d] += weight * frames[t, d]
    return counts, sums


@kernel
def _whiten(counts: Floats, sums: Floats, means: Floats, scales: Floats) -> None:
    for part in range(len(counts)):
        for c in range(len(means)):
            count = counts[part, c]
            if count > 0:
                for d in range(means.shape[1]):
                    sums[part, c, d] = (sums[part, c, d] - count * means[c, d]) * scales[c, d]


@kernel
def _peaks(row: Floats, peaks: Floats) -> np.float32:
    """Write the maximum of each lane, `row[lane::LANES]`, and return the greatest. Most lanes need no second look."""
    peaks[:] = -np.inf
    whole = len(row) // LANES * LANES
    for start in range(0, whole, LANES):
        for lane in range(LANES):
            value = row[np.uintp(start + lane)]
            peaks[lane] = value if value > peaks[lane] else peaks[lane]
    for lane in range(len(row) - whole):
        peaks[lane] = max(peaks[lane], row[whole + lane])
    best = peaks[0]
    for peak in peaks:
        best = peak if peak > best else best
    return best


@kernel
def _prune(
    joint: Floats, beam: np.float32, most: int, starts: Integers, components: Integers, weights: Floats
) -> float:
    """Append each row's best components to the posteriors, whose first `starts[0]` entries are in use."""
    size = joint.shape[1]
    near, peaks = np.empty(size, np.uint16), np.empty(min(LANES, size), np.float32)
    likelihood = 0.0
    for t in range(len(joint)):
        row = joint[t]
        best = _peaks(row, peaks)
        found, width = np.uintp(0), beam
        for lane in range(len(peaks)):
            if peaks[lane] >= best - width:
                for c in range(lane, size, LANES):
                    near[found] = c
                    found += np.uintp(row[np.uintp(c)] >= best - width)
        while found > most and width > 1e-3:
            candidates, found, width = found, np.uintp(0), min(width * np.float32(0.85), np.float32(100))
            for i in range(candidates):
                near[found] = near[i]
                found += np.uintp(row[near[i]] >= best - width)
        first, kept, total = np.intp(starts[t]), min(int(np.intp(found)), most), np.float32(0)
        for i in range(kept):
            components[first + i] = near[i]
            weights[first + i] = np.exp(row[near[i]] - best)
            total += weights[first + i]
        for i in range(kept):
            weights[first + i] /= total
        starts[t + 1] = first + kept
        likelihood += best + np.log(total)
    return likelihood
