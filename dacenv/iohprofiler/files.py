"""Parsing what `ioh.logger.Analyzer` writes: a JSON index per function, a `.dat` per dimension."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from dacenv import limits
from dacenv.engine.episode import IMPROVEMENT
from dacenv.errors import InputError, show
from dacenv.files import read_bytes

_Evaluation = Annotated[int, Field(ge=1, le=limits.MAX_BUDGET)]
_Name = Annotated[str, Field(min_length=1, max_length=1000)]
_PRINTED_PRECISION = 1e-9


class Best(BaseModel):
    y: float


class Run(BaseModel):
    instance: Annotated[int, Field(ge=0, le=limits.MAX_INSTANCE)]
    evals: _Evaluation
    best: Best


class Scenario(BaseModel):
    dimension: Annotated[int, Field(ge=1, le=limits.MAX_N)]
    path: Annotated[str, Field(pattern=r"^[^\x00]{1,1000}$")]
    runs: list[Run]


class Algorithm(BaseModel):
    name: _Name
    info: str = ""


class Index(BaseModel):
    function_id: int
    function_name: _Name
    maximization: bool
    algorithm: Algorithm
    scenarios: list[Scenario]

    @property
    def sign(self) -> int:
        return 1 if self.maximization else -1


def index_files(path: Path) -> list[Path]:
    """`path` if it is an index, or else the indexes anywhere below it."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".json" else []
    found = path.rglob("[Ii][Oo][Hh]*") if path.is_dir() else ()
    return sorted(each for each in found if each.suffix.lower() == ".json" and each.is_file())


def read_index(path: Path) -> Index:
    try:
        return Index.model_validate_json(read_bytes(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        hint = "" if place else " (ioh does not escape quotes and backslashes in names.)"
        raise InputError(
            f"{path} is no IOHprofiler index: {place}{': ' * bool(place)}{first['msg']}.{hint}"
        ) from error


def _blocks(path: Path, sign: int) -> Iterator[tuple[list[tuple[int, float]], int]]:
    """Per run of a `.dat` file, its improvements and the evaluation on its last line."""
    header: list[str] = []
    records: list[tuple[int, float]] = []
    column, last, best = 0, 0, -math.inf
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not (fields := line.lower().split()):
                continue
            if fields[0] == "evaluations" and "raw_y" in fields:
                if header:
                    yield records, last
                header, column, records, last, best = (
                    fields,
                    fields.index("raw_y"),
                    [],
                    0,
                    -math.inf,
                )
                continue
            try:
                evaluation, fitness = int(fields[0]), float(fields[column])
            except (ValueError, IndexError):
                evaluation, fitness = 0, 0.0
            if len(fields) != len(header) or not max(last, 1) <= evaluation <= limits.MAX_BUDGET:
                expected = "an evaluation, in rising order, and a number for each other column"
                raise InputError(
                    f"{path}, line {number}: expected "
                    f"{expected if header else 'the header `evaluations raw_y`'}, "
                    f"not {show(line.strip())}."
                )
            last = evaluation
            if sign * fitness > best:
                best = sign * fitness
                records.append((evaluation, fitness))
    if header:
        yield records, last


def read_logs(index_path: Path, sign: int, scenario: Scenario) -> list[NDArray[Any]]:
    """Each run's improvements in raw fitness, checked against what the index says of the run."""
    folder = index_path.parent.resolve()
    try:
        path = (folder / scenario.path.replace("\\", "/")).resolve()
        if not path.is_relative_to(folder) or not path.is_file():
            raise InputError(f"{index_path} names {show(scenario.path)}, no file in its folder.")
        blocks = list(_blocks(path, sign))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{index_path}: cannot read {show(scenario.path)}: {error}") from error
    if len(blocks) != len(scenario.runs):
        raise InputError(
            f"{path} holds {len(blocks):,} runs, but {index_path.name} lists "
            f"{len(scenario.runs):,}. Was the logger closed, and the file copied whole?"
        )
    for number, (run, (records, last)) in enumerate(zip(scenario.runs, blocks, strict=True), 1):
        best = records[-1][1] if records else math.nan
        agrees = math.isclose(best, run.best.y, abs_tol=_PRINTED_PRECISION)
        if last > run.evals or not agrees:
            raise InputError(
                f"{path}, run {number}: the log has best fitness {best:g} in {last:,} evaluations, "
                f"its index {run.best.y:g} in {run.evals:,}. Every improvement must be logged."
            )
    return [np.array(records, IMPROVEMENT) for records, _ in blocks]
