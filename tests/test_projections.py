"""Scatter matrices and projections, against Eqs. 2 to 7 and scikit-learn."""

import numpy as np
import pytest
import reference
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics import projections, scatter
from ivlib.numerics.projections import LDA, WCCN, ClosedFormUPAVR, PseudoInverseLDA, ShrinkageLDA, ShrinkageWCCN

AMPLE = reference.speakers(np.random.default_rng(0), [1, 3, 5, 8, 13, 4], 9)
SCARCE = reference.speakers(np.random.default_rng(1), [2, 2, 3, 3, 1], 12)  # S_w has rank 6


def assert_same_projection(fitted, matrix):
    """Equal up to a rotation and an offset, neither of which the equations fix."""
    images = fitted.transform(np.eye(len(matrix))) - fitted.transform(np.zeros((1, len(matrix))))
    assert images.shape == matrix.shape
    np.testing.assert_allclose(images @ images.T, matrix @ matrix.T, atol=1e-7)


def test_scatters_worked_on_paper():
    vectors, labels = np.array([[0.0, 0], [5, 0], [2, 0], [5, 3], [5, 6]]), np.array(list("ABABB"))
    np.testing.assert_allclose(scatter.within_scatter(vectors, labels), np.diag([1, 6]), atol=1e-12)
    # The speakers' means, less the mean of all five vectors, are (-2.4, -1.8) and (1.6, 1.2).
    np.testing.assert_allclose(scatter.between_scatter(vectors, labels), [[8.32, 6.24], [6.24, 4.68]])


def test_scatters_match_the_reference_with_unequal_counts():
    found = scatter.within_scatter(*AMPLE), scatter.between_scatter(*AMPLE)
    np.testing.assert_allclose(found, reference.scatters(*AMPLE), atol=1e-12)


@pytest.mark.parametrize(("asked", "kept"), [(2, 2), (150, 5)])
def test_lda_and_wccn_follow_the_equations(asked, kept):
    within, between = reference.scatters(*AMPLE)
    axes = reference.leading_eigenvectors(np.linalg.inv(within) @ between, kept)
    fitted = projections.lda_wccn().set_params(lda__n_components=asked).fit(*AMPLE)
    assert_same_projection(fitted, reference.then_wccn(axes, *AMPLE))


def test_wccn_is_the_cholesky_factor():
    np.testing.assert_allclose(WCCN().fit(*AMPLE).matrix_, reference.then_wccn(np.eye(9), *AMPLE), atol=1e-9)


def test_lda_spans_scikit_learns_on_balanced_data():
    data = reference.speakers(np.random.default_rng(2), [6] * 8, 10)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(*data).scalings_[:, :3]
    assert subspace_angles(LDA(3).fit(*data).matrix_, theirs).max() < 1e-7


def test_pseudo_inverse_lda_follows_the_equations():
    within, between = reference.scatters(*SCARCE)
    axes = reference.leading_eigenvectors(np.linalg.pinv(within, 1e-10) @ between, 4)
    assert_same_projection(projections.pi_lda_wccn().fit(*SCARCE), reference.then_wccn(axes, *SCARCE))


def test_pca_then_lda_follows_the_equations():
    vectors, labels = SCARCE
    principal = reference.leading_eigenvectors(np.cov(vectors.T), 5)
    within, between = reference.scatters(vectors @ principal, labels)
    axes = principal @ reference.leading_eigenvectors(np.linalg.inv(within) @ between, 4)
    assert_same_projection(projections.pca_lda_wccn(5).fit(*SCARCE), reference.then_wccn(axes, *SCARCE))


@pytest.mark.parametrize("projection", [LDA(), WCCN()], ids=str)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_singular_scatter_gives_its_rank_and_the_ways_out(projection, scale):
    with pytest.raises(projections.SingularScatterError, match=r"rank is 6 in 12 dimensions.*UP-AVR.*PCA \+ LDA"):
        clone(projection).fit(np.float32(scale * SCARCE[0]), SCARCE[1])


def test_lda_refuses_one_speaker():
    with pytest.raises(NotEnoughDataError, match="two speakers"):
        LDA().fit(AMPLE[0], np.zeros(len(AMPLE[0])))


def test_ledoit_wolf_matches_scikit_learn_on_pairs():
    """With two vectors a speaker, S_w is the scatter of independent differences, which is scikit-learn's case."""
    vectors, labels = reference.speakers(np.random.default_rng(3), [2] * 40, 10)
    differences = np.array([np.subtract(*vectors[labels == label]) for label in range(40)])
    theirs = ledoit_wolf_shrinkage(differences, assume_centered=True) * 40 / 39  # ours has the unbiased variance
    assert 0.05 < theirs < 0.95
    assert scatter.ledoit_wolf_amount(vectors, labels) == pytest.approx(theirs)


def test_shrinkage_replaces_the_within_scatter():
    within, between = reference.scatters(*SCARCE)
    inverse = np.linalg.inv(shrunk := shrunk_covariance(within, 0.3))
    assert_same_projection(ShrinkageWCCN(0.3).fit(*SCARCE), np.linalg.cholesky(inverse))
    axes = reference.leading_eigenvectors(inverse @ between, 4)
    assert_same_projection(ShrinkageLDA(shrinkage=0.3).fit(*SCARCE), axes / np.sqrt(np.diag(axes.T @ shrunk @ axes)))


@pytest.mark.parametrize("counts", [[1, 1, 1], [2, 1, 1], [2, 2, 1], [3, 1]], ids=str)
@pytest.mark.parametrize("projection", [ShrinkageLDA(), ShrinkageWCCN()], ids=str)
def test_estimated_shrinkage_is_well_conditioned_on_almost_no_data(projection, counts):
    for seed in range(20):
        data = reference.speakers(np.random.default_rng(seed), counts, 12)
        assert np.linalg.cond(clone(projection).fit(*data).matrix_) < 20


@pytest.mark.parametrize("projection", [LDA(3), PseudoInverseLDA(3), ShrinkageLDA(3), WCCN(), ShrinkageWCCN()], ids=str)
def test_projections_clone_and_work_in_a_pipeline(projection):
    vectors, names = AMPLE[0], AMPLE[1].astype(str)
    piped = make_pipeline(StandardScaler(with_std=False), clone(projection)).fit_transform(vectors, names)
    alone = clone(projection).fit(*AMPLE).transform(vectors - vectors.mean(axis=0))
    np.testing.assert_allclose(piped @ piped.T, alone @ alone.T, atol=1e-8)


def test_closed_form_takes_its_precisions_through_a_pipeline():
    pipeline, precisions = clone(make_pipeline(ClosedFormUPAVR(3, 8))), np.full(SCARCE[0].shape, 20.0)
    assert pipeline.fit(*SCARCE, closedformupavr__precisions=precisions).transform(SCARCE[0]).shape == (11, 3)
    with pytest.raises(InputError, match="precisions"):
        pipeline.fit(*SCARCE)
