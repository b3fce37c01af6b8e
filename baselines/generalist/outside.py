"""Mean AUC on the kinds of `kinds.py`, with ladders made as on the transfer track."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

import dacenv
from baselines import tables
from baselines.leaderboard.tracks import pilot_ladder
from dacenv.analysis.cells import Cell, split_cells
from dacenv.analysis.statistics import mean_over_cases
from dacenv.results.estimates import Estimate

SIZES = (64, 256)


@functools.cache
def case(kind: Callable[..., Any], n: int) -> dict[str, Any]:
    """Keywords for `evaluate`. The ladder is remembered, since its pilot runs are long."""
    function = numba.njit(kind(n, np.random.default_rng(n)))
    problem = dacenv.custom(function, n=n, budget=200 * n, name=kind.__name__)
    path = tables.RESULTS / "generalist" / "ladders" / f"{kind.__name__}-{n}.json"
    foot, top, count = tables.remembered(path, lambda: pilot_ladder(problem))
    return {"problem": problem, "targets": np.linspace(foot, top, count + 1)[1:]}


def cells(controller: Any, kinds: Sequence[Any], effort: int, **how: Any) -> list[Cell]:
    """A case has `effort` / n runs."""
    cases = ((n, case(kind, n)) for kind in kinds for n in SIZES)
    results = [dacenv.evaluate(controller, runs=effort // n, **how, **own) for n, own in cases]
    return split_cells(dacenv.to_frame(results))


def mean_auc(controller: Any, kinds: Sequence[Any], effort: int, **how: Any) -> Estimate:
    return mean_over_cases(cells(controller, kinds, effort, **how))
