"""Users' own fitness functions."""

import copy
import ctypes
import functools
import math
import os
import time
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike, NDArray

from dacenv import limits
from dacenv.engine.bits import ONE, word_count
from dacenv.engine.callbacks import Callback
from dacenv.engine.compiler import Array, Record, apart
from dacenv.engine.intrinsics import address_of, call_c
from dacenv.errors import InputError, flag, real_number, show, whole_number
from dacenv.problems.fitness import FORMULAS, Tables, aligned_from
from dacenv.problems.kinds.pbo import pbo
from dacenv.problems.problem import KINDS
from dacenv.problems.static import TOLERANCE, Formula, StaticProblem
from dacenv.problems.surroundings import Surroundings
from dacenv.problems.survey import Function, Memory, Survey
from dacenv.references import import_reference, is_reference

_BASELINE_SAMPLES = 101
_UNTIMED_COST = 1e5  # Nanoseconds assumed of a function that was never sampled.


@FORMULAS.add
@apart
def foreign(x: Array, function: Record, tables: Tables, unpacked: Array) -> float:
    """A user's function. It reports an error by returning NaN."""
    first = aligned_from(address_of(unpacked))
    for word in range(word_count(function.n)):
        bits, at = x[word], first + np.uint64(64 * word)
        for i in range(np.uint64(64)):
            unpacked[at + i] = (bits >> i) & ONE
    return call_c(function.address, address_of(unpacked) + (first << 3), function.n)


def _as_fitness(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"A fitness is one number, not {show(value)}.") from None


def _value_at(function: Function, n: int, memory: Memory, address: int) -> float:
    string = ctypes.string_at(address, 8 * n)
    value = _as_fitness(function(np.frombuffer(bytearray(string), np.int64)))
    memory.check(string, value)
    return value


