"""ERT, ECDF and bootstrap intervals, from per-run figures."""

import math
import statistics
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000
_MAX_GROUPS = 2000


class Estimate(NamedTuple):
    """A figure and its confidence interval."""

    value: float
    low: float
    high: float


def ert(evaluations: ArrayLike, success: ArrayLike) -> float:
    """Evaluations spent per success; infinite when no run succeeded."""
    successes = np.count_nonzero(success)
    return float(np.sum(evaluations, dtype=np.float64)) / successes if successes else math.inf


def ert_by_target(hitting_times: NDArray[np.float64], budget: ArrayLike) -> NDArray[np.float64]:
    """The ERT to each target, from `hitting_times[run, target]` and each run's budget."""
    spent = np.minimum(hitting_times, np.reshape(budget, (-1, 1))).sum(axis=0)
    with np.errstate(divide="ignore"):
        return np.asarray(spent / np.isfinite(hitting_times).sum(axis=0))


def ecdf(hitting_times: NDArray[np.float64], budgets: ArrayLike) -> NDArray[np.float64]:
    """The share of (run, target) pairs hit within each of `budgets`."""
    times = np.sort(hitting_times[~np.isnan(hitting_times)])
    return np.asarray(np.searchsorted(times, budgets, side="right") / len(times))


def resampled_ratios(
    totals: ArrayLike, counts: ArrayLike = 1, seed: int = 0
) -> NDArray[np.float64]:
    """Σ totals / Σ counts over RESAMPLES bootstrap samples of the runs: a mean, or an ERT.

    Many runs are resampled in groups, which bounds the cost and leaves the interval valid.
    """
    columns = np.broadcast_arrays(np.asarray(totals, np.float64), counts)
    groups = min(len(columns[0]), _MAX_GROUPS)
    membership = np.arange(len(columns[0])) % groups
    picks = np.random.default_rng(seed).integers(groups, size=(RESAMPLES, groups))
    above, below = (np.bincount(membership, column)[picks].sum(axis=1) for column in columns)
    with np.errstate(divide="ignore"):
        return np.asarray(above / below)


def percentile_interval(value: float, resampled: ArrayLike, confidence: float = 0.95) -> Estimate:
    tail = (1 - confidence) / 2
    low, high = np.quantile(np.asarray(resampled), [tail, 1 - tail], method="inverted_cdf")
    return Estimate(float(value), float(low), float(high))


def ert_estimate(evaluations: ArrayLike, success: ArrayLike, confidence: float = 0.95) -> Estimate:
    resampled = resampled_ratios(evaluations, success)
    return percentile_interval(ert(evaluations, success), resampled, confidence)


def mean_estimate(values: ArrayLike, confidence: float = 0.95) -> Estimate:
    return percentile_interval(np.asarray(values).mean(), resampled_ratios(values), confidence)


def share_estimate(outcomes: ArrayLike, confidence: float = 0.95) -> Estimate:
    """A share of runs with its Wilson interval, which stays wide at 0% and 100%."""
    runs, share = np.size(outcomes), float(np.mean(np.asarray(outcomes)))
    z = statistics.NormalDist().inv_cdf((1 + confidence) / 2)
    centre, spread = (
        share + z * z / (2 * runs),
        z * math.sqrt((share * (1 - share) + z * z / (4 * runs)) / runs),
    )
    low, high = ((centre + side * spread) / (1 + z * z / runs) for side in (-1, 1))
    return Estimate(share, max(0.0, min(low, share)), min(1.0, max(high, share)))


def estimate_text(measure: str, estimate: Estimate) -> str:
    """`value [low, high]` for "ert", "auc" or "ratio"; any other measure is a share."""
    if measure == "ert" and math.isinf(estimate.value):
        return "no run succeeded"
    form = {"ert": ",.0f", "auc": ".4f", "ratio": ".3f"}.get(measure, ".1%")
    value, low, high = (format(each, form).replace("inf", "∞") for each in estimate)
    return f"{value} [{low}, {high}]"
