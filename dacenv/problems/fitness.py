"""Evaluating a packed string in compiled code. Each kind of problem adds its functions here.

A string is held as the function sees it, after the instance's XOR mask or permutation.
"""

from typing import NamedTuple

import numpy as np

from dacenv.engine.bits import ZERO, word_count
from dacenv.engine.compiler import (
    Array,
    Branches,
    Kernel,
    Record,
    Word,
    expanded,
    inlined,
    record_type,
)
from dacenv.engine.intrinsics import rarely
from dacenv.problems import tallies

# Each takes a string, its FUNCTION record, the tables and working space.
FORMULAS = Branches()

FUNCTION = record_type(
    formula=np.int64,  # One of FORMULAS, or of the tallies
    tallied=np.int64,  # if this is not 0, but the rough nanoseconds per flipped bit.
    layer=np.int64,
    n=np.int64,
    side=np.int64,
    terms=np.uint64,
    scale=np.float64,
    shift=np.float64,
    address=np.uint64,
    cost=np.int64,  # Rough nanoseconds per evaluation; it only sizes the slices of work.
    masks_at=np.uint64,
    values_at=np.uint64,
    positions_at=np.uint64,
    inverted=np.int64,  # The instance's mask has so many words: all, or none.
    inverted_at=np.uint64,
    permuted=np.int64,  # Its permutation has so many entries, and its inverse follows them.
    origins_at=np.uint64,
)


class Tables(NamedTuple):
    """The constants of several functions, end to end; each function knows where its own start."""

    masks: Array
    values: Array
    positions: Array


_LOWEST_FLOAT = float(np.finfo(np.float64).min)
_compute, _total, _worth = FORMULAS.call, tallies.total, tallies.worth


@inlined
def aligned_from(address: Word) -> Word:
    """A user's function reads its bits from this entry of the working space, on a cache line."""
    return np.uint64((-np.int64(address) & 63) >> 3)


def unpacking_space(n: int) -> int:
    return n + 63 + 7  # Whole words are unpacked.


def unpacked_in(space: Array, n: int) -> Array:
    return space[aligned_from.py_func(space.ctypes.data) :][:n]  # type: ignore[attr-defined]


@inlined
def scaled(value: float, function: Record) -> float:
    if rarely(function.shift != 0):
        # The idle `max` stops a GPU from fusing these two roundings into one.
        return max(function.scale * value, _LOWEST_FLOAT) + function.shift
    return function.scale * value


@inlined
def fitness_of(x: Array, function: Record, tables: Tables, scratch: Array) -> float:
    """For a function that is not tallied."""
    return scaled(_compute(function.formula, x, function, tables, scratch), function)


@inlined
def fitness_of_total(total: int, function: Record, tables: Tables) -> float:
    return scaled(_worth(function.formula, total, function, tables), function)


@expanded
def origins_of(function: Record, tables: Tables) -> Array:
    """Where each bit stood before the instance's permutation; empty if it has none."""
    start = np.int64(function.origins_at)
    return tables.positions[start : start + function.permuted]


@Kernel
def score_strings(strings: Array, functions: Array, tables: Tables, values: Array) -> None:
    """Evaluate each row of `strings` with the built-in function `functions[0]`."""
    function = functions[0]
    for row in range(len(strings)):
        if function.tallied:
            total = _total(function.formula, strings[row], function, tables)
            values[row] = fitness_of_total(total, function, tables)
        else:
            values[row] = fitness_of(strings[row], function, tables, tables.positions)


@Kernel
def pack_strings(bits: Array, strings: Array) -> bool:
    """Pack rows of numbers into `strings`, and tell whether all were 0 or 1."""
    n, others = bits.shape[1], 0
    for row in range(len(bits)):
        for word in range(word_count(n)):
            packed = ZERO
            for i in range(min(64, n - 64 * word)):
                entry = bits[row, np.uint64(64 * word + i)]
                packed |= np.uint64(entry == 1) << i
                others += (entry != 0) & (entry != 1)
            strings[row, word] = packed
    return others == 0
