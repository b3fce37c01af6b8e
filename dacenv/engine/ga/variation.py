"""Making one offspring."""

import numpy as np

from dacenv.engine import bits, mutation
from dacenv.engine.compiler import Array, Record, Word, inlined
from dacenv.engine.ga.layout import EXACT, FAST, ONE_POINT, SELF_ADAPTIVE, UNIFORM, GAData, Run
from dacenv.engine.intrinsics import trailing_zeros
from dacenv.engine.streams import random_below, random_unit, random_word

_FLIP_COST = 5


@inlined
def set_rate(run: Run, rate: float) -> None:
    run.config.rate = rate
    run.state.odds = rate / (1 - rate)
    run.state.one_flip = mutation.chance_of_one_flip(run.function.n, rate)


@inlined
def draw_strength(task: GAData, run: Run) -> int:
    config, n = run.config, run.function.n
    if config.mutation == EXACT:
        return config.flips
    if config.mutation == FAST:
        return mutation.power_law(run.stream, task.power_laws[config.power_law], max(1, n >> 1))
    if n * config.rate > mutation.SAFE_MEAN:  # Then ℓ = 0 has probability under 10⁻⁸⁶.
        return max(1, mutation.binomial(run.stream, n, config.rate))
    return mutation.invert_binomial(run.stream, n, run.state.odds, 1, run.state.one_flip)


@inlined
def mutate(task: GAData, run: Run, child: Array, parent: Array) -> None:
    strength = draw_strength(task, run)
    bits.copy(child, parent, run.function.n)
    mutation.flip_distinct(run.stream, child, parent, 0, run.function.n, strength)
    run.episode.fuel -= _FLIP_COST * strength


@inlined
def permuted_segment(
    task: GAData, run: Run, word: int, differing: Word, start: int, stop: int
) -> Word:
    """Those of the `differing` bits that stood in [start, stop) before the permutation."""
    segment = bits.ZERO
    while differing:
        offset = trailing_zeros(differing)
        origin = task.tables.positions[run.function.origins_at + np.uint64(64 * word + offset)]
        segment |= np.uint64((start <= origin) & (origin < stop)) << offset
        differing &= differing - bits.ONE
        run.episode.fuel -= 1
    return segment


@inlined
def cross(task: GAData, run: Run, child: Array, first: Array, second: Array) -> bool:
    """Cross two parents, and tell whether the child differs from both."""
    n, kind = run.function.n, run.config.crossover
    start, stop = 0, n  # What comes from the second parent.
    if kind != UNIFORM:
        start = random_below(run.stream, n)
        if kind != ONE_POINT and n > 1:
            other = random_below(run.stream, n - 1)
            other += other >= start
            start, stop = min(start, other), max(start, other) + 1
    from_first = from_second = bits.ZERO
    for word in range(bits.word_count(n)):
        differing = first[word] ^ second[word]
        if kind == UNIFORM:
            mask = random_word(run.stream)
        elif run.function.permuted:
            mask = permuted_segment(task, run, word, differing, start, stop)
        else:
            mask = bits.between(word, start, stop)
        child[word] = first[word] ^ (differing & mask)
        from_first |= differing & ~mask
        from_second |= differing & mask
    return (from_first != 0) & (from_second != 0)


@inlined
def pick_parent(run: Run) -> Record:
    mu = run.config.mu
    return run.members[np.uint64(random_below(run.stream, mu) if mu > 1 else 0)]


@inlined
def make_offspring(task: GAData, run: Run, child: Record) -> bool:
    """Fill `child`, and tell whether it differs from its parents."""
    config, n = run.config, run.function.n
    parent = pick_parent(run)
    string, parent_string = run.strings[child.row], run.strings[parent.row]
    if config.adaptation == SELF_ADAPTIVE:
        increase = random_unit(run.stream) < config.p_increase
        child.priority = mutation.self_adapted(config, parent.priority, increase)
        child.fitness = parent.fitness
        bits.copy(string, parent_string, n)
        mutation.flip_each(run.stream, string, parent_string, 0, n, child.priority)
        return bits.distance(string, parent_string, n) > 0
    if config.p_crossover > 0 and random_unit(run.stream) < config.p_crossover:
        return cross(task, run, string, parent_string, run.strings[pick_parent(run).row])
    mutate(task, run, string, parent_string)
    return True
