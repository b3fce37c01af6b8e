"""Results as a table with a row per run: the form in which they are stored and reported."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv.analysis.result import Result
from dacenv.engine.ga.layout import IMPROVEMENT
from dacenv.errors import InputError, show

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


_ARRAYS = {
    "seeds": "seed",
    "sizes": "n",
    "instances": "instance",
    "budgets": "budget",
    **{key: key for key in ("evaluations", "success", "auc", "best_fitness")},
}
IMPORTED = "ioh"  # The `env` of runs that other software made. They have no seeds of ours.


def _lists(flat: NDArray[Any], lengths: NDArray[np.int64]) -> pl.Series:
    """`flat` cut into one list per run."""
    if lengths[0] and np.all(lengths == lengths[0]):
        return pl.Series(flat.reshape(len(lengths), -1)).arr.to_list()
    values = pl.DataFrame({"run": np.repeat(np.arange(len(lengths)), lengths), "value": flat})
    lists = values.set_sorted("run").group_by("run", maintain_order=True).agg("value")["value"]
    lists = pl.concat([pl.Series([[]], dtype=lists.dtype), lists])
    return lists.gather(np.cumsum(lengths > 0) * (lengths > 0))


def _matrix_rows(matrix: NDArray[np.float64]) -> pl.Series:
    present = ~np.isnan(matrix)
    return _lists(matrix.ravel() if present.all() else matrix[present], present.sum(axis=1))


def _flat(lists: pl.Series) -> NDArray[Any]:
    return lists.explode(empty_as_null=False).to_numpy()


def matrix(lists: pl.Series) -> NDArray[np.float64]:
    """A column of lists as [run, entry], with NaN past the end of a shorter list."""
    lengths, flat = lists.list.len().to_numpy(), _flat(lists)
    if lengths.min() == lengths.max():
        return flat.reshape(len(lists), lengths[0])
    padded = np.full((len(lists), lengths.max()), np.nan)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = flat
    return padded


def check_rows(frame: pl.DataFrame) -> None:
    """Raise unless `frame` is a table of runs in this format."""
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"Give a table of runs, as from dacenv.to_frame, not {show(frame)}.")
    if missing := [name for name in SCHEMA if name not in frame.columns]:
        raise InputError(f"This is no table of runs: it lacks {', '.join(missing)}.")
    if frame.is_empty():
        raise InputError("The table holds no runs.")
    if not (frame["format_version"] == FORMAT_VERSION).all():
        raise InputError(f"This dacenv reads only runs of format version {FORMAT_VERSION}.")


def to_frame(results: Result | Iterable[Result], first_run: int = 0) -> pl.DataFrame:
    """One table of one or several results; each one's runs are numbered from `first_run`."""
    if not isinstance(results, Result):
        return pl.concat(
            [pl.DataFrame(schema=SCHEMA), *(to_frame(each, first_run) for each in results)]
        )
    result, logs = results, results.improvements
    constants = {
        "controller": result.controller,
        "improved_at": None,
        "improved_to": None,
        "env": result.env,
        "settings": json.dumps(result.settings, sort_keys=True),
        "format_version": FORMAT_VERSION,
    }
    improvements = {}
    if logs is not None:
        joined, lengths = np.concatenate(logs), np.array([len(log) for log in logs])
        improvements = {
            "improved_at": _lists(joined["evaluation"], lengths),
            "improved_to": _lists(joined["fitness"], lengths),
        }
    columns = {
        "problem": pl.Series(result.problems.tolist(), dtype=pl.String),
        "run": first_run + np.arange(len(result)),
        **{column: getattr(result, key) for key, column in _ARRAYS.items()},
        "targets": _matrix_rows(result.targets),
        "hitting_times": _matrix_rows(result.hitting_times),
        **improvements,
    }
    # Repeating by index stores a long text once, however many runs there are.
    shared = pl.DataFrame(constants, {key: SCHEMA[key] for key in constants})
    repeated = shared[np.zeros(len(result), np.uint32)]
    return repeated.with_columns(pl.DataFrame(columns)).select(SCHEMA.names()).cast(SCHEMA)


def _logs(rows: pl.DataFrame) -> list[NDArray[Any]] | None:
    if rows["improved_at"].has_nulls():
        return None
    ends = np.cumsum(rows["improved_at"].list.len().to_numpy(), dtype=np.int64)
    joined = np.empty(ends[-1], IMPROVEMENT)
    joined["evaluation"], joined["fitness"] = _flat(rows["improved_at"]), _flat(rows["improved_to"])
    return np.split(joined, ends[:-1])


def as_result(rows: pl.DataFrame, logs: bool = True) -> Result:
    """Rows of one controller as a result, under the first row's name and settings."""
    return Result(
        controller=rows["controller"][0],
        env=rows["env"][0],
        settings=json.loads(rows["settings"][0]),
        problems=rows["problem"].to_numpy(),
        targets=matrix(rows["targets"]),
        hitting_times=matrix(rows["hitting_times"]),
        improvements=_logs(rows) if logs else None,
        **{key: rows[column].to_numpy() for key, column in _ARRAYS.items()},
    )


def from_frame(frame: pl.DataFrame) -> list[Result]:
    """The inverse of `to_frame`: a result per controller, environment and settings, in order."""
    if isinstance(frame, pl.DataFrame) and frame.is_empty():
        return []
    check_rows(frame)
    return [as_result(rows) for rows in frame.partition_by("controller", "env", "settings")]
