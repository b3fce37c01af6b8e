"""Functions whose value follows exactly from a relative's, at the cost of the bits that differ.

A run's working space holds the positions that differ, and after them a total for each string.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dacenv.engine.bits import ONE, flip, word_count
from dacenv.engine.compiler import Array, Branches, Record, Word, apart, inlined
from dacenv.engine.intrinsics import trailing_zeros

NO_RELATIVE = -1

_TOTALS, _GAINS, _WORTHS = Branches(), Branches(), Branches()
total, gain, worth = _TOTALS.call, _GAINS.call, _WORTHS.call


class Tally:
    """Three plain functions, which this compiles. Each also takes a FUNCTION and the tables.

    `total(x, …)` sums a packed string up in a whole number, `gain(x, position, …)` is what flipping
    one bit adds to that, and `worth(total, …)` is the fitness.
    """

    def __init__(
        self, total: Callable[..., Any], gain: Callable[..., Any], worth: Callable[..., Any]
    ) -> None:
        self.code = len(_TOTALS)
        _TOTALS.add(total)
        _GAINS.add(gain)
        _WORTHS.add(worth)


@inlined
def most_flips(n: int) -> int:
    """Beyond so many, starting afresh is cheaper."""
    return (n >> 3) + 2


def working_space(n: int, rows: int) -> int:
    return int(most_flips.py_func(n)) + rows  # type: ignore[attr-defined]


@inlined
def copy_total(function: Record, scratch: Array, row: int, source: int) -> None:
    if function.tallied:
        first = most_flips(function.n)
        scratch[np.uint64(first + row)] = scratch[np.uint64(first + source)]


@inlined
def list_differences(x: Array, other: Array, n: int, stripes: Word, positions: Array) -> int:
    """How many bits differ within `stripes`; it stops counting once there are too many."""
    count, words = 0, word_count(n)
    while stripes and trailing_zeros(stripes) < words:
        for word in range(trailing_zeros(stripes), words, 64):
            differing = x[np.uint64(word)] ^ other[np.uint64(word)]
            while differing:
                if count == most_flips(n):
                    return count + 1
                positions[np.uint64(count)] = 64 * word + trailing_zeros(differing)
                count, differing = count + 1, differing & (differing - ONE)
        stripes &= stripes - ONE
    return count


@apart
def update_total(
    strings: Array,
    row: int,
    relative: int,
    stripes: Word,
    function: Record,
    tables: Any,
    scratch: Array,
) -> tuple[int, int]:
    """The total of a row, and the flips that finding it cost.

    `relative` is another row whose total is known. The two differ only within `stripes`.
    """
    n, kind, x = function.n, function.formula, strings[np.uint64(row)]
    first, flips, other = most_flips(n), n + 3, strings[np.uint64(max(relative, 0))]
    if relative != NO_RELATIVE:
        flips = list_differences(x, other, n, stripes, scratch)
    if flips > first:
        found, flips = total(kind, x, function, tables), n
    else:
        found = scratch[np.uint64(first + relative)]
        for k in range(flips):  # The relative walks to x, and back.
            found += gain(kind, other, scratch[k], function, tables)
            flip(other, scratch[k])
        for k in range(flips):
            flip(other, scratch[k])
    scratch[np.uint64(first + row)] = found
    return found, flips
