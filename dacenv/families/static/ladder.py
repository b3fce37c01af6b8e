"""Target ladders and budget sets, on which hitting times and AUC are measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.errors import InputError, as_list, is_several, one_of, real_number, whole_number
from dacenv.problems.static import TOLERANCE, StaticProblem

LOG_BUDGETS = 100


def ladder(problem: StaticProblem, target: Any, targets: Any) -> tuple[float, NDArray[np.float64]]:
    """The ladder's foot and its rungs, both multiplied by the problem's sign so that they rise."""
    sign = problem.sign
    listed = is_several(targets)
    if listed:
        given = as_list("targets", targets, limits.MAX_TARGETS)
        rungs = np.sort([sign * real_number("Each target", each) for each in given])
        if target is not None and sign * real_number("target", target) != rungs[-1]:
            raise InputError(f"target = {target} is not the last of the given targets.")
        top = float(rungs[-1])
    else:
        top = sign * (problem.target if target is None else real_number("target", target))
    if top > sign * problem.optimum + TOLERANCE:
        raise InputError(
            f"The target {sign * top:.12g} lies above the optimum of {problem.name} "
            f"at n = {problem.n}, which is {problem.optimum:.12g}."
        )
    problem.check_target(sign * top)
    foot = sign * problem.baseline
    if not listed:
        count = whole_number("targets", targets, 1, limits.MAX_TARGETS)
        rungs = np.linspace(min(foot, top), top, count + 1)[1:]
    # Where random strings already reach the target, progress still needs a scale.
    return (foot if foot < top - TOLERANCE else top - max(abs(top), 1.0)), rungs


def budget_set(kind: Any, budget: int) -> NDArray[np.int64]:
    """The budgets that AUC averages over. Empty stands for all of 1…budget."""
    if is_several(kind):
        given = as_list("budget_set", kind, limits.MAX_TARGETS)
        return np.array([whole_number("Each of budget_set", each, 1, budget) for each in given])
    if one_of("budget_set", kind, ("linear", "log")) == "linear":
        return np.empty(0, np.int64)
    return np.rint(np.geomspace(1, budget, LOG_BUDGETS)).astype(np.int64)
