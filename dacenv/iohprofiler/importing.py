"""IOHprofiler data of other algorithms, measured on dacenv's ladders and budgets."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv import limits
from dacenv.analysis.cells import by_case
from dacenv.errors import (
    InputError,
    as_list,
    check_keywords,
    fold,
    is_several,
    real_number,
    show,
    whole_number,
)
from dacenv.families.static.ladder import budget_set, ladder
from dacenv.families.static.task import StaticTask
from dacenv.iohprofiler.files import Index, Scenario, index_files, read_index, read_logs
from dacenv.notation import Duration
from dacenv.problems import lookup
from dacenv.problems.kinds.pbo import PBO_NUMBERS, PBOProblem
from dacenv.problems.static import TOLERANCE, StaticProblem
from dacenv.references import is_reference
from dacenv.results import estimates
from dacenv.results.cases import UNKNOWN
from dacenv.results.result import Result
from dacenv.results.rows import IMPORTED, to_frame
from dacenv.runtime.registry import all_settings

_MEASURE_SETTINGS = ("target", "targets", "budget", "budget_set")
_PROBLEM_SETTINGS = ("n", "instance", "target", "minimise")


@dataclass
class _Batch:
    """The logged runs of one algorithm on one function, size and instance."""

    index: Index
    n: int
    instance: int
    seeds: NDArray[np.int64]
    evaluations: NDArray[np.int64]
    logs: list[NDArray[Any]]


def is_ioh_data(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is an IOHprofiler index, or a folder with some below it."""
    return os.path.exists(path) and any(
        each.name.lower().startswith("iohprofiler") for each in index_files(Path(path))
    )


def _is_pbo(index: Index) -> bool:
    """Other suites use the same ids, so the name must agree too."""
    return index.maximization and PBO_NUMBERS.get(fold(index.function_name)) == index.function_id


def _problem_name(index: Index) -> str:
    return f"F{index.function_id}" if _is_pbo(index) else index.function_name


def _batches(path: Path, index: Index, scenario: Scenario) -> Iterator[_Batch]:
    logs = read_logs(path, index.sign, scenario)
    digest = hashlib.sha256(scenario.model_dump_json(exclude={"path"}).encode())
    for log in logs:
        digest.update(log.tobytes())
    # Negative, since no seed of ours replays them; from the content, so that a copy counts once.
    seeds = -1 - int.from_bytes(digest.digest()[:7]) - np.arange(len(logs))[::-1]
    runs = pl.DataFrame(
        [(run.instance, run.evals) for run in scenario.runs], ["instance", "evals"], orient="row"
    )
    for part in runs.with_row_index().partition_by("instance"):
        which = part["index"].to_numpy()
        yield _Batch(
            index,
            scenario.dimension,
            part["instance"][0],
            seeds[which],
            part["evals"].to_numpy(),
            [logs[i] for i in which],
        )


def _targets(batch: _Batch, problem: StaticProblem | None, given: dict[str, Any]) -> NDArray[Any]:
    target, targets = given.get("target"), given.get("targets", StaticTask.targets)
    if problem is not None:
        return problem.sign * ladder(problem, target, targets)[1]
    if not is_several(targets) and target is None:
        raise InputError(
            f"{show(batch.index.function_name)} is no PBO problem, so it has no ladder. Give its "
            "targets, or choose other functions with problem=."
        )
    listed = as_list("targets", targets if is_several(targets) else target, limits.MAX_TARGETS)
    sign = batch.index.sign
    return sign * np.sort([sign * real_number("Each target", each) for each in listed])


def _measured(batch: _Batch, problem: StaticProblem | None, given: dict[str, Any]) -> Result:
    """The runs as dacenv would have recorded them: each ends at the final target or the budget."""
    sign, count = batch.index.sign, len(batch.logs)
    targets, kind = _targets(batch, problem, given), given.get("budget_set", StaticTask.budget_set)
    default = (
        problem.budget
        if problem
        else max(run.evals for each in batch.index.scenarios for run in each.runs)
    )
    budget = Duration.of("budget", given.get("budget", default)).at(batch.n)
    scale, shift = (problem.scale, problem.shift) if isinstance(problem, PBOProblem) else (1, 0)
    times, logs = np.empty((count, len(targets))), []
    for run, raw in enumerate(batch.logs):
        log = raw[raw["evaluation"] <= budget]
        log["fitness"] = scale * log["fitness"] + shift
        places = np.searchsorted(sign * log["fitness"], sign * targets - TOLERANCE)
        times[run] = np.append(log["evaluation"], np.inf)[places]
        logs.append(log[: places[-1] + 1])
    is_linear = not len(budget_set(kind, budget))
    return Result(
        controller=batch.index.algorithm.name,
        env=IMPORTED,
        settings={
            "info": batch.index.algorithm.info,
            "minimise": sign < 0,
            "budget_set": np.asarray(kind).tolist(),
        },
        seeds=batch.seeds,
        problems=np.full(count, _problem_name(batch.index), object),
        sizes=np.full(count, batch.n),
        instances=np.full(count, batch.instance),
        budgets=np.full(count, budget),
        evaluations=np.minimum(times[:, -1], batch.evaluations).clip(max=budget).astype(np.int64),
        success=np.isfinite(times[:, -1]),
        auc=estimates.auc(times, budget, budget_set(kind, budget)),
        best_fitness=np.array([log["fitness"][-1] if len(log) else -sign * np.inf for log in logs]),
        targets=np.tile(targets, (count, 1)),
        hitting_times=times,
        improvements=logs,
        terms={} if is_linear else {"budget_set": np.asarray(kind).tolist()},
        contents=np.full(count, problem.content if problem else given.get("content", UNKNOWN)),
        release=None,
    )


