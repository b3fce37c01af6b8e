"""Users' mistakes, and the checks that find them."""

import contextlib
import difflib
import importlib
import math
import numbers
import reprlib
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from dacenv import limits


class InputError(ValueError):
    """A mistake in what the user asked for. The command line prints it without a traceback."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = list(keys)  # The settings that may be at fault, the likeliest first.


class NotApplicableError(InputError):
    """A sound controller that is not made for this problem or these settings."""


class KeywordError(InputError, TypeError):
    """A keyword that does not exist."""


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 120
show = _brief.repr


@contextlib.contextmanager
def about(*keys: str) -> Iterator[None]:
    """Blames these settings for a mistake within, so that a file's message can name their line."""
    try:
        yield
    except InputError as error:
        error.keys += keys
        raise


def fold(name: str) -> str:
    """`name` without the letter case and spaces, which never matter."""
    return "".join(name.split()).casefold()


def letters(name: str) -> str:
    """`name` folded, and without the `-` and `_` that may stand for spaces."""
    return fold(name).replace("-", "").replace("_", "")


def suggest(given: object, valid: Iterable[str], otherwise: str = "") -> str:
    """A sentence with the nearest valid name. If none is near: `otherwise`, or all of them."""
    names = {fold(name): name for name in valid}
    near = difflib.get_close_matches(fold(str(given))[:100], names, n=1, cutoff=0.5)
    if near:
        return f"Did you mean {names[near[0]]!r}?"
    return otherwise or f"Use: {', '.join(names.values())}."


def one_of(what: str, given: object, valid: Iterable[str]) -> str:
    """The member of `valid` that `given` spells."""
    if type(given) is str and given in (valid := list(valid)):
        return given
    names = {letters(name): name for name in valid}
    if isinstance(given, str) and (key := letters(given)) in names:
        return names[key]
    raise InputError(f"Unknown {what} {show(given)}. {suggest(given, names.values())}", what)


def check_keywords(owner: str, given: Iterable[str], valid: Iterable[str]) -> None:
    valid = list(valid)
    for keyword in given:
        if keyword not in valid:
            hint = suggest(keyword, valid)
            raise KeywordError(f"{owner} has no setting {show(keyword)}. {hint}", keyword)


def _is_number(given: object) -> bool:
    return isinstance(given, numbers.Real) and not isinstance(given, bool)


def whole_number(what: str, given: Any, low: int, high: int) -> int:
    """`given` as an int in low…high. A float such as 5e5 passes if it is whole."""
    if not _is_number(given) or not low <= given <= high or given != int(given):
        raise InputError(
            f"{what} must be a whole number from {low:,} to {high:,}, not {show(given)}.", what
        )
    return int(given)


def real_number(
    what: str, given: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """`given` as a finite float in [low, high], or in (low, high] if it must be `above` low."""
    given = given.item() if isinstance(given, np.floating) else given  # 1e300 overflows a float32.
    if not _is_number(given) or not abs(given) < 1e300:
        raise InputError(f"{what} must be a finite number, not {show(given)}.", what)
    if not low <= float(given) <= high or (above and given == low):
        raise InputError(
            f"{what} must lie in {'(' if above else '['}{low:g}, {high:g}], not {given}.", what
        )
    return float(given)


def flag(what: str, given: Any) -> bool:
    if not isinstance(given, int | np.bool_) or given not in (True, False):
        raise InputError(f"{what} must be true or false, not {show(given)}.", what)
    return bool(given)


def is_several(given: Any) -> bool:
    # Named tuples, such as a rate, are single values.
    return given.ndim > 0 if isinstance(given, np.ndarray) else type(given) in (list, tuple, range)


def as_list(what: str, given: Any, limit: int = limits.MAX_PROBLEMS) -> list[Any]:
    """One value or several, as a list."""
    values = given[: limit + 1] if is_several(given) else [given]
    if not 0 < len(values) <= limit:
        count = "more" if len(values) else "none"
        raise InputError(f"{what} must hold from 1 to {limit:,} values, not {count}.", what)
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the {extra!r} extra. "
            f'In a clone of dacenv, run: pip install ".[{extra}]"'
        ) from error
