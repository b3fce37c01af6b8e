"""How engine functions are compiled and cached."""

import contextlib
import functools
import hashlib
import sys
import threading
import types
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted, overload

from dacenv.engine import cache
from dacenv.engine.pipeline import ApartPipeline, InnerPipeline

# Compiled code sees Numba's types, which a type checker cannot follow.
Array: TypeAlias = Any
Record: TypeAlias = Any
Word: TypeAlias = Any

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting, passing an array costs nothing, and allocating is a compile error.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
CALLABLE = {**_OPTIONS, "forceinline": True}  # From Python too.
INLINED = {**CALLABLE, "no_cpython_wrapper": True, "pipeline_class": InnerPipeline}
_COMPILED_PACKAGES = ("engine", "problems", "families")


def inlined(function: Function) -> Function:
    """Compile `function` into each kernel that calls it. Python cannot call the result."""
    return numba.njit(**INLINED)(function)


def apart(function: Function) -> Function:
    """Like `inlined`, but it stays a call, so that a long or rare job does not crowd a hot loop."""
    options = {**INLINED, "forceinline": False, "pipeline_class": ApartPipeline}
    return numba.njit(**options)(function)


def expanded(function: Function) -> Function:
    """Like `inlined`, for a function that returns records or views, which Numba's calls cannot."""
    return numba.njit(inline="always", **INLINED)(function)


def record_type(**fields: Any) -> np.dtype[Any]:
    """A C-like struct whose fields compiled code reads by name."""
    return np.dtype(list(fields.items()), align=True)


def records(dtype: np.dtype[Any], rows: Iterable[Mapping[str, Any]]) -> Array:
    """An array of such structs; fields that a row leaves out are 0."""
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


def compiled_only(implement: Callable[..., Any]) -> Callable[..., Any]:
    """A function for compiled code, whose body `implement` chooses from the arguments' types."""

    def function(*arguments: Any) -> Any:
        raise TypeError("This function exists only in compiled code.")

    overload(function, jit_options=INLINED, strict=False)(implement)
    return function


def written_out(parameters: str, lines: Iterable[str], **names: Any) -> Any:
    """A function with these lines, for the loops over functions that Numba cannot compile."""
    exec("\n    ".join([f"def written_out({parameters}):", *lines]), names)
    return names["written_out"]


class Branches(list[Callable[..., Any]]):
    """Compiled functions with the same parameters. `call(k, …)` runs the k-th, in compiled code."""

    def __init__(self, functions: Iterable[Callable[..., Any]] = ()) -> None:
        super().__init__(functions)
        self.call = compiled_only(lambda *types: self._chain(len(types) - 1))

    def add(self, function: Function) -> Function:
        """As a decorator: make `function` a branch. If it is plain Python, it is `inlined`."""
        self.append(compiled := function if is_jitted(function) else inlined(function))
        return compiled

    def _chain(self, count: int) -> Any:
        arguments = ", ".join(f"a{k}" for k in range(count))
        calls = [f"return f{k}({arguments})" for k in range(len(self))]
        lines = [f"if code == {k}: {call}" for k, call in enumerate(calls[:-1])] + calls[-1:]
        functions = {f"f{k}": function for k, function in enumerate(self)}
        return written_out(f"code, {arguments}", lines, **functions)


@functools.cache
def _source_digest() -> bytes:
    package = Path(__file__).parents[1]
    sources = sorted(path for name in _COMPILED_PACKAGES for path in (package / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _kind(value: Any) -> Any:
    """What decides the Numba type of a value, at a fiftieth of the cost of finding that."""
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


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
    """An entry point into compiled code: built on first use, then cached on disk.

    `names` replace globals of the function, and `variant` tells such kernels apart in the cache.
    With `variant=None` it stays off the disk, for code whose changes the cache would not see.
    """

    def __init__(
        self, function: Callable[..., Any], variant: str | None = "", **names: Any
    ) -> None:
        self.function, self._variant, self._names = function, variant, names
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._by_kind: dict[Any, Any] = {}

    def specialise(self, *arguments: Any, announce: str | None = None) -> Callable[..., Any]:
        """The machine code for arguments of exactly these types, which it does not check again."""
        return self._result(arguments, announce).entry_point

    def address(self, *arguments: Any, announce: str | None = None) -> int:
        """Where that code starts, for other kernels to call."""
        result = self._result(arguments, announce)
        return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

    def _result(self, arguments: tuple[Any, ...], announce: str | None) -> Any:
        if (key := _kind(arguments)) in self._by_kind:  # Numba's types are slow to find and hash.
            return self._by_kind[key]
        signature = tuple(map(numba.typeof, arguments))
        if signature not in self._compiled:
            # LLVM does not hear Ctrl-C, so it works on another thread while this one waits.
            done: Future[None] = Future()
            threading.Thread(
                target=self._add, args=(signature, announce, done), daemon=True
            ).start()
            done.result()
        return self._by_kind.setdefault(key, self._compiled[signature][1])

    def _add(self, signature: tuple[Any, ...], announce: str | None, done: Future[None]) -> None:
        try:
            listener = _Announcement(announce)
            with global_compiler_lock, event.install_listener("numba:compile", listener):
                if signature not in self._compiled:
                    dispatcher = self._dispatcher(signature)
                    dispatcher.compile(signature)
                    self._compiled[signature] = dispatcher, dispatcher.overloads[signature]
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    def _dispatcher(self, signature: tuple[Any, ...]) -> Any:
        # The name is the key in the cache, which by itself watches only the kernel's own file.
        variant = f"{self._variant}{signature}{cache.machine()}".encode()
        digest = hashlib.sha256(_source_digest() + variant).hexdigest()[:16]
        names = self.function.__globals__ | self._names
        function = types.FunctionType(self.function.__code__, names)
        function.__qualname__ = f"{self.function.__name__}_{digest}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
        if self._variant is not None:
            with contextlib.suppress(RuntimeError):  # No folder is writable: compile every time.
                dispatcher._cache = cache.Cache(function)
        return dispatcher
