"""A digest of what a controller or a user's function does, which its name alone does not tell."""

import dataclasses
import functools
import hashlib
import inspect
import numbers
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

import numpy as np

_DEEPEST = 8
_CONSTANTS = (numbers.Number, str, bytes, np.generic, type(None))
_WRAPPERS = ("builtins", "functools", "dacenv")  # Their objects only hold the user's.
_first_met: dict[int, tuple[Any, str]] = {}


def fingerprint(value: Any) -> str:
    """Covers data, weights and source code, with the helpers and constants that the code names."""
    digest = hashlib.sha256()
    for piece in _pieces(value, (), None):
        digest.update(piece + b"\0")
    return digest.hexdigest()[:16]


def first_fingerprint(value: Any) -> str:
    """The fingerprint when this process first met `value`, which may count or cache its calls."""
    if id(value) not in _first_met:
        _first_met[id(value)] = value, fingerprint(value)  # Kept, so that its id is not reused.
    return _first_met[id(value)][1]


def _pieces(value: Any, around: tuple[int, ...], home: str | None) -> Iterator[bytes]:
    """`home` is the module of the first code met. Code from elsewhere counts by its name."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value.tobytes()
    elif isinstance(value, _CONSTANTS):
        yield str(value).encode()
    elif id(value) not in around and len(around) < _DEEPEST:
        around = (*around, id(value))
        value = getattr(value, "py_func", value) if callable(value) else value  # Numba's wrapper.
        if inspect.isfunction(value) or inspect.isclass(value):
            home = home or value.__module__
            if value.__module__ != home:
                yield value.__qualname__.encode()
                return
            yield _source(value).encode()
        elif type(value).__module__.partition(".")[0] not in _WRAPPERS:
            home = home or type(value).__module__
        for part in _parts(value, home):
            yield from _pieces(part, around, home)


def _parts(value: Any, home: str | None) -> list[Any]:
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if inspect.isfunction(value):
        named = sorted(_names(value.__code__) & value.__globals__.keys())
        enclosed = inspect.getclosurevars(value).nonlocals
        return [
            value.__defaults__,
            value.__kwdefaults__,
            enclosed,
            *map(value.__globals__.get, named),
        ]
    if inspect.isclass(value):
        return [*value.__bases__, *filter(inspect.isfunction, vars(value).values())]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    return [] if inspect.ismodule(value) else _state(value, home)


def _state(value: Any, home: str | None) -> list[Any]:
    network = getattr(value, "policy", value)
    if hasattr(network, "state_dict"):  # A torch module, or an SB3 model around one.
        return [tensor.cpu().numpy() for tensor in network.state_dict().values()]
    if type(value).__module__.startswith("dacenv."):  # Our own code may change between releases.
        if dataclasses.is_dataclass(value):
            return [getattr(value, field.name) for field in dataclasses.fields(value)]
        return [getattr(value, key, None) for key in ("controller", "function", "model")]
    attributes = list(getattr(value, "__dict__", {}).values())
    if home not in (None, type(value).__module__):  # A logger, say, leads to the whole process.
        attributes = [each for each in attributes if isinstance(each, (np.ndarray, *_CONSTANTS))]
    return [type(value), *attributes]


def _names(code: CodeType) -> set[str]:
    """The global and attribute names in `code`, its lambdas and its comprehensions."""
    return set(code.co_names).union(*map(_names, filter(inspect.iscode, code.co_consts)))


def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # Built in, or typed at a prompt.
        return str(code.__qualname__)
