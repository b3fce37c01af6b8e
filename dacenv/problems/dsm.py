"""Dynamic Substring Matching, after Lehre and Qin (2023)."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.errors import InputError, real_number, show, whole_number


@dataclass(frozen=True)
class TrackerDefaults:
    """The parameters that a tracker takes from its problem, unless it is given its own."""

    mu: int = 10
    lam: int = 80
    increase: float = 2
    decrease: float = 0.6
    p_increase: float = 0.25
    min_rate: str = "1/n"


@dataclass(frozen=True)
class DSMProblem:
    """Match a target prefix that changes 4m times. See `dsm`."""

    n: int
    l1: int
    m: int
    epsilon: float
    k: float
    start: str
    preset: str | None = None
    defaults: TrackerDefaults = field(default_factory=TrackerDefaults)
    instance = 1

    @property
    def name(self) -> str:
        """The preset's name, or a spelling of the parameters that `problem=` accepts."""
        settings = f"n={self.n}:l1={self.l1}:m={self.m}:epsilon={self.epsilon!r}:k={self.k!r}"
        return self.preset or f"DSM:{settings}" + (
            f":start={self.start}" if "0" in self.start else ""
        )

    @property
    def reference(self) -> str:
        return self.name

    @property
    def l2(self) -> int:
        return self.l1 + self.m

    @property
    def evaluations_per_bit(self) -> float:
        return float(self.k * self.n**self.epsilon)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The target's length in each phase."""
        steps = np.arange(1, self.m + 1)
        return np.r_[
            np.full(self.m, self.l1), self.l1 + steps, np.full(self.m, self.l2), self.l2 - steps
        ]

    @property
    def durations(self) -> NDArray[np.int64]:
        """The evaluations of each phase."""
        return ((2 * self.evaluations_per_bit * self.lengths).astype(np.int64) + 1) // 2

    @functools.cached_property
    def budget(self) -> int:
        return int(self.durations.sum())


def dsm(
    n: int, l1: int, m: int, epsilon: float, k: float, start: str | Sequence[int] | None = None
) -> DSMProblem:
    """A target of `l1` bits, at first `start` (all ones by default), on strings of `n` bits.

    Four stages of `m` phases flip, append, flip and drop bits. A phase lasts k·n^ε evaluations for
    each bit of its target.
    """
    n = whole_number("n", n, 2, limits.MAX_N)
    l1, m = whole_number("l1", l1, 1, limits.MAX_N), whole_number("m", m, 1, limits.MAX_N)
    if l1 + m > n:
        raise InputError(f"The longest target, l1 + m = {l1 + m}, does not fit into n = {n} bits.")
    if not 0 < real_number("epsilon", epsilon) < 1:
        raise InputError(f"epsilon must lie strictly between 0 and 1, not {epsilon}.")
    try:
        bits = (
            "1" * l1
            if start is None
            else "".join("01"[("0", "1", 0, 1).index(b) % 2] for b in start)
        )
    except (TypeError, ValueError):
        bits = ""
    if len(bits) != l1:
        raise InputError(f"start must be l1 = {l1} zeros and ones, not {show(start)}.")
    problem = DSMProblem(n, l1, m, float(epsilon), real_number("k", k, 0, above=True), bits)
    if 2 * problem.evaluations_per_bit * m * (l1 + problem.l2) > limits.MAX_BUDGET:
        raise InputError(f"k = {k} makes the run longer than {limits.MAX_BUDGET:,} evaluations.")
    if problem.durations.min() < 1:
        raise InputError(f"k = {k} leaves a phase with no evaluation: k·n^ε·l1 must be at least ½.")
    return problem


def _preset(name: str, n: int, l1: int, m: int, k: float, defaults: TrackerDefaults) -> DSMProblem:
    return DSMProblem(n, l1, m, 0.2, k, "1" * l1, name, defaults)


PRESETS = {
    problem.name: problem
    for problem in (
        _preset("DSM-tiny", 243, 3, 60, 7, TrackerDefaults(8, 80, 4, 0.5, 0.2, "4/n")),
        _preset("DSM-small", 243, 3, 108, 40 / 3, TrackerDefaults(4, 40, 4, 0.5, 0.2)),
        _preset("DSM-medium", 1024, 16, 800, 10, TrackerDefaults()),
        _preset("DSM-large", 7776, 20, 1296, 8, TrackerDefaults(12, 96, min_rate="4/n")),
    )
}
