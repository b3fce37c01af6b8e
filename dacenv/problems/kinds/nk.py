"""NK landscapes, after Kauffman (1993).

The table has k, the bounds of each bit's uses, each part's k + 1 bits, the uses, and the values.
A use is a part that the bit enters, with the bit's place in it. Whole values keep sums exact.
Under a limit, `terms` holds the most ones, and each one adds `side` to the total.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine.compiler import Array, Record, inlined
from dacenv.errors import InputError, one_of, real_number, whole_number
from dacenv.problems.fitness import Tables
from dacenv.problems.kinds.draws import Draws
from dacenv.problems.kinds.spelt import Generated
from dacenv.problems.kinds.tables import bounds, entry, signed_bit
from dacenv.problems.static import Formula
from dacenv.problems.tallies import Tally

UNIT = 2**32  # A part's value is its entry over this.
_PER_ONE = 2**47  # Above every sum of values, for as many bits as a limit allows.
_TABLES = ("uniform", "binary", "cover", "packing")


@inlined
def _value_at(x: Array, part: int, function: Record, tables: Tables) -> tuple[int, int]:
    """Where the values of a part begin, and which of them `x` selects."""
    n, size, selected = function.n, entry(function, tables, 0) + 1, 0
    for place in range(size):
        member = entry(function, tables, n + 2 + part * size + place)
        selected |= signed_bit(x, member) << place
    return n + 2 + 2 * n * size + (part << size), selected


def _total(x: Array, function: Record, tables: Tables) -> int:
    total = 0
    for part in range(function.n):
        start, selected = _value_at(x, part, function, tables)
        total += entry(function, tables, start + selected) + function.side * (selected & 1)
    return total


def _gain(x: Array, position: int, function: Record, tables: Tables) -> int:
    gain = function.side * (1 - 2 * signed_bit(x, position))
    for at in range(entry(function, tables, position + 1), entry(function, tables, position + 2)):
        use = entry(function, tables, at)
        start, selected = _value_at(x, use >> 5, function, tables)
        gain += entry(function, tables, start + (selected ^ (1 << (use & 31))))
        gain -= entry(function, tables, start + selected)
    return gain


def _worth(total: int, function: Record, tables: Tables) -> float:
    if function.side:
        room = np.int64(function.terms) - total // _PER_ONE
        if room < 0:
            return room / function.n
        total %= _PER_ONE
    return total / (function.n * UNIT)


_TALLY = Tally(_total, _gain, _worth)


@dataclass(frozen=True)
class NK(Generated):
    """The mean of n random tables, each of a bit and its k neighbours"""

    k: int = 3
    neighbours: str = "adjacent"
    tables: str = "uniform"
    limit: float = 1.0

    KIND = "nk"

    def checked_options(self) -> dict[str, Any]:
        k = whole_number("k", self.k, 0, min(self.n - 1, limits.MAX_GROUP))
        if (entries := self.n << k + 1) > limits.MAX_NK_ENTRIES:
            raise InputError(
                f"With n = {self.n} and k = {k}, the tables would have {entries:,} entries. "
                f"The limit is {limits.MAX_NK_ENTRIES:,}."
            )
        if (limit := real_number("limit", self.limit, 0, 1, above=True)) < 1:
            whole_number("With a limit, n", self.n, 1, limits.MAX_LIMITED_NK)
        return {
            "k": k,
            "neighbours": one_of("neighbours", self.neighbours, ("adjacent", "random")),
            "tables": one_of("tables", self.tables, _TABLES),
            "limit": limit,
        }

    @property
    def baseline(self) -> float:
        """Under a limit, that of the random strings if they were all allowed."""
        return super().baseline if self.limit == 1 else replace(self, limit=1).baseline

    def _shaped(self, drawn: NDArray[np.int64]) -> NDArray[np.int64]:
        """The lowest digit of an index is the part's own bit."""
        index, half = np.arange(drawn.shape[1]), UNIT // 2
        if self.tables == "cover":
            return (index > 0) * (UNIT - (index & 1) * (half // 2 + drawn[:, :1] // 2))
        if self.tables == "packing":
            return np.where(index & 1, (index == 1) * (half + drawn[:, :1] // 2), half)
        return drawn // half * UNIT if self.tables == "binary" else drawn

    def parts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each bit, its members from the lowest digit of an index up, and its values."""
        n, k, draws = self.n, self.k, Draws(self.KIND, self.n, self.instance)
        values = self._shaped(draws.below(UNIT, n << k + 1).reshape(n, -1))
        steps = np.zeros((n, k + 1), np.int64)
        is_random = self.neighbours == "random"
        steps[:, 1:] = 1 + (draws.subsets(n - 1, k, n) if is_random else np.arange(k))
        return (np.arange(n)[:, None] + steps) % n, values

    @functools.cached_property
    def formula(self) -> Formula:  # type: ignore[override]
        members, values = (array.ravel() for array in self.parts())
        parts, places = np.divmod(np.argsort(members, kind="stable"), self.k + 1)
        limits_of_uses = bounds(members, self.n, self.n + 2 + len(members), 1)
        table = np.r_[self.k, limits_of_uses, members, parts << 5 | places, values]
        side, most = _PER_ONE * (self.limit < 1), int(self.limit * self.n + 1e-9)
        return Formula(_TALLY, 2 * len(members), side=side, terms=most, positions=table)
