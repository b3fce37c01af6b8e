"""The formulas of Lehre and Qin (2023). α is λ/μ, and δ is the constraints' slack."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

DELTA = 0.01


def eta(
    length: ArrayLike, *, alpha: float, increase: float, p_increase: float, delta: float = DELTA
) -> Any:
    """η: the rate up to which an increase still pays, at this target length."""
    return (1 - ((1 + delta) / (alpha * p_increase)) ** (1 / np.asarray(length))) / (2 * increase)


def theta1(
    length: ArrayLike,
    *,
    alpha: float,
    increase: float,
    decrease: float,
    p_increase: float,
    delta: float = DELTA,
) -> Any:
    """θ1: the lowest productive rate."""
    return decrease * eta(
        length, alpha=alpha, increase=increase, p_increase=p_increase, delta=delta
    )


def theta2(length: ArrayLike, *, alpha: float, p_increase: float, delta: float = DELTA) -> Any:
    """θ2: the highest safe rate."""
    r = (1 + delta) / (alpha * (1 - p_increase))
    return 1 - r ** ((1 + math.sqrt(r)) / np.asarray(length))


def find_chance(rate: float, length: int, evaluations: int) -> float:
    """Lemma 5.1: a static EA finds a one-bit change within `evaluations` at most this often."""
    return -math.expm1(evaluations * math.log1p(-rate * (1 - rate) ** (length - 1)))


def find_chance_bound(rate: float, length: int, evaluations: int, n: int) -> float:
    """Lemma 5.1's looser, exponential form."""
    u = rate * math.exp(-rate * (length - 1))
    if n * u * u >= 1:
        return 1.0
    return -math.expm1(-evaluations * u + evaluations / n * math.log1p(-n * u * u))


def level_based_bound(
    upgrade_chances: Sequence[float],
    *,
    lam: float,
    delta: float,
    gamma0: float,
    psi0: float,
    log_h: float,
) -> tuple[float, float]:
    """Theorem 3.1, as (ln hτ, ln P): hτ evaluations reach the top level with chance above P.

    `upgrade_chances` are z_1…z_(M-1). ln P is -∞ where the bound says nothing.
    """
    levels, growth = len(upgrade_chances) + 1, math.log1p(delta / 2)
    waiting = sum(1 / z for z in upgrade_chances) + levels * lam * (
        math.log(gamma0 * lam) / growth + 1
    )
    log_time = log_h + 17 / delta**3 * math.log(lam) + math.log(waiting)
    log_rho = -math.log(-math.expm1(-(delta**2) / 8))
    log_pace = log_h - (math.log(gamma0) / growth + 2) * log_rho
    log_failures = (
        math.log(2) + log_time - delta**2 * min(psi0, gamma0) * lam / 4,
        math.log(levels) - math.exp(min(log_pace, 700)),
    )
    if max(log_failures) >= 0:
        return log_time, -math.inf
    return log_time, sum(math.log1p(-math.exp(each)) for each in log_failures)
