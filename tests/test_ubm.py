"""Alignment, statistics and the UBM's EM, against exact posteriors."""

import numpy as np
import pytest
import reference

from ivlib.corpora.voices import synthesise
from ivlib.numerics import ubm
from ivlib.numerics.alignment import BEAM, MOST, Mixture, align, statistics
from ivlib.numerics.features import FrontEnd

SIZE = 32


@pytest.fixture(scope="module")
def frames():
    return np.concatenate([FrontEnd(8000).features(synthesise(speaker, 0, 15)) for speaker in range(10)])


def fit(frames, size):
    rng = np.random.default_rng(0)
    return ubm.train_ubm(lambda mixture, count: ubm.expect(mixture, frames[:count]), frames.shape[1], size, rng)


@pytest.fixture(scope="module")
def mixture(frames):
    return fit(frames, SIZE)


def dense(posteriors, size=SIZE):
    lengths = np.diff(posteriors.starts)
    table = np.zeros((len(lengths), size))
    table[np.repeat(np.arange(len(lengths)), lengths), posteriors.components] = posteriors.weights
    return table


def test_unpruned_posteriors_are_exact(mixture, frames):
    posteriors, likelihood = align(mixture, frames[:700], np.inf, SIZE)
    exact, exact_likelihood = reference.posteriors(mixture, frames[:700])
    np.testing.assert_allclose(dense(posteriors), exact, atol=1e-4)
    assert likelihood == pytest.approx(exact_likelihood, rel=1e-6)


def test_pruning_keeps_the_beam_and_nearly_all_the_mass(mixture, frames):
    pruned, exact = dense(align(mixture, frames[:2000])[0]), reference.posteriors(mixture, frames[:2000])[0]
    kept = exact * (pruned > 0)
    assert (pruned > 0).sum(axis=1).max() <= MOST
    assert kept.sum(axis=1).mean() > 0.99
    assert (exact / exact.max(axis=1, keepdims=True))[pruned > 0].min() > 0.99 * np.exp(-BEAM)
    np.testing.assert_allclose(pruned, kept / kept.sum(axis=1, keepdims=True), atol=1e-4)


def test_a_narrowed_beam_keeps_the_best_components(mixture, frames):
    kept, exact = dense(align(mixture, frames[:500], np.inf, 3)[0]) > 0, reference.posteriors(mixture, frames[:500])[0]
    assert kept.sum(axis=1).max() == 3
    assert (np.where(kept, exact, 1).min(axis=1) >= 0.999 * np.where(kept, 0, exact).max(axis=1)).all()


def test_tied_components_and_far_frames_still_sum_to_one():
    twins = Mixture(np.full(40, 1 / 40), np.zeros((40, 2)), np.ones((40, 2)))
    np.testing.assert_allclose(dense(align(twins, np.array([[0, 0], [120, -120]]))[0], 40).sum(axis=1), 1, rtol=1e-6)


def test_statistics_of_parts_match_the_reference(mixture, frames):
    frames, parts = frames[:600], np.arange(600, dtype=np.int32) % 3
    found = statistics(mixture, frames, align(mixture, frames, np.inf, SIZE)[0], parts)
    for part in range(3):
        counts, sums = reference.statistics(mixture, frames[part::3])
        np.testing.assert_allclose(found.counts[part], counts, atol=1e-3)
        np.testing.assert_allclose(found.sums[part], (sums / np.sqrt(mixture.variances)).ravel(), atol=2e-3)


def test_a_slice_of_posteriors_is_the_posteriors_of_the_slice(mixture, frames):
    sliced = statistics(mixture, frames[300:500], align(mixture, frames[:900])[0].between(300, 500))
    alone = statistics(mixture, frames[300:500], align(mixture, frames[300:500])[0])
    np.testing.assert_allclose(sliced.sums, alone.sums, atol=0.05)


def test_an_em_step_over_two_chunks_matches_the_reference(mixture, frames):
    frames = frames[::3]
    gamma = reference.posteriors(mixture, frames)[0]
    first, second = (ubm.expect(mixture, chunk, np.inf, SIZE) for chunk in (frames[:1000], frames[1000:]))
    stepped = ubm.maximise(first + second)
    np.testing.assert_allclose(stepped.weights, gamma.mean(axis=0), atol=1e-5)
    for c in range(SIZE):
        mean = np.average(frames, axis=0, weights=gamma[:, c])
        variance = np.average((frames - mean) ** 2, axis=0, weights=gamma[:, c])
        np.testing.assert_allclose(stepped.means[c], mean, atol=1e-3)
        np.testing.assert_allclose(stepped.variances[c], np.maximum(variance, 0.01 * frames.var(axis=0)), atol=1e-3)


def test_em_never_lowers_the_likelihood(frames):
    mixture, likelihoods = Mixture(np.full(8, 1 / 8), frames[:8000:1000].astype(float), np.ones((8, 60))), []
    for _ in range(12):
        moments = ubm.expect(mixture, frames, np.inf, 8)
        mixture = ubm.maximise(moments)
        likelihoods.append(moments.likelihood / len(frames))
    assert np.diff(likelihoods).min() > -1e-5
    assert likelihoods[-1] > likelihoods[0] + 1


def test_training_recovers_a_planted_mixture():
    rng = np.random.default_rng(0)
    means = 2.0 * rng.standard_normal((4, 20))
    frames = means[rng.integers(4, size=8000)] + rng.standard_normal((8000, 20))
    found = fit(frames, 8)  # EM finds a local optimum, so it gets components to spare
    assert np.linalg.norm(found.means[:, None] - means, axis=2).min(axis=0).max() < 1.5
    planted = Mixture(np.full(4, 0.25), means, np.ones((4, 20)))
    assert reference.posteriors(found, frames)[1] > reference.posteriors(planted, frames)[1] - 0.02 * len(frames)


@pytest.mark.parametrize("size", [1, 3, 20])
def test_any_size_trains_even_on_repeated_frames(size):
    found = fit(np.repeat(np.eye(4, dtype=np.float32), 100, axis=0), size)
    assert len(found.weights) == size and found.weights.sum() == pytest.approx(1)
    assert np.isfinite(found.coefficients).all()
