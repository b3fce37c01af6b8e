"""Bit strings packed into 64-bit words: bit i is bit i % 64 of word i // 64, and padding is 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv.engine.compiler import Array, Word, inlined
from dacenv.engine.intrinsics import either, popcount

ZERO = np.uint64(0)
ONE = np.uint64(1)
ALL = ~ZERO


def pack(bits: ArrayLike) -> NDArray[np.uint64]:
    """0/1 entries along the last axis, as words."""
    packed = np.packbits(np.asarray(bits, dtype=bool), axis=-1, bitorder="little")
    padding = [(0, 0)] * (packed.ndim - 1) + [(0, -packed.shape[-1] % 8)]
    return np.pad(packed, padding).view(np.uint64)


def unpack(words: NDArray[np.uint64], n: int) -> NDArray[np.uint8]:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=n, bitorder="little")


@inlined
def word_count(n: int) -> int:
    return (n + 63) >> 6


@inlined
def word_of(position: int) -> Word:
    # Numba does not test unsigned indices for being negative.
    return np.uint64(position) >> 6


@inlined
def bit(string: Array, position: int) -> Word:
    return (string[word_of(position)] >> (position & 63)) & ONE


@inlined
def flip(string: Array, position: int) -> None:
    string[word_of(position)] ^= ONE << (position & 63)


@inlined
def stripe(position: int) -> Word:
    """Stripe k is the words k, k + 64, k + 128, … A word with a bit for each notes changes."""
    return ONE << ((position >> 6) & 63)


@inlined
def lowest(count: int) -> Word:
    """A word with its lowest `count` bits set; `count` may lie outside 0…64."""
    return ALL if count >= 64 else (ONE << max(count, 0)) - ONE


@inlined
def before(word: int, position: int) -> Word:
    """The bits of word number `word` that lie before `position`."""
    own = position >> 6
    return either(word == own, (ONE << (position & 63)) - ONE, ZERO - np.uint64(word < own))


@inlined
def between(word: int, start: int, stop: int) -> Word:
    """The bits of word number `word` whose positions lie in [start, stop)."""
    return before(word, stop) & ~before(word, start)


@inlined
def window(string: Array, start: int) -> Word:
    """The 64 bits from `start` on. Those past the string's end are arbitrary."""
    word, shift = word_of(start), start & 63
    following = string[min(word + ONE, np.uint64(len(string) - 1))]
    return (string[word] >> shift) | ((following << 1) << (63 - shift))


@inlined
def blend(mask: Word, where_set: Word, elsewhere: Word) -> Word:
    return (where_set & mask) | (elsewhere & ~mask)


@inlined
def copy(destination: Array, source: Array, n: int) -> None:
    last = word_count(n) - 1
    if 0 <= last <= 1:  # Setting up the vectorised loop would cost more than these two words.
        destination[0], destination[last] = source[0], source[last]
        return
    for word in range(word_count(n)):
        destination[word] = source[word]


@inlined
def copy_prefix(destination: Array, source: Array, length: int) -> None:
    last = word_count(length) - 1
    copy(destination, source, 64 * last)
    destination[last] = blend(lowest(length - 64 * last), source[last], destination[last])


@inlined
def distance(first: Array, second: Array, length: int) -> int:
    """Hamming distance over the first `length` bits."""
    last = word_count(length) - 1
    count = popcount((first[last] ^ second[last]) & lowest(length - 64 * last))
    for word in range(last):
        count += popcount(first[word] ^ second[word])
    return count
