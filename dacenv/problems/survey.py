"""Knowing a user's function by its values on fixed strings, and that each has only one."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.errors import InputError
from dacenv.problems.surroundings import Surroundings

Function = Callable[[NDArray[np.int64]], Any]

_COMPLETE_N, _EVERY_COUNT_N = 8, 128
_RANDOM_STRINGS = 64
_MOST_ROUNDS, _MOST_BITS = 16, 3 * 10**7  # Spent on a function that may draw random numbers.
_REMEMBERED, _TWIN_CHECKS = 2**16, 16
_ROUNDING = 2e-15  # A few last bits, as in a sum whose order varies.


def digest_of(values: NDArray[np.float64], bits: int, *others: Any) -> str:
    """A digest of the leading `bits` of each value. It keeps whole numbers whole."""
    finite = np.isfinite(values)
    sizes = np.where(finite, np.abs(values), 0)
    # A value that should be 0 carries the rounding error of a typical one.
    typical = np.sort(sizes)[len(sizes) * 9 // 10]
    step = np.ldexp(1.0, np.clip(np.frexp(np.maximum(sizes, typical))[1] - bits, -1000, 0))
    rounded = np.where(finite, np.rint(values / step) * step + 0.0, values)
    return hashlib.sha256(repr((rounded.tolist(), others)).encode()).hexdigest()[:16]


def _strings(n: int) -> Iterator[Any]:
    """Random strings, and then the kinds that runs end on. They are part of stored digests."""
    if n <= _COMPLETE_N:
        yield from itertools.product((0, 1), repeat=n)
        return
    rng, places = np.random.default_rng(1), np.arange(n)
    for _ in range(_RANDOM_STRINGS):
        yield rng.random(n) < 0.5
    near = {*range(10), *(n // 2**k for k in range(1, 17)), *(n * k // 20 for k in range(10))}
    counts = sorted({*near, *(n - k for k in near)})
    for count in range(n + 1) if n <= _EVERY_COUNT_N else counts:
        yield places < count
        yield places >= count
    for count in counts[1:-1]:
        yield rng.random(n) < count / n
    for block in (1, 2, 3):
        yield places // block % 2
        yield 1 - places // block % 2


def _value_or_nan(function: Function, string: Any) -> float:
    try:
        return float(function(np.array(string, np.int64)))
    except Exception:  # No run may ever meet this string, and one that does will say so.
        return math.nan


def _check_same(name: str, first: float, second: float) -> None:
    failed = math.isnan(first) or math.isnan(second)
    if not (failed or math.isclose(first, second, rel_tol=_ROUNDING)):
        raise InputError(
            f"One string gave two values of {name}: {first!r} and {second!r}. Hitting times mean "
            "nothing under noise or hidden state, so the value must depend on the string alone. "
            "Draw any random data once, outside the function; after changing such data, make the "
            "problem again.",
            "problem",
        )


@dataclass(frozen=True)
class Survey:
    """A function's values on the fixed strings; NaN where it fails."""

    values: NDArray[np.float64]
    is_complete: bool  # They are all the strings there are.

    @classmethod
    def of(cls, function: Function, n: int, name: str) -> "Survey":
        """It leaves the function's own counters and records as they were."""
        around = Surroundings(function)
        with around.trial():
            marks = around.marks()
            values = [_value_or_nan(function, string) for string in _strings(n)]
            rounds = 1
            if around.likely or around.drawn_from(marks):  # Noise may be rare.
                rounds = max(1, min(_MOST_ROUNDS, _MOST_BITS // (n * len(values))))
            for _ in range(rounds):
                for string, value in zip(_strings(n), values, strict=True):
                    _check_same(name, value, _value_or_nan(function, string))
            # Out of turn, for state that repeats with the rounds.
            for _ in range(2):
                _check_same(name, values[0], _value_or_nan(function, next(_strings(n))))
        return cls(np.array(values), n <= _COMPLETE_N)

    @property
    def typical(self) -> NDArray[np.float64]:
        """The values of random strings."""
        return self.values if self.is_complete else self.values[:_RANDOM_STRINGS]

    def digest(self, sign: int) -> str:
        return digest_of(self.values, 32, sign)


class Memory:
    """The values that runs have lately been given. They often meet a string again."""

    def __init__(self, name: str, twin: Function | None) -> None:
        self.name, self.twin = name, twin
        self.values: dict[int, float] = {}
        self.clear = self.values.clear

    def check(self, string: bytes, value: float) -> None:
        """`string` has eight bytes for each bit."""
        if (known := self.values.setdefault(hash(string[::8]), value)) != value:
            _check_same(self.name, known, value)
        if len(self.values) > _REMEMBERED:
            self.clear()
        elif self.twin and len(self.values) <= _TWIN_CHECKS:
            expected = _value_or_nan(self.twin, np.frombuffer(string, np.int64))
            if not math.isclose(value, expected, rel_tol=_ROUNDING):
                raise InputError(
                    f"This {self.name} is not the problem that ioh now makes under that name. Wrap "
                    "each function under a name of its own, or pass lambda x: problem(x).",
                    "problem",
                )
