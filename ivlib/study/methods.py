"""The back ends that a study compares, each under the paper's name for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from ivlib.numerics import projections
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.study import tuning


@dataclass(frozen=True)
class Chosen:
    """A projection that depends on the training set. `choose` takes a fold, a setting and the number of a draw."""

    choose: Callable[..., Any]


@dataclass(frozen=True)
class Method:
    """A row of a table.

    Parameters
    ----------
    projection
        Any scikit-learn transformer, linear or not, or None. It is fitted to centred vectors and their speakers.
    scorer
        "cosine", "svm" or "plda"; a function from enrolments (models, D) and tests (n, D) to scores (models, n); or
        an estimator with `fit(vectors, speakers)` and such a function as `compare`.
    norm
        The score normalisation. Tables II and III have ZT-norm.
    training_parts, enrolment_parts
        UP-AVR for the projection (Section IV-B), and at enrolment (Section IV-C).
    background
        The most people of each group that an SVM's background may hold. None takes all.
    by_sex
        Whether each sex has its own mean and impostors, where the labels allow it.
    """

    name: str
    projection: Any = None
    scorer: Any = "cosine"
    norm: str = "zt"
    svm_c: float = 1.0
    training_parts: Partitioning = WHOLE
    enrolment_parts: Partitioning = WHOLE
    background: int | None = None
    by_sex: bool = True

    def but(self, **changes: Any) -> Method:
        """The same method with some fields changed."""
        return replace(self, **changes)

    def description(self) -> str | None:
        """All that its results depend on, or None if it has a part of the user's own, which may change."""
        cuts = self.training_parts.cuts(), self.enrolment_parts.cuts()
        try:
            return _describe(
                [self.projection, self.scorer, self.norm, float(self.svm_c), cuts, self.background, self.by_sex]
            )
        except _OwnCodeError:
            return None


class _OwnCodeError(Exception):
    pass


def _describe(value: Any) -> str:
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, list | tuple):
        return str([_describe(item) for item in value])
    if isinstance(value, Chosen) and value.choose.__module__ == tuning.__name__:
        return value.choose.__name__
    is_fixed_pca = type(value) is PCA and value.svd_solver == "covariance_eigh"
    if type(value).__module__ == projections.__name__ or type(value) is Pipeline or is_fixed_pca:
        return type(value).__name__ + _describe(sorted(value.get_params(deep=False).items()))
    raise _OwnCodeError


NONE = Method("Without LDA and WCCN")
LDA = Method("LDA + WCCN", projections.lda_wccn())
PI_LDA = Method("PI-LDA + WCCN", projections.pi_lda_wccn())
PCA_LDA = Method("PCA + LDA + WCCN", Chosen(tuning.held_out_pca))
PCA_AT_RANK = PCA_LDA.but(projection=Chosen(tuning.pca_at_rank))
CDS = PI_LDA.but(name="CDS")
SHRINKAGE_LDA = Method("Shrinkage LDA", projections.ShrinkageLDA(shrinkage="counts"))
SHRINKAGE_WCCN = Method("Shrinkage WCCN", projections.ShrinkageWCCN())
PLDA = Method("PLDA", scorer="plda")
DEFAULT = Method("Shrinkage WCCN + PLDA", projections.ShrinkageWCCN(), "plda")  # the back end of `train`, for audio


def pca_lda(dimension: int) -> Method:
    """PCA + LDA + WCCN at a given dimension of PCA."""
    return PCA_LDA.but(projection=projections.pca_lda_wccn(dimension))


def lda(dimension: int) -> Method:
    """PI-LDA + WCCN that keeps at most so many dimensions."""
    return PI_LDA.but(projection=projections.pi_lda_wccn().set_params(pseudoinverselda__n_components=dimension))


def upavr(parts: Partitioning, **changes: Any) -> Method:
    """UP-AVR for LDA and WCCN, with any changes to the partitioning. With R = 0, it gives PI_LDA's results."""
    parts = replace(parts, **changes)
    return PI_LDA.but(name=f"UP-AVR({parts.n_partitions}) + LDA + WCCN", training_parts=parts)


def upavr_wccn(parts: Partitioning) -> Method:
    """UP-AVR for WCCN alone, which keeps every dimension however few the speakers are. The paper lacks it."""
    return Method(f"UP-AVR({parts.n_partitions}) + WCCN", projections.WCCN(), training_parts=parts)


def contiguous(n_partitions: int) -> Method:
    """LDA and WCCN on each recording and its N parts in the order of time."""
    return PI_LDA.but(name="Contiguous parts", training_parts=Partitioning(n_partitions, 1, first_in_order=True))


def closed_form(n_partitions: int) -> Method:
    """What `upavr` tends to as R grows."""
    return Method("Closed-form UP-AVR", projections.ClosedFormUPAVR(n_partitions=n_partitions))


def cds(parts: Partitioning = WHOLE, **changes: Any) -> Method:
    """Cosine distance scoring, with UP-AVR at enrolment if there are parts. Its name counts R, as in Table III."""
    parts = replace(parts, **changes)
    return CDS.but(name=f"CDS+UP-AVR({parts.n_resamplings})", enrolment_parts=parts) if parts.n_resamplings else CDS


def svm(penalty: float, parts: Partitioning = WHOLE, **changes: Any) -> Method:
    """SVM scoring with the penalty C, and otherwise as `cds`."""
    method = cds(parts, **changes)
    return method.but(name=method.name.replace("CDS", "SVM"), scorer="svm", svm_c=penalty)
