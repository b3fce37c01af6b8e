"""However a controller is written, each run has its own state and random numbers."""

import copy
import functools
import itertools
import random
import time
import types

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv
from dacenv.agents import batched
from dacenv.evaluation.evaluation import Evaluation

SETTINGS = {"env": "GARate", "problem": "F2", "n": 12}
LEVEL, RNG = 0.6, np.random.default_rng()


def evaluate(controller, **settings):
    return dacenv.evaluate(controller, **SETTINGS | {"runs": 8} | settings)


class Cooling:
    def __init__(self):
        self.level = 0.6

    def __call__(self, seen):
        self.level *= 0.8
        return self.level


def in_closure():
    level = 0.6

    def act(seen):
        nonlocal level
        level *= 0.8
        return level

    return act


def in_global(seen):
    global LEVEL
    LEVEL *= 0.8
    return LEVEL


class InClass:
    level = 0.6

    def __call__(self, seen):
        InClass.level *= 0.8
        return self.level


class ResettingClass(InClass):
    def reset(self):
        InClass.level = 0.6


def in_default(seen, levels=[0.6]):  # noqa: B006
    levels.append(levels[-1] * 0.8)
    return levels[-1]


def in_attribute(seen):
    in_attribute.level = getattr(in_attribute, "level", 0.6) * 0.8
    return in_attribute.level


def in_argument(state, seen):
    state["level"] *= 0.8
    return state["level"]


def in_object(state):
    def act(seen):
        state.level *= 0.8
        return state.level

    return act


class Slots:
    __slots__ = ("level",)

    def __init__(self):
        self.level = 0.6


@batched
def in_batched(seen):
    in_batched.level *= 0.8
    return np.full(len(seen), in_batched.level)


in_batched.level = 0.6
STATEFUL = [
    *(in_closure(), in_global, InClass, InClass(), in_default, in_attribute, in_batched),
    ResettingClass,
    functools.partial(in_argument, {"level": 0.6}),
    *map(in_object, (Slots(), Cooling(), types.SimpleNamespace(level=0.6))),
    in_object(types.SimpleNamespace(level=np.array([0.6]))),
    lambda seen: in_global(seen),
]


@pytest.mark.parametrize("controller", STATEFUL)
def test_state_is_each_runs_own_wherever_it_is_kept(controller):
    expected = evaluate(Cooling)
    for _ in range(2):
        result = evaluate(controller)
        assert_same_runs(result, expected)
        assert result.behaviour == expected.behaviour
    assert (LEVEL, InClass.level) == (0.6, 0.6)


class Holding:
    def __init__(self, rng=None):
        self.rng = rng or np.random.default_rng()

    def __call__(self, seen):
        return self.rng.uniform(-1, 1)


class Reseeding(Holding):
    def reset(self):
        self.rng = np.random.default_rng(0)


class Yielding:
    def __init__(self):
        self.actions = self.draw(np.random.default_rng(0))

    def draw(self, rng):
        while True:
            yield rng.uniform(-1, 1)

    def __call__(self, seen):
        return next(self.actions)


def torch_uniform(seen):
    import torch

    return torch.rand(1) * 2 - 1


SPACE = gym.spaces.Box(-1, 1, (1,))
UNIFORM = [
    *(Holding, Holding(), Holding().__call__, Reseeding, Holding(np.random), Holding(random)),
    *map(Holding, (np.random.RandomState(1), random.Random(1))),
    Holding(np.random.Generator(np.random.Philox(1))),
    lambda seen: RNG.uniform(-1, 1),
    lambda seen: np.random.uniform(-1, 1),
    lambda seen: random.uniform(-1, 1),
    lambda seen: SPACE.sample(),
    batched(lambda seen: RNG.uniform(-1, 1, len(seen))),
    *(Yielding, torch_uniform),
]


@pytest.mark.parametrize("controller", UNIFORM)
def test_each_run_draws_from_its_own_seed(controller):
    import torch

    def generators():
        states = np.random.get_state(), random.getstate(), torch.get_rng_state().numpy()
        return cloudpickle.dumps((*states, RNG.bit_generator.state))

    before, result = generators(), evaluate(controller)
    assert generators() == before
    np.random.random(), random.random(), torch.rand(1), RNG.random()
    alone = evaluate(controller, seeds=result.seeds[[5]])
    assert (alone.auc[0], alone.behaviour) == (result.auc[5], result.behaviour)
    steps = dacenv.trace(controller, runs=8, **SETTINGS)
    assert steps["action"].n_unique() == len(steps)
    assert steps["reward"].sum() == pytest.approx(result.auc.sum())


def test_a_held_generator_scores_as_random_does():
    low, high = evaluate("random", runs=4000).ert_interval()
    for seed in range(2):
        ert = evaluate(Holding(np.random.default_rng(seed)), runs=1100).ert
        assert 0.93 * low < ert < 1.07 * high


