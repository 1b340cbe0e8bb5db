"""One support vector machine for each target speaker, against a shared background (Eq. 9).

The machines share the background's kernel matrix, which a general solver would build again for each.
"""

import numpy as np

from ivlib.numerics.arrays import Floats, Mask, kernel

TOLERANCE = 1e-4  # on the optimality conditions, in units of the margin
MAX_STEPS = 200_000


def train_svms(targets: Floats, background: Floats, usable: Mask, penalty: float) -> Floats:
    """Linear SVMs, each as its weights followed by its bias: shape (n, D + 1).

    Machine i separates `targets[i]` (n, P, D) from the rows of `background` (B, D) that `usable[i]` (n, B) marks.
    As in the paper's footnote 5, a class of n_k vectors out of n has the penalty C n / (2 n_k).
    """
    size = targets.shape[1]
    gram = np.zeros((size + len(background),) * 2, np.float32)
    gram[size:, size:] = background @ background.T
    machines = np.empty((len(targets), targets.shape[2] + 1))
    for vectors, negatives, machine in zip(targets, usable, machines, strict=True):
        gram[:size, :size] = vectors @ vectors.T
        gram[:size, size:] = vectors @ background.T
        gram[size:, :size] = gram[:size, size:].T
        bounds = np.concatenate([np.full(size, 1 / size), -1.0 * negatives / negatives.sum()])
        multipliers, machine[-1] = _solve(gram, bounds * penalty * (size + negatives.sum()) / 2)
        machine[:-1] = multipliers[:size] @ vectors + multipliers[size:] @ background
    return machines


@kernel
def _solve(gram: Floats, bounds: Floats) -> tuple[Floats, float]:
    """Signed multipliers, each between 0 and its bound, and the bias: sequential minimal optimisation.

    Each step moves the pair of multipliers that promises the greatest gain (Fan, Chen and Lin, 2005).
    """
    size, labels = len(bounds), np.sign(bounds)
    low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
    diagonal = np.diag(gram).astype(np.float64)
    # With a small penalty most multipliers end at their bounds, and the balanced classes allow a start there.
    pull = (gram @ bounds.astype(np.float32)).astype(np.float64)
    start = 1.0 if np.sum(bounds * (labels - pull / 2)) > 0 else 0.0
    multipliers, slopes = start * bounds, labels - start * pull
    top = bottom = 0.0
    for _ in range(MAX_STEPS):
        i, top, bottom = 0, -np.inf, np.inf
        for k in range(size):
            rising = slopes[k] if multipliers[k] < high[k] else -np.inf
            bottom = min(bottom, slopes[k] if multipliers[k] > low[k] else np.inf)
            if rising > top:
                i, top = k, rising
        if top - bottom < TOLERANCE:
            break
        j, gain, curvature = 0, 0.0, 1.0
        for k in range(size):
            gap = max(top - slopes[k], 0.0) * (multipliers[k] > low[k])
            distance = max(diagonal[i] + diagonal[k] - 2 * gram[i, k], 1e-9)
            if gap * gap * curvature > gain * distance:
                j, gain, curvature = k, gap * gap, distance
        rise, fall = high[i] - multipliers[i], multipliers[j] - low[j]
        step = min((top - slopes[j]) / curvature, rise, fall)
        multipliers[i] = high[i] if step == rise else multipliers[i] + step
        multipliers[j] = low[j] if step == fall else multipliers[j] - step
        first, second = gram[i], gram[j]
        for k in range(size):
            slopes[k] -= step * (first[k] - second[k])
    free = (multipliers > low) & (multipliers < high)
    return multipliers, slopes[free].mean() if free.any() else (top + bottom) / 2
