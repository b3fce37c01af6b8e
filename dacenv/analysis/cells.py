"""Sorting rows into cases, on which runs compare, and cells, whose runs may be pooled."""

import functools
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv.analysis import measures
from dacenv.analysis.result import Result
from dacenv.analysis.rows import as_result, check_rows
from dacenv.errors import InputError, one_of, show
from dacenv.problems import PBOProblem, pbo

# What the case accounts for, or what changes no outcome. Other settings belong to the controller.
_NOT_THE_CONTROLLERS = {
    *("problem", "n", "instance", "minimise", "target", "targets", "budget", "budget_set"),
    *("stop_on_miss", "reward"),
}
_LADDER_DECIMALS = 6


class Case(NamedTuple):
    """A problem and all that its measures depend on."""

    problem: str
    n: int
    budget: int
    targets: tuple[float, ...]  # Before an instance's scale and shift. Empty on DSM.
    budget_set: str
    stop_on_miss: bool

    @property
    def is_dsm(self) -> bool:
        return not self.targets


@dataclass(eq=False)
class Cell:
    """The runs of one controller on one case, by seed. Its two names are unique in its table."""

    case: Case
    case_name: str
    controller: str
    rows: pl.DataFrame

    @functools.cached_property
    def result(self) -> Result:
        return as_result(self.rows, logs=False)

    def resampled(self, totals: NDArray[Any], counts: Any = 1) -> NDArray[np.float64]:
        """Bootstrap figures. Cells that share their seeds are resampled in step, others apart."""
        return measures.resampled_ratios(totals, counts, zlib.crc32(self.result.seeds.tobytes()))


Runs: TypeAlias = pl.DataFrame | list[Cell]  # A table of runs, or what `split_cells` made of it.


@functools.lru_cache(maxsize=4096)
def builtin_problem(name: str, n: int, instance: int) -> PBOProblem | None:
    """The PBO problem that a row names; None for DSM and for users' own problems."""
    try:
        return pbo(name, n, instance) if re.fullmatch(r"F\d+", name) else None
    except InputError:
        return None


def raw_values(values: Any, problem: str, n: int, instance: int) -> NDArray[np.float64]:
    """Fitness values as they are before the scale and shift of a PBO instance."""
    found = builtin_problem(problem, n, instance)
    return (np.asarray(values) - found.shift) / found.scale if found else np.asarray(values)


def _case(row: Mapping[str, Any], settings: Mapping[str, Any]) -> Case:
    targets = raw_values(row["targets"], row["problem"], row["n"], row["instance"])
    if builtin_problem(row["problem"], row["n"], row["instance"]):
        targets = targets.round(_LADDER_DECIMALS)
    return Case(
        row["problem"],
        row["n"],
        row["budget"],
        tuple(targets.tolist()),
        str(settings.get("budget_set", "linear")).lower(),
        bool(settings.get("stop_on_miss")),
    )


def _distinct_names(name: str, traits: Sequence[Mapping[str, Any]]) -> list[str]:
    """`name` for each of several things, with the traits that tell them apart."""
    if len(traits) == 1:
        return [name]
    keys = ["env"] if len({each.get("env") for each in traits}) == len(traits) else None
    keys = keys or sorted({key for each in traits for key in each})
    keys = [key for key in keys if len({str(each.get(key)) for each in traits}) > 1]
    notes = [", ".join(f"{key}={each[key]}" for key in keys if key in each) for each in traits]
    if len(set(notes)) < len(notes) or max(map(len, notes)) > 60:
        notes = [f"variant {index + 1}" for index in range(len(traits))]
    return [f"{name} [{note}]" for note in notes]


