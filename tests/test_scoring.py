"""Cosine, SVM and PLDA scores, against their definitions."""

import numpy as np
import pytest
import reference
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.projections import ShrinkageLDA
from ivlib.numerics.scorers import CosineScorer, PLDAScorer, SVMScorer
from ivlib.numerics.scoring import PLDA, SVM, Cosine

RNG = np.random.default_rng(0)
BACKGROUND, SPEAKERS = reference.speakers(RNG, [4] * 15, 8)
TESTS = RNG.standard_normal((7, 8))


def enrolments(recordings, parts):
    rng = np.random.default_rng(1)
    return rng.standard_normal((3, 1, 1, 8)) + 0.7 * rng.standard_normal((3, recordings, parts, 8))


def scores(rule, enrolled, speakers=None):
    return rule.rows(enrolled, speakers) @ rule.map(TESTS).T


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 3)], ids=str)
def test_cosine_is_averaged_over_an_enrolments_vectors(shape):
    enrolled = enrolments(*shape)
    exact = [[np.mean([reference.cosine(w, t) for w in one.reshape(-1, 8)]) for t in TESTS] for one in enrolled]
    np.testing.assert_allclose(scores(Cosine(), enrolled), exact, atol=1e-12)


@pytest.mark.parametrize("penalty", [100, 1, 0.1, 0.01])
@pytest.mark.parametrize("shape", [(1, 1), (1, 17), (2, 3)], ids=str)
def test_the_collapsed_svm_matches_equation_9(shape, penalty):
    enrolled = enrolments(*shape)
    exact = [reference.svm_scores(one.reshape(-1, 8), BACKGROUND, TESTS, penalty) for one in enrolled]
    np.testing.assert_allclose(scores(SVM(BACKGROUND, SPEAKERS, penalty), enrolled), exact, atol=2e-3)


@pytest.mark.parametrize("penalty", [1, 0.01])
def test_an_svm_leaves_its_own_speaker_out_of_the_background(penalty):
    exact = [reference.svm_scores(BACKGROUND[[i]], BACKGROUND[SPEAKERS[i] != SPEAKERS], TESTS, penalty) for i in (0, 1)]
    found = scores(SVM(BACKGROUND, SPEAKERS, penalty), BACKGROUND[:2, None, None], SPEAKERS[:2])
    np.testing.assert_allclose(found, exact, atol=2e-3)


def test_an_svm_refuses_a_bad_penalty_and_an_empty_background():
    with pytest.raises(InputError, match="SVM's C"):
        scores(SVM(BACKGROUND, SPEAKERS, 0), enrolments(1, 1))
    with pytest.raises(NotEnoughDataError, match="another speaker"):
        scores(SVM(BACKGROUND, np.zeros(60)), enrolments(1, 1), np.zeros(3))


@pytest.mark.parametrize("recordings", [1, 2, 5])
def test_plda_is_the_ratio_of_two_gaussian_densities(recordings):
    plda, enrolled = PLDA.estimate(BACKGROUND, SPEAKERS), enrolments(recordings, 2)
    inverse = np.linalg.inv(plda.basis)
    between, within = inverse.T @ np.diag(plda.between) @ inverse, inverse.T @ inverse

    def centred(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) - plda.mean

    exact = [[reference.plda_score(centred(one[:, 0]), t, between, within) for t in centred(TESTS)] for one in enrolled]
    np.testing.assert_allclose(scores(plda, enrolled), exact, atol=1e-8)


@pytest.mark.parametrize("counts", [[1, 1], [1] * 20, [2, 1], [2] * 3], ids=str)
def test_plda_on_almost_no_data_prefers_a_vector_to_its_opposite(counts):
    scorer = PLDAScorer().fit(*reference.speakers(np.random.default_rng(0), counts, 8))
    assert (np.diag(scorer.compare(TESTS, TESTS)) > np.diag(scorer.compare(TESTS, -TESTS))).all()


def test_compare_takes_a_models_second_axis_as_recordings():
    scorer, enrolled = PLDAScorer().fit(BACKGROUND, SPEAKERS), enrolments(3, 1)
    np.testing.assert_allclose(scorer.compare(enrolled[:, :, 0], TESTS), scores(scorer.rule_, enrolled))


@pytest.mark.parametrize("scorer", [CosineScorer(), SVMScorer(C=0.5), PLDAScorer()], ids=str)
def test_scorers_clone_and_identify_speakers_in_a_pipeline(scorer):
    vectors, labels = reference.speakers(np.random.default_rng(2), [12] * 8, 16)
    names = np.char.add("speaker ", labels.astype(str))
    pipeline = clone(make_pipeline(ShrinkageLDA(), scorer)).fit(vectors[:64], names[:64])
    assert pipeline.score(vectors[64:], names[64:]) > 0.9
