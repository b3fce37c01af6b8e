"""Users' own controllers, and `compare` and `trace`."""

import threading

import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from agreement import assert_same_runs

import dacenv
from dacenv.agents import shipped
from dacenv.baselines import chosen

SETTINGS = {"env": "LeadingOnesRLS", "n": 20, "runs": 8}


class Cycle:
    def __init__(self):
        self.steps = 0

    def __call__(self, observation):
        self.steps += 1
        return self.steps % 3

    act = __call__


class Used(Cycle):
    def __init__(self):
        self.steps = 1

    def reset(self):
        self.steps = 0

    def act(self, observation):
        return self(observation)


def evaluations_by_hand(env, seed, act):
    observation, _ = env.reset(seed=int(seed))
    ended = False
    while not ended:
        observation, _, ended, _, info = env.step(act(observation))
    return info["evaluations"]


@pytest.mark.parametrize("controller", [Cycle, Cycle(), Cycle().act, Used(), Used().act])
def test_each_run_has_its_own_state(controller):
    result, env = (
        dacenv.evaluate(controller, **SETTINGS),
        gym.make("dacenv/LeadingOnesRLS-v0", n=20),
    )
    assert result.evaluations.tolist() == [
        evaluations_by_hand(env, s, Cycle()) for s in result.seeds
    ]


def test_a_batched_function_equals_the_plain_one():
    def plain(observation):
        return [0.5] if observation[0] < 0.3 else 0.0

    batched = dacenv.agents.batched(lambda seen: np.where(seen[:, 0] < 0.3, 0.5, 0.0))
    settings = {"env": "GARate", "n": 10, "runs": 1100}  # More than one block of runs.
    assert_same_runs(dacenv.evaluate(plain, **settings), dacenv.evaluate(batched, **settings))


def test_sb3_models_act_as_their_predict_does():
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    settings = {"n": 12, "rates": [0.02, 0.1, 0.4], "observations": ["best_fitness", "stagnation"]}
    env = gym.make("dacenv/GARate-v0", **settings)
    native = dacenv.agents.make_vec_env("dacenv/GARate-v0", **settings)
    for envs in map(VecNormalize, (native, DummyVecEnv([lambda: env]))):
        envs.obs_rms.mean[:], envs.obs_rms.var[:] = (0.3, 0.05), (0.05, 0.001)
        model = RecurrentPPO("MlpLstmPolicy", envs, seed=0, policy_kwargs={"lstm_hidden_size": 8})

        def remembering(model=model, envs=envs):
            memory = None

            def act(seen):
                nonlocal memory
                action, memory = model.predict(envs.normalize_obs(seen), memory, deterministic=True)
                return action

            return act

        result = dacenv.evaluate(model, runs=8)  # The model knows its env and settings.
        expected = [evaluations_by_hand(env, seed, remembering()) for seed in result.seeds]
        assert result.evaluations.tolist() == expected
        assert dacenv.trace(model.predict, runs=8)["action"].n_unique() > 1
        with pytest.raises(dacenv.InputError, match="trained with rates"):
            dacenv.evaluate(model, rates=[0.1, 0.2, 0.3])


def test_a_controllers_mistakes_reach_the_user():
    locked = Cycle()
    locked.lock = threading.Lock()
    for controller, error, message in (
        (lambda seen: 1 // 0, ZeroDivisionError, "by zero"),
        (lambda seen: 5, dacenv.InputError, r"outside the space Discrete\(5\)"),
        (lambda seen: None, dacenv.InputError, "integers"),
        (locked, dacenv.InputError, "Pass its class"),
        (3, dacenv.InputError, "A controller is"),
    ):
        with pytest.raises(error, match=message):
            dacenv.evaluate(controller, **SETTINGS)
    with pytest.raises(dacenv.InputError, match="in which environment"):
        dacenv.evaluate(Cycle)
    with pytest.raises(dacenv.InputError, match="Did you mean 'runs'"):
        dacenv.evaluate("random", run=3)


def names(results):
    return [result.controller for result in results]


def test_a_lone_controller_meets_the_references_on_its_seeds_and_settings():
    results = dacenv.compare(Cycle, budget=300, **SETTINGS)
    assert names(results)[0] == "Cycle"
    assert {"(1+1)EA>0", "one-fifth", "self-adaptive", "optimal", "random"} <= set(names(results))
    random = results[names(results).index("random")]
    assert_same_runs(random, dacenv.evaluate("random", budget=300, **SETTINGS))
    for result in (each for each in results[1:] if each is not random):
        assert_same_runs(result, dacenv.evaluate(result.controller, n=20, budget=300, runs=8))


def test_several_controllers_meet_only_each_other():
    results = dacenv.compare([lambda seen: 0, lambda seen: 1, "optimal"], **SETTINGS)
    assert names(results) == ["<lambda>", "<lambda> (2)", "optimal"]
    assert len(dacenv.compare(Cycle, "optimal", with_references=True, **SETTINGS)) > 5


def test_on_dsm_the_rules_share_the_controllers_tracker_and_interval():
    settings = {"problem": dacenv.dsm(30, 3, 3, 0.5, 9), "interval": 50, "elitist": True, "runs": 4}
    results = dacenv.compare(lambda seen: 0.5, env="DSMRate", **settings)
    for name in ("survival-rule", "one-fifth", "oracle"):
        assert_same_runs(results[names(results).index(name)], dacenv.evaluate(name, **settings))


@pytest.mark.parametrize("problem", ["F1", "DSM-tiny", ["F1", "F3"]])
def test_references_that_are_absent_are_left_out(problem, monkeypatch, tmp_path):
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    monkeypatch.setattr(chosen, "choices", lambda name: {})
    found = names(dacenv.compare(problem=problem, runs=1))
    assert "self-adaptive" in found
    assert not {"agent", *chosen.NAMES} & set(found)


@pytest.mark.parametrize(
    "settings",
    [
        {"problem": lambda x: x.sum(), "n": 12, "target": 0, "minimise": True},
        {"problem": "F2", "instance": [2, 3], "target": -330, "budget": 50},
    ],
)
def test_references_suit_unusual_problems(settings):
    assert len(dacenv.compare("(2+2)EA>0", runs=2, **settings)) >= 7


@pytest.mark.parametrize(
    ("controller", "settings"),
    [
        (Cycle, SETTINGS),
        ("random", {"env": "GAControl", "n": 20, "runs": 3}),
        ("survival-rule", {"problem": "DSM-tiny", "runs": 2}),
        ("one-fifth", {"n": 30, "runs": 1100}),  # Several blocks, each of several chunks.
    ],
)
def test_a_trace_is_the_run_that_evaluate_makes(controller, settings):
    steps, result = dacenv.trace(controller, **settings), dacenv.evaluate(controller, **settings)
    runs = steps.group_by("run", maintain_order=True).agg(pl.sum("reward"), pl.last("evaluations"))
    assert runs["reward"].to_numpy() == pytest.approx(result.auc)
    assert np.array_equal(runs["evaluations"], result.evaluations)
    env = gym.make(result.env, **result.settings)
    observation, _ = env.reset(seed=int(result.seeds[0]))
    for row in steps.filter(run=0).iter_rows(named=True):
        assert observation.tolist() == [row[f"obs_{name}"] for name in env.observation_names]
        observation = env.step(row["action"])[0]


@pytest.mark.parametrize("problem", ["F1", "DSM-tiny"])
def test_a_trace_shows_self_adapted_rates(problem):
    assert dacenv.trace("self-adaptive", problem)["rate"].n_unique() > 2
