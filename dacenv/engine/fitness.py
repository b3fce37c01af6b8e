"""Fitness functions on packed strings.

A string is held as the function sees it, after the instance's XOR mask or permutation.
"""

from typing import NamedTuple

import numpy as np

from dacenv.engine.bits import ONE, ZERO, bit, lowest, window, word_count
from dacenv.engine.compiler import Array, Kernel, Record, Word, inlined, record_type
from dacenv.engine.intrinsics import call_fitness, on_stack, popcount, trailing_zeros

ONES, LEADING_ONES, LINEAR, LABS, ISING, INDEPENDENT_SET, QUEENS, TRAP, NK, FOREIGN = range(10)
PLAIN, NEUTRALITY, EPISTASIS = range(3)

FUNCTION = record_type(
    kind=np.int64,
    layer=np.int64,
    n=np.int64,
    side=np.int64,
    terms=np.uint64,
    scale=np.float64,
    shift=np.float64,
    address=np.uint64,
    cost=np.int64,  # Rough nanoseconds per evaluation; it only sizes the slices of work.
    permuted=np.bool_,
    masks_at=np.uint64,
    values_at=np.uint64,
    positions_at=np.uint64,
    origins_at=np.uint64,
)


class Tables(NamedTuple):
    """The constants of several functions, end to end; each function knows where its own start."""

    masks: Array
    values: Array
    positions: Array


_LOWEST_FLOAT = float(np.finfo(np.float64).min)
_NIBBLE_STARTS = np.uint64(0x1111111111111111)
_NIBBLE_LOW_THREE = np.uint64(0x7777777777777777)
_NIBBLE = np.uint64(15)
_TRAP_BLOCK = np.uint64(31)
# Mask j holds the positions whose index has bit j set.
_INDEX_BITS = tuple(np.uint64(sum(1 << i for i in range(64) if i >> j & 1)) for j in range(6))


@inlined
def layered_word(x: Array, word: int, layer: int) -> Word:
    first = x[word]
    if layer == NEUTRALITY:
        second, third = window(x, 64 * word + 1), window(x, 64 * word + 2)
        return (first & second) | (third & (first | second))
    if layer == EPISTASIS:
        pairs = first ^ (first >> 2)
        parities = (pairs ^ (pairs >> 1)) & _NIBBLE_STARTS
        return (parities * _NIBBLE) ^ ((first >> 1) & _NIBBLE_LOW_THREE)
    return first


@inlined
def count_ones(x: Array, function: Record, tables: Tables) -> int:
    count = 0
    for word in range(word_count(function.n)):
        counted = tables.masks[function.masks_at + np.uint64(word)]
        count += popcount(layered_word(x, word, function.layer) & counted)
    return count


@inlined
def first_zero(x: Array, function: Record, tables: Tables) -> int:
    for word in range(word_count(function.n)):
        counted = tables.masks[function.masks_at + np.uint64(word)]
        zeros = ~layered_word(x, word, function.layer) & counted
        if zeros:
            return 64 * word + trailing_zeros(zeros)
    return function.n


@inlined
def linear(x: Array, n: int) -> float:
    total = 0
    for word in range(word_count(n)):
        total += (64 * word + 1) * popcount(x[word])
        for j in range(6):
            total += popcount(x[word] & _INDEX_BITS[j]) << j
    return float(total)


@inlined
def labs(x: Array, n: int) -> float:
    """The lags k go 64 at a time, so that the innermost loops vectorise."""
    energy, words, differing = 0, word_count(n), on_stack(n)
    for skipped in range(words):
        for shift in range(64):
            differing[shift] = 0
        for word in range(skipped, words):
            near, low, high = x[word - skipped], x[word], x[min(word + 1, words - 1)] << 1
            inside = lowest(n - 64 * word), lowest(n - 64 * word - 64) << 1
            for shift in range(64):
                far = (low >> shift) | (high << (63 - shift))
                overlap = (inside[0] >> shift) | (inside[1] << (63 - shift))
                differing[shift] += popcount((near ^ far) & overlap)
        for shift in range(64):
            correlation = max(n - 64 * skipped - shift, 0) - 2 * differing[shift]
            energy += correlation * correlation
    return n * n / 2 / (energy - n * n)  # Lag 0 is no part of the energy.


