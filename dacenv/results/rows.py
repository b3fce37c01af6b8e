"""Results as a table with a row per run: the form in which they are stored and reported."""

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv.errors import InputError, letters, show
from dacenv.problems.lookup import built_in, from_first_format
from dacenv.results.cases import UNKNOWN
from dacenv.results.measures import HITTING_TIMES, PHASES

if TYPE_CHECKING:
    from dacenv.results.result import Result

FORMAT_VERSION = 2

ADDED = {  # Since format 1.
    "measure": pl.String(),
    "terms": pl.String(),  # JSON.
    "wrappers": pl.List(pl.String),
    "content": pl.String(),  # Of the problem; null for a built-in one.
    "behaviour": pl.String(),  # Of the controller; null where its name and settings say all.
    "release": pl.String(),
    "part": pl.String(),  # Of an instance set. The terms hold it too.
    "scale": pl.List(pl.Float64),  # Without a target, the fitness at the levels 0 and ½.
    "best_string": pl.Binary(),  # Eight bits to a byte, the first in the lowest.
    "training_seed": pl.Int64(),  # Of a method's agent; null for any other controller.
}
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
        **ADDED,
    }
)


ARRAYS = {
    "seeds": "seed",
    "sizes": "n",
    "instances": "instance",
    "budgets": "budget",
    **{key: key for key in ("evaluations", "success", "auc", "best_fitness")},
}
IMPORTED = "ioh"  # The `env` of runs that other software made. They have no seeds of ours.


def _lists(shares: list[tuple[NDArray[Any], NDArray[np.int64]]]) -> pl.Series:
    """A list per run. Each result gives its values end to end, and how many each run has."""
    flat, lengths = _joined([own for own, _ in shares]), _joined([own for _, own in shares])
    if lengths[0] and np.all(lengths == lengths[0]):
        return pl.Series(flat.reshape(len(lengths), -1)).arr.to_list()
    values = pl.DataFrame({"run": np.repeat(np.arange(len(lengths)), lengths), "value": flat})
    lists = values.set_sorted("run").group_by("run", maintain_order=True).agg("value")["value"]
    lists = pl.concat([pl.Series([[]], dtype=lists.dtype), lists])
    return lists.gather(np.cumsum(lengths > 0) * (lengths > 0))


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _matrix_rows(matrix: NDArray[Any] | None, runs: int) -> tuple[NDArray[Any], NDArray[Any]]:
    matrix = np.empty((runs, 0)) if matrix is None else matrix
    present = ~np.isnan(matrix)
    return matrix.ravel() if present.all() else matrix[present], present.sum(axis=1)


def upgraded(frame: pl.DataFrame) -> pl.DataFrame:
    """A table of runs in the present format; it raises for anything else."""
    if not isinstance(frame, pl.DataFrame):
        raise InputError(f"Give a table of runs, as from dacenv.to_frame, not {show(frame)}.")
    first_format = "format_version" in frame.columns and (frame["format_version"] == 1).all()
    needed = [name for name in SCHEMA if not (first_format and name in ADDED)]
    if missing := [name for name in needed if name not in frame.columns]:
        raise InputError(f"This is no table of runs: it lacks {', '.join(missing)}.")
    if frame.is_empty():
        raise InputError("The table holds no runs.")
    if first_format:
        return _from_first_format(frame)
    if not (frame["format_version"] == FORMAT_VERSION).all():
        raise InputError(f"This dacenv reads only runs up to format version {FORMAT_VERSION}.")
    return frame


def _from_first_format(frame: pl.DataFrame) -> pl.DataFrame:
    """Only DSM had no targets then, and only two settings were terms."""

    def terms(settings: str) -> str:
        given = {key: json.loads(settings).get(key) for key in ("budget_set", "stop_on_miss")}
        if isinstance(given["budget_set"], str):
            given["budget_set"] = "log" * (letters(given["budget_set"]) == "log")
        return json.dumps({key: each for key, each in given.items() if each}, sort_keys=True)

    places = frame.select("problem", "n", "instance").unique().iter_rows()
    own = [name for name, *place in places if not built_in(from_first_format(name), *place)]
    is_ours = pl.col("env") != IMPORTED
    return frame.with_columns(
        measure=pl.when(pl.col("targets").list.len() > 0)
        .then(pl.lit(HITTING_TIMES.name))
        .otherwise(pl.lit(PHASES.name)),
        terms=pl.col("settings").replace(
            {each: terms(each) for each in frame["settings"].unique()}
        ),
        wrappers=pl.lit([], SCHEMA["wrappers"]),
        content=pl.when(pl.col("problem").is_in(own)).then(pl.lit(UNKNOWN)),
        behaviour=pl.lit(None, pl.String),
        part=pl.lit(None, pl.String),
        scale=pl.lit([], SCHEMA["scale"]),
        best_string=pl.lit(None, pl.Binary),
        training_seed=pl.lit(None, pl.Int64),
        release=pl.when(is_ours).then(pl.lit("0.1.0")),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )


