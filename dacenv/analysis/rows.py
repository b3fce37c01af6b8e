"""Results as a table with a row per run: the form in which they are stored and reported."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv.analysis.result import Result

FORMAT_VERSION = 1

SCHEMA = pl.Schema(
    {
        "controller": pl.String(),
        "problem": pl.String(),
        "n": pl.Int64(),
        "instance": pl.Int64(),
        "run": pl.Int64(),
        "seed": pl.Int64(),
        "budget": pl.Int64(),
        "evaluations": pl.Int64(),
        "success": pl.Boolean(),
        "auc": pl.Float64(),
        "best_fitness": pl.Float64(),
        "targets": pl.List(pl.Float64),  # Empty on DSM.
        "hitting_times": pl.List(pl.Float64),  # Infinite where not hit.
        "improved_at": pl.List(pl.Int64),  # These two are null unless improvements were logged.
        "improved_to": pl.List(pl.Float64),
        "env": pl.String(),  # With its version.
        "settings": pl.String(),  # JSON.
        "format_version": pl.Int64(),
    }
)


def _lists(flat: NDArray[Any], lengths: NDArray[np.int64]) -> pl.Series:
    values, ends = pl.Series(flat), pl.Series(np.cumsum(lengths))
    bounds = pl.DataFrame({"start": ends - pl.Series(lengths), "length": lengths})
    return bounds.select(pl.lit(values).implode().list.slice("start", "length")).to_series()


def _matrix_rows(matrix: NDArray[np.float64]) -> pl.Series:
    present = ~np.isnan(matrix)
    return _lists(matrix[present], present.sum(axis=1))


def to_frame(results: Result | Iterable[Result], first_run: int = 0) -> pl.DataFrame:
    """One table of one or several results; each one's runs are numbered from `first_run`."""
    if not isinstance(results, Result):
        return pl.concat(
            [pl.DataFrame(schema=SCHEMA), *(to_frame(each, first_run) for each in results)]
        )
    result, logs = results, results.improvements
    improvements: dict[str, Any] = {"improved_at": None, "improved_to": None}
    if logs is not None:
        joined, lengths = np.concatenate(logs), np.array([len(log) for log in logs])
        improvements = {
            "improved_at": _lists(joined["evaluation"], lengths),
            "improved_to": _lists(joined["fitness"], lengths),
        }
    columns = {
        "controller": result.controller,
        "problem": result.problems.tolist(),
        "n": result.sizes,
        "instance": result.instances,
        "run": first_run + np.arange(len(result)),
        "seed": result.seeds,
        "budget": result.budgets,
        "evaluations": result.evaluations,
        "success": result.success,
        "auc": result.auc,
        "best_fitness": result.best_fitness,
        "targets": _matrix_rows(result.targets),
        "hitting_times": _matrix_rows(result.hitting_times),
        **improvements,
        "env": result.env,
        "settings": json.dumps(result.settings, sort_keys=True),
        "format_version": FORMAT_VERSION,
    }
    return pl.DataFrame(columns, schema=SCHEMA)