@functools.cache  # It also keeps the machine code alive.
def _c_function(function: Function) -> Any:
    @numba.njit(forceinline=True)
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
        target: float | None,
        budget: int,
        baseline: float | None,
        instance: int,
        twin: Function | None,
    ) -> None:
        self.function, self.n, self.name = function, n, name
        # The brackets keep a function called `onemax` from being taken for ours.
        taken = any(kind.claims(name) for kind in KINDS if kind is not CustomProblem)
        self.reference = f"<{name}>" if taken else name
        self.sign, self.target, self.budget = -1 if minimise else 1, target, budget
        self.scale, self.optimum, self.instance = self.sign, self.sign * math.inf, instance
        self.holds_gil = not is_jitted(function)
        self._twin, self._given_baseline = twin, baseline
        self._cost = _UNTIMED_COST
        self._baseline = self._sample_median() if baseline is None else baseline
        self._link()
        self._survey = Survey.of(twin or function, n, name)
        self._surroundings = Surroundings(function)
        if target is not None:
            self.check_target(target)

    @classmethod
    def claims(cls, given: Any) -> bool:
        return callable(given) or is_reference(given) or _is_bracketed(given)

    @classmethod
    def parse(cls, given: Any, **asked: Any) -> Any:
        """`module:name` may stand for a function, or for a problem object of any static kind."""
        if _is_bracketed(given):
            raise InputError(
                f"The problem {given} is a function of your own, of which only the name was "
                "stored. Name the problem to run on: pass that function as problem, with its n "
                "and target."
            )
        reference = given.strip() if is_reference(given) else None
        if reference and os.path.exists(path := reference.partition(":")[2]):
            spelt = f"{reference.partition(':')[0]}:file={path}"
            if any(kind.claims(spelt) for kind in KINDS):
                raise InputError(f"To read the problem from that file, write {spelt}.")
        problem = import_reference(reference) if reference else given
        if not isinstance(problem, StaticProblem):
            own = {key: asked.get(key) for key in ("n", "target", "minimise")}
            problem = custom(problem, **own, name=reference)
        if reference and isinstance(problem, CustomProblem):
            problem = copy.copy(problem)
            problem.reference = reference
        return problem

    @property
    def content(self) -> str:  # type: ignore[override]
        self._refresh()
        return self._survey.digest(self.sign)

    @property
    def baseline(self) -> float:
        self._refresh()
        return self._baseline

    @property
    def _typical(self) -> NDArray[np.float64]:
        self._refresh()
        return self._survey.typical

    def _refresh(self) -> None:
        """Look again if a variable that the function can reach has changed."""
        if not self._surroundings.changed():
            return
        survey = Survey.of(self._twin or self.function, self.n, self.name)
        if survey.digest(self.sign) != self._survey.digest(self.sign):
            self._memory.clear()
            if self._given_baseline is None:
                with Surroundings(self.function).trial():
                    self._baseline = self._sample_median()
        self._survey, self._surroundings = survey, Surroundings(self.function)

    def check_target(self, target: float) -> None:
        """Refuse one that needs no search, unless a baseline below it shows that this is meant."""
        given, top = self._given_baseline, self.sign * target
        if given is not None and self.sign * given < top:
            return
        values = self.sign * self._survey.typical
        met = values >= top - TOLERANCE
        # Among a handful of strings, most may be optimal.
        is_optimum = self._survey.is_complete and not met.all() and not np.any(values > top)
        if met.mean() > 0.5 and not is_optimum:
            better, fix = ("higher", "set") if self.sign > 0 else ("lower", "leave out")
            raise InputError(
                f"Random strings already meet the target {target:g} of {self.name} "
                f"({met.mean():.0%} of them do), since {better} values count as better. If that is "
                f"the wrong way round, {fix} minimise=True. If so easy a target is meant, give "
                "dacenv.custom a baseline that is worse than it.",
                "minimise",
                "target",
            )

    def __call__(self, x: ArrayLike) -> Any:
        bits = np.array(x, dtype=np.int64)
        return self._value(bits) if bits.ndim == 1 else np.array([self._value(row) for row in bits])

    def _value(self, bits: NDArray[np.int64], twin: Function | None = None) -> float:
        value = _as_fitness((twin or self.function)(bits.copy()))
        if math.isnan(value):
            super().raise_failure(bits)
        return value

    def _sample_median(self) -> float:
        samples = np.random.default_rng(0).integers(0, 2, (_BASELINE_SAMPLES, self.n))
        first = self._value(samples[0], self._twin)  # Untimed, since it may compile the function.
        began = time.perf_counter_ns()
        values = np.array([first, *(self._value(bits, self._twin) for bits in samples[1:])])
        self._cost = (time.perf_counter_ns() - began) / _BASELINE_SAMPLES
        finite = values[np.isfinite(values)]
        return float(np.median(finite)) if len(finite) else self.target or 0.0

    def _link(self) -> None:
        self._memory = Memory(self.name, self._twin)
        self._callback = (
            Callback(functools.partial(_value_at, self.function, self.n, self._memory))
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
        self._refresh()
        derived = ("_callback", "formula", "_memory", "_surroundings")
        return {key: each for key, each in vars(self).items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _surroundings=Surroundings(state["function"]))
        self._link()


def _is_bracketed(given: Any) -> bool:
    return isinstance(given, str) and given.startswith("<") and given.endswith(">")


def _ioh_twin(problem: Any) -> Any:
    """The same function without the counters and loggers of `problem`, if ioh can make one."""
    if not type(problem).__module__.startswith("ioh."):
        return getattr(problem, "evaluate", None)  # The user's subclass.
    about = problem.meta_data
    try:
        twin = type(problem).create(about.problem_id, about.instance, about.n_variables)
    except (ValueError, RuntimeError):  # It is not registered under its present id.
        return None
    if twin.meta_data.optimization_type != about.optimization_type:
        twin.invert()
    return twin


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
        "twin": _ioh_twin(problem),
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
    Without a target, runs last their whole budget.
    The function is also tried on a few hundred fixed strings, to know it by its values.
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
    n = whole_number("n", n, 1, limits.MAX_N)
    if n != own.get("n", n):
        raise InputError(f"The ioh problem {name} has n = {own['n']}, not {n}.")
    budget = own.get("budget", 10 * n * n) if budget is None else budget
    return CustomProblem(
        function,
        n,
        str(name),
        flag("minimise", own.get("minimise", False) if minimise is None else minimise),
        None if target is None else real_number("target", target),
        whole_number("budget", budget, 1, limits.MAX_BUDGET),
        None if baseline is None else real_number("baseline", baseline),
        own.get("instance", 1),
        own.get("twin"),
    )
