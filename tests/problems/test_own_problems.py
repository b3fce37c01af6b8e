"""Users' own problems: Python functions, Numba functions and `ioh` problems."""

import copy
import itertools
import math
import pickle
import random

import gymnasium as gym
import ioh
import numba
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv
from dacenv.agents import shipped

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
        problem = dacenv.custom(function, 20, target=19, baseline=10 if value > 0 else None)
        steps = dacenv.trace("random", problem, env="GAControl", runs=5)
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


def changes(x):
    return np.count_nonzero(np.diff(x))


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 20, "target": 2},
        {"n": 5, "target": 0},
        {"n": 20, "target": 19, "minimise": True},
    ],
)
def test_a_target_that_random_strings_meet_is_refused(settings):
    with pytest.raises(dacenv.InputError, match=r"already meet.*minimise=True"):
        dacenv.evaluate("(1+1)EA>0", changes, **settings)


def test_tiny_problems_and_targets_meant_to_be_easy_run():
    for problem in (
        *(dacenv.custom(ones, n, target=n) for n in (1, 2, 3)),
        dacenv.custom(np.any, 2, target=1),
        dacenv.custom(ones, 20, target=5, baseline=0),
    ):
        assert dacenv.evaluate("(1+1)EA>0", problem, runs=3, budget=999).success.all()


@numba.njit
def compiled_noise(x):
    return x.sum() + (np.random.random() < 0.01)


def noisy_functions():
    rng, calls = np.random.default_rng(0), itertools.count()
    return [
        lambda x: x.sum() + rng.normal(),
        lambda x: x.sum() + 1e-11 * random.random(),
        lambda x: x.sum() + (rng.random() < 0.002),
        lambda x: x.sum() + rng.normal() * (x.sum() > 45),
        lambda x: x.sum() + next(calls) % 2,
        compiled_noise,
    ]


@pytest.mark.parametrize("function", noisy_functions())
def test_a_function_that_gives_one_string_two_values_is_refused(function):
    with pytest.raises(dacenv.InputError, match="One string gave two values"):
        dacenv.custom(function, 50, target=50, baseline=25)


def test_noise_that_only_runs_meet_is_refused():
    rng = np.random.default_rng(0)
    goal = rng.integers(0, 2, 40)

    def function(x):
        right = np.sum(x == goal)
        return right + rng.normal(0, 0.1) * (right > 37)

    problem = dacenv.custom(function, 40, target=39.5)
    with pytest.raises(dacenv.InputError, match="One string gave two values"):
        dacenv.evaluate("(1+1)EA>0", problem)


def content(function, n=100, **settings):
    return dacenv.custom(function, n, **{"target": 1e18} | settings).content


@pytest.mark.parametrize("n", [8, 100, 5000])
def test_content_tells_apart_functions_that_agree_on_random_strings(n):
    def leading(x):
        return x.cumprod().sum()

    unlike = [
        *(ones, leading, lambda x: 1e12 + ones(x), lambda x: 1e12 + leading(x)),
        *(lambda x, k=k: ones(x) if not n - k < ones(x) < n else zeros(x) for k in (2, 3)),
        lambda x: min(leading(x), n - 1),
        lambda x: ones(x) + 1e-4 * x[3] * x[5],
        lambda x: 1 / int(ones(x)) if ones(x) < n else math.nan,
    ]
    found = [dacenv.custom(each, n, target=1e18, baseline=0).content for each in unlike]
    assert len({*found, content(ones, n, target=-1, minimise=True)}) == len(unlike) + 1


def test_content_depends_on_the_values_alone(python):
    weights = np.linspace(-1, 1, 100)
    assert content(lambda x: x @ weights) == content(lambda x: sum((x * weights * 3)[::-1]) / 3)
    assert content(ones) == content(compiled_ones, name="other", target=90, budget=5)
    done = python("-c", "import dacenv; print(dacenv.custom(sum, 100, target=100).content)")
    assert done.stdout.strip() == content(ones)


def test_a_problem_follows_a_change_to_its_functions_data():
    data = {"weights": np.ones(20)}

    def weighted(x):
        return x @ data["weights"]

    problem = dacenv.custom(weighted, 20, target=20)
    before = dacenv.evaluate("(1+1)EA>0", problem, runs=5)
    data["weights"][:5] = 2
    after, fresh = (
        dacenv.evaluate("(1+1)EA>0", each, runs=5, n=20, target=20) for each in (problem, weighted)
    )
    assert before.contents[0] != after.contents[0] == fresh.contents[0]
    assert_same_runs(after, fresh)


def test_a_functions_own_records_hold_only_the_runs():
    values = []

    def recorded(x):
        values.append(x.sum())
        return values[-1]

    problem = dacenv.custom(recorded, 50, target=50, baseline=25, budget=30)
    result = dacenv.evaluate("(1+1)EA>0", problem, runs=1)
    assert (len(values), max(values)) == (30, result.best_fitness[0])


def test_ioh_problems_are_known_without_being_called():
    direction = ioh.OptimizationType.MIN
    first, second = (
        ioh.wrap_problem(f, "again", ioh.ProblemClass.INTEGER, 12, 1, direction, 0, 1)
        for f in (ones, zeros)
    )
    result = dacenv.evaluate("(1+1)EA>0", second, target=0, runs=3)
    assert second.state.evaluations == result.evaluations.sum()
    assert result.contents[0] == content(zeros, 12, target=0, minimise=True)
    with pytest.raises(dacenv.InputError, match="a name of its own"):
        dacenv.evaluate("(1+1)EA>0", first, target=0)


@pytest.mark.filterwarnings("error")
def test_a_float32_setting_is_an_ordinary_number():
    assert dacenv.custom(ones, 20, target=np.float32(18)).target == 18


@pytest.mark.parametrize("name", ["f1", "F1", "onemax", "dsm_like"])
def test_a_function_named_as_one_of_ours_stays_the_users(name, tmp_path):
    problem = dacenv.custom(zeros, 100, target=100, name=name)
    with pytest.raises(dacenv.InputError, match="dacenv tune"):
        dacenv.evaluate("best-static", problem)
    result = dacenv.evaluate("agent", problem, runs=2, log_improvements=True)
    assert_same_runs(result, dacenv.evaluate("generalist", problem, env="GAControl", runs=2))
    dacenv.export_ioh(result.to_frame(), tmp_path / "ioh")
    (index,) = (tmp_path / "ioh").rglob("*.json")
    assert '"suite": "unknown_suite"' in index.read_text()

    agent = dacenv.agents.load_agent(shipped.FOLDER / "GAControl-generalist")
    agent.settings = result.settings
    with pytest.raises(dacenv.InputError, match="Name the problem"):
        dacenv.evaluate(agent.save(tmp_path / "agent"))
    assert_same_runs(dacenv.evaluate(tmp_path / "agent", problem, runs=2), result)
