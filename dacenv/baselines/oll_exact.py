"""Exact run times of the (1+(λ,λ)) GA on OneMax, by backward induction on the fitness.

An action is a row (λm, p, λc, c). The rules are the published ones: a run starts from ⌊n/2⌋
ones, that evaluation counts, and the last generation is paid in full.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv.errors import InputError, whole_number

MAX_N = 3_000
_NEGLIGIBLE = 1e-14  # of the chance of a gain, for one outcome of the mutation
_MAX_CELLS = 5_000_000  # in the tables of the actions that are worked out together

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


def expected_run_time(n: int, policy: Callable[[int], ArrayLike] | ArrayLike) -> float:
    """The mean evaluations of `policy`, which gives an action for each fitness 0…n − 1.

    Infinite if a run may never end, or if the mean is too large for a float.
    """
    n = whole_number("n", n, 1, MAX_N)
    start = n // 2
    if callable(policy):
        actions = _table([policy(fitness) for fitness in range(start, n)])
    elif len(actions := _table(policy)) == n:
        actions = actions[start:]
    else:
        raise InputError(f"The policy needs {n} rows, one per fitness, not {len(actions)}.")
    _check(actions, "at fitness", start)
    times = np.zeros(2 * n + 1)
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        for fitness in reversed(range(start, n)):
            action = actions[[fitness - start]]
            gains = _gains(n, fitness, action)
            times[fitness] = _time_left(_cost(n, action), gains, times[fitness + 1 :])[0]
    return 1 + float(times[start])


def optimal_actions(n: int, actions: ArrayLike) -> tuple[Ints, float]:
    """The index of the best action at each fitness, and the mean evaluations of that policy.

    The choice at ⌊n/2⌋ is repeated below it.
    """
    n = whole_number("n", n, 1, MAX_N)
    actions = _table(actions)
    _check(actions, "of action", 0)
    start, lower = n // 2, n
    best, times = np.zeros(n, np.intp), np.zeros(2 * n + 1)
    rivals = np.ones(len(actions), bool)
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        cost = _cost(n, actions)
        for fitness in reversed(range(start, n)):
            # Gains only shrink as the fitness grows. So those at a somewhat lower fitness are
            # a bound, which rules out most actions for a whole stretch of fitnesses.
            if fitness < lower:
                lower = max(start, fitness - (n - fitness) // 5)
                hoped = _gains(n, lower, actions)
            later, left = times[fitness + 1 :], np.full(len(actions), np.inf)
            tried = np.zeros(len(actions), bool)
            while (new := rivals & ~tried).any():
                left[new] = _time_left(cost[new], _gains(n, fitness, actions[new]), later)
                tried |= new
                # The bound needs a larger gain never to be worse.
                at_best = np.minimum.accumulate(np.minimum(later, left.min()))
                rivals = _time_left(cost, hoped, at_best) <= left.min()
                rivals[left.argmin()] = True
            best[fitness], times[fitness] = left.argmin(), left.min()
    best[:start] = best[start]
    return best, 1 + float(times[start])


def _table(rows: object) -> Floats:
    try:
        table = np.asarray(rows)
    except ValueError:  # rows of different lengths
        table = np.empty(0)
    if table.dtype.kind not in "iuf" or table.shape[1:] != (4,) or not len(table):
        raise InputError("Actions must be one or more rows of four numbers: lam_m, p, lam_c, c.")
    return table.astype(np.float64)


def _check(actions: Floats, where: str, first: int) -> None:
    for index, (lam_m, p, lam_c, c) in enumerate(actions.tolist(), first):
        whole_number(f"lam_m {where} {index}", lam_m, 1, 10**6)
        whole_number(f"lam_c {where} {index}", lam_c, 1, 10**6)
        for name, rate in ("p", p), ("c", c):
            if not 0 < rate <= 1:
                raise InputError(f"{name} {where} {index} must lie in (0, 1], not {rate}.")


def _time_left(cost: Floats, gains: Floats, later: Floats) -> Floats:
    """The evaluations to the optimum, if each action is repeated until it gains."""
    later = later[: gains.shape[1]]
    stuck = np.isinf(later)
    times = (cost + gains @ np.where(stuck, 0, later)) / gains.sum(axis=1)
    return np.where(gains[:, stuck].any(axis=1), np.inf, times)


def _cost(n: int, actions: Floats) -> Floats:
    """A generation's mean evaluations. Means add up, however the cost goes with the gain."""
    lam_m, p, lam_c, c = actions.T
    # A child counts if it takes some flipped bit and leaves another.
    return lam_m + lam_c * ((_ever(p * c, n) + _ever(p * (1 - c), n)) / _ever(p, n) - 1)


