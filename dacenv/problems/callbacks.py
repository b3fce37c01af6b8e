"""Users' functions as C function pointers, `double f(int64_t *bits, int64_t n)`, for the engine.

An exception cannot unwind through the engine. A callback returns NaN instead, which stops the run,
and `raise_error` then raises what went wrong.
"""

import ctypes
import functools
import math
import operator
import threading
from collections.abc import Callable, Generator
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from dacenv.errors import InputError, show

Function = Callable[[NDArray[np.int64]], Any]


def as_fitness(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"A fitness is one number, not {show(value)}.") from None


def _serve(function: Function, n: int, errors: list[BaseException]) -> Generator[float, int, None]:
    """Answers each address sent to it with the fitness of the bits there."""
    while True:
        try:
            address = yield math.nan
            while True:
                bits = np.frombuffer(bytearray(ctypes.string_at(address, 8 * n)), np.int64)
                address = yield as_fitness(function(bits))
        except GeneratorExit:
            raise
        except BaseException as error:
            errors.append(error)


class _Server(threading.local):
    """Calling it resumes this thread's `_serve`, with no Python frame in between.

    Python raises a pending Ctrl-C on entering a frame. In a function that is before any `try`, and
    ctypes would drop it and return a stale value; a generator resumes inside its `try`.
    """

    def __init__(self, function: Function, n: int) -> None:
        self.errors: list[BaseException] = []
        self.send = (server := _serve(function, n, self.errors)).send
        next(server)

    __call__ = property(operator.attrgetter("send"))


class PythonCallback:
    def __init__(self, function: Function, n: int) -> None:
        self._server = _Server(function, n)
        # C lets a callee ignore its last argument.
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(self._server)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0

    def raise_error(self, bits: NDArray[np.int64]) -> None:
        if self._server.errors:
            raise self._server.errors.pop()


class CompiledCallback:
    def __init__(self, function: Function) -> None:
        self._function = function
        self.address: int = _c_function(function).address

    def raise_error(self, bits: NDArray[np.int64]) -> None:
        self._function(bits.copy())  # Compiled code lost the exception; this raises it again.


@functools.cache  # It also keeps the machine code alive.
def _c_function(function: Function) -> Any:
    @numba.njit
    def guarded(bits: Any) -> float:
        try:
            return float(function(bits))
        except Exception:
            return math.nan

    @numba.cfunc(numba.float64(numba.types.CPointer(numba.int64), numba.int64))
    def call(bits: Any, n: int) -> float:
        return guarded(numba.carray(bits, n))

    return call
