"""Making one offspring. An operator that is added here has a name, and enters no env's defaults."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dacenv.engine import bits, crossover, mutation
from dacenv.engine.compiler import Array, Branches, Record, Word, apart, inlined
from dacenv.engine.intrinsics import rarely
from dacenv.engine.selection import own_rate
from dacenv.engine.streams import happens, random_below
from dacenv.families.ga.feedback import is_watched
from dacenv.families.ga.layout import BY_CROSSOVER, BY_MUTATION, BY_SWEEP, SELF_ADAPTIVE, Run
from dacenv.problems.fitness import origins_of
from dacenv.problems.tallies import copy_total

_FLIP_COST = 5


class Mutation(NamedTuple):
    draw: Callable[[Run], int]  # How many bits to flip.
    typical: Callable[[Run], float]  # About how many, for the observation `strength`.
    mean: Callable[..., Any]  # Exactly how many on average, for traces: of configs, n, power laws.
    option: str | None  # The field of `GA` that sets its strength.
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
    "sweep": Mutation(
        lambda run: 1,
        lambda run: 1.0,
        lambda configs, *_: np.ones(len(configs)),
        None,
        ("sweep", "sweep"),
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


@apart
def put_in_order(order: Array, n: int) -> None:
    for position in range(n):
        order[position] = position


@inlined
def next_in_sweep(run: Run) -> int:
    """The order is shuffled as its first round goes, so a run that never sweeps draws nothing."""
    state, order, place = run.state, run.order, run.state.sweep_at
    if rarely(state.ordered < 0):
        put_in_order(order, run.n)
        state.ordered = 0
    if place == state.ordered:
        other = place + random_below(run.stream, run.n - place)
        order[place], order[other] = order[other], order[place]
        state.ordered += 1
    state.sweep_at = place + 1 if place + 1 < run.n else 0
    return order[place]


@inlined
def mutate(run: Run, child: Record, parent: Record) -> Word:
    """Returns the stripes that it has changed."""
    string, original, share = run.strings[child.row], run.strings[parent.row], run.config.p_sweep
    bits.copy(string, original, run.n)
    if share > 0 and (share == 1 or happens(run.stream, share)):
        position, run.state.maker = next_in_sweep(run), BY_SWEEP
        bits.flip(string, position)
        return bits.stripe(position)
    strength = draw_strength(run)
    run.episode.fuel -= _FLIP_COST * strength
    return mutation.flip_distinct(run.stream, string, original, 0, run.n, strength)


@inlined
def clone(run: Run, child: Record, parent: Record) -> None:
    bits.copy(run.strings[child.row], run.strings[parent.row], run.n)
    child.fitness = parent.fitness
    copy_total(run.books.function, run.books.scratch, child.row, parent.row)


@inlined
def pick_parent(run: Run) -> Record:
    mu = run.config.mu
    return run.members[np.uint64(random_below(run.stream, mu) if mu > 1 else 0)]


@inlined
def make_offspring(run: Run, child: Record) -> Word:
    """Fill `child`. Returns the stripes where it may differ from its source; none for a copy."""
    config, parent = run.config, pick_parent(run)
    string, parent_string = run.strings[child.row], run.strings[parent.row]
    child.source = parent.row
    if is_watched(run):
        run.state.maker, run.state.to_beat = BY_MUTATION, parent.fitness
    if config.adaptation == SELF_ADAPTIVE:
        increase = happens(run.stream, config.p_increase)
        child.tiebreak = mutation.self_adapted(config, own_rate(parent), increase)
        clone(run, child, parent)
        mutation.flip_each(run.stream, string, parent_string, 0, run.n, own_rate(child))
        is_new = bits.distance(string, parent_string, run.n) > 0
    elif config.p_crossover > 0 and happens(run.stream, config.p_crossover):
        other = pick_parent(run)
        is_new = _cross(config.crossover, run, string, parent_string, run.strings[other.row])
        if is_watched(run):
            run.state.maker, run.state.to_beat = BY_CROSSOVER, max(parent.fitness, other.fitness)
    else:
        return mutate(run, child, parent)
    return bits.ALL if is_new else bits.ZERO
