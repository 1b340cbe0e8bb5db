"""Scatter matrices of labelled vectors (Eqs. 3 to 5), and their shrinkage."""

from typing import NamedTuple

import numpy as np

from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats, Integers, Labels

RANK_TOLERANCE = 1e-10  # an eigenvalue under this share of the largest counts as zero


class Classes(NamedTuple):
    """n vectors of S speakers: each vector's speaker from 0 (n,), the counts M_i (S,) and the means (S, K) of Eq. 5."""

    numbers: Integers
    counts: Integers
    means: Floats


def classes(vectors: Floats, speakers: Labels) -> Classes:
    """Group vectors (n, K) by their labels (n,)."""
    if vectors.ndim != 2 or vectors.size == 0 or np.shape(speakers) != vectors.shape[:1]:
        raise InputError(f"need vectors (n, K) and labels (n,); got shapes {vectors.shape} and {np.shape(speakers)}")
    _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    runs = np.split(np.argsort(index, kind="stable"), np.cumsum(counts)[:-1])
    return Classes(index, counts, np.array([vectors[run].mean(axis=0, dtype=np.float64) for run in runs]))


def within_scatter(vectors: Floats, speakers: Labels) -> Floats:
    """S_w of Eq. 3, shape (K, K), in which each speaker weighs the same."""
    index, counts, means = classes(vectors, speakers)
    deviations = vectors - means[index]
    deviations /= np.sqrt(counts[index, None])
    return deviations.T @ deviations


def between_scatter(vectors: Floats, speakers: Labels) -> Floats:
    """S_b of Eq. 4, shape (K, K), about the mean of all vectors. A speaker with one vector counts too."""
    deviations = classes(vectors, speakers).means - vectors.mean(axis=0, dtype=np.float64)
    return deviations.T @ deviations


def whitening(scatter: Floats) -> Floats:
    """P, shape (K, rank), with P' S P = I. Its columns span the range of S, so P P' is the pseudo-inverse."""
    values, axes = np.linalg.eigh(scatter)
    kept = values > RANK_TOLERANCE * values[-1]
    return axes[:, kept] / np.sqrt(values[kept])


def rank(scatter: Floats) -> int:
    """The numerical rank of a scatter matrix."""
    return int(whitening(scatter).shape[1])


def shrink(scatter: Floats, amount: float) -> Floats:
    """Move a scatter matrix by `amount`, from 0 to 1, toward the multiple of I with its trace. Zero becomes I."""
    level = np.trace(scatter) / len(scatter)
    return (1 - amount) * scatter + (amount * level if level > 1e-20 else 1) * np.eye(len(scatter))


def count_amount(vectors: Floats, speakers: Labels) -> float:
    """An amount for `shrink` from the counts alone: the target weighs as much as K within-speaker differences.

    Ledoit and Wolf's amount is best for S_w itself. This one fades sooner, which suits its inverse better.
    """
    return vectors.shape[1] / (vectors.shape[1] + len(vectors) - len(np.unique(speakers)))


def ledoit_wolf_amount(vectors: Floats, speakers: Labels) -> float:
    """Ledoit and Wolf's estimate of the best `shrink` of S_w: its sampling variance over its distance from the target.

    A speaker's M deviations from their mean are not independent, so they are first turned into M - 1 that are
    (Helmert's contrasts). With fewer than two in all, or no spread, the amount is 1.
    """
    index, counts, _ = classes(vectors, speakers)
    contrasts = []
    for run in np.split(vectors[np.argsort(index, kind="stable")].astype(np.float64), np.cumsum(counts)[:-1]):
        k = np.arange(1, len(run))[:, None]
        contrasts.append((np.cumsum(run, axis=0)[:-1] - k * run[1:]) / np.sqrt(k * (k + 1) * len(run)))
    samples = np.concatenate(contrasts)
    scatter = samples.T @ samples
    distance = np.sum(scatter**2) - np.trace(scatter) ** 2 / len(scatter)
    if len(samples) < 2 or distance <= 0:
        return 1.0
    variance = np.sum(np.sum(samples**2, axis=1) ** 2) - np.sum(scatter**2) / len(samples)
    return float(np.clip(variance * len(samples) / (len(samples) - 1) / distance, 1e-6, 1))
