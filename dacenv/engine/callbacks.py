"""Python functions as C function pointers, `double f(void *)`, for the engine to call.

An exception cannot unwind through the engine. A callback returns NaN instead, which stops the run,
and `raise_error` then raises what went wrong.
"""

import ctypes
import math
import operator
import threading
from collections.abc import Callable, Generator

Function = Callable[[int], float]


def _serve(function: Function, errors: list[BaseException]) -> Generator[float, int, None]:
    """Answers each address that is sent to it."""
    while True:
        try:
            address = yield math.nan
            while True:
                address = yield function(address)
        except GeneratorExit:
            raise
        except BaseException as error:
            errors.append(error)


class _Server(threading.local):
    """Calling it resumes this thread's `_serve`, with no Python frame in between.

    Python raises a pending Ctrl-C on entering a frame. In a function that is before any `try`, and
    ctypes would drop it and return a stale value; a generator resumes inside its `try`.
    """

    def __init__(self, function: Function) -> None:
        self.errors: list[BaseException] = []
        self.send = (server := _serve(function, self.errors)).send
        next(server)

    __call__ = property(operator.attrgetter("send"))


class Callback:
    def __init__(self, function: Function) -> None:
        self._server = _Server(function)
        # C lets a callee ignore further arguments.
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(self._server)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0

    def raise_error(self) -> None:
        if self._server.errors:
            raise self._server.errors.pop()
