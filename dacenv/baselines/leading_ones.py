"""The optimal policy of RLS on LeadingOnes, and the exact run time of any policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv import limits
from dacenv.errors import InputError, whole_number


def _improvement_chance(n: int, fitness: Any, k: Any) -> NDArray[np.float64]:
    """k distinct flips hit the first zero and spare the prefix: C(n-1-fitness, k-1) / C(n, k)."""
    log_factorial = np.r_[0, np.cumsum(np.log(np.arange(1, n + 1)))]
    spare = n - fitness - k
    ways = log_factorial[n - 1 - fitness] - log_factorial[np.maximum(spare, 0)]
    return np.where(spare >= 0, k * np.exp(ways + log_factorial[n - k] - log_factorial[n]), 0)


def optimal_strengths(n: int, strengths: Sequence[int] | None = None) -> NDArray[np.int64]:
    """The best number of flips at each fitness 0…n-1, among `strengths` or among all."""
    n = whole_number("n", n, 1, limits.MAX_N)
    fitness = np.arange(n)
    unrestricted = n // (fitness + 1)
    if strengths is None:
        return unrestricted
    offered = np.unique([whole_number("Each strength", k, 1, n) for k in strengths])
    # The chance is unimodal in k, so one of the two neighbours of the peak wins.
    above = np.searchsorted(offered, unrestricted).clip(max=len(offered) - 1)
    smaller, larger = offered[(above - 1).clip(min=0)], offered[above]
    return np.where(
        _improvement_chance(n, fitness, larger) > _improvement_chance(n, fitness, smaller),
        larger,
        smaller,
    )


def expected_run_time(
    n: int, strengths: Sequence[int] | None = None, *, policy: ArrayLike | None = None
) -> float:
    """The exact mean number of evaluations, the first included, of RLS on LeadingOnes.

    RLS flips `policy[fitness]` bits; by default it follows the optimal policy over `strengths`.
    """
    flips = optimal_strengths(n, strengths) if policy is None else np.asarray(policy)
    if flips.shape != (n,) or not np.isin(flips, np.arange(1, n + 1)).all():
        raise InputError(
            f"A policy gives a number of flips from 1 to {n} for each fitness 0…{n - 1}."
        )
    with np.errstate(divide="ignore"):  # Each fitness is visited with probability ½.
        return float(1 + np.sum(0.5 / _improvement_chance(n, np.arange(n), flips.astype(int))))