def _gains(n: int, fitness: int, actions: Floats, tiny: float = 0) -> Floats:
    """For each action, the chances to gain 1, 2, …, without outcomes rarer than `tiny`."""
    lam_m, p, lam_c, c = actions.T
    # A child gains at least when it flips some zero and no one, so a gain is no rarer than this.
    floor = _ever(p * c, n - fitness) / _ever(p, n) * (1 - p * c) ** fitness
    tiny = tiny or max(_NEGLIGIBLE * floor.max(), 1e-300)
    # Actions share their steps. As complex numbers, equal pairs are quick to find.
    mutations, mutation_of = np.unique(lam_m + 1j * p, return_inverse=True)
    crossovers, crossover_of = np.unique(lam_c + 1j * c, return_inverse=True)
    longest = np.flatnonzero(_draw(n, np.arange(1, n + 1), p.max()) > tiny)[-1] + 1
    cells = (len(mutations) + len(crossovers)) * longest + len(mutations) * len(crossovers)
    if len(actions) > 1 and cells * min(longest, n - fitness) > _MAX_CELLS:
        halves = [_gains(n, fitness, half, tiny) for half in np.array_split(actions, 2)]
        width = max(half.shape[1] for half in halves)
        return np.vstack([np.pad(half, [(0, 0), (0, width - half.shape[1])]) for half in halves])
    good, bad, chances = _mutate(n, fitness, mutations.real, mutations.imag, longest, tiny)
    tails = _cross_and_select(good, bad, chances, crossovers.real, crossovers.imag, tiny)
    return np.maximum(-np.diff(tails[mutation_of, crossover_of], append=0), 0)


def _draw(n: int, strengths: Ints, p: Floats) -> Floats:
    """The chances of these values of ℓ, given ℓ > 0."""
    return _binomial(n, strengths, p) / _ever(p, n)


def _mutate(
    n: int, fitness: int, lam_m: Floats, p: Floats, longest: int, tiny: float
) -> tuple[Ints, Ints, Floats]:
    """How many zeros (good) and ones (bad) x′ may flip, and each mutation's chances of that."""
    strengths = np.arange(1, longest + 1)[:, None]
    good = np.arange(min(longest, n - fitness) + 1)
    ways = _log_choose(n - fitness, good) + _log_choose(fitness, strengths - good)
    mutant = _tail(np.exp(ways - _log_choose(n, strengths)))
    sizes, size_of = np.unique(lam_m, return_inverse=True)
    best = -np.diff(_ever(mutant / mutant[:, :1], sizes[:, None, None]), append=0)
    chances = _draw(n, strengths, p[:, None, None]) * best[size_of]
    row, column = np.nonzero(chances.max(axis=0) > tiny)
    return good[column], strengths[row, 0] - good[column], chances[:, row, column]


def _cross_and_select(
    good: Ints, bad: Ints, chances: Floats, lam_c: Floats, c: Floats, tiny: float
) -> Floats:
    """For each mutation and each crossover, the chances to gain at least 1, 2, …"""
    counts = np.arange(good.max() + 1)
    takes_good = _tail(_binomial(counts[:, None], counts, c[:, None, None]))
    takes_bad = _binomial(np.arange(bad.max() + 1), counts[:, None], c[:, None, None])
    live, weight = np.arange(len(c)), chances.max(axis=0)
    tails: list[Floats] = []
    while len(live):
        gain, top = len(tails) + 1, good.max() + 1
        # A child that takes j bad bits needs at least j + gain good ones.
        child = (
            takes_good[live, good.min() : top, gain:top]
            @ takes_bad[live, : top - gain, bad.min() : bad.max() + 1]
        )
        reaches = _ever(child[:, good - good.min(), bad - bad.min()], lam_c[live, None])
        reaches[:, good - bad >= gain] = 1  # x′ itself does
        tails.append(np.zeros((len(chances), len(c))))
        tails[-1][:, live] = chances @ reaches.T
        # What is negligible for this gain is so for every larger one.
        matters = reaches * weight > max(tiny, _NEGLIGIBLE * tails[0].max())
        live, keep = live[matters.any(axis=1)], matters.any(axis=0)
        good, bad, weight, chances = good[keep], bad[keep], weight[keep], chances[:, keep]
    return np.stack(tails, axis=-1)


def _ever(chance: Floats, tries: Floats | int) -> Floats:
    """The chance of at least one success, accurate even when it is tiny."""
    return -np.expm1(tries * np.log1p(-np.minimum(chance, 1)))


def _tail(chances: Floats) -> Floats:
    """The chances of at least 0, 1, and so on."""
    return chances[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _binomial(tries: Ints | int, hits: Ints, rate: Floats) -> Floats:
    log_miss = np.maximum(np.log1p(-rate), -1e4)  # finite, so that no misses at rate 1 give 0
    misses = np.maximum(tries - hits, 0)
    return np.exp(_log_choose(tries, hits) + hits * np.log(rate) + misses * log_miss)


def _log_choose(total: Ints | int, chosen: Ints) -> Floats:
    logs = _log_factorials()
    return logs[total] - logs[chosen] - logs[total - chosen]


@functools.cache
def _log_factorials() -> Floats:
    """Infinite at negative indices, so that impossible choices get the chance 0."""
    return np.array([math.lgamma(k + 1) for k in range(MAX_N + 1)] + [math.inf] * MAX_N)
