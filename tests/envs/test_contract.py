"""The rules that every registered environment keeps."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import own_algorithms
import pytest
from agreement import built_in_envs
from gymnasium.utils.env_checker import data_equivalence

import dacenv
from dacenv.envs import vector
from dacenv.evaluation import contract
from dacenv.evaluation.contract import controller, finish, play
from dacenv.runtime.registry import TASKS
from dacenv.runtime.seeds import derive_seeds

OWN = (own_algorithms.CommaEA, own_algorithms.Univariate)
IDS = [*built_in_envs(), *(f"dacenv/{each.__name__}-v0" for each in OWN)]
SHORT_DSM = [dacenv.dsm(16, 3, 3, 0.5, 7), dacenv.dsm(80, 2, 2, 0.5, 5)]

pytestmark = pytest.mark.parametrize("env_id", IDS)


def short(env_id):
    """Settings for short episodes on a mix of problems."""
    if "DSM" in env_id:
        return {"problem": SHORT_DSM}
    problems = {} if "LeadingOnes" in env_id else {"problem": ["F2", "F19"]}
    return problems | {"n": [12, 70], "instance": [1, 52], "budget": 900, "interval": 40}


def essentials(steps):
    return [(step[0].tolist(), np.float32(step[1]), step[4]["evaluations"]) for step in steps]


@pytest.mark.parametrize("rule", contract.RULES, ids=lambda rule: rule.__name__)
def test_the_rules_that_users_can_check(env_id, rule, monkeypatch):
    monkeypatch.setattr(vector, "_SECONDS_PER_THREAD", 1e-12)  # Use threads on a small batch too.
    rule(contract.Subject(TASKS[env_id], short(env_id)))


def test_it_builds_with_no_arguments_for_both_libraries(env_id):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    contract.gymnasium_accepts_it(contract.Subject(TASKS[env_id], {}))
    check_for_sb3(gym.make(env_id).unwrapped)
    envs = gym.make_vec(env_id, 2, autoreset_mode="SameStep")
    assert isinstance(envs, vector.DACVectorEnv)
    assert envs.metadata["autoreset_mode"] == gym.vector.AutoresetMode.SAME_STEP


def test_sb3_adapter_equals_the_single_env(env_id):
    envs = dacenv.agents.make_vec_env(env_id, 3, seed=4, **short(env_id))
    observations, act = envs.reset(), controller(envs.action_space)
    seeds, steps = [info["seed"] for info in envs.reset_infos], [[], [], []]
    for _ in range(150):
        observations, rewards, _, infos = envs.step(np.array(list(map(act, observations))))
        for own, seen, reward, info in zip(steps, observations, rewards, infos, strict=True):
            own.append((info.get("terminal_observation", seen), reward, None, None, info))
    env = gym.make(env_id, **short(env_id))
    for seed, own in zip(seeds, steps, strict=True):
        expected = play(env, seed)
        assert own[len(expected) - 1][4]["episode"]["r"] == expected[-1][4]["auc"]
        assert own[len(expected) - 1][4]["episode"]["l"] == len(expected)
        while len(expected) < len(own):
            expected += play(env)
        assert essentials(own) == essentials(expected[: len(own)])


def test_a_result_rebuilds_its_env(env_id):
    env = gym.make(env_id, **short(env_id))
    result = dacenv.evaluate(controller(env.action_space), env=env_id, runs=6, **short(env_id))
    rebuilt = gym.make(result.env, **result.settings)
    for i, seed in enumerate(result.seeds):
        info = play(rebuilt, int(seed))[-1][4]
        for key in ("evaluations", "auc", "success", "best_fitness"):
            assert info[key] == getattr(result, key)[i]
        assert (info["problem"], info["n"]) == (result.problems[i], result.sizes[i])
        np.testing.assert_array_equal(rebuilt.unwrapped.hitting_times, result.hitting_times[i])


def test_evaluation_shares_no_seed_with_another_or_with_training(env_id):
    def run(**how):
        return dacenv.evaluate("random", env=env_id, **short(env_id), **how)

    alone = run(runs=40)
    assert np.array_equal(alone.auc[::-3], run(seeds=alone.seeds[::-3]).auc)
    others = [run(runs=40, seed=1).seeds, derive_seeds(0, "training", 40)]
    assert len({*alone.seeds, *np.ravel(others)}) == 120


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_vector_env_goes_on_identically(env_id, clone):
    envs = gym.make_vec(env_id, 4, **short(env_id))
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(40)]
    envs.step(actions[0])
    twins = clone(envs)
    assert data_equivalence(*([each.step(a)[:3] for a in actions] for each in (envs, twins)), True)


def test_a_mistake_in_one_env_of_a_batch_changes_none(env_id):
    envs, untouched = (gym.make_vec(env_id, 3, autoreset_mode="disabled") for _ in range(2))
    actions = envs.action_space.sample()
    for each in (envs, untouched):
        each.reset(seed=0)
    wrong = actions.copy()
    wrong[2] = -2
    with pytest.raises(dacenv.InputError, match="of env 2"):
        envs.step(wrong)
    with pytest.raises(dacenv.InputError, match="3 actions"):
        envs.step(actions[:2])
    assert data_equivalence(envs.step(actions)[:3], untouched.step(actions)[:3], exact=True)


def test_wrong_settings_raise_at_once(env_id):
    for make in (gym.make, gym.make_vec, dacenv.agents.make_vec_env):
        with pytest.raises((TypeError, dacenv.InputError), match="Did you mean 'interval'"):
            make(env_id, intervall=5)
    wrong = {"Did you mean 'auc_gap'": {"reward": "auc_gp"}, "interval": {"interval": 0}}
    if "DSM" not in env_id:
        wrong["above the optimum"] = {"target": 101}
    for message, settings in wrong.items():
        with pytest.raises(dacenv.InputError, match=message):
            gym.make(env_id, **settings)


def test_once_switches_are_used_up_the_run_goes_on_to_its_end(env_id):
    problem = {"problem": SHORT_DSM[0]} if "DSM" in env_id else {"step_on": "generation"}
    env = gym.make(env_id, max_switches=1, **problem)
    first = np.zeros(env.action_space.shape, env.action_space.dtype)
    env.reset(seed=0)
    assert [env.step(action)[2] for action in (first, first, first, first + 1)] == [0, 0, 0, 1]


def test_rendering_follows_the_run(env_id):
    for mode in ("ansi", "rgb_array"):
        env = gym.make(env_id, render_mode=mode, **short(env_id))
        observation, info = env.reset(seed=0)
        frames = [env.render()]
        evaluations = finish(env, observation)[-1][4]["evaluations"]
        frames.append(env.render())
        assert not np.array_equal(*frames)
        if mode == "ansi":
            assert frames[1].startswith(f"{info['problem']}: {evaluations:,} of")
        else:
            assert frames[0].shape == frames[1].shape == (256, 512, 3)
        envs = gym.make_vec(env_id, 2, render_mode=mode, **short(env_id))
        envs.reset(seed=0)
        assert np.array_equal(envs.render()[0], frames[0])


def test_standard_wrappers_work(env_id):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make(env_id, **short(env_id)))
    info = play(env, 0)[-1][4]
    assert info["episode"]["r"] == pytest.approx(info["auc"])
    env = gym.wrappers.FrameStackObservation(gym.wrappers.NormalizeObservation(env), 3)
    env = gym.wrappers.TimeLimit(gym.wrappers.NormalizeReward(env), 1)
    env.reset(seed=0)
    observation, _, _, truncated, _ = env.step(env.action_space.sample())
    assert truncated
    assert observation in env.observation_space

    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(env_id, 4, **short(env_id)))
    envs = gym.wrappers.vector.DictInfoToList(gym.wrappers.vector.NormalizeObservation(envs))
    envs.reset(seed=0)
    infos = [info for _ in range(60) for info in envs.step(envs.action_space.sample())[4]]
    ended = [info for info in infos if "episode" in info]
    assert ended
    assert [info["episode"]["r"] for info in ended] == pytest.approx([i["auc"] for i in ended])
