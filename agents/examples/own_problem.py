"""Your own problem: a Python function, a Numba-compiled one, or one from `ioh`."""

import ioh
import numba
import numpy as np

import dacenv


def unequal_neighbours(x):
    """How often a ring of bits changes its value. `x` is an array of 0s and 1s."""
    return np.count_nonzero(x != np.roll(x, 1))


@numba.njit
def compiled(x):
    """The same function. It runs inside the engine, on all cores."""
    changes = 0
    for i in range(len(x)):
        changes += x[i] != x[i - 1]
    return changes


problems = {
    "Python": dacenv.custom(unequal_neighbours, n=16, target=0, minimise=True),
    "Numba": dacenv.custom(compiled, n=16, target=0, minimise=True),
    "ioh": ioh.get_problem("OneMax", 1, 16, ioh.ProblemClass.PBO),
    "built in": dacenv.pbo("OneMax", n=16),
}
for label, problem in problems.items():
    result = dacenv.evaluate("(1+1)EA>0", problem=problem, runs=50)
    print(f"{label}: ERT {result.ert:.1f}")
