"""Telling from a log whether its improvements are all there, and are the fitness's own.

No file names the logger's triggers or the problem's constraints. `raw_y` is the value before any
penalty, while ioh decides on the value after it what is an improvement.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dacenv.iohprofiler.columns import Columns
from dacenv.iohprofiler.indexes import Run

OLDER_PRECISION = 5e-6  # Relative: the older format prints six digits.
_PRECISION = 1e-9
_CHANCE = 1e-4  # Below this, a coincidence is not believed.


class Lines(NamedTuple):
    """The evaluations that a run logged."""

    at: NDArray[np.int64]
    improves: NDArray[np.bool_]
    is_idle: NDArray[np.bool_]  # Surely no improvement, though values are rounded.

    @classmethod
    def of(cls, at: NDArray[Any], gains: NDArray[np.float64]) -> "Lines":
        before = np.fmax.accumulate(np.concatenate(([-np.inf], gains[:-1])))
        is_exact = (gains == gains.round()).all()
        is_idle = gains <= before if is_exact else gains < before
        is_idle[[0, -1]] = False  # Both are logged whatever their value.
        return cls(at.astype(np.int64), gains > before, is_idle)


def gap_in_run(run: Run, columns: Columns, gains: NDArray[np.float64], lines: Lines) -> str | None:
    """What shows that a run's improvements are not all there, if anything."""
    at, raw, is_older = lines.at, columns["raw_y"], "older_best" in columns
    if at[0] != 1:
        return f"the log starts at evaluation {at[0]:,}"
    top = np.flatnonzero(lines.improves)[-1] if lines.improves.any() else 0
    bests = (raw[top], columns["older_best"][-1]) if is_older else (raw[top],)
    margins = (
        {"rel_tol": 2 * OLDER_PRECISION, "abs_tol": 1e-6} if is_older else {"abs_tol": _PRECISION}
    )
    agrees = any(math.isclose(each, run.best.y, **margins) for each in bests)
    if run.best.evals not in (None, at[top]):
        # Two lines may differ by less than is printed, or than ioh's default trigger heeds.
        tied = (gains >= gains[top] - _PRECISION) & (at == run.best.evals)
        agrees &= bool(tied.any() and (gains != gains.round()).any())
    if not agrees:
        when = f" at {run.best.evals:,}" if run.best.evals else ""
        return (
            f"the log has best fitness {raw[top]:g} at evaluation {at[top]:,}, "
            f"its index {run.best.y:g}{when}"
        )
    if at[-1] > run.evals and not is_older:
        return f"the log has {at[-1]:,} evaluations, its index {run.evals:,}"
    if (best := columns.get("raw_y_best")) is not None:
        moved = best != np.concatenate(([best[0]], best[:-1]))
        moved[0] = True
        if (unseen := (best != raw) & (moved | lines.improves) & np.isfinite(raw)).any():
            return f"the best value at evaluation {at[unseen][0]:,} is not one that it logged"
    return None


def _timed(runs: Sequence[Lines], idle: NDArray[np.int64]) -> NDArray[np.int64]:
    """The evaluations that a trigger logs by their number, and so in each run that gets there."""
    at, counts = np.unique(np.concatenate([np.unique(run.at) for run in runs]), return_counts=True)
    ends = np.sort([run.at[-1] for run in runs])
    shared: NDArray[np.int64] = at[counts == len(runs) - np.searchsorted(ends, at)]
    step = np.gcd.reduce(np.diff(idle)) or idle[0]
    regular: NDArray[np.int64] = shared[(shared - idle[0]) % step == 0]
    is_evident = len(idle) > 2 or step % 10 == idle[0] % 10 == 0  # Any two lines have a step.
    if is_evident and np.count_nonzero(regular >= idle[0]) == (ends[-1] - idle[0]) // step + 1:
        return regular
    return shared if len(runs) > 1 else shared[:0]  # One run alone shows only a regular trigger.


def gap_in_file(runs: Sequence[Lines], is_penalty_known: bool) -> str | None:
    """What the lines without an improvement show: something else made ioh log them."""
    idle = np.concatenate([run.at[run.is_idle] for run in runs])
    share = sum(len(run.at) for run in runs) / sum(int(run.at[-1]) for run in runs)
    if not len(idle) or share >= 1:
        return None
    timed = _timed(runs, idle := np.unique(idle))
    if not is_penalty_known and len(odd := np.setdiff1d(idle, timed)):
        return f"evaluation {odd[0]:,} is logged like an improvement, but its raw_y is none"
    improved = np.concatenate([run.at[1:-1][run.improves[1:-1]] for run in runs])
    if share ** len(improved) < _CHANCE and np.isin(improved, timed).all():
        return "it logs only at fixed evaluations"
    return None
