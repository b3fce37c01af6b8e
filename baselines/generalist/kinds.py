"""Kinds of problem that dacenv does not have, written as a user would. No agent trains on them.

The generalist's design was chosen on those of `CHOOSING`, and is reported on those of `FRESH`.
"""

from collections.abc import Callable

import numba
import numpy as np

Fitness = Callable[[np.ndarray], float]


def _pairs(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    first = rng.integers(n, size=count)
    return np.array([first, (first + rng.integers(1, n, count)) % n])


def qubo(n: int, rng: np.random.Generator) -> Fitness:
    (first, second), own = _pairs(n, 4 * n, rng), rng.integers(-100, 101, n)
    joint = rng.integers(-100, 101, 4 * n)

    def value(x):
        total = (own * x).sum()
        for k in range(len(joint)):
            total += joint[k] * x[first[k]] * x[second[k]]
        return total

    return value


def _covered(n: int, rng: np.random.Generator) -> Fitness:
    """How many of 2n elements the chosen sets hold. Each element lies in four sets."""
    holders = rng.integers(n, size=(2 * n, 4))

    @numba.njit
    def covered(x):
        count = 0
        for row in holders:
            count += x[row[0]] | x[row[1]] | x[row[2]] | x[row[3]]
        return count

    return covered


def set_cover(n: int, rng: np.random.Generator) -> Fitness:
    covered, costs = _covered(n, rng), rng.integers(5, 21, n)
    return lambda x: 21 * covered(x) - (costs * x).sum()


def max_coverage(n: int, rng: np.random.Generator) -> Fitness:
    """With at most an eighth of the sets."""
    covered = _covered(n, rng)
    return lambda x: covered(x) if x.sum() <= n // 8 else n // 8 - x.sum()


def bisection(n: int, rng: np.random.Generator) -> Fitness:
    """Few edges between two parts of a graph, with a penalty if their sizes differ."""
    first, second = _pairs(n, 3 * n, rng)

    def value(x):
        cut = 0
        for k in range(len(first)):
            cut += x[first[k]] ^ x[second[k]]
        return -cut - (x.sum() - n // 2) ** 2

    return value


def royal_road(n: int, rng: np.random.Generator) -> Fitness:
    """A block of four scattered bits counts only when all four are right."""
    blocks, right = rng.permutation(n)[: n // 4 * 4].reshape(-1, 4), rng.integers(2, size=n)

    def value(x):
        count = 0
        for block in blocks:
            wrong = 0
            for bit in block:
                wrong |= x[bit] ^ right[bit]
            count += 1 - wrong
        return count

    return value


def colouring(n: int, rng: np.random.Generator) -> Fitness:
    """Four colours, two bits to a node; the edges whose ends differ."""
    first, second = 2 * _pairs(n // 2, 9 * n // 4, rng)

    def value(x):
        count = 0
        for k in range(len(first)):
            count += (x[first[k]] ^ x[second[k]]) | (x[first[k] + 1] ^ x[second[k] + 1])
        return count

    return value


def parity(n: int, rng: np.random.Generator) -> Fitness:
    """The equations that hold, of n over three bits each."""
    bits, wanted = rng.integers(n, size=(n, 3)), rng.integers(2, size=n)

    def value(x):
        count = 0
        for k in range(n):
            count += x[bits[k, 0]] ^ x[bits[k, 1]] ^ x[bits[k, 2]] ^ wanted[k]
        return count

    return value


def scheduling(n: int, rng: np.random.Generator) -> Fitness:
    """Jobs on four unlike machines, two bits to a job; the sum of the squared loads."""
    times = rng.integers(10, 100, (n // 2, 4))

    def value(x):
        total = 0
        for machine in range(4):
            load = 0
            for job in range(n // 2):
                load += times[job, machine] * (2 * x[2 * job] + x[2 * job + 1] == machine)
            total -= load**2
        return total

    return value


def facilities(n: int, rng: np.random.Generator) -> Fitness:
    """Opening costs, and what each of n clients pays at the nearest open site of its six."""
    sites, prices = rng.integers(n, size=(n, 6)), np.sort(rng.integers(100, size=(n, 6)))
    opening = rng.integers(50, 150, n)

    def value(x):
        cost = (opening * x).sum()
        for client in range(n):
            price = 200
            for k in range(5, -1, -1):
                price = prices[client, k] if x[sites[client, k]] else price
            cost += price
        return -cost

    return value


def hierarchy(n: int, _: np.random.Generator) -> Fitness:
    """Watson's HIFF: each aligned block of 2, 4, 8, … equal bits counts its length."""

    def value(x):
        total, equal = 0, 0
        for end in range(n):
            equal = equal + 1 if end and x[end] == x[end - 1] else 1
            size = 2
            while size <= equal and (end + 1) & (size - 1) == 0:
                total, size = total + size, 2 * size
        return total

    return value


def integers(n: int, rng: np.random.Generator) -> Fitness:
    """Rastrigin's function, shifted, of numbers that are written in eight binary digits."""
    grid = np.linspace(-4, 4, 256) - rng.uniform(-2, 2, (n // 8, 1))
    heights = grid**2 - 10 * np.cos(2 * np.pi * grid)

    def value(x):
        total = 0.0
        for k in range(n // 8):
            number = 0
            for bit in x[8 * k : 8 * k + 8]:
                number = 2 * number + bit
            total -= heights[k, number]
        return total

    return value


def least_squares(n: int, rng: np.random.Generator) -> Fitness:
    """Recovering a string from n noisy sums, each over five of its bits."""
    bits, factors = rng.integers(n, size=(n, 5)), rng.normal(size=(n, 5))
    sums = (factors * rng.integers(2, size=n)[bits]).sum(axis=1) + rng.normal(0, 0.2, n)

    def value(x):
        total = 0.0
        for row in range(n):
            error = sums[row]
            for k in range(5):
                error -= factors[row, k] * x[bits[row, k]]
            total -= error**2
        return total

    return value


CHOOSING = (qubo, set_cover, max_coverage, bisection, royal_road, colouring)
FRESH = (parity, scheduling, facilities, hierarchy, integers, least_squares)