def to_frame(results: "Result | Iterable[Result]", first_run: int = 0) -> pl.DataFrame:
    """One table of one or several results; each one's runs are numbered from `first_run`.

    So are those of each training seed of a method.
    """
    listed = results if isinstance(results, Iterable) else [results]
    return numbered_frame([(each, first_run) for each in listed])


def numbered_frame(numbered: "Sequence[tuple[Result, int]]") -> pl.DataFrame:
    """Each result comes with its first run's number. They share their calls of Polars."""
    alike = itertools.groupby(numbered, lambda each: _optional_columns(each[0]))
    frames = [_frame(list(own), optional) for optional, own in alike]
    return pl.concat([pl.DataFrame(schema=SCHEMA), *frames])


def _optional_columns(result: "Result") -> tuple[bool, bool, bool]:
    has_strings = result.packed_strings is not None and result.packed_strings.size > 0
    return result.improvements is not None, has_strings, result.training_seeds is not None


def _shared_by_runs(result: "Result") -> dict[str, Any]:
    return {
        "controller": result.controller,
        "env": result.env,
        "settings": json.dumps(result.settings, sort_keys=True),
        "format_version": FORMAT_VERSION,
        "measure": result.measure.name,
        "terms": json.dumps(result.terms, sort_keys=True),
        "wrappers": list(result.wrappers),
        "behaviour": result.behaviour,
        "release": result.release,
        "part": result.terms.get("part"),
        **dict.fromkeys(("improved_at", "improved_to", "best_string", "training_seed")),
    }


def _frame(numbered: list[tuple[Any, int]], optional: Sequence[bool]) -> pl.DataFrame:
    results, firsts = zip(*numbered, strict=True)

    def column(key: str) -> NDArray[Any]:
        return _joined([getattr(each, key) for each in results])

    def lists(key: str) -> pl.Series:
        return _lists([_matrix_rows(getattr(each, key), len(each)) for each in results])

    owners = np.repeat(np.arange(len(results), dtype=np.uint32), list(map(len, results)))
    contents = [np.full(len(e), None) if e.contents is None else e.contents for e in results]
    columns = {
        "problem": pl.Series(column("problems").tolist(), dtype=pl.String),
        "content": pl.Series(_joined(contents).tolist(), dtype=pl.String),
        **{name: column(key) for key, name in ARRAYS.items()},
        "targets": lists("targets"),
        "hitting_times": lists("hitting_times"),
        "scale": lists("scales"),
    }
    has_logs, has_strings, has_agents = optional
    if has_logs:
        logs = [log for each in results for log in each.improvements]
        joined, lengths = np.concatenate(logs), np.array([len(log) for log in logs])
        columns["improved_at"] = _lists([(joined["evaluation"], lengths)])
        columns["improved_to"] = _lists([(joined["fitness"], lengths)])
    if has_strings:
        columns["best_string"] = lists("packed_strings").cast(pl.Binary)
    if has_agents:
        columns["training_seed"] = column("training_seeds")
    constants = list(map(_shared_by_runs, results))
    # Repeating by index stores a long text once, however many runs there are.
    repeated = pl.DataFrame(constants, {key: SCHEMA[key] for key in constants[0]})[owners]
    counted = pl.int_range(pl.len()).over("owner", "training_seed")
    return (
        repeated.with_columns(pl.DataFrame(columns | {"owner": owners}))
        .with_columns(run=counted + pl.Series(np.array(firsts)[owners]))
        .select(SCHEMA.names())
        .cast(SCHEMA)
    )
