"""What the default recipe adds to the paper's system."""

from dataclasses import replace

import numpy as np
import pytest
from commands import speech_of, voice
from scipy import signal, special, stats

from ivlib.numerics import long_term, scatter, tempered
from ivlib.numerics.alignment import Mixture, align, statistics
from ivlib.numerics.backend import Backend, Labelled
from ivlib.numerics.bands import Bands
from ivlib.numerics.metrics import equal_error_rate
from ivlib.numerics.partitioning import WHOLE
from ivlib.system.aligned import Aligner
from ivlib.system.extraction import Extraction
from ivlib.system.extractor_training import train_extractor
from ivlib.system.recipes import recipe
from ivlib.system.runner import Runner

pytest_plugins = ["commands"]
DEFAULT = recipe()


def test_only_aligning_features_choose_components_but_all_are_summed():
    mixture = Mixture(np.full(2, 0.5), np.array([[-5.0, -50], [5, 50]]), np.ones((2, 2)), np.array([0]))
    frames = np.array([[-5, 50], [5, -50], [6, 0]], np.float32)
    counts, sums = statistics(mixture, frames, align(mixture, frames)[0])
    np.testing.assert_allclose(counts, [[1, 2]])
    np.testing.assert_allclose(sums, [[0, 100, 1, -150]])


def test_tempered_statistics_of_every_cut_follow_their_definition():
    rng, columns = np.random.default_rng(0), np.array([0, 2])
    mixture = Mixture(rng.dirichlet([3] * 5), rng.normal(0, 2, (5, 3)), rng.uniform(0.2, 2, (5, 3)), columns, 3.0)
    frames, spreads = rng.normal(0, 3, (1300, 3)).astype(np.float32), np.sqrt(mixture.variances)
    densities = stats.norm.logpdf(frames[:, None], mixture.means, spreads)[:, :, columns].sum(axis=2)
    shares = special.softmax((np.log(mixture.weights) + densities) / 3, axis=1)
    cuts = [np.zeros(1300, int), rng.integers(4, size=1300), np.arange(1300) // 650]
    for parts, (counts, sums) in zip(cuts, tempered.statistics(mixture, frames, cuts), strict=True):
        members = np.eye(parts.max() + 1)[parts]
        expected = np.einsum("tp,tc,tcd->pcd", members, shares, (frames[:, None] - mixture.means) / spreads)
        np.testing.assert_allclose(counts, members.T @ shares, rtol=1e-4)
        np.testing.assert_allclose(sums, expected.reshape(len(counts), -1), atol=0.02)


def test_with_a_high_knee_a_cepstrum_is_a_ripple_along_the_hertz():
    scale, ones = DEFAULT.front_end.scale, np.ones(1, np.float32)
    ripple = np.exp(np.cos(6 * np.pi * (scale.centres - 35) / 7400), dtype=np.float32)
    bands = Bands(scale, 50 * ripple[None], ones, ones, ones > 0)
    linear, mel = (DEFAULT.front_end.statics(bands, knee=knee)[0, 1:] ** 2 for knee in (1e9, 700))
    assert linear[5] > 0.97 * linear.sum() and mel.max() < 0.5 * mel.sum()


def test_a_filter_moves_the_kept_means_and_hardly_the_features():
    samples = voice(0, 0, 5, 16000)
    versions = (samples, signal.lfilter([1, -0.5], 1, samples))
    (first, first_means, *_), (second, second_means, *_) = map(DEFAULT.front_end.describe, versions)
    assert first_means[0] - second_means[0] > 2  # a high-pass tilt lowers the first cepstrum
    np.testing.assert_allclose(first.std(axis=0)[1:], second.std(axis=0)[1:], rtol=0.15)


def error(backend, vectors, speakers, scoring=DEFAULT.scoring):
    pairs = np.triu_indices(len(vectors), 1)
    return equal_error_rate(
        backend.score(vectors[:, 0], vectors[:, 0], pairs, scoring), np.equal(*speakers[np.array(pairs)])
    )


def test_equipment_that_training_speakers_never_change_is_not_trusted():
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(80), 6)
    ivectors = (0.6 * rng.normal(size=(80, 30))[speakers] + 0.7 * rng.normal(size=(480, 30)))[:, None]
    microphones = rng.normal(size=(480, 19)) * long_term.MICROPHONE_SPREAD / np.arange(1, 20)
    own = Labelled.of(long_term.append(ivectors, microphones[speakers] + 0.1 * microphones), speakers)[speakers < 50]
    changing, tested = long_term.append(ivectors, microphones)[speakers >= 50], speakers[speakers >= 50]
    guarded, naive = (error(DEFAULT.fit_backend(own, kept_means), changing, tested) for kept_means in (19, 0))
    assert guarded < 0.7 * naive


@pytest.mark.parametrize("sessions", [1, 2, 5])
def test_the_back_end_survives_a_singular_scatter_and_keeps_up_with_cosine(sessions):
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(70), 5)
    vectors = (0.6 * rng.normal(size=(70, 60))[speakers] + rng.normal(size=(350, 60)))[:, None]
    training = Labelled.of(vectors, speakers)[(speakers < 10) & (np.arange(350) % 5 < sessions)]
    assert scatter.rank(scatter.within_scatter(*training.samples())) < 60
    test = vectors[speakers >= 10], speakers[speakers >= 10]
    cosine = error(Backend.fit(training), *test, replace(DEFAULT.scoring, method="cosine"))
    assert error(Backend.fit(training, DEFAULT.projection_estimator()), *test) < cosine + 0.03


def test_unheard_ivectors_are_as_short_as_those_of_true_strangers(tiny_corpus):
    speech, runner, folds = speech_of(tiny_corpus, DEFAULT.front_end), Runner(), np.arange(24) // 6
    aligner = Aligner(speech.store, train_extractor(speech.take(folds < 3), 16, 12, runner))
    heard, strangers = (Extraction(aligner, speech.take(rows), runner) for rows in (folds < 3, folds == 3))
    seen, new = heard.embed().vectors.var(), strangers.embed().vectors.var()
    unheard = heard.unheard(folds[:18], np.ones(18, bool), WHOLE).var()
    assert abs(np.log(unheard / new)) < 0.5 * np.log(seen / new)


@pytest.mark.parametrize("snr", [10, 25])
def test_the_measured_snr_of_bursts_in_noise(snr):
    rng, loud = np.random.default_rng(0), np.arange(160_000) // 8000 % 2
    samples = 0.001 * rng.normal(size=160_000) * np.where(loud, 10 ** (snr / 20), 1)
    assert DEFAULT.front_end.describe(samples).snr == pytest.approx(snr, abs=2.5)
