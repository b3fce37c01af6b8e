"""Parsing a `.dat` file: per run, a header and a line for each logged evaluation."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.errors import InputError, show

Columns: TypeAlias = dict[str, NDArray[np.float64]]

_HEADER = re.compile(r'\s*(?:evaluations\s|"function evaluation")', re.IGNORECASE)
_OLDER = {
    "function evaluation": "evaluations",
    "current f(x)": "raw_y",
    "best-so-far f(x)": "raw_y_best",
    "best af(x)+b": "older_best",  # After the instance's scale and shift.
}
_USED = (*_OLDER.values(), "current_y", "transformed_y", "penalty", "violation")


def _places(header: str, listed: list[str]) -> dict[str, int]:
    """Where the columns are. A name may hold spaces, so only the index's list tells them apart."""
    header = header.lower()
    words, names = header.split(), [name.lower() for name in listed]
    if words[0].startswith('"'):
        names = [_OLDER.get(name, "") for name in re.findall('"(.*?)"', header)]
    elif not names or words[: len(spelled := " ".join(names).split())] != spelled:
        names = words
    return {name: names.index(name) for name in _USED if name in names}


def _table(lines: list[str], places: dict[str, int]) -> NDArray[np.float64] | None:
    try:
        table = np.loadtxt(lines, usecols=list(places.values()), ndmin=2, comments=None).T
    except ValueError:
        return None
    at = table[0]
    is_sound = 1 <= at[0] <= at[-1] <= limits.MAX_BUDGET and (at[1:] >= at[:-1]).all()
    return table if is_sound and (at == at.round()).all() else None


def read_columns(path: Path, file: IO[str], listed: list[str]) -> Iterator[Columns]:
    """Per run, those of its columns that bear on fitness."""
    places: dict[str, int] = {}
    passed = 0
    for header, group in itertools.groupby(file, _HEADER.match):
        lines = list(group)
        if header:
            places = _places(lines[0], listed)
        elif any(map(str.strip, lines)):
            has_header = {"evaluations", "raw_y"} <= places.keys()
            if not has_header or (table := _table(lines, places)) is None:
                # Halving finds the first bad line without a second, slower parser.
                good = next(place for place, line in enumerate(lines) if line.strip())
                bad = len(lines) if has_header else good + 1
                while (middle := (good + bad) // 2) > good:
                    is_bad = _table(lines[:middle], places) is None
                    good, bad = (good, middle) if is_bad else (middle, bad)
                expected = "an evaluation, in rising order, and its fitness"
                raise InputError(
                    f"{path}, line {passed + bad}: expected "
                    f"{expected if has_header else 'the header `evaluations raw_y`'}, "
                    f"not {show(lines[bad - 1].strip())}."
                )
            yield dict(zip(places, table, strict=True))
        passed += len(lines)
