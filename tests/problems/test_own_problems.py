"""Users' own problems: Python functions, Numba functions and `ioh` problems."""

import copy
import math
import pickle

import gymnasium as gym
import ioh
import numba
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv

GA_ENVS = ["GASwitch", "GARate", "GAControl"]


def ones(x):
    return x.sum()


def zeros(x):
    return len(x) - x.sum()


compiled_ones = numba.njit(ones)


@pytest.mark.parametrize("env", GA_ENVS)
@pytest.mark.parametrize("function", [ones, compiled_ones])
def test_own_onemax_runs_exactly_as_the_built_in(function, env):
    settings = {"env": env, "runs": 6, "budget": 400, "workers": 2}
    own = dacenv.custom(function, 70, target=70, baseline=35)
    assert_same_runs(
        dacenv.evaluate("random", own, **settings),
        dacenv.evaluate("random", "F1", n=70, **settings),
    )


def test_minimising_mirrors_maximising():
    low = dacenv.evaluate("(5+5)-uniform-GA", zeros, n=30, target=2, minimise=True, runs=5)
    high = dacenv.evaluate("(5+5)-uniform-GA", ones, n=30, target=28, runs=5)
    assert np.array_equal(low.hitting_times, high.hitting_times)
    assert np.array_equal(low.best_fitness, 30 - high.best_fitness)
    assert low.targets == pytest.approx(30 - high.targets)


def test_an_ioh_problem_brings_its_settings_and_counts_each_evaluation():
    problem = ioh.get_problem(19, 3, 16, ioh.ProblemClass.PBO)
    result = dacenv.evaluate("(1+1)EA>0", problem, runs=5)
    assert problem.state.evaluations == result.evaluations.sum()
    assert (result.problems[0], result.sizes[0], result.instances[0]) == ("IsingRing", 16, 3)
    assert result.targets[0, -1] == dacenv.pbo(19, 16, 3).target
    assert gym.make_vec("dacenv/GARate-v0", 2, problem=problem).reset()[1]["n"].tolist() == [16, 16]
    env = gym.make("dacenv/GARate-v0", problem=dacenv.custom(problem))
    env.reset(seed=0)
    assert copy.deepcopy(env).step([0.0])[4] == env.step([0.0])[4]


def wrapped(name, upper):
    direction = ioh.OptimizationType.MIN
    return ioh.wrap_problem(
        ones, name, ioh.ProblemClass.INTEGER, 12, optimization_type=direction, lb=0, ub=upper
    )


def test_a_minimised_ioh_problem():
    result = dacenv.evaluate("(1+1)EA>0", wrapped("fewest", 1), target=0, runs=3)
    assert result.success.all()
    assert not result.best_fitness.any()


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        (ones, {"target": 3}, "needs n"),
        (ones, {"n": 3}, "needs target"),
        (ones, {"n": 3, "target": 3, "instance": 2}, "has instance = 1"),
        (lambda x: None, {"n": 3, "target": 3}, "one number, not None"),
        (lambda x: x, {"n": 3, "target": 3}, "one number"),
        (numba.njit(lambda x: x), {"n": 3, "target": 3}, "one number"),
        ("F1", {"minimise": True}, "has minimise = False"),
        (ioh.get_problem(1, 1, 5), {}, "not defined on bit strings"),
        (wrapped("digits", 9), {"target": 0}, "not defined on bit strings"),
        (ioh.get_problem(1, 1, 5, ioh.ProblemClass.PBO), {"n": 6}, "has n = 5"),
    ],
)
def test_mistakes_name_the_cause(problem, settings, message):
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.evaluate("(1+1)EA>0", problem, **settings)


def raises_late(x):
    if x.sum() > 35:
        raise ZeroDivisionError("my own words")
    return x.sum()


def nan_late(x):
    return math.nan if x.sum() > 35 else x.sum()


@pytest.mark.parametrize("prepare", [lambda function: function, numba.njit])
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (raises_late, ZeroDivisionError, "^my own words$"),
        (nan_late, FloatingPointError, "nan_late returned NaN for [01]{40}$"),
    ],
)
def test_failures_reach_the_user_intact(function, error, message, prepare):
    problem = dacenv.custom(prepare(function), 40, target=40)
    with pytest.raises(error, match=message):
        dacenv.evaluate("(1+1)EA>0", problem, workers=2)
    settings = {"problem": problem, "max_switches": 0}
    for env, action in (
        (gym.make("dacenv/GASwitch-v0", **settings), 0),
        (gym.make_vec("dacenv/GASwitch-v0", 2, **settings), [0, 0]),
    ):
        for _ in range(2):  # The env is usable again after a reset.
            env.reset(seed=0)
            with pytest.raises(error, match=message):
                env.step(action)
            with pytest.raises(gym.error.ResetNeeded):
                env.step(action)


@pytest.mark.parametrize("value", [math.inf, -math.inf, 1e308, -1e308])
def test_extreme_fitness_leaves_observations_bounded(value):
    for function in (lambda x: value, lambda x: value if x[0] else x.sum()):
        steps = dacenv.trace("random", function, env="GAControl", n=20, target=19, runs=5)
        assert np.all(np.abs(steps.select("^obs_.*$", "reward").to_numpy()) <= 1)


def test_reset_picks_a_function_from_a_list():
    functions = [lambda x: 1, lambda x: 2]
    env = gym.make("dacenv/GARate-v0", problem=["F1", *functions], n=5, target=5)
    for seed in range(6):
        env.reset(seed=seed, options={"problem": functions[1]})
        assert env.step([0.0])[4]["best_fitness"] == 2


def test_a_function_may_keep_and_change_its_argument():
    def careless(x):
        x *= 2
        return x.sum() / 2

    settings = {"n": 20, "target": 20, "runs": 3}
    assert_same_runs(*(dacenv.evaluate("(2+2)EA>0", f, **settings) for f in (careless, ones)))


@pytest.mark.parametrize("function", [ones, compiled_ones])
def test_an_env_with_an_own_problem_pickles(function):
    env = gym.make("dacenv/GARate-v0", problem=function, n=30, target=30)
    env.reset(seed=0)
    env.step([0.0])
    twin = pickle.loads(pickle.dumps(env))
    assert [twin.step([0.0])[4] for _ in range(4)] == [env.step([0.0])[4] for _ in range(4)]
