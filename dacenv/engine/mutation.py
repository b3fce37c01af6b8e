"""Mutation: how many bits to flip, which ones, and how a rate adapts."""

import math

import numpy as np

from dacenv.engine.bits import ALL, ZERO, between, bit, flip, stripe, word_count
from dacenv.engine.compiler import Array, Record, Word, inlined
from dacenv.engine.intrinsics import rarely
from dacenv.engine.streams import (
    TICK,
    random_below,
    random_ticks,
    random_unit,
    random_word,
    ticks_below,
)

MAX_RATE = 0.5
MIN_FLIPS = 0.01  # Controlled rates go down to MIN_FLIPS / n.

# From this rate on, deciding 64 bits at once is cheaper than finding the flipped ones.
_DENSE_RATE = 1 / 64
# Up to this mean, the probability of no flip is far from underflow.
_SAFE_MEAN = 200.0
BINOMIAL_FIELDS = {
    **dict.fromkeys(("odds", "chance_of_1", "chance_of_2", "chance_of_3"), np.float64),
    "ticks_of_1": np.int64,
}


@inlined
def next_chance(chance: float, trials: int, odds: float, count: int) -> float:
    return chance * (odds * (trials - count) / (count + 1))


@inlined
def invert_binomial(remaining: float, trials: int, odds: float, count: int, chance: float) -> int:
    """Walk up a binomial distribution from `count`, which has probability `chance`."""
    while remaining >= chance and count < trials:
        remaining -= chance
        chance = next_chance(chance, trials, odds, count)
        count += 1
    return count


@inlined
def binomial(stream: Record, trials: int, rate: float) -> int:
    count = 0
    while trials > 0:
        part = trials if trials * rate <= _SAFE_MEAN else int(_SAFE_MEAN / rate)
        no_flip = math.exp(part * math.log1p(-rate))
        count += invert_binomial(random_unit(stream), part, rate / (1 - rate), 0, no_flip)
        trials -= part
    return count


@inlined
def prepare_binomial(state: Record, trials: int, rate: float) -> None:
    """Work out what `positive_binomial` needs, once for many draws."""
    state.odds = rate / (1 - rate)
    state.chance_of_1 = trials * rate / (1 - rate) / math.expm1(-trials * math.log1p(-rate))
    state.ticks_of_1 = ticks_below(state.chance_of_1)
    state.chance_of_2 = next_chance(state.chance_of_1, trials, state.odds, 1)
    state.chance_of_3 = next_chance(state.chance_of_2, trials, state.odds, 2)


@inlined
def positive_binomial(stream: Record, state: Record, trials: int, rate: float) -> int:
    """Bin(trials, rate), given that it is not 0."""
    if rarely(trials * rate > _SAFE_MEAN):  # Then 0 has probability under 10⁻⁸⁶.
        return max(1, binomial(stream, trials, rate))
    ticks = random_ticks(stream)  # The first two steps of the walk need no division.
    if ticks < state.ticks_of_1 or trials == 1:
        return 1
    remaining = ticks * TICK - state.chance_of_1
    if remaining < state.chance_of_2 or trials == 2:
        return 2
    return invert_binomial(remaining - state.chance_of_2, trials, state.odds, 3, state.chance_of_3)


@inlined
def power_law(stream: Record, cumulative_weights: Array, n: int) -> int:
    largest = max(1, n >> 1)
    point = random_unit(stream) * cumulative_weights[largest]
    strength = 1
    while point >= cumulative_weights[strength] and strength < largest:
        strength += 1
    return strength


@inlined
def flip_distinct(
    stream: Record, child: Array, parent: Array, start: int, stop: int, count: int
) -> Word:
    """Flip `count` distinct positions in [start, stop), where `child` still equals `parent`.

    Returns the stripes in which they lie.
    """
    stripes = ZERO
    if count > 0:
        position = start + random_below(stream, stop - count + 1 - start)
        flip(child, position)
        stripes = stripe(position)
    for last in range(stop - count + 1, stop):  # Floyd's sampling: one draw per position.
        position = start + random_below(stream, last + 1 - start)
        position = last if bit(child, position) != bit(parent, position) else position
        flip(child, position)
        stripes |= stripe(position)
    return stripes


@inlined
def random_mask(stream: Record, rate: float) -> Word:
    """64 Bernoulli bits: 64 uniform numbers meet `rate` digit by digit until each is decided."""
    below, undecided = ZERO, ALL
    while undecided and rate > 0:
        digits = random_word(stream)
        rate *= 2
        if rate >= 1:
            rate -= 1
            below |= undecided & digits
        undecided &= ~digits
    return below


@inlined
def flip_each(
    stream: Record, child: Array, parent: Array, start: int, stop: int, rate: float
) -> None:
    """Flip each position in [start, stop) with probability `rate`."""
    if rate < _DENSE_RATE:
        flip_distinct(stream, child, parent, start, stop, binomial(stream, stop - start, rate))
    else:
        for word in range(start >> 6, word_count(stop)):
            child[word] ^= random_mask(stream, rate) & between(word, start, stop)


@inlined
def self_adapted(config: Record, rate: float, increase: bool) -> float:
    if increase:
        return min(config.increase * rate, MAX_RATE)
    return max(config.decrease * rate, config.min_rate)


@inlined
def one_fifth_rule(rate: float, success: bool, min_rate: float) -> float:
    return min(2 * rate, MAX_RATE) if success else max(2**-0.25 * rate, min_rate)


@inlined
def rate_of_action(action: float, n: int) -> float:
    """[-1, 1] spans MIN_FLIPS / n to MAX_RATE on a log scale."""
    return MAX_RATE * math.exp((action - 1.0) / 2 * math.log(MAX_RATE * n / MIN_FLIPS))


@inlined
def action_of_rate(rate: float, n: int) -> float:
    return max(-1.0, 1 + 2 * math.log(rate / MAX_RATE) / math.log(MAX_RATE * n / MIN_FLIPS))
