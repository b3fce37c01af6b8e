"""`optimal`: the best action at each fitness, in the environments where that is known."""

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.baselines import leading_ones, oll_exact
from dacenv.baselines.controller import Controller, Plan, Request, only_problem
from dacenv.errors import InputError, NotApplicableError
from dacenv.runtime import policies


def _for_rls(task: Any, problem: Any) -> NDArray[Any]:
    best = leading_ones.optimal_strengths(problem.n, task.strengths)
    return np.array([task.strengths.index(k) for k in best])[:, None]


def _for_oll(task: Any, problem: Any) -> NDArray[Any]:
    """It is exactly optimal under the published rules."""
    if problem.reference != "F1" or task.values["actions"] not in ("grid", "coupled"):
        raise NotApplicableError(
            "The optimal policy is known on OneMax, for grid or coupled actions."
        )
    actions = np.array(list(itertools.product(*map(range, task.actions.choices))))
    rows = tuple(oll_parameters(problem.n, **task.values_of(each, problem.n)) for each in actions)
    try:
        return actions[_best_of(problem.n, rows)]
    except InputError as error:
        raise NotApplicableError(str(error)) from error


def oll_parameters(n: int, **values: float) -> tuple[float, ...]:
    """λm, p, λc and c, from `lam` or from the four components of the grid."""
    lam_m, lam_c = (values.get("lam") or values[key] for key in ("lam_m", "lam_c"))
    alpha, beta = values.get("alpha", 1), values.get("beta", 1)
    return lam_m, min(alpha * lam_m / n, 1), lam_c, min(beta / lam_c, 1)


@functools.lru_cache(maxsize=16)
def _best_of(n: int, rows: tuple[tuple[float, ...], ...]) -> NDArray[Any]:
    return oll_exact.optimal_actions(n, np.array(rows))[0]


# By environment: the best action at each fitness 0…n-1.
_SOLVERS = {"LeadingOnesRLS": _for_rls, "OnePlusLambdaLambda": _for_oll}


class Optimal(Controller):
    name, help = "optimal", f"{', '.join(_SOLVERS)}: the optimal policy"

    def prepare(self, request: Request) -> Plan:
        task: Any = request.task(self.name, list(_SOLVERS))
        if (env := type(task).__name__) not in _SOLVERS:
            raise NotApplicableError(
                f"The optimal policy is known only for {' and '.join(_SOLVERS)}, not {env}."
            )
        problem = only_problem(task, self.name)
        best = _SOLVERS[env](task, problem)
        changes = np.flatnonzero(np.diff(best, axis=0).any(axis=1)) + 1
        thresholds = [task.progress_at(problem.scale * (k - 0.5) + problem.shift) for k in changes]
        policy = policies.table("best_fitness", thresholds, best[np.r_[0, changes]])
        return Plan(task.observing("best_fitness"), policy)
