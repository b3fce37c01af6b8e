"""TOML files that users write, checked against a pydantic model. Errors name the line."""

import contextlib
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from dacenv.errors import InputError, show, suggest
from dacenv.files import read_bytes

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[str | int]  # Keys and list indices, from the top of the file.

_LINE = re.compile(r"""\s*(?P<brackets>\[{0,2})(?P<keys>[\w"'. -]+)(?P<end>[]=])""")


def load_toml(path: str | os.PathLike[str], model: type[Model]) -> Model:
    """Letter case in keys does not matter, and `-` or a space stands for `_`."""
    path = Path(path)
    try:
        content = _with_plain_keys(path, tomllib.loads(_text(path)), ())
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the former says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{place(path, first['loc'])}: {_complaint(model, first)}") from error


@contextlib.contextmanager
def placed(
    path: Path, locations: Mapping[str, Location], otherwise: Location = ()
) -> Iterator[None]:
    """Starts the message of a mistake with the line of the first key that it blames."""
    try:
        yield
    except InputError as error:
        location = next((locations[key] for key in error.keys if key in locations), otherwise)
        raise InputError(f"{place(path, location)}: {error}") from error


def place(path: Path, location: Location) -> str:
    """`FILE, line N` for the line that sets `location`, or else the table around it."""
    table: list[str | int] = []
    entries: Counter[tuple[str | int, ...]] = Counter()
    found, depth = str(path), 0
    for number, line in enumerate(_text(path).split("\n"), 1):
        match = _LINE.match(line[:1000])
        if not match or bool(match["brackets"]) != (match["end"] == "]"):
            continue
        keys: list[str | int] = [] if match["brackets"] else [*table]
        *outer, last = (_plain_key(key.strip(" \"'")) for key in match["keys"].split("."))
        for key in outer:
            keys.append(key)
            keys += [count - 1] if (count := entries[tuple(keys)]) else []
        keys.append(last)
        if match["brackets"] == "[[":
            entries[tuple(keys)] += 1
            keys.append(entries[tuple(keys)] - 1)
        table = keys if match["brackets"] else table
        if len(keys) > depth and keys == list(location[: len(keys)]):
            found, depth = f"{path}, line {number}", len(keys)
    return found


def _text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from error


def _plain_key(key: str) -> str:
    return "_".join(key.casefold().replace("-", " ").split())


def _with_plain_keys(path: Path, value: Any, location: Location) -> Any:
    if isinstance(value, list):
        return [_with_plain_keys(path, each, (*location, i)) for i, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    plain = {}
    for written, each in value.items():
        inner = (*location, key := _plain_key(written))
        if key in plain:
            raise InputError(f"{place(path, inner)}: the key {show(key)} is given twice.")
        plain[key] = _with_plain_keys(path, each, inner)
    return plain


def _complaint(model: type[BaseModel], error: Any) -> str:
    *outer, key = [part for part in error["loc"] if isinstance(part, str)] or [""]
    if error["type"] == "extra_forbidden":
        return f"unknown key {show(key)}. {suggest(key, _keys(model, outer))}"
    if error["type"] == "missing":
        return f"the key {key!r} is missing."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{'.'.join([*outer, key])} = {show(error['input'])}. {error['msg']}."


def _keys(kind: Any, outer: Sequence[str]) -> list[str]:
    """The valid keys of the table that the keys `outer` lead to, within the type `kind`."""
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return [key for inner in get_args(kind) for key in _keys(inner, outer)]
    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    if outer and outer[0] in fields:
        return _keys(fields[outer[0]].annotation, outer[1:])
    return list(fields)
