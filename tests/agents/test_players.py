"""Saved agents and built-in controllers in a user's own loop."""

import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, RescaleAction

import dacenv
from dacenv import InputError, Player
from dacenv.agents import Agent, load_agent, make_vec_env
from dacenv.agents.shipped import FOLDER
from dacenv.envs.wrapping import interface
from dacenv.runtime.policies import network
from dacenv.runtime.registry import task_type

SMALL, TINY = {"problem": "F2", "n": 50}, {"problem": dacenv.dsm(16, 3, 3, 0.5, 7)}
ONE_SHOT = "(1+10)EA>0 then (1+1)fastGA at 21"  # As a float32, 21/50 is rounded down.
CASES = [
    ("agent", "GASteer", SMALL),
    ("agent", "GAControl", SMALL),
    ("agent", "GASwitch", SMALL),
    ("agent", "DSMSteer", TINY),
    ("optimal", "LeadingOnesRLS", {"n": 50}),
    ("random", "GAControl", SMALL),
    ("random", "DSMRate", TINY),
    ("one-fifth", "DSMRate", TINY),
    ("survival-rule", "DSMRate", TINY),
    ("oracle", "DSMRate", TINY),
    ("self-adaptive", "DSMSwitch", TINY),
    ("(1+10)fastGA", "GASwitch", SMALL),
    ("(10+10)-uniform-GA", "GAControl", SMALL),
    ("tuned-static", "GAControl", {"problem": "F1"}),
    (ONE_SHOT, "GASwitch", SMALL),
    (ONE_SHOT, "GAControl", SMALL),
]


def outcome(env, act, seed):
    (seen, info), ended = env.reset(seed=int(seed)), False
    while not ended:
        action = act(seen)
        assert action in env.action_space
        seen, _, ended, _, info = env.step(action)
    return info["evaluations"], info["auc"]


def assert_plays_as_evaluated(env, act, result):
    expected = list(zip(result.evaluations, result.auc, strict=True))
    assert [outcome(env, act, seed) for seed in result.seeds] == expected


@pytest.mark.parametrize(("name", "env", "settings"), CASES)
def test_a_player_makes_the_runs_of_evaluate(name, env, settings):
    player = Player(name, env, **settings)
    result = dacenv.evaluate(name, env=env, runs=4, **settings)
    task = player.env.task
    assert type(task).__name__ == env
    assert_plays_as_evaluated(player.env, player, result)
    assert np.array_equal(dacenv.evaluate(player, env=env, runs=4, **settings).auc, result.auc)

    envs = gym.make_vec(task.env_id(), 4, **task.keywords())
    player, found = Player(name, envs), np.full(4, np.nan)
    seen, _ = envs.reset(seed=result.seeds.tolist())
    while np.isnan(found).any():
        seen, _, ended, _, info = envs.step(player(seen))
        found = np.where(ended & np.isnan(found), info["auc"], found)
    assert np.array_equal(found, result.auc)


@pytest.mark.parametrize("name", ["(1+1)EA>0", "p3", "oll-theory"])
def test_without_an_env_any_name_brings_its_own(name):
    player = Player(name, problem="F1", n=20)
    assert_plays_as_evaluated(player.env, player, dacenv.evaluate(name, "F1", n=20, runs=3))


def test_sb3_evaluates_an_agent_and_a_rule():
    from stable_baselines3.common.evaluation import evaluate_policy

    agent = load_agent(FOLDER / "LeadingOnesRLS")
    for given, env, settings in [(agent, agent.env, agent.settings), ("oracle", "DSMRate", TINY)]:
        envs = make_vec_env(env, 5, **settings)
        result = dacenv.evaluate(given, env=env, seeds=envs.seed(0), **settings)
        model = given if given is agent else Player(given, envs)
        lengths = evaluate_policy(model, envs, 5, return_episode_rewards=True)[1]
        steps = dacenv.trace(given, env=env, seeds=result.seeds, **settings)
        assert sorted(lengths) == sorted(steps["run"].value_counts()["count"])


@pytest.mark.parametrize("folder", sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)
def test_each_shipped_agent_predicts_what_it_does_in_the_engine(folder):
    agent = load_agent(folder)
    steps = dacenv.trace(agent, **TINY if "DSM" in agent.env else {"budget": 3000})
    seen = steps.select("^obs_.*$").to_numpy()
    actions, state = agent.predict(seen)
    assert state is None
    assert np.array_equal(actions.ravel(), steps["action"].to_numpy().ravel())
    assert np.array_equal(pickle.loads(pickle.dumps(agent)).predict(list(seen[0]))[0], actions[0])


@pytest.mark.parametrize("problem", ["gone:fitness", "maxcut:file=gone.txt"])
def test_predict_needs_neither_the_code_nor_the_file_of_a_problem(problem):
    agent = load_agent(FOLDER / "GAControl-F2")
    seen = np.zeros(len(agent.settings["observations"]))
    elsewhere = replace(agent, settings=agent.settings | {"problem": problem})
    assert np.array_equal(elsewhere.predict(seen)[0], agent.predict(seen)[0])


def test_an_agent_plays_through_its_wrappers():
    wrappers = [lambda env: FrameStackObservation(env, 2), lambda env: RescaleAction(env, 0, 5)]
    side = interface(task_type("GARate")(n=20), wrappers)
    weights = np.random.default_rng(0).normal(0, 0.3, (1, len(side.observations)))
    agent = Agent.of(network(side.observations, [(weights, [2.0])], head="clip"), side)
    result, player = (f(agent, wrappers=wrappers) for f in (dacenv.evaluate, Player))
    assert_plays_as_evaluated(player.env, player, result.part(np.arange(3)))
    own = side.wrap(gym.make("dacenv/GARate-v0", n=20))
    assert_plays_as_evaluated(own, Player(agent, own, wrappers=wrappers), result.part(np.arange(3)))
    with pytest.raises(InputError, match=r"dacenv\.Player"):
        agent.predict(own.reset()[0])


def test_what_does_not_fit_is_refused():
    rate, blind = gym.make("dacenv/GARate-v0"), {"observations": ["evaluations"]}
    refusals = {
        "No actions of this GARate run": ("(1+1)fastGA", rate),
        "No actions of this GASwitch run": ("(3+7)EA>0", "GASwitch"),
        "No actions of this OnePlusLambdaLambda run oll-theory": (
            "oll-theory",
            "OnePlusLambdaLambda",
        ),
        "acts in DSMRate, not in DSMSteer": ("oracle", "DSMSteer"),
        "needs rates=None": ("oracle", gym.make("dacenv/DSMRate-v0", rates=[0.1, 0.2])),
        "needs observations=": ("optimal", gym.make("dacenv/LeadingOnesRLS-v0", **blind)),
        "needs step_on=": (ONE_SHOT, gym.make("dacenv/GASwitch-v0", step_on="interval")),
        "call it yourself": (lambda seen: 0.0, rate),
        "of a dacenv id": ("random", gym.make("CartPole-v1")),
    }
    for message, arguments in refusals.items():
        with pytest.raises(InputError, match=message):
            Player(*arguments)
    with pytest.raises(InputError, match="leave out n"):
        Player("random", rate, n=10)
    seen, _ = rate.reset()
    with pytest.raises(InputError, match="follows its env"):
        Player("random", rate)([seen, seen])
    player = Player("optimal")
    seen, _ = player.env.reset()
    for wrong in (seen[1:], [[seen]], seen + np.nan, None, "0", (seen, {})):
        with pytest.raises(InputError, match="Its numbers are: best_fitness"):
            player(wrong)