def _case_names(cases: Sequence[Case]) -> dict[Case, str]:
    sizes_differ = len({case.n for case in cases if not case.is_dsm}) > 1
    namesakes = defaultdict(list)
    for case in cases:
        size = f" n={case.n}" if sizes_differ and not case.is_dsm else ""
        namesakes[case.problem + size].append(case)
    names: dict[Case, str] = {}
    for name, same in namesakes.items():
        traits = [
            case._asdict()
            | {"targets": len(case.targets), "target": case.targets[-1:] and case.targets[-1]}
            for case in same
        ]
        names.update(zip(same, _distinct_names(name, traits), strict=True))
    return names


def _natural(case: Case) -> Any:
    """Sorts F2 before F10, and DSM last."""
    return case.is_dsm, re.sub(r"\d+", lambda digits: digits[0].zfill(9), case.problem), case


def _once_each(rows: pl.DataFrame, controller: str) -> pl.DataFrame:
    """`rows` by seed, without runs that were given twice and would only narrow the intervals."""
    seeds = rows["seed"]
    if seeds.n_unique() < len(rows):
        rows = rows.unique(["instance", "seed", "evaluations", "auc"], maintain_order=True)
        if rows.select("instance", "seed").is_duplicated().any():
            raise InputError(
                f"Two controllers named {show(controller)} differ on {rows['problem'][0]} "
                "under the same settings and seed. Rename one, or report them apart."
            )
    return rows.sort("seed", "instance")


def split_cells(runs: Runs) -> list[Cell]:
    """The cells of a table, by case and then in the controllers' order of appearance."""
    if isinstance(runs, list) and all(isinstance(each, Cell) for each in runs):
        return runs
    check_rows(runs)  # type: ignore[arg-type]
    assert isinstance(runs, pl.DataFrame)
    runs = runs.rechunk()  # Or each cell's gather would do it again.
    keys = ["controller", "problem", "n", "instance", "budget", "env", "settings", "targets"]
    blocks = runs.select(keys).with_row_index().group_by(keys, maintain_order=True).agg("index")
    found: dict[Hashable, dict[str, list[pl.Series]]] = defaultdict(lambda: defaultdict(list))
    for row, index in zip(blocks.drop("index").iter_rows(named=True), blocks["index"], strict=True):
        settings = json.loads(row["settings"])
        own = {key: value for key, value in settings.items() if key not in _NOT_THE_CONTROLLERS}
        variant = json.dumps(own | {"env": row["env"].removeprefix("dacenv/")}, sort_keys=True)
        found[_case(row, settings), row["controller"]][variant].append(index)
    pairs: list[Any] = list(found)
    names = _case_names(sorted({case for case, _ in pairs}, key=_natural))
    cells = []
    for case, controller in pairs:
        variants = found[case, controller]
        labels = _distinct_names(controller, [json.loads(each) for each in variants])
        for label, indices in zip(labels, variants.values(), strict=True):
            rows = _once_each(runs[pl.concat(indices)], controller)
            cells.append(Cell(case, names[case], label, rows))
    order = {case: place for place, case in enumerate(names)}
    return sorted(cells, key=lambda cell: order[cell.case])


def by_case(runs: Runs) -> dict[str, dict[str, Cell]]:
    """The cells by their case's name, then by controller."""
    table: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in split_cells(runs):
        table[cell.case_name][cell.controller] = cell
    return dict(table)


def by_controller(runs: Runs) -> dict[str, list[Cell]]:
    table = defaultdict(list)
    for cell in split_cells(runs):
        table[cell.controller].append(cell)
    return dict(table)


def find_baseline(runs: Runs, given: str | None = None) -> str:
    """The controller that `given` spells.

    By default, among those that ran most cases: `best-static`, or else the one that succeeded on
    most of them, with mean AUC to break ties.
    """
    controllers = by_controller(runs)
    if given is not None:
        return given if given in controllers else one_of("controller", given, controllers)

    def merit(name: str) -> Any:
        results = [cell.result for cell in controllers[name]]
        solved = sum(each.success.any() for each in results)
        return len(results), name == "best-static", solved, sum(each.auc.mean() for each in results)

    return max(controllers, key=merit)
