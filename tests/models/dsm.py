"""Dynamic Substring Matching and its trackers, bit by bit. An array's first axis is the run."""

import itertools
import math
from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    hitting_times: np.ndarray  # [run, phase], from the phase's start; infinite if unsolved
    success: np.ndarray
    auc: np.ndarray
    evaluations: int
    parents: np.ndarray
    observations: np.ndarray  # [generation, run, observation]


def targets(start, m, runs, rng):
    """Targets 0…4m."""
    history = [np.tile(np.array(start, bool), (runs, 1))]
    for stage in ("flip", "append", "flip", "drop"):
        for _ in range(m):
            target = history[-1].copy()
            if stage == "append":
                target = np.column_stack([target, rng.random(runs) < 0.5])
            else:
                target = target[:, :-1] if stage == "drop" else target
                target[np.arange(runs), rng.integers(target.shape[1], size=runs)] ^= True
            history.append(target)
    return history


def matches(strings, target):
    return (strings[..., : target.shape[1]] == target[:, None]).all(axis=-1)


def fitness(strings, history, phase):
    """Phases count from 1."""
    return np.where(matches(strings, history[phase]), 2, matches(strings, history[phase - 1]))


def best(count, *keys, rng):
    """The indices of the best `count` by the first key, then the next, then at random."""
    return np.lexsort([rng.random(keys[0].shape), *reversed(keys)])[:, ::-1][:, :count]


def survival(before, after):
    return ((before > 0) & (after > 0)).sum(axis=1) / np.maximum((before > 0).sum(axis=1), 1)


def track(problem, runs, rng, *, mu, lam, selection, rate, size=4, adaptation=None, rule=None):
    """`adaptation` is (A, b, p_inc), with `rate` as the floor.

    `rule(rates, length, parents' scores, offspring's scores)` sets the rates between generations.
    """
    history = targets([int(bit) for bit in problem.start], problem.m, runs, rng)
    per_bit = problem.k * problem.n**problem.epsilon
    durations = np.array([math.floor(per_bit * each.shape[1] + 0.5) for each in history[1:]])
    phases = np.repeat(np.arange(1, len(history)), durations)  # Of each evaluation.
    phases = np.r_[phases, np.full(-len(phases) % lam, phases[-1])]
    hit = np.zeros((runs, len(phases)), bool)

    every = np.arange(runs)[:, None]
    parents = rng.random((runs, mu, problem.n)) < 0.5
    parents[..., : problem.l1] = history[0][:, None]
    parent_scores, parent_rates = np.ones((runs, mu)), np.full((runs, mu), float(rate))
    seen = []
    for now in range(0, len(phases), lam):
        chosen = every, rng.integers(mu, size=(runs, lam))
        rates = parent_rates[chosen]
        if adaptation:
            increase, decrease, p_increase = adaptation
            raised, lowered = np.minimum(increase * rates, 0.5), np.maximum(decrease * rates, rate)
            rates = np.where(rng.random(rates.shape) < p_increase, raised, lowered)
        flips = rng.random((runs, lam, problem.n), np.float32) < rates[..., None]
        pool = parents[chosen] ^ flips
        scores = np.hstack([fitness(pool[:, [k]], history, phases[now + k]) for k in range(lam)])
        hit[:, now : now + lam] = scores == 2
        last = phases[now + lam - 1]
        before, after = parent_scores[chosen], scores
        if rule:
            rates = rule(rates[:, :1], history[last].shape[1], before, after)
            rates = np.broadcast_to(rates, (runs, lam + mu))

        if selection == "tournament":
            entrants = rng.integers(lam, size=(mu, runs, size))
            winners = [each[every, best(1, scores[every, each], rng=rng)] for each in entrants]
            survivors = np.hstack(winners)
        elif selection == "comma":
            survivors = best(mu, scores, rates[:, :lam], rng=rng)
        else:
            pool = np.hstack([pool, parents])
            scores = np.hstack([scores, fitness(parents, history, last)])
            rates = np.broadcast_to(rates[:, :1], scores.shape)
            preferred = (np.arange(lam + mu) >= lam) == (selection == "parents-first")
            survivors = best(mu, scores, np.broadcast_to(preferred, scores.shape), rng=rng)
        parents, parent_scores, parent_rates = (
            each[every, survivors] for each in (pool, scores, rates)
        )
        shares = [(parent_scores == score).mean(axis=1) for score in (2, 1)]
        seen.append(np.c_[*shares, survival(before, after), (after > before).mean(axis=1)])

    spans = [hit[:, a:b] for a, b in itertools.pairwise(np.r_[0, durations.cumsum()])]
    times = np.column_stack([np.where(s.any(axis=1), s.argmax(axis=1) + 1, np.inf) for s in spans])
    auc = np.maximum(durations - times + 1, 0).sum(axis=1) / durations.sum()
    return Outcome(
        times, matches(parents, history[-1]).any(axis=1), auc, len(phases), parents, np.array(seen)
    )


def oracle(rates, length, before, after):
    return min(1 / length, 0.5)


def survival_rule(floor):
    def rule(rates, length, before, after):
        at_risk, share = (before > 0).any(axis=1, keepdims=True), survival(before, after)[:, None]
        return np.where(at_risk, np.clip(rates * np.exp(2 * (share - 0.37)), floor, 0.5), rates)

    return rule


def one_fifth(floor):
    def rule(rates, length, before, after):
        improved = (after > before).any(axis=1, keepdims=True)
        return np.clip(rates * np.where(improved, 2, 2**-0.25), floor, 0.5)

    return rule
