"""`replay`: a stored run, made again."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dacenv.analysis.result import Result
from dacenv.analysis.rows import IMPORTED, SCHEMA
from dacenv.envs.registry import TASKS
from dacenv.errors import InputError, show
from dacenv.problems.lookup import as_list
from dacenv.references import is_reference
from dacenv.studies.evaluation import Evaluation

_LABEL = re.compile(r" (\[[^][]*\]|\(\d+\))$")  # What a study or `compare` adds to a name.


def replay(
    row: Mapping[str, Any] | pl.DataFrame, *, controller: Any = None, problem: Any = None
) -> Result:
    """Make the run of `row` again, with its improvements; raise if it comes out otherwise.

    Stored results never choose code to import, so pass your own `controller` or `problem` again.
    """
    row = _checked(row)
    settings = json.loads(row["settings"])
    if controller is None:
        controller = _LABEL.sub("", row["controller"])
        _refuse_code("controller", controller)
    if problem is None:
        for each in as_list("problem", settings["problem"]):
            _refuse_code("problem", each)
    else:
        settings["problem"] = problem
    evaluation = replace(Evaluation.of(controller, row["env"], **settings), name=row["controller"])
    seeds = np.array([row["seed"]], np.int64)
    result = evaluation.run(seeds, log_improvements=not evaluation.task.DYNAMIC)
    times = result.hitting_times[0]
    made = result.evaluations[0], result.best_fitness[0], times[~np.isnan(times)].tolist()
    if made != (row["evaluations"], row["best_fitness"], list(row["hitting_times"])):
        raise InputError(
            f"This run of {row['controller']} on {row['problem']} does not come out as stored. The "
            "controller or the problem has changed since, or draws random numbers of its own."
        )
    return result


def _checked(row: Any) -> Mapping[str, Any]:
    if isinstance(row, pl.DataFrame) and len(row) == 1:
        row = row.row(0, named=True)
    if not isinstance(row, Mapping) or not row.keys() >= set(SCHEMA):
        raise InputError("replay takes one whole row, such as results.row(0, named=True).")
    if row["env"] == IMPORTED:
        raise InputError("Other software made this run, so dacenv cannot replay it.")
    if row["env"] not in TASKS:
        raise InputError(
            f"This run was made on {show(row['env'])}; this release has {', '.join(TASKS)}."
        )
    return row


def _refuse_code(what: str, name: Any) -> None:
    if is_reference(name):
        raise InputError(
            f"The {what} of this run is the code {show(name)}, which stored results may not "
            f"import. If you trust it, call replay(row, {what}={show(name)})."
        )
