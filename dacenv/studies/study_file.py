"""Study files, checked in full and turned into cells."""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, create_model

from dacenv.algorithms import PORTFOLIO
from dacenv.baselines.controller import Controller
from dacenv.envs.registry import SETTINGS, TASKS
from dacenv.errors import InputError, fold, show
from dacenv.problems.catalogue import CATALOGUE
from dacenv.problems.lookup import as_list, is_dynamic
from dacenv.studies.cells import Cell
from dacenv.studies.controllers import find_controller
from dacenv.studies.evaluation import Evaluation
from dacenv.studies.ledger import ConflictError, Ledger
from dacenv.toml_files import Location, load_toml, place

MAX_CELLS = 250_000

_AXES = ("controller", "problem", "n", "instance")
_SYNONYMS = {
    "controllers": "controller",
    "problems": "problem",
    "sizes": "n",
    "size": "n",
    "instances": "instance",
    "minimize": "minimise",
}
_OWN_KEYS = ("controller", "env", "runs", "seed", "log_improvements", "label")
_GROUPS: dict[tuple[str, str], list[Any]] = {
    ("controller", "portfolio"): list(PORTFOLIO),
    ("problem", "all"): [f"F{number}" for number in CATALOGUE],
}
# By whether the problem is dynamic, the settings that only the other kind of problem has.
_FOREIGN = {
    dynamic: {*SETTINGS, *["log_improvements"] * dynamic}
    - {field.name for task in TASKS.values() if dynamic == task.DYNAMIC for field in fields(task)}
    for dynamic in (False, True)
}

# The values are checked by what they are for, which knows the valid ones.
_KEYS: dict[str, Any] = dict.fromkeys([*_SYNONYMS, *_OWN_KEYS, *SETTINGS], (Any, None))
_Table: Any = create_model("Table", __config__=ConfigDict(extra="forbid"), **_KEYS)
_TABLES: dict[str, Any] = dict.fromkeys(("experiments", "experiment"), (list[_Table], []))
_File = create_model("File", __base__=_Table, **_TABLES)


def read_study(path: str | os.PathLike[str]) -> list[Cell]:
    """The cells of a study file. One that is asked for twice is made once."""
    path = Path(path)
    file = load_toml(path, _File)
    top = _Experiment(path, (), {}, {}).overridden(file, ())
    experiments = [
        top.overridden(table, (key, index))
        for key in _TABLES
        for index, table in enumerate(getattr(file, key))
    ] or [top]
    axes = [each.axes() for each in experiments]
    if (count := sum(math.prod(map(len, each)) for each in axes)) > MAX_CELLS:
        raise InputError(
            f"{path} has {count:,} combinations of controller, problem, n and instance; "
            f"the limit is {MAX_CELLS:,}. Split it into several studies."
        )
    mixed = len({is_dynamic(problem) for each in axes for problem in each[1]}) > 1
    ledger, cells = Ledger(), dict[Any, Cell]()
    for experiment, own_axes in zip(experiments, axes, strict=True):
        for cell in experiment.cells(own_axes, mixed):
            try:
                ledger.admit(cell.identity)
            except ConflictError as error:
                raise experiment.error(
                    None,
                    f"the study already has {error}. Controllers on one problem share its budget "
                    "and targets; one controller with other settings needs a `label`.",
                ) from error
            if cell.runs > getattr(cells.get(cell.identity.key), "runs", 0):
                cells[cell.identity.key] = cell
    return list(cells.values())


@dataclass(frozen=True)
class _Experiment:
    path: Path
    location: Location
    values: dict[str, Any]
    locations: dict[str, Location]

    def overridden(self, table: Any, location: Location) -> "_Experiment":
        values, locations = {}, dict[str, Location]()
        for written in (key for key in _KEYS if key in table.model_fields_set):
            if (key := _SYNONYMS.get(written, written)) in values:
                where = place(self.path, (*location, written))
                raise InputError(f"{where}: {written} repeats {locations[key][-1]}.")
            values[key], locations[key] = getattr(table, written), (*location, written)
        return _Experiment(self.path, location, self.values | values, self.locations | locations)

    def error(self, key: str | None, message: object) -> InputError:
        location = self.locations.get(key or "", self.location)
        return InputError(f"{place(self.path, location)}: {message}")

    def axes(self) -> list[list[Any]]:
        """The controllers, problems, sizes and instances; None stands for a problem's default."""
        axes = []
        for key in _AXES:
            if key in _AXES[:2] and key not in self.values:
                raise self.error(None, f"the key '{key}s' is missing.")
            try:
                given = as_list(str(self.locations.get(key, [key])[-1]), self.values.get(key))
                if nested := [each for each in given if isinstance(each, list | dict)]:
                    raise InputError(f"Each {key} is a name or a number, not {show(nested[0])}.")
                axis = [
                    one for each in given for one in _GROUPS.get((key, fold(str(each))), [each])
                ]
                axes.append(list(map(find_controller, axis)) if key == "controller" else axis)
            except InputError as error:
                raise self.error(key, error) from error
        return axes

    def cells(self, axes: list[list[Any]], study_is_mixed: bool) -> Iterator[Cell]:
        mixed = len(set(map(is_dynamic, axes[1]))) > 1
        # A setting that covers both kinds of problem goes to the kind that has it.
        optional = {key for key, at in self.locations.items() if mixed or len(at) == 1}
        others = {key: value for key, value in self.values.items() if key not in _AXES}
        points = []
        for point in itertools.product(*axes[1:]):
            skipped = optional & _FOREIGN[is_dynamic(point[0])] if study_is_mixed else ()
            pairs = [*zip(_AXES[1:], point, strict=True), *others.items()]
            points.append(
                {key: each for key, each in pairs if each is not None and key not in skipped}
            )
        for controller, given in itertools.product(axes[0], points):
            try:
                cell = _cell(controller, **given)
            except InputError as error:
                raise self.error(_culprit(controller, given, error), error) from error
            given["problem"] = cell.keywords["problem"]  # A user's function is sampled only once.
            yield cell


def _cell(
    controller: Controller,
    runs: Any = 100,
    seed: Any = 0,
    log_improvements: Any = None,
    label: Any = None,
    **settings: Any,
) -> Cell:
    evaluation = Evaluation.of(controller, **settings)
    if label is not None:
        if not isinstance(label, str) or not label.strip() or set(label) & set("[]\n"):
            raise InputError(f"A label is a line of text without [ or ], not {show(label)}.")
        evaluation = replace(evaluation, name=f"{evaluation.name} [{label.strip()}]")
    return Cell.of(evaluation, runs, seed, log_improvements)


def _culprit(controller: Controller, given: dict[str, Any], error: InputError) -> str:
    """The key to blame: giving the keys one by one, the first that brings this error about."""
    for count, key in enumerate(["controller", *given]):
        try:
            _cell(controller, **dict(itertools.islice(given.items(), count)))
        except InputError as other:
            if str(other) == str(error):
                return key
    return "controller"
