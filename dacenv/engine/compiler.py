"""How engine functions are compiled and cached."""

import contextlib
import functools
import hashlib
import sys
import threading
import types
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import event

# Compiled code sees Numba's types, which a type checker cannot follow.
Array: TypeAlias = Any
Record: TypeAlias = Any
Word: TypeAlias = Any

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting, passing an array costs nothing, and allocating is a compile error.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def inlined(function: Function) -> Function:
    """Compile `function` into each kernel that calls it. Python cannot call the result."""
    return numba.njit(**INLINED)(function)


def expanded(function: Function) -> Function:
    """Like `inlined`, for a function that returns records, which Numba's calls cannot."""
    return numba.njit(inline="always", **INLINED)(function)


def record_type(**fields: Any) -> np.dtype[Any]:
    """A C-like struct whose fields compiled code reads by name."""
    return np.dtype(list(fields.items()), align=True)


@functools.cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _Announcement(event.Listener):
    def __init__(self, message: str | None) -> None:
        self.message = message

    def on_start(self, _: Any) -> None:
        if self.message:
            print(self.message, file=sys.stderr, flush=True)
            self.message = None

    def on_end(self, _: Any) -> None:
        pass


class Kernel:
    """An entry point into compiled code: built on first use, then cached on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._lock = threading.Lock()

    def specialise(self, *arguments: Any, announce: str | None = None) -> Callable[..., Any]:
        """The machine code for arguments of exactly these types, which it does not check again."""
        signature = tuple(numba.typeof(argument) for argument in arguments)
        if signature not in self._entry_points:
            # LLVM does not hear Ctrl-C, so it works on another thread while this one waits.
            done: Future[None] = Future()
            threading.Thread(
                target=self._add, args=(signature, announce, done), daemon=True
            ).start()
            done.result()
        return self._entry_points[signature]

    def _add(self, signature: tuple[Any, ...], announce: str | None, done: Future[None]) -> None:
        try:
            with self._lock, event.install_listener("numba:compile", _Announcement(announce)):
                if signature not in self._entry_points:
                    self._entry_points[signature] = self._compile(signature)
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    def _compile(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        # Numba's cache watches only the kernel's own file, and processes that add different
        # signatures to one index can mix them up. A name per source and signature mends both.
        variant = f"{signature}{numba.config.BOUNDSCHECK}".encode()
        digest = hashlib.sha256(_source_digest() + variant).hexdigest()[:16]
        function = types.FunctionType(self.function.__code__, self.function.__globals__)
        function.__qualname__ = f"{self.function.__name__}_{digest}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
        with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
            dispatcher.enable_caching()
        return dispatcher.compile(signature)