def _borrowed(like: pl.DataFrame | None) -> dict[tuple[str, int], list[dict[str, Any]]]:
    """By problem and size, the raw targets, budget and budget set of each case in `like`."""
    found: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for cells in by_case(like).values() if like is not None else ():
        cell = next(iter(cells.values()))
        case, runs = cell.case, cell.result
        found.setdefault((case.problem, case.n), []).append(
            {
                "targets": case.raw(runs.targets[0], int(runs.instances[0])),
                "content": case.content,
                "budget": case.budget,
                "budget_set": runs.settings.get("budget_set", StaticTask.budget_set),
            }
        )
    return found


def _results(batch: _Batch, own: Any, given: dict[str, Any], borrowed: Any) -> Iterator[Result]:
    name = _problem_name(batch.index)
    problem = lookup.built_in(name, batch.n, batch.instance) if _is_pbo(batch.index) else None
    scale, shift = (problem.scale, problem.shift) if problem else (1, 0)
    for theirs in borrowed.get((name, batch.n), [{}]):
        ours = {key: value for key, value in theirs.items() if key != "targets"}
        if theirs and not given.keys() & {"target", "targets"}:
            ours["targets"] = scale * theirs["targets"] + shift
        yield _measured(batch, problem or own, ours | given)


def _wanted_problems(settings: dict[str, Any]) -> dict[str, StaticProblem | None]:
    """The names that `problem` asks for; for a user's own problem, with its object."""
    wanted: dict[str, StaticProblem | None] = {}
    for each in as_list("problem", settings["problem"]) if "problem" in settings else ():
        if callable(each) or is_reference(each):
            problem = lookup.problem(each, **{key: settings.get(key) for key in _PROBLEM_SETTINGS})
            wanted[fold(problem.name)] = problem
        else:
            number = PBO_NUMBERS.get(name := fold(str(each)))
            wanted[f"f{number}" if number else name] = None
    return wanted


def read_ioh(
    path: str | os.PathLike[str], like: pl.DataFrame | None = None, **settings: Any
) -> pl.DataFrame:
    """A row per run that `ioh.logger.Analyzer` logged in the folder or index `path`.

    `problem`, `n` and `instance` select runs. `target`, `targets`, `budget` and `budget_set` are
    the environments'; those not given come from the rows `like`, or else are the defaults.
    """
    check_keywords("read_ioh", settings, all_settings())
    settings = {key: value for key, value in settings.items() if value is not None}
    given = {key: settings[key] for key in _MEASURE_SETTINGS if key in settings}
    sizes, instances = (
        [whole_number(key, each, 0, limits.MAX_INSTANCE) for each in as_list(key, settings[key])]
        if key in settings
        else []
        for key in ("n", "instance")
    )
    if not (files := index_files(Path(path))):
        raise InputError(f"{path} holds no IOHprofiler_*.json file.")
    wanted, borrowed, held = _wanted_problems(settings), _borrowed(like), set()
    results: list[Result] = []
    for file in files:
        index = read_index(file)
        name = _problem_name(index)
        for scenario in (each for each in index.scenarios if each.runs):
            held.add(f"{name} at n = {scenario.dimension}")
            if (wanted and fold(name) not in wanted) or (sizes and scenario.dimension not in sizes):
                continue
            for batch in _batches(file, index, scenario):
                if not instances or batch.instance in instances:
                    results += _results(batch, wanted.get(fold(name)), given, borrowed)
    if not results:
        raise InputError(
            f"{path} has no runs of this problem, n and instance. It holds: {show(sorted(held))}."
        )
    frame = to_frame(results)
    if early := len(frame.filter(~pl.col("success") & (pl.col("evaluations") < pl.col("budget")))):
        warnings.warn(
            f"{early:,} runs in {path} end before both the target and the budget. They count as "
            "failed, which understates their AUC. For a fair comparison give their own budget.",
            stacklevel=2,
        )
    return frame.with_columns(
        run=pl.int_range(pl.len()).over("controller", "problem", "n", "instance", "budget")
    )
