"""The back end: centring by group, the choice of group, and the impostors."""

import numpy as np
import pytest
import reference
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.backend import METHODS, Backend, Labelled, Scoring
from ivlib.numerics.normalisation import NORMS
from ivlib.numerics.projections import LDA, ShrinkageWCCN, lda_wccn, pca_lda_wccn

RAW, SPEAKERS = reference.speakers(np.random.default_rng(0), [4, 6, 5] * 4, 6)
SEXES = np.where(SPEAKERS % 2, "f", "m")
VECTORS = RAW + np.where(SEXES == "f", 6, -3)[:, None]
MEANS = {sex: VECTORS[sex == SEXES].mean(axis=0) for sex in "fm"}
CENTRED = VECTORS - [MEANS[sex] for sex in SEXES]
TRAINING = Labelled.of(VECTORS, SPEAKERS, sexes=SEXES)
PROBES = np.random.default_rng(1).standard_normal((4, 6)) + [MEANS[sex] for sex in "fmmf"]
TRIALS = np.array([3, 0, 1, 2, 0]), np.array([0, 1, 0, 1, 3])


@pytest.mark.parametrize(("labels", "groups"), [(None, "fmmf"), (["m", "", "f", "f"], "mmff")])
def test_the_enrolment_picks_the_group_by_its_label_or_the_nearest_mean(labels, groups):
    within, between = reference.scatters(CENTRED, SPEAKERS)
    matrix = reference.then_wccn(reference.leading_eigenvectors(np.linalg.inv(within) @ between, 3), CENTRED, SPEAKERS)
    exact = [reference.cosine(*(PROBES[[i, j]] - MEANS[groups[i]]) @ matrix) for i, j in zip(*TRIALS, strict=True)]
    backend = Backend.fit(TRAINING, lda_wccn().set_params(lda__n_components=3))
    np.testing.assert_allclose(backend.score(PROBES, PROBES, TRIALS, sexes=labels), exact, atol=1e-9)


@pytest.mark.parametrize("sexes", [np.where(SPEAKERS == 0, "", SEXES), np.where(SPEAKERS < 2, "f", "m")])
def test_missing_labels_or_a_rare_sex_make_one_group(sexes):
    (group,) = Backend.fit(Labelled.of(VECTORS, SPEAKERS, sexes=sexes)).groups
    np.testing.assert_allclose(group.mean, VECTORS.mean(axis=0))


def test_each_speed_is_centred_alone_and_scoring_uses_the_natural_one():
    twice = {"speakers": np.tile(SPEAKERS, 2), "sexes": np.tile(SEXES, 2), "speeds": np.repeat([1, 1.1], len(VECTORS))}
    training = Labelled.of(np.vstack([VECTORS, VECTORS + 5]), **twice)
    np.testing.assert_allclose(training.centred()[:, 0], np.vstack([CENTRED, CENTRED]), atol=1e-12)
    for group in Backend.fit(training).groups:
        np.testing.assert_allclose(group.mean, MEANS[group.sex])


def test_the_projection_learns_from_every_part():
    parts = VECTORS[:, None] + np.random.default_rng(2).standard_normal((len(VECTORS), 3, 6)) * [[0], [1], [1]]
    matrix = Backend.fit(Labelled.of(parts, SPEAKERS), lda_wccn()).matrix
    within = reference.scatters(parts.reshape(-1, 6), np.repeat(SPEAKERS, 3))[0]
    np.testing.assert_allclose(matrix.T @ within @ matrix, np.eye(6), atol=1e-9)


def test_a_projection_with_an_offset_is_kept_whole():
    backend, alone = Backend.fit(TRAINING, pca_lda_wccn(4)), pca_lda_wccn(4).fit(CENTRED, SPEAKERS)
    found, exact = backend.project(PROBES, backend.groups[0]), alone.transform(PROBES - MEANS["f"])
    np.testing.assert_allclose(found @ found.T, exact @ exact.T, atol=1e-8)


def test_a_transformer_that_is_not_linear_is_refused():
    with pytest.raises(InputError, match="linear"):
        Backend.fit(TRAINING, make_pipeline(LDA(), Normalizer()))


def test_impostors_are_of_their_groups_sex():
    for group in Backend.fit(TRAINING).groups:
        for cohort in (group.background, group.z_cohort, group.t_cohort):
            rows = np.linalg.norm(cohort.vectors - CENTRED, axis=2).argmin(axis=1)
            np.testing.assert_allclose(cohort.vectors[:, 0], CENTRED[rows], atol=1e-5)
            assert set(SEXES[rows]) == {group.sex}
            assert len(set(zip(cohort.speakers, SPEAKERS[rows], strict=True))) == len(set(cohort.speakers))


def test_ample_impostors_cover_every_speaker_and_the_z_cohort_has_its_own_recordings():
    speakers = np.repeat(np.arange(50), 20)
    (group,) = Backend.fit(Labelled.of(np.random.default_rng(0).normal(size=(1000, 3)), speakers)).groups
    cohorts = group.background, group.z_cohort, group.t_cohort
    assert [(len(one.speakers), len(set(one.speakers))) for one in cohorts] == [(633, 50), (288, 50), (288, 50)]
    assert not np.isin(group.z_cohort.vectors[:, 0, 0], group.background.vectors[:, 0, 0]).any()


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("method", METHODS)
def test_a_score_does_not_depend_on_the_other_trials(method, norm):
    backend, scoring = Backend.fit(TRAINING, ShrinkageWCCN()), Scoring(method, norm)
    alone = [backend.score(PROBES, PROBES, tuple(pair), scoring)[0] for pair in np.transpose(TRIALS)[:, :, None]]
    np.testing.assert_allclose(backend.score(PROBES, PROBES, TRIALS, scoring), alone, atol=1e-6)


def test_bad_input_is_refused():
    with pytest.raises(NotEnoughDataError, match="two speakers"):
        Backend.fit(TRAINING[SPEAKERS == 0])
    with pytest.raises(InputError, match="finite"):
        Labelled.of(VECTORS * np.nan, SPEAKERS)
    with pytest.raises(InputError, match="cosine, svm, plda"):
        Scoring("dot")
