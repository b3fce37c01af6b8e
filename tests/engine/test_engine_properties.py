"""What holds for any settings and actions. `test_processes.py` repeats it with bounds checks."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import gas, trackers

import dacenv
from dacenv.engine.bits import unpack
from dacenv.problems.kinds.pbo.catalogue import CATALOGUE
from dacenv.runtime import batch, policies
from dacenv.runtime.rollout import rollout

seeds = st.integers(0, 2**64)
sizes = st.sampled_from([1, 2, 3, 63, 64, 65, 128]) | st.integers(1, 140)
steps = st.fixed_dictionaries(
    {
        "step_on": st.sampled_from(["improvement", "interval", "generation"]),
        "interval": st.integers(1, 40),
        "max_switches": st.none() | st.integers(0, 3),
        "reward": st.sampled_from(["auc", "auc_gap"]),
    }
)


@st.composite
def pbo_problems(draw):
    number = draw(st.integers(1, 25))
    n = next(size for size in CATALOGUE[number].nearest_sizes(draw(sizes)) if size)
    return dacenv.pbo(number, n, draw(st.sampled_from([1, 2, 51, 101])))


@st.composite
def ga_envs(draw):
    problems = draw(st.lists(pbo_problems(), min_size=1, max_size=2))
    portfolio = st.lists(gas(min(each.n for each in problems)), min_size=1, max_size=3)
    name, own = draw(
        st.tuples(st.just("GASwitch"), st.fixed_dictionaries({"portfolio": portfolio}))
        | st.sampled_from(
            [
                ("GAControl", {}),
                ("GARate", {}),
                ("GASwitch", {"portfolio": ["self-adaptive"]}),
                ("GASwitch", {"portfolio": ["one-fifth", "(3+2)fastGA"]}),
            ]
        )
    )
    measures = {
        "budget": draw(st.integers(1, 400)),
        "targets": draw(st.integers(1, 30)),
        "budget_set": draw(st.sampled_from(["linear", "log"])),
    }
    return gym.make(f"dacenv/{name}-v0", problem=problems, **own, **measures, **draw(steps))


@st.composite
def dsm_problems(draw):
    l1, m = draw(sizes), draw(st.integers(1, 3))
    return dacenv.dsm(l1 + m + draw(st.integers(0, 3)), l1, m, 0.01, draw(st.floats(0.5, 20)) / l1)


@st.composite
def dsm_envs(draw):
    portfolio = draw(st.lists(trackers(draw(st.integers(1, 5))), min_size=1, max_size=3))
    name, own = draw(st.sampled_from([("DSMSwitch", {"portfolio": portfolio}), ("DSMRate", {})]))
    return gym.make(
        f"dacenv/{name}-v0",
        problem=draw(st.lists(dsm_problems(), min_size=1, max_size=2)),
        stop_on_miss=draw(st.booleans()),
        observations=list(dacenv.envs.dsm.DSMTask.OBSERVATIONS),
        **own,
        **draw(steps),
    )


def episode(env, seed):
    env.action_space.seed(seed)
    observation, _ = env.reset(seed=seed)
    total, ended = 0, False
    while not ended:
        assert observation in env.observation_space
        observation, reward, ended, _, info = env.step(env.action_space.sample())
        total += reward
        yield observation.tolist(), info
    assert observation in env.observation_space
    assert 0 <= info["auc"] <= 1
    assert total == pytest.approx(info["auc"] - (env.task.reward == "auc_gap"), abs=1e-12)


def members(env):
    """The parents, after checking that no two members share a row of the strings."""
    runs = env.batch.runs
    assert sorted(runs.own.members["row"][0]) == list(range(runs.own.members.shape[1]))
    return runs.own.members[0, : runs.configs["mu"][0]]


@given(ga_envs(), seeds)
@settings(max_examples=200)
def test_ga_runs_keep_their_books(env, seed):
    before = {"evaluations": 0, "best_fitness": -np.inf, "auc": 0}
    for _, info in episode(env, seed):
        assert all(info[key] >= value for key, value in before.items() if key != "problem")
        assert info["evaluations"] <= env.task.budget
        before = {key: info[key] for key in before}
        index = env.batch.episodes["problem"][0]
        problem, ladder = env.task.problems[index], env.task.ladders[index]
        assert np.array_equal(env.hitting_times < np.inf, info["best_fitness"] >= ladder - 1e-9)
        if info["success"] or info["evaluations"] == env.task.budget:
            continue  # It may have ended in the middle of a generation.
        # The engine holds strings as instance 1 sees them.
        strings = env.batch.runs.own.strings[0, members(env)["row"]]
        plain = dacenv.pbo(problem.name, problem.n)(unpack(strings, problem.n))
        assert np.array_equal(members(env)["fitness"], problem.scale * plain + problem.shift)
    assert info["success"] or info["evaluations"] == env.task.budget


@given(dsm_envs(), seeds)
@settings(max_examples=150)
def test_dsm_runs_keep_their_books(env, seed):
    for _, info in episode(env, seed):
        problem = env.task.problems[env.batch.episodes["problem"][0]]
        times = env.hitting_times[: 4 * problem.m]
        assert np.all((times <= problem.durations) | (times == np.inf))
        assert set(members(env)["fitness"]) <= {0, 1, 2}
        assert info["evaluations"] < problem.budget + env.task.data.configs["lam"].max()
    assert info["evaluations"] >= problem.budget or (env.task.stop_on_miss and np.inf in times)


@given(ga_envs() | dsm_envs(), seeds)
@settings(max_examples=60)
def test_neither_pauses_nor_earlier_episodes_change_a_run(env, seed):
    first = list(episode(env, seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "FUEL", 1)  # The kernel returns after every evaluation.
        assert list(episode(env, seed)) == first


@given(ga_envs() | dsm_envs(), seeds, st.sampled_from([1, 1e308]))
@settings(max_examples=60)
def test_any_weights_give_valid_actions(env, seed, magnitude):
    task, rng = env.task, np.random.default_rng(seed)
    head = "clip" if task.actions.continuous else rng.choice(["argmax", "round"])
    widths = (
        len(task.observations),
        3,
        sum(task.actions.choices) if head == "argmax" else len(task.actions.choices),
    )
    layers = [
        (magnitude * rng.uniform(-1, 1, (after, before)), rng.uniform(-1, 1, after))
        for before, after in itertools.pairwise(widths)
    ]
    policy = policies.network(task.observations, layers, head=head, activation="relu")
    outcome = rollout(task, policy, np.arange(3), log=task.MEASURE.has_log)
    assert np.all((outcome.episodes["auc"] >= 0) & (outcome.episodes["auc"] <= 1))


@pytest.mark.parametrize("spent", [2**31 - 40, 2**32 - 40, 10**12])
def test_evaluation_counts_beyond_32_bits(spent):
    budget = 2 * 10**12
    usual, late = (gym.make("dacenv/GARate-v0", problem="F1", budget=budget) for _ in range(2))
    for env in (usual, late):
        env.reset(seed=0)
        env.step([0.0])
    already_hit = usual.hitting_times < np.inf
    late.batch.episodes["evaluations"] += spent  # As if that many had found nothing.
    while not usual.step([0.0])[2]:
        late.step([0.0])
    observation, _, ended, _, info = late.step([0.0])
    assert ended
    assert observation in late.observation_space
    assert info["evaluations"] == usual.hitting_times[-1] + spent
    assert np.array_equal(late.hitting_times, usual.hitting_times + spent * ~already_hit)
    assert info["auc"] == pytest.approx(
        np.mean(budget + 1 - late.hitting_times) / budget, abs=1e-14
    )


def test_dsm_phases_beyond_32_bits():
    problem = dacenv.dsm(4, 2, 1, 0.5, 2**31)
    env = gym.make("dacenv/DSMRate-v0", problem=problem, mu=4, lam=200, elitist=True)
    env.reset(seed=0)
    for end in problem.durations.cumsum():
        env.step([1.0])
        env.batch.episodes["evaluations"] = end - 200
        _, _, ended, _, info = env.step([1.0])
    assert ended
    assert info["evaluations"] == problem.budget == 10 * 2**32
    assert info["auc"] == pytest.approx(1 - sum(env.hitting_times - 1) / problem.budget, abs=1e-14)
