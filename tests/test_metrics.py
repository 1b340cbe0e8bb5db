"""Metrics against cases worked on paper, a search over every threshold, and llreval."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from ivlib.errors import InputError
from ivlib.numerics import metrics
from ivlib.numerics.metrics import NEW_DCF, OLD_DCF, Cost


def trials(targets, nontargets):
    return np.r_[targets, nontargets].astype(float), np.arange(len(targets) + len(nontargets)) < len(targets)


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer", "old"),
    [
        ([2, 3], [0, 1], 0, 0),
        ([0, 1], [2, 3], 1, 1),
        ([1, 1], [1, 1, 1], 1 / 2, 1),  # one threshold: the line from (1, 0) to (0, 1)
        ([1, 3, 4, 5], [-2, -1, 0, 2], 1 / 4, 1 / 4),
        ([1, 2], [0, 0, 0, 1], 1 / 6, 1 / 2),  # the tie runs from (1/4, 0) to (0, 1/2)
        ([1, 3, 4], [0, 2], 1 / 3, 1 / 3),
    ],
)
def test_cases_worked_on_paper(targets, nontargets, eer, old):
    assert metrics.equal_error_rate(*trials(targets, nontargets)) == pytest.approx(eer)
    assert metrics.min_dcf(*trials(targets, nontargets), OLD_DCF) == pytest.approx(old)


def test_costs_are_normalised():
    assert OLD_DCF.weights() == pytest.approx((1, 9.9))
    assert NEW_DCF.weights() == pytest.approx((1, 999))
    assert Cost(0.8).weights() == pytest.approx((4, 1))


def test_fisher_score_and_actual_cost_on_paper():
    assert metrics.fisher_score(*trials([3, 5], [-2, 2])) == pytest.approx(16 / (1 + 4))
    # At a prior of 0.2 the threshold is log 4 = 1.39: one miss in two, one false alarm in four.
    assert metrics.actual_dcf(*trials([1, 2], [-1, 0, 1, 1.5]), Cost(0.2)) == pytest.approx(1 / 2 + 4 / 4)


few_scores = st.lists(st.integers(-4, 4), min_size=1, max_size=20)


@settings(derandomize=True, deadline=None)
@given(few_scores, few_scores)
def test_ties_against_every_threshold(targets, nontargets):
    thresholds = np.arange(-4, 6)[:, None]
    p_miss, p_fa = (targets < thresholds).mean(axis=1), (nontargets >= thresholds).mean(axis=1)
    after = np.argmax(p_miss >= p_fa)
    below, above = p_fa[after - 1] - p_miss[after - 1], p_miss[after] - p_fa[after]
    found = metrics.summary(*trials(targets, nontargets), p_target=0.75)
    assert found["eer"] == pytest.approx((above * p_miss[after - 1] + below * p_miss[after]) / (above + below))
    assert found["min_dcf_old"] == pytest.approx(min(p_miss + 9.9 * p_fa))
    assert found["min_dcf_new"] == pytest.approx(min(p_miss + 999 * p_fa))
    assert found["min_dcf"] == pytest.approx(min(3 * p_miss + p_fa))
    assert (found["targets"], found["nontargets"]) == (len(targets), len(nontargets))


@pytest.mark.parametrize("decimals", [1, 12])
def test_against_llreval(decimals):
    rng = np.random.default_rng(0)
    targets, nontargets = rng.normal(2, 2, 5000).round(decimals), rng.normal(-3, 2, 50000).round(decimals)
    hull_eer, cllr, min_cllr = tarnon_2_eer_cllr_mincllr(targets, nontargets)
    scores, target = trials(targets, nontargets)
    assert hull_eer - 1e-8 <= metrics.equal_error_rate(scores, target) <= hull_eer + 1e-3
    assert metrics.cllr(scores, target) == pytest.approx(cllr)
    assert metrics.min_cllr(scores, target) == pytest.approx(min_cllr)
    np.testing.assert_array_equal(scores, np.r_[targets, nontargets])


@pytest.mark.parametrize(
    "measure",
    ["det_curve", "equal_error_rate", "min_dcf", "actual_dcf", "fisher_score", "cllr", "min_cllr", "summary"],
)
@pytest.mark.parametrize(
    ("scores", "target", "cause"),
    [
        ([0, np.nan], [1, 0], "trial 2 is NaN"),
        ([0, 1], [0, 0], "no target"),
        ([0, 1], [1, 1], "no non-target"),
        ([], [], "no target"),
        ([0, 1], [1], "one label for each"),
        ([0, 1], [1, -1], "labels must be"),
    ],
)
def test_unfit_trials_are_refused(measure, scores, target, cause):
    with pytest.raises(InputError, match=cause):
        getattr(metrics, measure)(scores, target)


@pytest.mark.parametrize("prior", [0, 1, np.nan])
def test_impossible_prior_is_refused(prior):
    with pytest.raises(InputError, match="prior"):
        metrics.summary([1, 0], [1, 0], prior)
