"""Values that follow from a relative's are those of the whole string, whatever made it."""

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv

KINDS = ["maxcut", "maxsat", "knapsack", "nk:k=4", "nk:k=1:limit=0.45"]
KINDS += ["w-model:dummy=0.9:neutrality=2:epistasis=3"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "controller",
    [
        *("(1+1)fastGA:beta=1.1", "(6+3)-two-point-sweep:restart=60", "self-adaptive", "random"),
        *("oll-one-fifth", "annealing", "umda:mu=3:lam=6", "p3"),
    ],
)
def test_runs_equal_those_on_the_whole_function(controller, kind):
    f = dacenv.problem(kind, n=70)
    whole = dacenv.custom(lambda x: f(x), 70, baseline=f.baseline)
    settings = {"budget": 500, "runs": 2, "target": min(f.optimum, 1e15), "log_improvements": True}
    settings |= {"env": "GAControl", "interval": 10} if controller == "random" else {}
    quick, slow = (dacenv.evaluate(controller, each, **settings) for each in (f, whole))
    assert_same_runs(quick, slow)
    np.testing.assert_array_equal(*(np.concatenate(each.improvements) for each in (quick, slow)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [5, 64, 9000])  # From 4,097 bits on, a stripe has several words.
def test_every_member_keeps_its_true_fitness_under_any_actions(kind, n):
    settings = {"budget": 10**6, "interval": 20, "target": "none"}
    env = gym.make("dacenv/GAControl-v0", problem=kind, n=n, **settings)
    f = dacenv.problem(kind, n)
    env.reset(seed=n)
    env.action_space.seed(n)
    for _ in range(40):
        action = env.action_space.sample()
        action[0], action[6] = action[0] % 6, action[6] % (3 if n > 64 else 4)
        env.step(action)
        np.testing.assert_array_equal(f(env.unwrapped.population), env.unwrapped.fitness)
