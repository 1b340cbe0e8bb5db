"""The covariances, the cues and their fusion, against answers that are known."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from scipy.signal import savgol_filter
from scipy.special import logsumexp

from ivlib.corpora.voices import synthesise
from ivlib.errors import InputError
from ivlib.numerics import covariance, fusion, principal, total_variability
from ivlib.numerics.alignment import Mixture, Statistics
from ivlib.numerics.backend import Affine, Backend, Labelled, Scoring
from ivlib.numerics.bands import analyse
from ivlib.numerics.cues import Cues, in_tiles
from ivlib.numerics.metrics import equal_error_rate
from ivlib.system.recipes import CLEAN


def test_the_covariance_is_the_logarithm_of_the_loud_frames_own():
    frames = np.random.default_rng(0).normal(size=(50_000, 4)) @ np.triu(np.ones((4, 4)))
    centred = frames - frames.mean(axis=0)
    loud = centred[frames[:, 0] > np.quantile(frames[:, 0], 0.4)] * [0.5, 0.1, 0.1 * 2**0.75, 0.1 * 3**0.75]
    expected = scipy.linalg.logm(loud.T @ loud / len(loud))[np.triu_indices(4)]
    deviations = covariance.evened(covariance.centred(np.float32(frames + 3)), covariance.loudest(frames[:, 0]), 0, 4)
    np.testing.assert_allclose(covariance.log_covariance(deviations), expected, atol=0.05)
    assert np.isfinite(covariance.log_covariance(np.zeros((1, 4)))).all()


def test_the_slopes_and_the_harmonics_follow_their_definitions_at_any_gain():
    front_end, samples = replace(CLEAN, covariances=("slopes", "harmonics")), synthesise(0, 0, 6, 16000)
    bands, quiet = (analyse(gain * samples, front_end.scale)[0] for gain in (1, 0.1))
    speech, statics = front_end.speech(bands), np.float64(front_end.statics(bands))
    loud = statics[speech, 0] >= np.sort(statics[speech, 0])[int(0.4 * speech.sum())]
    slopes = savgol_filter(statics, 5, 1, deriv=1, axis=0, mode="nearest")[speech]
    slopes = (slopes - slopes.mean(axis=0))[loud] * np.append(5, np.arange(1, 25) ** 0.75) / 10
    low = (bands.power / front_end.scale.emphasis)[speech][loud][:, front_end.scale.centres < 530]
    logs = np.log(low + 0.03 * low.mean())
    harmonics = logs - logs.mean(axis=0) - logs.mean(axis=1, keepdims=True) + logs.mean()

    def logarithm(rows):
        own = rows.T @ rows / len(rows)
        steadied = own + np.diag(own).mean() * 30 / len(rows) * np.eye(len(own))
        return scipy.linalg.logm(steadied)[np.triu_indices(len(own))]

    expected = np.append(logarithm(slopes), logarithm(harmonics))
    np.testing.assert_allclose(front_end.describe_bands(quiet, speech).covariance, expected, atol=2e-3)


def test_the_principal_start_finds_the_subspace_of_the_voices():
    rng, (size, dimension, rank) = np.random.default_rng(0), (8, 5, 3)
    truth, counts = rng.normal(size=(size * dimension, rank)), rng.uniform(20, 60, (2000, size)).astype(np.float32)
    each = counts.repeat(dimension, axis=1)
    sums = each * (rng.normal(size=(2000, rank)) @ truth.T) + np.sqrt(each) * rng.normal(size=each.shape)
    ubm = Mixture(rng.dirichlet([20] * size), np.zeros((size, dimension)), np.ones((size, dimension)))
    found = principal.start(ubm, Statistics(counts, np.float32(sums)), rank, rng).loadings.reshape(-1, rank)
    assert np.linalg.norm(found @ found.T - truth @ truth.T) < 0.15 * np.linalg.norm(truth @ truth.T)


def test_steps_in_shares_reach_the_singular_vectors_of_the_adapted_means():
    rng, ubm = np.random.default_rng(0), Mixture(np.array([0.1, 0.2, 0.7]), np.zeros((3, 4)), np.ones((3, 4)))
    counts = np.float32(rng.uniform(1, 30, (600, 3)))
    sums = np.float32(rng.normal(size=(600, 12)) * counts.repeat(4, axis=1) @ np.diag(0.6 ** rng.permutation(12)))
    extractor = total_variability.initialise(ubm, 2, rng)
    for _ in range(40):
        first, second = (
            principal.project(extractor, [Statistics(counts[rows], sums[rows].copy())])
            for rows in (slice(400), slice(400, None))
        )
        first += second
        extractor = principal.solve_loadings(ubm, first)
    roots = np.sqrt(ubm.weights).repeat(4)
    expected = np.linalg.svd(sums / (counts.repeat(4, axis=1) + 2) * roots)[2][:2].T
    assert scipy.linalg.subspace_angles(extractor.loadings.reshape(12, 2) * roots[:, None], expected).max() < 1e-2


def test_doubt_that_a_side_is_speech_bounds_the_ratios_and_keeps_their_order():
    ratios = np.linspace(-30, 30, 61)
    assert not fusion.doubted(ratios, np.zeros(61)).any()
    np.testing.assert_array_equal(fusion.doubted(ratios, np.ones(61)), ratios)
    for likeness in (0.1, 0.3, 0.66):
        found = fusion.doubted(ratios, np.full(61, likeness))
        assert np.abs(found).max() < 1 and (np.diff(found) > 0).all()


@pytest.fixture(scope="module")
def voices():
    """A back end for each of two views, in which speakers differ along a third of the axes, and new speakers."""
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(240), 5)
    sexes = np.where(speakers % 2, "f", "m")
    views = [
        (rng.normal(size=(240, size)) * (np.arange(size) < size / 3))[speakers] * 1.5 + rng.normal(size=(1200, size))
        for size in (60, 45)
    ]
    backends = [Backend.fit(Labelled.of(view, speakers, sexes=sexes)[speakers < 200]) for view in views]
    backends = [
        replace(one, projection=Affine.read_off(one.projection, view))
        for one, view in zip(backends, views, strict=True)
    ]
    pairs = np.triu_indices(200, 1)
    return backends, [view[1000:] for view in views], sexes[1000:], pairs, np.equal(*speakers[np.array(pairs)])


def test_the_first_cue_is_pldas_score(voices):
    backends, views, sexes, pairs, _ = voices
    expected = [one.score(view, view, pairs, Scoring("plda"), sexes) for one, view in zip(backends, views, strict=True)]
    np.testing.assert_allclose(Cues.of(backends, views, views, sexes)(*pairs)[:, 0].T, expected, atol=1e-3)
    assert sorted(in_tiles(*pairs)) == list(range(len(pairs[0])))


def test_a_shared_channel_moves_the_score_and_hardly_the_closeness(voices):
    backends, views, sexes, pairs, target = voices
    moved = [view + 2 * np.random.default_rng(1).normal(size=view.shape[1]) for view in views]
    plain, shared = (Cues.of(backends, own, own, sexes)(*pairs)[:, :, 0] for own in (views, moved))
    score, closeness = (shared - plain)[~target].mean(axis=0) / (
        plain[target].mean(axis=0) - plain[~target].mean(axis=0)
    )
    assert score > 0.5 and abs(closeness) < 0.15
    assert equal_error_rate(shared[:, 1], target) < 0.15


def test_the_fusion_finds_the_true_ratio_of_a_mixture(monkeypatch):
    """Two kinds of pair, which a noisy trait tells apart. In the second, a shared channel raises the score."""
    monkeypatch.setattr(fusion, "KNEES", (1e3, 1e3))  # these scores have no heavy tails
    monkeypatch.setattr(fusion, "GATE_RIDGE", 1e-5)
    rng, count = np.random.default_rng(0), 60_000
    shared, target = rng.random((2, count)) < 0.5
    cues, traits = np.zeros((count, 2, 3), np.float32), np.zeros((count, 9), np.float32)
    cues[:, 0, 0] = rng.normal(1.5 * (target - 0.5) + 1.5 * shared)
    traits[:, 3], traits[:, 7:] = rng.normal(shared, 0.3), 1

    def likelihood(same):
        kinds = np.array([[0], [1]])
        errors = [cues[:, 0, 0] - 1.5 * (same - 0.5) - 1.5 * kinds, (traits[:, 3] - kinds) / 0.3]
        return logsumexp(-0.5 * np.square(errors).sum(axis=0), axis=0)

    known = {"clean": fusion.Kind(1, fusion.SCORES), "room": fusion.Kind(1, fusion.SCORES)}
    kinds = np.where(shared, "room", "clean")
    fitted = fusion.Fusion.fit(cues, np.eye(3), (traits, traits), target, kinds, np.ones(count), known, 1000)
    assert np.abs(fitted(cues, traits, traits) - likelihood(1) + likelihood(0)).mean() < 0.05


@pytest.mark.parametrize(("change", "cause"), [({"covariances": ("pitch",)}, "pitch"), ({"derivatives": 0}, "slopes")])
def test_a_covariance_that_cannot_be_made_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(CLEAN, **change)
