"""ERT, AUC, their intervals, and results as rows."""

import dataclasses
import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import dacenv
from dacenv.analysis.rows import from_frame
from dacenv.results import estimates
from dacenv.results.rows import SCHEMA


def test_ert_charges_failed_runs_in_full():
    assert estimates.ert([10, 30, 100], [True, True, False]) == 70
    times = np.array([[2, 10], [4, np.inf]])
    assert estimates.ert_by_target(times, 100).tolist() == [3, 110]


@pytest.mark.parametrize("budget_set", ["linear", [5, 50, 51, 200]])
def test_auc_is_the_share_of_triples(budget_set):
    result = dacenv.evaluate("(1+1)EA>0", "F1", budget=200, budget_set=budget_set, runs=20)
    listed = [] if budget_set == "linear" else budget_set
    triples = result.hitting_times[:, :, None] <= np.array(listed or range(1, 201))
    assert estimates.auc(result.hitting_times, 200, listed) == pytest.approx(triples.mean((1, 2)))
    assert result.auc == pytest.approx(triples.mean((1, 2)))


# Run lengths are geometric with mean 1000, so ERT is 1000 under any budget.
@pytest.mark.parametrize(
    ("runs", "budget", "least", "most"),
    [(30, 10**9, 0.91, 0.98), (100, 700, 0.92, 0.98), (100, 30, 0.95, 1), (1500, 2000, 0.92, 0.98)],
)
def test_ert_intervals_cover(runs, budget, least, most):
    samples = np.random.default_rng(runs).geometric(1 / 1000, (500, runs))
    found = [estimates.ert_estimate(np.minimum(each, budget), each <= budget) for each in samples]
    assert least <= np.mean([each.low <= 1000 <= each.high for each in found]) <= most


@pytest.mark.parametrize("runs", [10, 100])
def test_mean_intervals_cover(runs):
    samples = np.random.default_rng(runs).beta(6, 2, (600, runs))
    found = map(estimates.mean_estimate, samples)
    assert 0.92 <= np.mean([each.low <= 0.75 <= each.high for each in found]) <= 0.98


@pytest.mark.parametrize("successes", [0, 7, 30])
def test_share_intervals_are_wilsons(successes):
    expected = stats.binomtest(successes, 30).proportion_ci(method="wilson")
    assert estimates.share_estimate(np.arange(30) < successes)[1:] == pytest.approx(expected)


def test_no_success_is_said_and_bounded_from_below():
    estimate = estimates.ert_estimate([100] * 50, [False] * 50)
    assert estimates.estimate_text("ert", estimate) == "no run succeeded"
    assert estimate == pytest.approx((math.inf, 5000 / -math.log(0.025), math.inf))


def test_one_run_claims_no_precision():
    assert estimates.ert_estimate([100], [True]) == (100, 1, math.inf)
    assert estimates.estimate_text("auc", estimates.mean_estimate([0.5])) == "0.5000"


def test_a_confidence_in_percent_is_refused():
    with pytest.raises(dacenv.InputError, match=r"such as 0\.95"):
        estimates.mean_estimate([1, 2], confidence=95)


def test_rows_turn_back_into_the_same_results():
    results = [
        dacenv.evaluate("(1+1)EA>0", ["F1", "F2"], n=20, runs=9, log_improvements=True),
        dacenv.evaluate("(1+1)fastGA", "F1", n=20, runs=1),
        dacenv.evaluate("self-adaptive", [dacenv.dsm(20, 2, m, 0.5, 4) for m in (2, 5)], runs=9),
    ]
    assert np.isnan(results[2].hitting_times).any()
    frame = dacenv.to_frame(results)
    assert frame.schema == SCHEMA
    for original, restored in zip(results, from_frame(frame), strict=True):
        np.testing.assert_equal(dataclasses.asdict(restored), dataclasses.asdict(original))


def test_runs_with_an_empty_log_keep_their_place():
    result = dacenv.evaluate("(1+1)EA>0", "F1", n=20, runs=4, log_improvements=True)
    logs = [log[:size] for log, size in zip(result.improvements, (0, 2, 0, 1), strict=True)]
    (restored,) = from_frame(dataclasses.replace(result, improvements=logs).to_frame())
    np.testing.assert_equal(restored.improvements, logs)


def test_other_tables_are_refused():
    frame = dacenv.evaluate("(1+1)EA>0", "F1", n=20, runs=2).to_frame()
    with pytest.raises(dacenv.InputError, match="lacks auc"):
        from_frame(frame.drop("auc"))
    with pytest.raises(dacenv.InputError, match="format version"):
        from_frame(frame.with_columns(format_version=pl.lit(99)))
