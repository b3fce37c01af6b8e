"""The PBO functions on packed strings."""

import numpy as np

from dacenv.engine.bits import ONE, ZERO, bit, lowest, window, word_count
from dacenv.engine.compiler import Array, Record, Word, apart, inlined
from dacenv.engine.intrinsics import either, on_stack, popcount, rarely, trailing_zeros
from dacenv.problems.fitness import FORMULAS, Tables

PLAIN, NEUTRALITY, EPISTASIS = range(3)

_NIBBLE_STARTS = np.uint64(0x1111111111111111)
_NIBBLE_LOW_THREE = np.uint64(0x7777777777777777)
_NIBBLE = np.uint64(15)
_TRAP_BLOCK = np.uint64(31)
# Mask j holds the positions whose index has bit j set.
_INDEX_BITS = tuple(np.uint64(sum(1 << i for i in range(64) if i >> j & 1)) for j in range(6))


@inlined
def layered_word(x: Array, word: int, layer: int) -> Word:
    first = x[np.uint64(word)]
    if not rarely(layer != PLAIN):
        return first
    if layer == NEUTRALITY:
        second, third = window(x, 64 * word + 1), window(x, 64 * word + 2)
        return (first & second) | (third & (first | second))
    pairs = first ^ (first >> 2)
    parities = (pairs ^ (pairs >> 1)) & _NIBBLE_STARTS
    return (parities * _NIBBLE) ^ ((first >> 1) & _NIBBLE_LOW_THREE)


@inlined
def count_ones(x: Array, function: Record, tables: Tables) -> int:
    count = 0
    for word in range(word_count(function.n)):
        counted = tables.masks[function.masks_at + np.uint64(word)]
        count += popcount(layered_word(x, word, function.layer) & counted)
    return count


@inlined
def counted_zeros(x: Array, word: int, function: Record, tables: Tables) -> Word:
    counted = tables.masks[function.masks_at + np.uint64(word)]
    return ~layered_word(x, word, function.layer) & counted


@inlined
def first_zero(x: Array, function: Record, tables: Tables) -> int:
    """Two words at a time, since a jump could not foresee which of them holds it."""
    last = word_count(function.n) - 1
    for word in range(0, last + 1, 2):
        low = counted_zeros(x, word, function, tables)
        high = counted_zeros(x, min(word + 1, last), function, tables)
        if low | high:
            return 64 * word + either(low != 0, trailing_zeros(low), 64 + trailing_zeros(high))
    return function.n


@FORMULAS.add
def ones(x: Array, function: Record, tables: Tables, _: Array) -> float:
    return tables.values[function.values_at + np.uint64(count_ones(x, function, tables))]


@FORMULAS.add
def leading_ones(x: Array, function: Record, tables: Tables, _: Array) -> float:
    return tables.values[function.values_at + np.uint64(first_zero(x, function, tables))]


@FORMULAS.add
@apart
def linear(x: Array, function: Record, tables: Tables, _: Array) -> float:
    total = 0
    for word in range(word_count(function.n)):
        total += (64 * word + 1) * popcount(x[word])
        for j in range(6):
            total += popcount(x[word] & _INDEX_BITS[j]) << j
    return float(total)


@FORMULAS.add
@apart
def labs(x: Array, function: Record, tables: Tables, _: Array) -> float:
    """The lags k go 64 at a time, so that the innermost loops vectorise."""
    n = function.n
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


@FORMULAS.add
@apart
def ising(x: Array, function: Record, tables: Tables, _: Array) -> float:
    return float(count_edges(x, function, tables, False))


@FORMULAS.add
@apart
def independent_set(x: Array, function: Record, tables: Tables, _: Array) -> float:
    vertices = function.n & ~1
    return float(
        count_ones(x, function, tables) - vertices * count_edges(x, function, tables, True)
    )


@inlined
def note_lines(entries: Array, first: int, lines: Word) -> None:
    entries[first] |= lines & lowest(32)
    entries[first + 1] |= lines >> 32


@FORMULAS.add
@apart
def queens(x: Array, function: Record, tables: Tables, _: Array) -> float:
    """The board goes in tiles of 32 by 32, so that all diagonals of one fit into a word."""
    side, placed, lines, tiles = function.side, 0, 0, (function.side + 31) >> 5
    columns, diagonals, antidiagonals = on_stack(ZERO), on_stack(ZERO), on_stack(ZERO)
    for k in range(2 * tiles):  # Each entry notes which of 32 lines have a queen.
        columns[k] = diagonals[k] = antidiagonals[k] = ZERO
    for down in range(tiles):
        rows = ZERO
        for across in range(tiles):
            upright = falling = rising = ZERO
            inside = lowest(min(32, side - 32 * across))
            for row in range(min(32, side - 32 * down)):
                cells = window(x, (32 * down + row) * side + 32 * across) & inside
                placed += popcount(cells)
                rows |= np.uint64(cells != 0) << row
                upright |= cells
                falling, rising = falling | cells << (31 - row), rising | cells << row
            columns[across] |= upright
            note_lines(diagonals, across + tiles - 1 - down, falling)
            note_lines(antidiagonals, across + down, rising)
        lines += popcount(rows)
    for k in range(2 * tiles):
        lines += popcount(columns[k]) + popcount(diagonals[k]) + popcount(antidiagonals[k])
    # Each queen lies on four lines, and all but the first on a line are penalised.
    return float(placed - side * (4 * placed - lines))


@FORMULAS.add
@apart
def trap(x: Array, function: Record, tables: Tables, _: Array) -> float:
    total = 0.0
    for start in range(0, function.n, 60):
        blocks = window(x, start)
        for _ in range(min(60, function.n - start) // 5):
            total += tables.values[function.values_at + (blocks & _TRAP_BLOCK)]
            blocks >>= 5
    return total


@FORMULAS.add
@apart
def nk(x: Array, function: Record, tables: Tables, _: Array) -> float:
    total = 0.0
    for i in range(np.uint64(function.n)):
        entry = bit(x, i) | bit(x, tables.positions[function.positions_at + i]) << 1
        total += tables.values[function.values_at + (i << 2) + entry]
    return -(total / function.n)
