"""Crossover. Each function fills `child`, and tells whether it differs from both parents.

Where a problem permutes the bits, `origins` says where each one stood before. Else it is empty.
"""

import numpy as np

from dacenv.engine import bits
from dacenv.engine.compiler import Array, Record, Word, inlined
from dacenv.engine.intrinsics import rarely, trailing_zeros
from dacenv.engine.mutation import random_mask
from dacenv.engine.streams import random_below

Traces = tuple[Word, Word]  # For each parent, a word that is 0 until it has left a trace.
_NO_TRACES = bits.ZERO, bits.ZERO


@inlined
def take(
    child: Array, first: Array, second: Array, word: int, mask: Word, traces: Traces
) -> Traces:
    """Take `mask` from the second parent, and add to `traces`."""
    differing = first[word] ^ second[word]
    child[word] = first[word] ^ (differing & mask)
    return traces[0] | (differing & ~mask), traces[1] | (differing & mask)


@inlined
def has_both(traces: Traces) -> bool:
    return min(traces) != 0


@inlined
def uniform(stream: Record, child: Array, first: Array, second: Array, n: int, bias: float) -> bool:
    traces = _NO_TRACES
    for word in range(bits.word_count(n)):
        traces = take(child, first, second, word, random_mask(stream, bias), traces)
    return has_both(traces)


@inlined
def exact(stream: Record, child: Array, first: Array, second: Array, n: int, count: int) -> bool:
    """Take `count` of the bits in which the second parent differs; each choice is as likely."""
    left, traces = bits.distance(first, second, n), _NO_TRACES
    for word in range(bits.word_count(n)):
        differing, mask = first[word] ^ second[word], bits.ZERO
        while differing and count > 0:
            chosen = random_below(stream, left) < count
            mask |= np.uint64(chosen) << trailing_zeros(differing)
            differing, left, count = differing & (differing - bits.ONE), left - 1, count - chosen
        traces = take(child, first, second, word, mask, traces)
    return has_both(traces)


@inlined
def permuted_segment(origins: Array, word: int, differing: Word, start: int, stop: int) -> Word:
    """Those of the `differing` bits that stood in [start, stop) before the permutation."""
    mask = bits.ZERO
    while differing:
        offset = trailing_zeros(differing)
        origin = origins[np.uint64(64 * word + offset)]
        mask |= np.uint64((start <= origin) & (origin < stop)) << offset
        differing &= differing - bits.ONE
    return mask


@inlined
def segment(
    child: Array, first: Array, second: Array, n: int, origins: Array, start: int, stop: int
) -> bool:
    """Take the positions start…stop-1 from the second parent."""
    traces = _NO_TRACES
    for word in range(bits.word_count(n)):
        if rarely(len(origins) > 0):
            mask = permuted_segment(origins, word, first[word] ^ second[word], start, stop)
        else:
            mask = bits.between(word, start, stop)
        traces = take(child, first, second, word, mask, traces)
    return has_both(traces)
