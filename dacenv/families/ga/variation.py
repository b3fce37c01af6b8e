"""Making one offspring. An operator that is added here has a name, and enters no env's defaults."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dacenv.engine import bits, crossover, mutation
from dacenv.engine.compiler import Array, Branches, Record, inlined
from dacenv.engine.selection import own_rate
from dacenv.engine.streams import random_below, random_unit
from dacenv.families.ga.layout import SELF_ADAPTIVE, Run
from dacenv.problems.fitness import origins_of

_FLIP_COST = 5


class Mutation(NamedTuple):
    draw: Callable[[Run], int]  # How many bits to flip.
    typical: Callable[[Run], float]  # About how many, for the observation `strength`.
    mean: Callable[..., Any]  # Exactly how many on average, for traces: of configs, n, power laws.
    option: str  # The field of `GA` that sets its strength.
    names: tuple[str, ...]  # In a GA's name: alone, beside a crossover, then other spellings.


def _power_law_mean(configs: Array, n: Array, power_laws: Array) -> Array:
    moments = np.cumsum(np.diff(power_laws, prepend=0) * np.arange(power_laws.shape[1]), axis=1)
    at = configs["power_law"], np.maximum(1, n // 2)
    return moments[at] / power_laws[at]


MUTATIONS = {
    "standard": Mutation(
        lambda run: mutation.positive_binomial(run.stream, run.state, run.n, run.config.rate),
        lambda run: run.n * run.config.rate,
        lambda configs, n, _: n * configs["rate"] / -np.expm1(n * np.log1p(-configs["rate"])),
        "rate",
        ("EA>0", "GA", "EA0", "EA"),
    ),
    "fast": Mutation(
        lambda run: mutation.power_law(run.stream, run.power_laws[run.config.power_law], run.n),
        lambda run: run.power_laws[run.config.power_law, max(1, run.n >> 1)],
        _power_law_mean,
        "beta",
        ("fastGA", "fGA"),
    ),
    "exact": Mutation(
        lambda run: run.config.flips,
        lambda run: float(run.config.flips),
        lambda configs, *_: configs["flips"],
        "flips",
        ("RLS-{flips}", "RLS-{flips}", "RLS"),
    ),
}
STANDARD = list(MUTATIONS).index("standard")


@inlined
def cross_segment(
    run: Run, child: Array, first: Array, second: Array, start: int, stop: int
) -> bool:
    origins = origins_of(run.books.function, run.books.tables)
    run.episode.fuel -= len(origins) >> 1
    return crossover.segment(child, first, second, run.n, origins, start, stop)


def uniform(run: Run, child: Array, first: Array, second: Array) -> bool:
    return crossover.uniform(run.stream, child, first, second, run.n, 0.5)


def one_point(run: Run, child: Array, first: Array, second: Array) -> bool:
    return cross_segment(run, child, first, second, random_below(run.stream, run.n), run.n)


def two_point(run: Run, child: Array, first: Array, second: Array) -> bool:
    one = other = random_below(run.stream, run.n)
    if run.n > 1:
        other = random_below(run.stream, run.n - 1)
        other += other >= one
    return cross_segment(run, child, first, second, min(one, other), max(one, other) + 1)


# Each fills the child, and tells whether it differs from both parents.
CROSSOVERS = {"uniform": uniform, "one-point": one_point, "two-point": two_point}

_draw = Branches(inlined(each.draw) for each in MUTATIONS.values()).call
_typical = Branches(inlined(each.typical) for each in MUTATIONS.values()).call
_cross = Branches(map(inlined, CROSSOVERS.values())).call


@inlined
def set_rate(run: Run, rate: float) -> None:
    run.config.rate = rate
    mutation.prepare_binomial(run.state, run.n, rate)


@inlined
def draw_strength(run: Run) -> int:
    return _draw(run.config.mutation, run)


@inlined
def typical_flips(run: Run) -> float:
    return _typical(run.config.mutation, run)


@inlined
def mutate(run: Run, child: Array, parent: Array) -> None:
    strength = draw_strength(run)
    bits.copy(child, parent, run.n)
    mutation.flip_distinct(run.stream, child, parent, 0, run.n, strength)
    run.episode.fuel -= _FLIP_COST * strength


@inlined
def pick_parent(run: Run) -> Record:
    mu = run.config.mu
    return run.members[np.uint64(random_below(run.stream, mu) if mu > 1 else 0)]


@inlined
def make_offspring(run: Run, child: Record) -> bool:
    """Fill `child`, and tell whether it differs from its parents."""
    config, parent = run.config, pick_parent(run)
    string, parent_string = run.strings[child.row], run.strings[parent.row]
    if config.adaptation == SELF_ADAPTIVE:
        increase = random_unit(run.stream) < config.p_increase
        child.tiebreak = mutation.self_adapted(config, own_rate(parent), increase)
        child.fitness = parent.fitness
        bits.copy(string, parent_string, run.n)
        mutation.flip_each(run.stream, string, parent_string, 0, run.n, own_rate(child))
        return bits.distance(string, parent_string, run.n) > 0
    if config.p_crossover > 0 and random_unit(run.stream) < config.p_crossover:
        other = run.strings[pick_parent(run).row]
        return _cross(config.crossover, run, string, parent_string, other)
    mutate(run, string, parent_string)
    return True
