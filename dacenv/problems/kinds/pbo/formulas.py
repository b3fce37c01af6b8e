"""The 25 PBO functions at any size: the engine's constants, the optimum and the default target."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.bits import pack
from dacenv.problems.kinds.pbo import functions
from dacenv.problems.kinds.pbo.generator import uniform_sequence
from dacenv.problems.static import Formula

Counts = NDArray[np.int64]
_DUMMY_SEED = 10000
_LARGEST_SEARCHED_LABS = 16


@dataclass(frozen=True)
class Landscape:
    formula: Formula
    optimum: float
    target: float
    median: float | None = None  # Of a random string; where None, it is sampled.


def all_bits(n: int) -> Counts:
    return np.arange(n)


def dummy_bits(tenths: int) -> Callable[[int], Counts]:
    def kept(n: int) -> Counts:
        order, count = list(range(n)), n * tenths // 10
        for i, j in enumerate((n * uniform_sequence(_DUMMY_SEED, count)).astype(int)):
            order[i], order[j] = order[j], order[i]
        return np.sort(np.array(order[:count], dtype=np.int64))

    return kept


def triples(n: int) -> Counts:
    return np.arange(0, n - 2, 3)


def smooth(v: Counts, n: int) -> Counts:
    return v


def ruggedness_1(v: Counts, n: int) -> Counts:
    return (v + n % 2) // 2 + 1


def ruggedness_2(v: Counts, n: int) -> Counts:
    return np.where(v == n, n, np.where((n - v) % 2 == 0, v + 1, np.maximum(v - 1, 0)))


def ruggedness_3(v: Counts, n: int) -> Counts:
    r = n % 5
    return np.where(v == n, n, np.where(v < r, r - 1 - v, v + 4 - 2 * ((v - r) % 5)))


def counting(
    function: Any,
    counted: Callable[[int], Counts] = all_bits,
    layer: int = functions.PLAIN,
    ruggedness: Callable[[Counts, int], Counts] = smooth,
) -> Callable[[int], Landscape]:
    """OneMax or LeadingOnes over the `counted` positions of a layer."""

    def build(n: int) -> Landscape:
        positions = counted(n)
        m = len(positions)
        counts = np.arange(m + 1)
        by_count = ruggedness(counts, n).astype(np.float64)
        if function is functions.ones:
            values = by_count
            log_binomials = np.cumsum(np.r_[0, np.log((m - counts[:-1]) / counts[1:])])
            chances = np.exp(log_binomials - log_binomials.max())
        else:
            values = by_count[np.searchsorted(positions, np.arange(n + 1))]  # By first zero.
            chances = 0.5 ** np.minimum(counts + 1, m)
        order = np.argsort(by_count, kind="stable")
        below = np.cumsum(chances[order]) / chances.sum()
        median = by_count[order[np.searchsorted(below, 0.5 - 1e-9)]]
        target = optimum = float(by_count[-1])
        if (function, layer) == (functions.leading_ones, functions.EPISTASIS):
            target = max(1.0, round(math.log2(n)))  # About n random strings reach this.
        masks = pack(np.isin(np.arange(n), positions))
        formula = Formula(function, n / 32, layer, masks=masks, values=values)
        return Landscape(formula, optimum, target, float(median))

    return build


def linear(n: int) -> Landscape:
    optimum = n * (n + 1) / 2
    return Landscape(Formula(functions.linear, n / 16), optimum, optimum, optimum // 2)


def labs(n: int) -> Landscape:
    optimum = math.inf
    if 1 < n <= _LARGEST_SEARCHED_LABS:
        signs = (np.arange(2 ** (n - 1))[:, None] >> np.arange(n) & 1) * 2 - 1
        energies = sum((signs[:, k:] * signs[:, :-k]).sum(axis=1) ** 2 for k in range(1, n))
        optimum = n * n / 2 / float(np.min(energies))
    # Local search reaches lower merit factors on longer strings.
    target = 4.22 if n <= 100 else 3 + 1.22 * math.sqrt(100 / n)
    return Landscape(Formula(functions.labs, n + n * n / 512), optimum, min(target, optimum))


def graph_formula(function: Any, n: int, edges: Iterable[tuple[int, int]], counted: int) -> Formula:
    """Group edges into terms: those of one offset that start in one word. Repeats stay apart."""
    terms: dict[tuple[int, int, int], int] = defaultdict(int)
    seen: Counter[tuple[int, int]] = Counter()
    for edge in edges:
        low, high = sorted(edge)
        terms[low // 64, high - low, seen[low, high]] |= 1 << low % 64
        seen[low, high] += 1
    positions = np.array([(word, 64 * word + offset) for word, offset, _ in terms], np.int64)
    masks = np.r_[pack(np.arange(n) < counted), np.array(list(terms.values()), np.uint64)]
    return Formula(
        function, 2 * len(terms), terms=len(terms), masks=masks, positions=positions.ravel()
    )


def ising_ring(n: int) -> Landscape:
    formula = graph_formula(functions.ising, n, ((i, (i + 1) % n) for i in range(n)), n)
    return Landscape(formula, n, n - 2 * (n // 100 if n >= 100 else n >= 10))


def ising_grid(offsets: list[tuple[int, int]], fifteenths: float) -> Callable[[int], Landscape]:
    def build(n: int) -> Landscape:
        side, optimum = math.isqrt(n), len(offsets) * n
        edges = (
            (row * side + column, (row + down) % side * side + (column + right) % side)
            for down, right in offsets
            for row in range(side)
            for column in range(side)
        )
        formula = graph_formula(functions.ising, n, edges, n)
        return Landscape(formula, optimum, math.ceil(optimum * fifteenths / 15))

    return build


def independent_set(n: int) -> Landscape:
    h = n // 2
    edges = (
        edge
        for i in range(h - 1)
        for edge in ((i, i + 1), (h + i, h + i + 1), (i, h + i + 1), (i + 1, h + i))
    )
    optimum = 2 * math.ceil(h / 2)
    share = 0.84 if n <= 100 else 0.76 + 0.08 * math.sqrt(100 / n)
    formula = graph_formula(functions.independent_set, n, edges, 2 * h)
    return Landscape(formula, optimum, math.ceil(round(optimum * share, 6)), 0)


def queens(n: int) -> Landscape:
    side = math.isqrt(n)
    optimum = {4: 1, 9: 2}.get(n, side)
    formula = Formula(functions.queens, 10 * side * (1 + side // 32), side=side)
    return Landscape(formula, optimum, max(1, min(optimum, side * 9 // 10)), 0)


def trap(n: int) -> Landscape:
    blocks = n // 5
    values = np.array([1 if block == 31 else (4 - block.bit_count()) / 5 for block in range(32)])
    # Local search solves a fixed share of the blocks, and luck adds a multiple of the root.
    solved = min(blocks, math.ceil(0.08 * blocks + 0.97 * math.sqrt(blocks)))
    formula = Formula(functions.trap, n / 4, values=values)
    return Landscape(formula, blocks, (4 * blocks + solved) / 5)


def nk(n: int) -> Landscape:
    partners = np.array([int(n * uniform_sequence(i + 1, 1)[0]) for i in range(n)])
    tables = np.array([uniform_sequence(2 * i + 2, 4) for i in range(n)])
    best = _least_cost_string(partners, tables.reshape(n, 2, 2))
    optimum = -float(np.cumsum(tables[np.arange(n), best + 2 * best[partners]])[-1] / n)
    # The gap to the optimum is the thesis's up to n = 100, and widens slowly beyond.
    gap = max(0.008, 0.018 - 0.01 * math.sqrt(100 / n))
    target = -0.3 if n == 100 else optimum - gap
    formula = Formula(functions.nk, 1.5 * n, values=tables.ravel(), positions=partners)
    return Landscape(formula, optimum, target)


def _least_cost_string(partners: Counts, costs: NDArray[Any]) -> Counts:
    """The x that minimises Σ costs[i, x[partners[i]], x[i]]: trees hang from disjoint cycles."""
    costs, x = costs.copy(), np.full(len(partners), -1)
    dependants = np.bincount(partners, minlength=len(partners))
    peeled = [i for i in range(len(partners)) if dependants[i] == 0]
    for i in peeled:
        costs[partners[i]] += costs[i].min(axis=1)
        dependants[partners[i]] -= 1
        if dependants[partners[i]] == 0:
            peeled.append(partners[i])
    for anchor in np.flatnonzero(dependants):
        if x[anchor] < 0:
            cycle = [anchor]
            while partners[cycle[-1]] != anchor:
                cycle.append(partners[cycle[-1]])
            x[cycle] = min(_best_on_cycle(costs[cycle], first) for first in (0, 1))[1]
    for i in reversed(peeled):
        x[i] = costs[i, x[partners[i]]].argmin()
    return x


def _best_on_cycle(costs: NDArray[Any], first: int) -> tuple[float, list[int]]:
    paths = {first: (0.0, [first])}
    for cost in costs:
        paths = {
            partner: min(
                (total + cost[partner, own], [*path, partner])
                for own, (total, path) in paths.items()
            )
            for partner in (0, 1)
        }
    total, path = paths[first]
    return total, path[:-1]
