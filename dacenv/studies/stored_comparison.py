"""Comparing controllers with stored results and IOHprofiler data, like with like."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dacenv import limits
from dacenv.analysis import cells
from dacenv.analysis.result import Result
from dacenv.analysis.rows import IMPORTED
from dacenv.errors import InputError, show, whole_number
from dacenv.problems import StaticProblem
from dacenv.problems.lookup import as_list, dsm_problem, is_dynamic
from dacenv.problems.pbo import pbo_number
from dacenv.references import import_reference, is_reference
from dacenv.studies.comparison import contenders
from dacenv.studies.evaluation import Evaluation
from dacenv.studies.ioh_import import read_ioh
from dacenv.studies.store import load_results

# The settings on which the measures depend, but for the budget, which each row holds.
_TERMS = ("target", "targets", "budget_set", "minimise", "stop_on_miss")


class Contest(NamedTuple):
    """On one problem: what is still to run, and what was run before."""

    evaluations: list[Evaluation]
    stored: list[Result]


def contests(
    controllers: Sequence[Any],
    folders: Sequence[str],
    ioh_data: Sequence[str],
    env: str | None = None,
    with_references: bool | None = None,
    **settings: Any,
) -> list[Contest]:
    """One for each problem and size in the data, of those that `settings` select."""
    frames = [_selected(folder, settings) for folder in folders]
    like = pl.concat(frames) if frames else None
    frames += [read_ioh(path, like, **settings) for path in ioh_data]
    by_problem = defaultdict(list)
    for cell in cells.split_cells(pl.concat(frames)):
        by_problem[cell.case.problem, cell.case.n].append(cell)
    found = []
    for stored in by_problem.values():
        for cell in stored:
            _check_alike(stored[0], cell.controller, cell.case)
        wanted = len(controllers) + len(stored) < 2 if with_references is None else with_references
        found.append(_contest(stored, controllers, env, wanted, settings))
    return found


def _selected(folder: str, settings: dict[str, Any]) -> pl.DataFrame:
    rows = load_results(folder)
    for key in ("problem", "n", "instance"):
        if key in settings:
            wanted = [
                _name(each) if key == "problem" else whole_number(key, each, 0, limits.MAX_INSTANCE)
                for each in as_list(key, settings[key])
            ]
            held = rows[key].unique().sort().to_list()
            if (rows := rows.filter(pl.col(key).is_in(wanted))).is_empty():
                raise InputError(f"{folder} has no runs with {key} in {wanted}, but {show(held)}.")
    return rows


def _name(problem: Any) -> str:
    if is_reference(problem):
        own = import_reference(problem)
        return own.name if isinstance(own, StaticProblem) else str(problem).strip()
    return dsm_problem(problem).name if is_dynamic(problem) else f"F{pbo_number(problem)}"


def _contest(
    stored: list[cells.Cell],
    controllers: Sequence[Any],
    env: str | None,
    with_references: bool,
    given: dict[str, Any],
) -> Contest:
    evaluations = []
    if controllers or with_references or given.keys() & {"budget", *_TERMS}:
        settings = _settings_like(stored, given)
        probe = Evaluation.of("random", env, **settings)
        _check_alike(stored[0], "this command", _case_of(probe, stored[0].case))
        evaluations = contenders(controllers, env, with_references, **settings)
    taken, asked = {cell.controller for cell in stored}, len(controllers)
    evaluations[asked:] = [each for each in evaluations[asked:] if each.name not in taken]
    fresh = {each.name for each in evaluations}
    return Contest(
        evaluations,
        [
            replace(
                cell.result, controller=cell.controller + " (stored)" * (cell.controller in fresh)
            )
            for cell in stored
        ],
    )


def _settings_like(stored: list[cells.Cell], given: dict[str, Any]) -> dict[str, Any]:
    """The user's settings, completed by those under which `stored` was made."""
    case = stored[0].case
    model = min((cell.result for cell in stored), key=lambda result: result.env == IMPORTED)
    terms = {key: model.settings[key] for key in _TERMS if model.settings.get(key) is not None}
    if case.is_dsm and is_dynamic(case.problem):
        return terms | given | {"problem": case.problem}
    instances = sorted({each for cell in stored for each in cell.rows["instance"].to_list()})
    where = {"problem": case.problem, "n": case.n, "instance": instances}
    if not cells.builtin_problem(case.problem, case.n, instances[0]):
        # Importing what a stored file names would run a stranger's code.
        if len(as_list("problem", given.get("problem"))) > 1 or not is_reference(
            given.get("problem")
        ):
            raise InputError(
                f"The data is of a user's problem, {show(case.problem)}. To run controllers on it, "
                "give it as --problem module:name."
            )
        where = {"n": case.n}
    return {"budget": case.budget} | terms | given | where


def _case_of(evaluation: Evaluation, stored: cells.Case) -> cells.Case:
    task, settings = evaluation.task, evaluation.task.settings()
    problem = task.problems[0]
    targets = cells.raw_values(task.ladders[0], problem.name, problem.n, problem.instance)
    return stored._replace(
        budget=int(task.data.problems["budget"][0]),
        targets=tuple(targets.tolist()),
        budget_set=str(settings.get("budget_set", stored.budget_set)).lower(),
        stop_on_miss=bool(settings.get("stop_on_miss")),
    )


def _check_alike(first: cells.Cell, who: str, case: cells.Case) -> None:
    targets = first.case.targets
    if len(targets) == len(case.targets) and np.allclose(targets, case.targets, 1e-9, 1e-6):
        case = case._replace(targets=targets)
    for key, own, other in zip(case._fields, first.case, case, strict=True):
        if own != other:
            raise InputError(
                f"On {case.problem}, the stored runs of {first.controller} have {key} = "
                f"{show(own)} and those of {who} {show(other)}, so they do not compare."
            )
