"""Populations and survivor selection.

`members[:mu]` are the parents, and offspring follow them. Members move; their strings stay in the
row that each names. `tree` is a tournament over the parents: node k holds the worse of nodes 2k
and 2k + 1, and the leaves start at mu.
"""

from typing import Any, NamedTuple

import numpy as np

from dacenv.engine.compiler import Array, Record, inlined, record_type
from dacenv.engine.intrinsics import either

_LOWEST = np.iinfo(np.int64).min

MEMBER = record_type(
    fitness=np.float64,
    tiebreak=np.float64,  # Never negative. Of equally fit members, the higher one survives.
    row=np.uint32,
    source=np.int32,  # For an offspring that is yet to be evaluated, its parent's row.
)


class Population(NamedTuple):
    """The arrays of a population, each with a row per run."""

    strings: Array  # uint64[rows, words]
    members: Array  # MEMBER[μ + λ]
    tree: Array  # uint32[2μ]


@inlined
def own_rate(member: Record) -> float:
    """Where members carry a mutation rate, the higher one wins ties, so one field holds both."""
    return member.tiebreak


@inlined
def rank(member: Record) -> tuple[int, int]:
    """Whole numbers in the order of its two fields, since a chain of those compares quicker."""
    fitness: Any = np.float64(member.fitness).view(np.int64)
    tiebreak: Any = np.float64(member.tiebreak).view(np.int64)
    return _LOWEST - fitness if fitness < 0 else fitness, tiebreak


@inlined
def ranks_lower(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return first[0] - (first[1] < second[1]) < second[0]


@inlined
def is_worse(first: Record, second: Record) -> bool:
    return ranks_lower(rank(first), rank(second))


@inlined
def _swapped(wanted: bool, first: Any, second: Any) -> tuple[Any, Any]:
    return either(wanted, second, first), either(wanted, first, second)


@inlined
def swap_if(wanted: bool, first: Record, second: Record) -> None:
    first.fitness, second.fitness = _swapped(wanted, first.fitness, second.fitness)
    first.tiebreak, second.tiebreak = _swapped(wanted, first.tiebreak, second.tiebreak)
    first.row, second.row = _swapped(wanted, first.row, second.row)
    first.source, second.source = _swapped(wanted, first.source, second.source)


@inlined
def swap(first: Record, second: Record) -> None:
    swap_if(True, first, second)


@inlined
def build_tree(members: Array, tree: Array, mu: int) -> None:
    for slot in range(mu):
        tree[mu + slot] = slot
    for node in range(mu - 1, 0, -1):
        left, right = tree[2 * node], tree[2 * node + 1]
        tree[node] = left if is_worse(members[left], members[right]) else right


@inlined
def worst_slot(tree: Array, mu: int) -> Any:
    return tree[1] if mu > 1 else np.uint32(0)


@inlined
def worst(members: Array, tree: Array, mu: int) -> Record:
    return members[worst_slot(tree, mu)]


@inlined
def admit(members: Array, tree: Array, mu: int, candidate: Record) -> None:
    """Let `candidate` replace the worst parent, if it is better."""
    slot = worst_slot(tree, mu)
    if is_worse(members[slot], candidate):
        swap(members[slot], candidate)
        node, loser = np.uint64(mu + slot), rank(members[slot])
        # A leaf that lies a level higher ends in the unused node 0, so the loop's end is foreseen.
        deepest = 2 * mu - 1
        while deepest > 1:
            deepest >>= 1
            rival = tree[node ^ np.uint64(1)]
            rival_rank = rank(members[rival])
            is_lower = ranks_lower(rival_rank, loser)
            slot = either(is_lower, rival, slot)
            loser = (
                either(is_lower, rival_rank[0], loser[0]),
                either(is_lower, rival_rank[1], loser[1]),
            )
            node >>= 1
            tree[node] = slot


@inlined
def select_survivors(members: Array, tree: Array, mu: int, offspring: int, elitist: bool) -> None:
    """Keep the best mu of parents and offspring, or of the offspring alone."""
    first = mu
    if not elitist:
        for slot in range(mu):
            swap(members[slot], members[mu + slot])
        build_tree(members, tree, mu)
        first += mu
    for slot in range(first, mu + offspring):
        admit(members, tree, mu, members[np.uint64(slot)])


@inlined
def sort_best_first(members: Array, mu: int) -> None:
    gap = mu
    while gap > 1:  # Shell sort, which needs no memory.
        gap = max(1, gap * 4 // 9)
        for start in range(gap, mu):
            slot = start
            while slot >= gap and is_worse(members[slot - gap], members[slot]):
                swap(members[slot - gap], members[slot])
                slot -= gap
