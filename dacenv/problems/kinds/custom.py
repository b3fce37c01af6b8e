"""Users' own fitness functions."""

import copy
import ctypes
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike, NDArray

from dacenv import limits
from dacenv.engine.bits import ONE, word_count
from dacenv.engine.callbacks import Callback
from dacenv.engine.compiler import Array, Record
from dacenv.engine.intrinsics import address_of, call_c
from dacenv.errors import InputError, flag, real_number, show, whole_number
from dacenv.problems.fitness import FORMULAS, Tables
from dacenv.problems.kinds.pbo import PBOProblem, pbo
from dacenv.problems.static import Formula, StaticProblem
from dacenv.references import import_reference, is_reference

Function = Callable[[NDArray[np.int64]], Any]

_BASELINE_SAMPLES = 101
_UNTIMED_COST = 1e5  # Nanoseconds assumed of a function that was never sampled.


@FORMULAS.add
def foreign(x: Array, function: Record, tables: Tables, unpacked: Array) -> float:
    """A user's function. It reports an error by returning NaN."""
    for word in range(word_count(function.n)):
        bits = x[word]
        for i in range(min(64, function.n - 64 * word)):
            unpacked[np.uint64(64 * word + i)] = (bits >> i) & ONE
    return call_c(function.address, address_of(unpacked), function.n)


def _as_fitness(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"A fitness is one number, not {show(value)}.") from None


def _value_at(function: Function, n: int, address: int) -> float:
    bits = np.frombuffer(bytearray(ctypes.string_at(address, 8 * n)), np.int64)
    return _as_fitness(function(bits))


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


class CustomProblem(StaticProblem):
    """See `custom`."""

    def __init__(
        self,
        function: Function,
        n: int,
        name: str,
        minimise: bool,
        target: float,
        budget: int,
        baseline: float | None,
        instance: int,
        content: str | None,
    ) -> None:
        self.function, self.n, self.name = function, n, name
        # The brackets keep a function called `onemax` from being taken for ours.
        self.reference = f"<{name.strip('<>')}>" if PBOProblem.claims(name) else name
        self.sign, self.target, self.budget = -1 if minimise else 1, target, budget
        self.scale, self.optimum, self.instance = self.sign, self.sign * math.inf, instance
        self.holds_gil = not is_jitted(function)
        self._cost = _UNTIMED_COST
        self.baseline = self._sample_median() if baseline is None else baseline
        self.content = content or "own"
        self._link()

    @classmethod
    def claims(cls, given: Any) -> bool:
        return callable(given) or is_reference(given)

    @classmethod
    def parse(cls, given: Any, **asked: Any) -> Any:
        """`module:name` may stand for a function, or for a problem object of any static kind."""
        reference = given.strip() if is_reference(given) else None
        problem = import_reference(reference) if reference else given
        if not isinstance(problem, StaticProblem):
            own = {key: asked.get(key) for key in ("n", "target", "minimise")}
            problem = custom(problem, **own, name=reference)
        if reference and isinstance(problem, CustomProblem):
            problem = copy.copy(problem)
            problem.reference = reference
        return problem

    def __call__(self, x: ArrayLike) -> Any:
        bits = np.array(x, dtype=np.int64)
        return self._value(bits) if bits.ndim == 1 else np.array([self._value(row) for row in bits])

    def _value(self, bits: NDArray[np.int64]) -> float:
        value = _as_fitness(self.function(bits.copy()))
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
        self._callback = (
            Callback(functools.partial(_value_at, self.function, self.n))
            if self.holds_gil
            else _c_function(self.function)
        )
        self.formula = Formula(foreign, self._cost, address=self._callback.address)

    def raise_failure(self, bits: NDArray[np.int64]) -> None:
        if self.holds_gil:
            self._callback.raise_error()
        else:
            self.function(bits.copy())  # Compiled code lost the exception; this raises it again.
        super().raise_failure(bits)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_callback", "formula")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._link()


def _ioh_settings(problem: Any) -> dict[str, Any]:
    """What an `ioh` problem says of itself."""
    about, bases = problem.meta_data, {base.__name__ for base in type(problem).__mro__}
    binary = np.all(problem.bounds.lb == 0) and np.all(problem.bounds.ub == 1)
    if "IntegerSingleObjective" not in bases or not binary:
        raise InputError(f"The ioh problem {about.name} is not defined on bit strings.")
    own = {
        "n": about.n_variables,
        "instance": max(about.instance, 0),
        "name": about.name,
        "minimise": about.optimization_type.name == "MIN",
    }
    if "PBO" in bases:
        twin = pbo(about.problem_id, own["n"], own["instance"])
        return own | {key: getattr(twin, key) for key in ("target", "budget", "baseline")}
    return own | ({"target": problem.optimum.y} if math.isfinite(problem.optimum.y) else {})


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
    if not callable(function):
        raise InputError(f"A problem is an id, a name or a function, not {show(function)}.")
    from_ioh = any(base.__module__.startswith("ioh.") for base in type(function).__mro__)
    own = _ioh_settings(function) if from_ioh else {}
    name = name or own.get("name") or getattr(function, "__name__", type(function).__name__)
    n = own.get("n") if n is None else n
    target = own.get("target") if target is None else target
    baseline = own.get("baseline") if baseline is None else baseline
    if n is None:
        raise InputError(f"The problem {name} needs n, the number of bits.", "n")
    if target is None:
        raise InputError(f"The problem {name} needs target, the fitness at which a run ends.")
    n = whole_number("n", n, 1, limits.MAX_N)
    if n != own.get("n", n):
        raise InputError(f"The ioh problem {name} has n = {own['n']}, not {n}.")
    budget = own.get("budget", 10 * n * n) if budget is None else budget
    return CustomProblem(
        function,
        n,
        str(name),
        flag("minimise", own.get("minimise", False) if minimise is None else minimise),
        real_number("target", target),
        whole_number("budget", budget, 1, limits.MAX_BUDGET),
        None if baseline is None else real_number("baseline", baseline),
        own.get("instance", 1),
        own.get("content"),
    )
