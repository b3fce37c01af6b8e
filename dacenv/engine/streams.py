"""Random streams: SplitMix64 with a key per stream. Integers only, so every device agrees."""

import numpy as np

from dacenv.engine.bits import lowest, word_count
from dacenv.engine.compiler import Array, Record, Word, inlined, record_type

STREAM = record_type(counter=np.uint64, key=np.uint64)

# A run has a stream per purpose, so that a controller's choices never shift the problem's.
ALGORITHM, PROBLEM, CONTROLLER = PURPOSES = range(3)

SUCCESSION = np.uint64(0xD1342543DE82EF95)  # Keys the hash from one episode's seed to the next.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_LOW_HALF = np.uint64(0xFFFFFFFF)


@inlined
def scramble(word: Word) -> Word:
    word = (word ^ (word >> 30)) * _FIRST_MULTIPLIER
    word = (word ^ (word >> 27)) * _SECOND_MULTIPLIER
    return word ^ (word >> 31)


@inlined
def seed_stream(stream: Record, seed: int, salt: int) -> None:
    stream.key = scramble(np.uint64(seed) + _GOLDEN)
    stream.counter = scramble(stream.key + np.uint64(salt + 1) * _GOLDEN)


@inlined
def following_seed(seed: int) -> int:
    """The seed of the episode after the one with `seed`."""
    return np.int64(scramble(np.uint64(seed) ^ SUCCESSION) >> 1)


@inlined
def random_word(stream: Record) -> Word:
    stream.counter += _GOLDEN
    return scramble(stream.counter ^ stream.key)


@inlined
def random_unit(stream: Record) -> float:
    """Uniform in [0, 1)."""
    return np.int64(random_word(stream) >> 11) * 2.0**-53


@inlined
def random_below(stream: Record, bound: int) -> int:
    """Uniform in 0…bound-1, for a bound under 2³²: the high word of a 128-bit product."""
    word, factor = random_word(stream), np.uint64(bound)
    return np.int64(((word >> 32) * factor + (((word & _LOW_HALF) * factor) >> 32)) >> 32)


@inlined
def random_string(stream: Record, string: Array, n: int) -> None:
    for word in range(word_count(n)):
        string[word] = random_word(stream) & lowest(n - 64 * word)