def test_a_rare_draw_follows_from_the_seed_too():
    def act(seen):
        return random.uniform(-1, 1) if seen[0] == np.float32(5 / 12) else 0

    result = evaluate(act)
    assert len(dacenv.trace(act, runs=8, **SETTINGS)["action"].unique()) > 2
    assert [evaluate(act, seeds=[seed]).auc[0] for seed in result.seeds] == result.auc.tolist()


class Late:
    rng = None

    def __call__(self, seen):
        self.rng = self.rng or np.random.default_rng(0)
        return self.rng.uniform(-1, 1)


def after_many_calls():
    calls = []
    return lambda seen: calls.append(1) or (0.5 if len(calls) > 400 else 0)


@pytest.mark.parametrize(
    "controller",
    [
        Late,
        lambda seen: np.random.default_rng().uniform(-1, 1),
        batched(lambda seen: np.random.default_rng().uniform(-1, 1, len(seen))),
        lambda seen: time.perf_counter_ns() % 1009 / 1009,
        lambda seen, count=itertools.count(): 1 / (1 + next(count)),  # noqa: B008
        after_many_calls(),
    ],
)
def test_what_cannot_be_kept_apart_is_refused(controller):
    with pytest.raises(dacenv.InputError, match="in __init__"):
        evaluate(controller, runs=100)


def test_logs_counts_caches_and_tables_stay_shared_and_exact():
    log, cache, calls, table = [], {}, 0, np.linspace(0.5, 0, 2_000_001)

    def act(seen):
        nonlocal calls
        calls += 1
        log.append(seen[0])
        return cache.setdefault(seen[0], table[int(abs(seen[0]) * 2e6)])

    steps = dacenv.trace(act, runs=8, **SETTINGS)
    assert calls == len(steps)
    assert sorted(log) == sorted(steps["obs_best_fitness"])
    assert_same_runs(evaluate(act), evaluate(lambda seen: table[int(abs(seen[0]) * 2e6)]))


def test_a_network_in_a_closure_answers_for_all_runs_at_once():
    import torch

    torch.manual_seed(0)
    net, sizes = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Tanh()), []

    @batched
    @torch.no_grad()
    def act(seen):
        sizes.append(len(seen))
        return net(torch.from_numpy(seen[:, :1])).numpy()

    assert evaluate(act, runs=50).success.any()
    assert sizes[0] == 50


def test_a_batched_function_does_not_see_other_runs():
    act = batched(lambda seen: np.full(len(seen), seen[:, 0].mean()))
    assert_same_runs(evaluate(act), evaluate(lambda seen: seen[0]))


def test_a_controller_may_reuse_its_array():
    out = np.zeros(1)
    reusing = evaluate(lambda seen: np.negative(seen[:1], out=out))
    assert_same_runs(reusing, evaluate(lambda seen: -seen[0]))


@pytest.mark.parametrize("kind", [dict, tuple])
def test_observations_may_be_of_any_space(kind):
    def wrapper(env):
        inner = gym.spaces.Dict({"x": env.observation_space})
        if kind is dict:
            space = gym.spaces.Dict({0: inner, 1: gym.spaces.Discrete(2)})
            return gym.wrappers.TransformObservation(env, lambda x: {0: {"x": x}, 1: 0}, space)
        space = gym.spaces.Tuple([inner, gym.spaces.Discrete(2)])
        return gym.wrappers.TransformObservation(env, lambda x: ({"x": x}, 0), space)

    expected = evaluate(lambda seen: -seen[0])
    for act in (lambda seen: -seen[0]["x"][0], batched(lambda seen: -seen[0]["x"][:, 0])):
        assert_same_runs(evaluate(act, wrappers=[wrapper]), expected)
    assert_same_runs(evaluate(in_closure(), wrappers=[wrapper]), evaluate(Cooling))


def test_an_actor_can_be_copied_and_sent():
    expected, evaluation = evaluate(Cooling), Evaluation.of(in_closure(), **SETTINGS)
    for clone in (copy.copy, lambda actor: cloudpickle.loads(cloudpickle.dumps(actor))):
        twin = Evaluation("twin", evaluation.task, clone(evaluation.acting))
        assert_same_runs(twin.run(expected.seeds), expected)


def behaviour(controller, **settings):
    return Evaluation.of(controller, **SETTINGS | settings).behaviour


def test_the_behaviour_tells_controllers_apart_and_nothing_else(python):
    unlike = [
        *(lambda seen, at=k / 100: 0.5 * (seen[0] < at) for k in range(100)),
        *(lambda seen, level=level: level for level in (0.1, 0.1001, -0.1)),
        lambda seen: {0.0: 0.3}[seen[0]],
        *(Cooling, Holding),
    ]
    assert len(set(map(behaviour, unlike))) == len(unlike)
    assert behaviour(Cooling) == behaviour(Cooling, n=40, instance=3, budget=99)
    code = "dacenv.evaluate(lambda seen: random.random() * seen[0], env='GARate', n=5, runs=1)"
    done = python("-c", f"import dacenv, random; print({code}.behaviour)")
    assert done.stdout.strip() == behaviour(lambda seen: seen[0] * random.random())
