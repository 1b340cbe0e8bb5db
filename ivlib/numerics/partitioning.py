"""Utterance partitioning with acoustic vector resampling (UP-AVR, Section IV-A), and its closed form."""

import hashlib

import numpy as np

from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats, Integers


def recording_rng(recording: str, *seeds: int) -> np.random.Generator:
    """Random numbers that depend only on a recording's id and the seeds."""
    name = int.from_bytes(hashlib.sha256(recording.encode(errors="surrogateescape")).digest()[:16], "little")
    return np.random.default_rng([name, *seeds])


def contiguous_parts(n_frames: int, n_partitions: int) -> Integers:
    """Each frame's part, shape (n_frames,), when the frames are cut in order into N parts of equal length."""
    if not 1 <= n_partitions <= n_frames:
        raise InputError(f"{n_frames} frames cannot be cut into {n_partitions} parts")
    return (np.arange(n_frames) * n_partitions // n_frames).astype(np.int32)


def shuffled_parts(n_frames: int, n_partitions: int, *, recording: str, repeat: int, seed: int) -> Integers:
    """Each frame's part, shape (n_frames,), when the frames are shuffled before the cut (Fig. 3).

    The shuffle depends only on the recording's id, the repeat's number and the seed.
    """
    parts = np.empty(n_frames, np.int32)
    parts[recording_rng(recording, repeat, seed).permutation(n_frames)] = contiguous_parts(n_frames, n_partitions)
    return parts


def part_distribution(precisions: Floats, n_partitions: int) -> tuple[Floats, Floats]:
    """How a part's i-vector is distributed about the whole recording's, w, along the axes of its precision L.

    `precisions` holds eigenvalues of L, in any shape. A part has the precision L_N = I + (L - I) / N. Returns the
    factors by which its mean shrinks w, 1 - (1 - 1/N) L_N^-1, and its variances, (1 - 1/N) (L_N^-1 - L_N^-2).
    """
    covariances = 1 / (1 + (precisions - 1) / n_partitions)
    unseen = 1 - 1 / n_partitions
    return 1 - unseen * covariances, unseen * covariances * (1 - covariances)
