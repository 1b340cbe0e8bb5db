"""What the default recipe adds to the paper's system."""

from dataclasses import replace

import numpy as np
import pytest
from commands import voice
from scipy import signal

from ivlib.corpora.manifests import read_corpus, recordings
from ivlib.numerics import long_term, scatter
from ivlib.numerics.alignment import Mixture, align, statistics
from ivlib.numerics.backend import Backend, Labelled
from ivlib.numerics.metrics import equal_error_rate
from ivlib.system.em import train_extractor, unseen_ivectors
from ivlib.system.extraction import Extraction
from ivlib.system.recipes import recipe
from ivlib.system.runner import Runner
from ivlib.system.speech import prepare

pytest_plugins = ["commands"]
DEFAULT = recipe()


def test_only_aligning_features_choose_components_but_all_are_summed():
    mixture = Mixture(np.full(2, 0.5), np.array([[-5.0, -50], [5, 50]]), np.ones((2, 2)), np.array([0]))
    frames = np.array([[-5, 50], [5, -50], [6, 0]], np.float32)
    counts, sums = statistics(mixture, frames, align(mixture, frames)[0])
    np.testing.assert_allclose(counts, [[1, 2]])
    np.testing.assert_allclose(sums, [[0, 100, 1, -150]])


def test_a_filter_moves_the_kept_means_and_hardly_the_features():
    samples = voice(0, 0, 5, 16000)
    versions = (samples, signal.lfilter([1, -0.5], 1, samples))
    (first, first_means), (second, second_means) = map(DEFAULT.front_end.features_and_means, versions)
    assert first_means[0] - second_means[0] > 2  # a high-pass tilt lowers the first cepstrum
    np.testing.assert_allclose(first.std(axis=0)[1:], second.std(axis=0)[1:], rtol=0.15)


def error(backend, vectors, speakers, scoring=DEFAULT.scoring):
    pairs = np.triu_indices(len(vectors), 1)
    return equal_error_rate(backend.score(vectors, vectors[:, 0], pairs, scoring), np.equal(*speakers[np.array(pairs)]))


def test_equipment_that_training_speakers_never_change_is_not_trusted():
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(80), 6)
    ivectors = (0.6 * rng.normal(size=(80, 30))[speakers] + 0.7 * rng.normal(size=(480, 30)))[:, None]
    microphones = rng.normal(size=(480, 19)) * long_term.MICROPHONE_SPREAD / np.arange(1, 20)
    own = Labelled.of(long_term.append(ivectors, microphones[speakers] + 0.1 * microphones), speakers)[speakers < 50]
    changing, tested = long_term.append(ivectors, microphones)[speakers >= 50], speakers[speakers >= 50]
    trusting = replace(DEFAULT, front_end=replace(DEFAULT.front_end, kept_means=0))
    guarded, naive = (error(one.fit_backend(own), changing, tested) for one in (DEFAULT, trusting))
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


def test_unseen_ivectors_are_as_short_as_those_of_true_strangers(tiny_corpus):
    manifest, runner = read_corpus(tiny_corpus), Runner()
    speech = prepare(recordings(manifest), DEFAULT.front_end, runner)
    *folds, strangers = (speech.only(set(speech.ids[start : start + 6])) for start in range(0, 24, 6))
    heard = speech.only(set(speech.ids[:18]))
    extractor = train_extractor(heard, 16, 12, runner)
    seen, new = (Extraction(extractor, one, runner).ivectors().var() for one in (heard, strangers))
    unseen = unseen_ivectors(extractor, folds, folds, (1, 0, 0), runner).var()
    assert abs(np.log(unseen / new)) < 0.5 * np.log(seen / new)
