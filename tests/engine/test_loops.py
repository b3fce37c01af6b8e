"""The GA has a loop for each kind of run. All of them must be the same algorithm."""

import math

import gymnasium as gym
import numba
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv
from dacenv.engine.streams import TICK, ticks_below

GAS = ["(1+1)EA>0", "(1+1)fastGA:restart=90", "(1+3)RLS-2", "(7+4)-two-point-fGA"]


@pytest.mark.parametrize("ga", GAS)
@pytest.mark.parametrize("n", [9, 64, 65, 128, 129])
def test_a_watched_run_in_single_generations_is_the_unwatched_one(ga, n):
    """LeadingOnes is all plateau, so a long stretch also selects without jumps."""
    settings = {"problem": "F2", "n": n, "budget": 1500}
    whole = dacenv.evaluate(ga, runs=1, **settings)
    watched = {"observations": ["mutation_equal"], "step_on": "generation"}
    env = gym.make("dacenv/GASwitch-v0", portfolio=[ga], **watched, **settings)
    env.reset(seed=int(whole.seeds[0]))
    ended = False
    while not ended:
        _, _, ended, _, info = env.step(0)
    assert (info["evaluations"], info["auc"]) == (whole.evaluations[0], whole.auc[0])


def capped(x):
    return min(float(x.sum() - 12), 0.0)


def with_both_zeros(x):
    return capped(x) or (-0.0 if x[0] else 0.0)


def lifted(x):
    return capped(x) + 5


@pytest.mark.parametrize("twin", [with_both_zeros, lifted])
def test_selection_orders_fitness_of_any_sign(twin):
    populations = []
    for function in (capped, twin):
        problem = dacenv.custom(function, 20, budget=600)
        env = gym.make("dacenv/GASwitch-v0", problem=problem, portfolio=["(11+5)-uniform-GA"])
        env.reset(seed=3)
        while not env.step(0)[2]:
            pass
        populations.append(env.unwrapped.population)
    np.testing.assert_array_equal(*populations)


@pytest.mark.parametrize("n", [1, 63, 64, 65, 200])
def test_a_users_function_gets_exactly_its_bits(n):
    own = dacenv.custom(lambda x: float(x @ np.arange(1, n + 1)), n, target=n * (n + 1) / 2)
    settings = {"runs": 3, "budget": 300, "targets": [n * (n + 1) / 2]}
    assert_same_runs(
        dacenv.evaluate("1+1-EA", own, **settings), dacenv.evaluate("1+1-EA", "F3", n=n, **settings)
    )


def test_ticks_decide_as_a_uniform_number_does():
    bound = numba.njit(lambda chance: ticks_below(chance))
    chances = [0, 5e-324, TICK, 0.1, 0.5, math.nextafter(1, 0), 1]
    for chance in [*map(float, chances), *np.random.default_rng(0).random(100) ** 9]:
        assert (bound(chance) - 1) * TICK < chance <= bound(chance) * TICK
