"""Users' own fitness functions, which the engine calls through a C function pointer."""

import ctypes
import functools
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike, NDArray

from dacenv import limits
from dacenv.engine.fitness import FOREIGN
from dacenv.errors import InputError, flag, real_number, show, whole_number
from dacenv.problems.pbo import pbo
from dacenv.problems.static import Formula, StaticProblem

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64)
_BASELINE_SAMPLES = 101
_UNTIMED_COST = 1e6  # Nanoseconds assumed of a function that was never sampled.


class CustomProblem(StaticProblem):
    """See `custom`."""

    def __init__(
        self,
        function: Callable[[NDArray[np.int64]], float],
        n: int,
        name: str,
        minimise: bool,
        target: float,
        budget: int,
        baseline: float | None,
        instance: int,
    ) -> None:
        self.function, self.n, self.name, self.reference = function, n, name, name
        self.sign, self.target, self.budget = -1 if minimise else 1, target, budget
        self.scale, self.optimum, self.instance = self.sign, self.sign * math.inf, instance
        self.holds_gil = not is_jitted(function)
        self._cost = _UNTIMED_COST
        self.baseline = self._sample_median() if baseline is None else baseline
        self._link()

    def __call__(self, x: ArrayLike) -> Any:
        bits = np.array(x, dtype=np.int64)
        return self._value(bits) if bits.ndim == 1 else np.array([self._value(row) for row in bits])

    def _value(self, bits: NDArray[np.int64]) -> float:
        value = float(self.function(bits.copy()))
        if math.isnan(value):
            super().raise_failure(bits)
        return value

    def _sample_median(self) -> float:
        samples = np.random.default_rng(0).integers(0, 2, (_BASELINE_SAMPLES, self.n))
        first = self(samples[:1])  # Untimed, since it may compile the function.
        began = time.perf_counter_ns()
        values = np.r_[first, self(samples[1:])]
        self._cost = (time.perf_counter_ns() - began) / _BASELINE_SAMPLES
        finite = values[np.isfinite(values)]
        return float(np.median(finite)) if len(finite) else self.target

    def _link(self) -> None:
        self._failure = failure = threading.local()
        function = self.function

        def call(address: int, n: int) -> float:
            try:
                return float(
                    function(np.frombuffer(bytearray(ctypes.string_at(address, 8 * n)), np.int64))
                )
            except BaseException as error:  # It cannot unwind through the engine.
                failure.error = error
                return math.nan

        self._pointer = _CALLBACK(call) if self.holds_gil else _compiled_pointer(function)
        address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0
        self.formula = Formula(FOREIGN, self._cost, address=address)

    def raise_failure(self, bits: NDArray[np.int64]) -> None:
        if error := vars(self._failure).pop("error", None):
            raise error
        if not self.holds_gil:
            self.function(bits.copy())  # Compiled code lost the exception; this raises it again.
        super().raise_failure(bits)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_pointer", "_failure", "formula")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._link()


@functools.cache
def _compiled_pointer(function: Any) -> Any:
    @numba.njit
    def guarded(bits: Any) -> float:
        try:
            return float(function(bits))
        except Exception:
            return math.nan

    @numba.cfunc(numba.float64(numba.types.CPointer(numba.int64), numba.int64))
    def call(bits: Any, n: int) -> float:
        return guarded(numba.carray(bits, n))

    pointer = call.ctypes
    pointer.owner = call  # Keeps the machine code alive.
    return pointer


def custom(
    function: Any,
    n: int | None = None,
    *,
    target: float | None = None,
    minimise: bool | None = None,
    budget: int | None = None,
    baseline: float | None = None,
    name: str | None = None,
) -> CustomProblem:
    """A problem from a function of an int64 array of n bits, or from an `ioh` integer problem.

    A `numba.njit` function runs inside the engine. `baseline` is the foot of the ladder of targets;
    without it, the function is called on 101 random strings here, and their median is used. The
    default budget is 10 n². An `ioh` problem brings its own n, direction and target.
    """
    instance = 1
    if type(function).__module__.startswith("ioh"):
        about = function.meta_data
        if not (
            np.all(function.bounds.lb == 0) and np.all(function.bounds.ub == 1)
        ) or "Real" in str(type(function).__mro__):
            raise InputError(f"The ioh problem {about.name} is not defined on bit strings.")
        if n not in (None, about.n_variables):
            raise InputError(f"The ioh problem {about.name} has n = {about.n_variables}, not {n}.")
        n, instance, name = about.n_variables, max(about.instance, 0), name or about.name
        minimise = about.optimization_type.name == "MIN" if minimise is None else minimise
        if any(base.__name__ == "PBO" for base in type(function).__mro__):
            twin = pbo(about.problem_id, about.n_variables, instance)
            target, budget = twin.target if target is None else target, budget or twin.budget
            baseline = twin.baseline if baseline is None else baseline
        elif target is None and math.isfinite(function.optimum.y):
            target = function.optimum.y
    if not callable(function):
        raise InputError(f"A problem is an id, a name or a function, not {show(function)}.")
    name = name or getattr(function, "__name__", type(function).__name__)
    if n is None or target is None:
        missing = (
            "n, the number of bits" if n is None else "target, the fitness at which a run ends"
        )
        raise InputError(f"The problem {name} needs {missing}.")
    n = whole_number("n", n, 1, limits.MAX_N)
    return CustomProblem(
        function,
        n,
        str(name),
        flag("minimise", minimise or False),
        real_number("target", target),
        whole_number("budget", 10 * n * n if budget is None else budget, 1, limits.MAX_BUDGET),
        None if baseline is None else real_number("baseline", baseline),
        instance,
    )
