"""Random streams: xoroshiro128++, seeded by SplitMix64. Integers only, so every device agrees."""

import math

import numpy as np

from dacenv.engine.bits import ONE, lowest, word_count
from dacenv.engine.compiler import Array, Record, Word, inlined, record_type
from dacenv.engine.intrinsics import multiply_high

STREAM = record_type(low=np.uint64, high=np.uint64)

# A run has a stream per purpose, so that a controller's choices never shift the problem's.
ALGORITHM, PROBLEM, CONTROLLER = PURPOSES = range(3)

TICK = 2.0**-53
SUCCESSION = np.uint64(0xD1342543DE82EF95)  # Keys the hash from one episode's seed to the next.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@inlined
def scramble(word: Word) -> Word:
    word = (word ^ (word >> 30)) * _FIRST_MULTIPLIER
    word = (word ^ (word >> 27)) * _SECOND_MULTIPLIER
    return word ^ (word >> 31)


@inlined
def seed_stream(stream: Record, seed: int, salt: int) -> None:
    hashed = scramble(np.uint64(seed) + _GOLDEN)
    stream.low = scramble(hashed + np.uint64(salt) * _GOLDEN)
    stream.high = scramble(stream.low ^ hashed) | ONE  # The state must not be 0.


@inlined
def following_seed(seed: int) -> np.int64:
    """The seed of the episode after the one with `seed`."""
    return np.int64(scramble(np.uint64(seed) ^ SUCCESSION) >> 1)


@inlined
def rotated(word: Word, count: int) -> Word:
    return (word << count) | (word >> (64 - count))


@inlined
def random_word(stream: Record) -> Word:
    low, high = stream.low, stream.high
    mixed = low ^ high
    stream.low, stream.high = rotated(low, 49) ^ mixed ^ (mixed << 21), rotated(mixed, 28)
    return rotated(low + high, 17) + low


@inlined
def random_ticks(stream: Record) -> Word:
    return np.int64(random_word(stream) >> 11)


@inlined
def random_unit(stream: Record) -> float:
    """Uniform in [0, 1)."""
    return random_ticks(stream) * TICK


@inlined
def ticks_below(chance: float) -> Word:
    """Comparing ticks with this says what `random_unit` would, but a wrong jump shows sooner."""
    return np.int64(math.ceil(chance / TICK))


@inlined
def happens(stream: Record, chance: float) -> bool:
    return random_ticks(stream) < ticks_below(chance)


@inlined
def random_below(stream: Record, bound: int) -> int:
    """Uniform in 0…bound-1."""
    return multiply_high(random_word(stream), np.uint64(bound))


@inlined
def random_string(stream: Record, string: Array, n: int) -> None:
    for word in range(word_count(n)):
        string[word] = random_word(stream) & lowest(n - 64 * word)
