"""Users' own observations, actions and rewards on the built-in envs."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_runs
from recipes import write_recipe
from studying import write_study

import dacenv
from dacenv import InputError

pytestmark = pytest.mark.usefixtures("working_folder")

SETTINGS = {"env": "GARate", "problem": "F2", "n": 20}
HERE = "envs.test_wrappers"


class Ones(gym.ObservationWrapper):
    """Sees only the share of ones in the best string."""

    observation_names = ("ones",)

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 1, (1,))

    def observation(self, observation):
        population = self.unwrapped.population
        return np.float32([population[0].mean() if len(population) else 0.5])


class Steps(gym.ActionWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = gym.spaces.Discrete(5)

    def action(self, action):
        return np.float32([action / 4 - 0.5])


def doubled(env):
    return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)


def by_hand(act, wrappers, seeds):
    """Each run's evaluations, in a loop of the user's own."""
    found = []
    for seed in seeds.tolist():
        env = gym.make("dacenv/GARate-v0", problem="F2", n=20)
        for wrap in wrappers:
            env = wrap(env)
        seen, ended = env.reset(seed=seed)[0], False
        while not ended:
            seen, _, terminated, truncated, info = env.step(act(seen))
            ended = terminated or truncated
        found.append(info["evaluations"])
    return found


@pytest.mark.parametrize(
    ("wrappers", "act"),
    [
        ([Ones, Steps], lambda seen: int(4 - 4 * seen[0])),
        ([lambda env: gym.wrappers.FrameStackObservation(env, 3)], lambda seen: -seen[0, :1] / 2),
        ([lambda env: gym.wrappers.RescaleAction(env, 0.1, 0.7)], lambda seen: np.float32([0.7])),
        ([lambda env: gym.wrappers.TimeLimit(env, 3)], lambda seen: np.float32([0])),
        (
            [lambda env: gym.wrappers.TimeAwareObservation(gym.wrappers.TimeLimit(env, 99), False)],
            lambda seen: np.float32([0.3 - seen["time"][0] / 99]),
        ),
    ],
)
def test_evaluate_equals_a_loop_through_the_wrappers(wrappers, act):
    result = dacenv.evaluate(act, wrappers=wrappers, runs=5, log_improvements=True, **SETTINGS)
    assert result.evaluations.tolist() == by_hand(act, wrappers, result.seeds)
    assert [log["fitness"][-1] for log in result.improvements] == result.best_fitness.tolist()


def test_a_reward_of_ones_own_shows_in_a_trace_and_changes_no_figure():
    plain, wrapped = (dacenv.evaluate("random", wrappers=w, **SETTINGS) for w in ([], [doubled]))
    assert_same_runs(plain, wrapped)
    steps = dacenv.trace(lambda seen: 1, wrappers=[Ones, Steps, doubled], **SETTINGS)
    assert [name for name in steps.columns if name.startswith("obs_")] == ["obs_ones"]
    assert steps["reward"].sum() == pytest.approx(2 * steps["auc"][-1])
    assert (steps["action"][0], steps["obs_ones"][-1]) == (1, pytest.approx(0.95, abs=0.11))


@pytest.mark.parametrize(("algorithm", "actions"), [("ppo", []), ("dqn", ["Steps"]), ("cma", [])])
def test_an_agent_is_trained_scored_and_reported_through_them(algorithm, actions, command):
    names = [f"{HERE}:{each}" for each in ("Ones", "doubled", *actions)]
    options = {"evaluations": 5000, "population": 4} if algorithm == "cma" else {"steps": 512}
    options |= {} if algorithm == "cma" else {"validations": 1, "validation_runs": 3}
    path = write_recipe(
        algorithm, f"wrappers = {json.dumps(names)}", "GARate", {"n": 10}, **options
    )
    (agent,) = dacenv.train(path, "out")
    assert agent.policy.inputs == ("ones",)
    assert agent.training["evaluations"] > 0
    for wrong in (None, names[:1]):
        with pytest.raises(InputError, match="trained through the wrappers"):
            dacenv.evaluate(agent.name, wrappers=wrong)
    results = dacenv.compare(agent.name, wrappers=names, runs=4)
    assert {each.controller for each in results if each.wrappers} == {agent.name, "random"}
    write_study(controllers=[agent.name, "1+1-EA"], problems="F2", n=10, runs=4, wrappers=names)
    rows = dacenv.load_results(dacenv.run_study("study.toml", "rows"))
    own = rows.filter(controller=agent.name)
    assert own["auc"].to_list() == results[0].auc.tolist()
    assert dacenv.replay(own.row(1, named=True), wrappers=names).auc[0] == own["auc"][1]
    assert command("report", "rows").returncode == 0
    assert agent.name in Path("rows/report/cells.csv").read_text()
    flags = [part for name in names for part in ("--wrapper", name)]
    done = command("evaluate", agent.name, *flags, "--runs", 4, "--json")
    assert json.loads(done.stdout)["auc"] == results[0].auc.mean()


@pytest.mark.parametrize(
    ("controller", "wrapper", "message"),
    [
        ("(1+1)EA>0", doubled, "No controller here"),
        ("random", gym.wrappers.NormalizeObservation, "two different runs"),
        ("random", lambda env: gym.make("dacenv/GARate-v0"), "returns it wrapped"),
        ("random", 3, "returns it wrapped"),
        ("random", gym.wrappers.ClipAction, "no uniform action"),
        (lambda seen: 5, Steps, "outside the space"),
    ],
)
def test_what_would_mislead_is_refused(controller, wrapper, message):
    with pytest.raises(InputError, match=message):
        dacenv.evaluate(controller, wrappers=[wrapper], **SETTINGS)


@pytest.mark.parametrize("instance", [1, 5, 77])
def test_the_population_is_what_the_problem_scores(instance):
    problems = [dacenv.pbo("F3", 70, instance), dacenv.pbo("F19", 20, instance)]
    envs = gym.make_vec("dacenv/GAControl-v0", 12, problem=problems, interval=50)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(8):
        info = envs.step(envs.action_space.sample())[4]
        for bits, fitness, n in zip(envs.population, envs.fitness, info["n"], strict=True):
            present = ~np.isnan(fitness)
            assert np.array_equal(problems[int(n < 70)](bits[present, :n]), fitness[present])
            assert not bits[~present].any()
            assert np.all(np.diff(fitness[present]) <= 0)


def test_a_minimised_population_is_in_the_users_units():
    settings = {"problem": lambda x: x.sum(), "n": 30, "target": 0, "minimise": True}
    envs = dacenv.agents.make_vec_env("GARate", 2, algorithm="(5+1)EA>0", **settings)
    envs.reset()
    envs.step(np.zeros((2, 1)))
    for bits, fitness in zip(*map(envs.get_attr, ("population", "fitness")), strict=True):
        assert fitness.tolist() == sorted(bits.sum(axis=1))
        assert len(fitness) == 5
