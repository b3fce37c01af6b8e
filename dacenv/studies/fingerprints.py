"""A digest of what a controller or a user's function does, which its name alone does not tell."""

import dataclasses
import functools
import hashlib
import inspect
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_DEEPEST = 8
_CONSTANTS = (numbers.Number, str, bytes, np.generic, type(None))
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


def _pieces(value: Any, around: tuple[int, ...], module: str | None) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value.tobytes()
    elif isinstance(value, _CONSTANTS):
        yield str(value).encode()
    elif id(value) not in around and len(around) < _DEEPEST:
        value = getattr(value, "py_func", value)  # Numba's wrapper.
        if inspect.isfunction(value) or inspect.isclass(value):
            module = module or value.__module__
            if value.__module__ != module:  # Other people's code counts by its name.
                yield value.__qualname__.encode()
                return
            yield _source(value).encode()
        for part in _parts(value):
            yield from _pieces(part, (*around, id(value)), module)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if inspect.isfunction(value):
        named = inspect.getclosurevars(value)
        used = sorted({**named.globals, **named.nonlocals}.items())
        return [value.__defaults__, value.__kwdefaults__, *(each for _, each in used)]
    if inspect.isclass(value):
        return [each for each in vars(value).values() if inspect.isfunction(each)]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismodule(value):
        return []
    network = getattr(value, "policy", value)
    if hasattr(network, "state_dict"):  # A torch module, or an SB3 model around one.
        return [tensor.cpu().numpy() for tensor in network.state_dict().values()]
    if type(value).__module__.startswith("dacenv."):  # Our own code may change between releases.
        if dataclasses.is_dataclass(value):
            return [getattr(value, field.name) for field in dataclasses.fields(value)]
        return [getattr(value, key, None) for key in ("controller", "function", "model")]
    return [type(value), getattr(value, "__dict__", None)]


def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # Built in, or typed at a prompt.
        return str(code.__qualname__)