@inlined
def count_edges(x: Array, function: Record, tables: Tables, both_set: bool) -> int:
    """Edges whose ends are both set, or else equal. A term holds up to 64 edges of one offset."""
    count = 0
    edge_masks_at = function.masks_at + np.uint64(word_count(function.n))
    for term in range(function.terms):
        at = function.positions_at + term + term
        near, far = x[np.uint64(tables.positions[at])], window(x, tables.positions[at + ONE])
        edges = tables.masks[edge_masks_at + term]
        count += popcount((near & far if both_set else ~(near ^ far)) & edges)
    return count


@inlined
def independent_set(x: Array, function: Record, tables: Tables) -> float:
    vertices = function.n & ~1
    return float(
        count_ones(x, function, tables) - vertices * count_edges(x, function, tables, True)
    )


@inlined
def row_cells(x: Array, side: int, row: int, column: int) -> Word:
    """The 64 cells of a row from `column` on; those off the board are empty."""
    if column <= -64 or column >= side:
        return ZERO
    start = max(column, 0)
    return (window(x, row * side + start) & lowest(side - start)) << (start - column)


@inlined
def queens(x: Array, side: int) -> float:
    placed = lines = 0
    for row in range(side):
        in_row = 0
        for column in range(0, side, 64):
            in_row += popcount(row_cells(x, side, row, column))
        placed += in_row
        lines += in_row > 0
    for first_line in range(0, 2 * side - 1, 64):
        columns = diagonals = antidiagonals = ZERO
        for row in range(side):
            columns |= row_cells(x, side, row, first_line)
            diagonals |= row_cells(x, side, row, first_line + row - (side - 1))
            antidiagonals |= row_cells(x, side, row, first_line - row)
        lines += popcount(columns) + popcount(diagonals) + popcount(antidiagonals)
    # Each queen lies on four lines, and all but the first on a line are penalised.
    return float(placed - side * (4 * placed - lines))


@inlined
def trap(x: Array, function: Record, tables: Tables) -> float:
    total = 0.0
    for start in range(0, function.n, 60):
        blocks = window(x, start)
        for _ in range(min(60, function.n - start) // 5):
            total += tables.values[function.values_at + (blocks & _TRAP_BLOCK)]
            blocks >>= 5
    return total


@inlined
def nk(x: Array, function: Record, tables: Tables) -> float:
    total = 0.0
    for i in range(np.uint64(function.n)):
        entry = bit(x, i) | bit(x, tables.positions[function.positions_at + i]) << 1
        total += tables.values[function.values_at + (i << 2) + entry]
    return -(total / function.n)


@inlined
def foreign(x: Array, function: Record, unpacked: Array) -> float:
    """A user's function. It reports an error by returning NaN."""
    for word in range(word_count(function.n)):
        bits = x[word]
        for i in range(min(64, function.n - 64 * word)):
            unpacked[np.uint64(64 * word + i)] = (bits >> i) & ONE
    return call_fitness(function.address, unpacked, function.n)


@inlined
def fitness_of(x: Array, function: Record, tables: Tables, unpacked: Array) -> float:
    kind = function.kind
    if kind == ONES:
        value = tables.values[function.values_at + np.uint64(count_ones(x, function, tables))]
    elif kind == LEADING_ONES:
        value = tables.values[function.values_at + np.uint64(first_zero(x, function, tables))]
    elif kind == LINEAR:
        value = linear(x, function.n)
    elif kind == LABS:
        value = labs(x, function.n)
    elif kind == ISING:
        value = float(count_edges(x, function, tables, False))
    elif kind == INDEPENDENT_SET:
        value = independent_set(x, function, tables)
    elif kind == QUEENS:
        value = queens(x, function.side)
    elif kind == TRAP:
        value = trap(x, function, tables)
    elif kind == NK:
        value = nk(x, function, tables)
    else:
        value = foreign(x, function, unpacked)
    if function.shift == 0:
        return function.scale * value
    # The idle `max` stops a GPU from fusing these two roundings into one.
    return max(function.scale * value, _LOWEST_FLOAT) + function.shift


@Kernel
def score_strings(strings: Array, functions: Array, tables: Tables, values: Array) -> None:
    """Evaluate each row of `strings` with the built-in function `functions[0]`."""
    for row in range(len(strings)):
        values[row] = fitness_of(strings[row], functions[0], tables, tables.positions)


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
