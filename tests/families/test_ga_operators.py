"""The GA's single steps, seen through a fitness function that records what it is asked."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_frequencies, assert_mean
from scipy.stats import binom

import dacenv
from dacenv.baselines import GA


def recording_env(portfolio, n, fitness=lambda x: 0, **settings):
    """An env that steps by generation and never reaches its target, and the list of its strings."""
    seen = []

    def record(x):
        seen.append(x)
        return fitness(x)

    problem = dacenv.custom(record, n, target=1e30, baseline=0, budget=10**9)
    settings |= {"problem": problem, "portfolio": portfolio, "step_on": "generation"}
    return gym.make("dacenv/GASwitch-v0", **settings), seen


def first_generation(ga, n, seed=0):
    env, seen = recording_env([ga], n)
    env.reset(seed=seed)
    env.step(0)
    env.step(0)
    return np.array(seen[: ga.mu]), np.array(seen[ga.mu :])


def strengths(ga, n):
    ks = np.arange(n + 1)
    if ga.mutation == "standard":
        return binom.pmf(ks, n, ga.rate.at(n)) * (ks > 0)
    if ga.mutation == "fast":
        return np.maximum(ks, 1) ** -ga.beta * (ks > 0) * (ks <= max(1, n // 2))
    return ks == ga.flips


@pytest.mark.parametrize(
    ("n", "settings"),
    [
        (70, {}),
        (70, {"rate": "0.01/n"}),
        (5, {"rate": 0.5}),
        (500, {"rate": 0.5}),
        (71, {"mutation": "fast"}),
        (20, {"mutation": "fast", "beta": 0.5}),
        (1, {"mutation": "fast"}),
        (65, {"mutation": "exact", "flips": 7}),
        (65, {"mutation": "exact", "flips": 65}),
    ],
)
def test_mutation_draws_its_strength_and_uniform_positions(n, settings):
    ga = GA(lam=10_000, **settings)
    parent, offspring = first_generation(ga, n)
    flips = parent ^ offspring
    assert len(flips) == ga.lam
    assert_frequencies(np.bincount(flips.sum(axis=1), minlength=n + 1), strengths(ga, n))
    assert_frequencies(flips.sum(axis=0), np.ones(n))


def crossover_masks(kind, n):
    """Every equally likely choice of the bits that come from the second parent."""
    at = np.arange(n)
    if kind == "uniform":
        return np.array(list(itertools.product([False, True], repeat=n)))
    if kind == "one-point":
        return np.array([at >= cut for cut in at])
    return np.array([(a <= at) & (at <= b) for a, b in itertools.combinations(at, 2)])


@pytest.mark.parametrize(("kind", "n"), [("uniform", 12), ("one-point", 130), ("two-point", 70)])
def test_crossover_makes_each_child_as_often_as_defined(kind, n):
    # A mutant flips every bit, so it is told apart from a child of crossover.
    ga = GA(2, 40_000, "exact", kind, flips=n, p_crossover=0.8)
    parents, offspring = first_generation(ga, n)
    masks, chances = crossover_masks(kind, n), {}
    for first, second in itertools.product(parents, repeat=2):
        children = [(child, 0.8 / len(masks)) for child in np.where(masks, second, first)]
        for child, chance in [*children, (1 - first, 0.2)]:
            is_copy = (child == first).all() or (child == second).all()
            key = None if is_copy else child.tobytes()
            chances[key] = chances.get(key, 0) + chance
    counts = dict.fromkeys(chances, 0) | {None: ga.lam - len(offspring)}
    for child in offspring:
        counts[child.tobytes()] += 1
    assert_frequencies(list(counts.values()), list(chances.values()))


def test_at_equal_fitness_the_oldest_leaves():
    env, seen = recording_env([GA(3, 1, "exact", flips=40)], 200)
    env.reset(seed=0)
    for _ in range(300):
        env.step(0)
    for born in range(3, len(seen)):
        assert 40 in [(seen[born] ^ parent).sum() for parent in seen[born - 3 : born]]


def weighted(x):
    return float(x @ np.random.default_rng(0).random(len(x)))


def grow(old_mu, mu, growth, flips=1, seed=0):
    """The old population, best first, and the strings that the switch evaluates."""
    portfolio = [GA(old_mu), GA(mu, 1, "exact", flips=flips, growth=growth)]
    env, seen = recording_env(portfolio, 100, weighted)
    env.reset(seed=seed)
    assert env.step(0)[4]["evaluations"] == old_mu
    assert env.step(1)[4]["evaluations"] == len(seen)
    return sorted(seen[:old_mu], key=weighted, reverse=True), seen[old_mu:-1]


@pytest.mark.parametrize(
    ("old_mu", "mu", "slots"),
    [(1, 2, [1]), (3, 11, range(6, 11)), (8, 10, [8, 9]), (5, 5, []), (9, 4, [])],
)
def test_growth_treats_the_last_half_and_spares_old_members(old_mu, mu, slots):
    ranked, changed = grow(old_mu, mu, "mutate-once")
    distances = [(x ^ ranked[slot % old_mu]).sum() for x, slot in zip(changed, slots, strict=True)]
    assert distances == [1] * len(slots)
    assert len(grow(old_mu, mu, "mutate-some", flips=3)[1]) == min(3, len(slots))
    ranked, changed = grow(old_mu, mu, "reinitialise")
    assert len(changed) == len(slots)
    assert all((x ^ old).sum() > 20 for x in changed for old in ranked)


def test_mutate_some_picks_uniform_slots():
    ranks = []
    for seed in range(200):
        ranked, changed = grow(4, 8, "mutate-some", flips=2, seed=seed)
        ranks += [np.argmin((x ^ ranked).sum(axis=1)) for x in changed]
    assert_frequencies(np.bincount(ranks), np.ones(4))


@pytest.mark.parametrize("growth", dacenv.envs.levels.GROWTH_RULES)
def test_a_switch_never_loses_the_best_string(growth):
    # Back at μ = 1, one-bit search starts from the best string found so far.
    env, seen = recording_env([GA(1, 1, "exact"), GA(7, 2, growth=growth)], 30, weighted)
    env.reset(seed=1)
    env.step(0)
    for _ in range(3):
        env.step(1)
        best = max(seen, key=weighted)
        env.step(0)
        assert (seen[-1] ^ best).sum() == 1


def test_restart_replaces_the_population_and_keeps_the_record():
    values = []
    env, seen = recording_env(
        [GA(2, 2, "exact", restart=3)], 100, lambda x: values.pop(0), target=10
    )
    values += [5, 9, 1, 1, 1, 1, 2, 3, 3, 3]
    env.reset(seed=0)
    *_, (observation, _, _, _, info) = [env.step(0) for _ in range(5)]
    is_fresh = [all((x ^ y).sum() > 20 for y in seen[:i]) for i, x in enumerate(seen)]
    assert np.flatnonzero(is_fresh).tolist() == [0, 1, 6, 7]
    assert info["best_fitness"] == 9
    assert observation[:2] == pytest.approx([0.9, 0.3])


def test_a_run_ends_at_the_very_evaluation():
    spent = dacenv.evaluate("(10+100)EA>0", "F2", budget=157, runs=20)
    assert np.all(spent.evaluations == 157)
    assert np.all(dacenv.evaluate("(100+1)EA>0", "F2", budget=7, runs=20).evaluations == 7)
    sampled = dacenv.evaluate("(1000+1)EA>0", "F1", n=4, budget=1000, runs=20_000)
    assert_mean(sampled.evaluations, 16)
