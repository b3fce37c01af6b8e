"""The rules that every registered environment keeps."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_runs
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import dacenv
from dacenv.envs import vector
from dacenv.envs.seeds import derive_seeds

IDS = [env_id for env_id in gym.registry if env_id.startswith("dacenv/")]
SHORT_DSM = [dacenv.dsm(16, 3, 3, 0.5, 7), dacenv.dsm(80, 2, 2, 0.5, 5)]

pytestmark = pytest.mark.parametrize("env_id", IDS)


def short(env_id):
    """Settings for short episodes on a mix of problems."""
    if "DSM" in env_id:
        return {"problem": SHORT_DSM}
    problems = {} if "LeadingOnes" in env_id else {"problem": ["F2", "F19"]}
    return problems | {"n": [12, 70], "instance": [1, 52], "budget": 900, "interval": 40}


def controller(space):
    """A function of the observation that uses all of the action space."""

    def act(observation):
        rng = np.random.default_rng(observation.view(np.uint32))
        if isinstance(space, gym.spaces.Box):
            return rng.uniform(-1, 1, 1).astype(np.float32)
        return rng.integers(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec)

    return act


def finish(env, observation):
    """The remaining steps of an episode."""
    act, steps = controller(env.action_space), []
    while not steps or not steps[-1][2]:
        steps.append(env.step(act(observation)))
        observation = steps[-1][0]
    return steps


def play(env, seed=None):
    return finish(env, env.reset(seed=seed)[0])


def essentials(steps):
    return [(step[0].tolist(), np.float32(step[1]), step[4]["evaluations"]) for step in steps]


def test_both_libraries_accept_it(env_id):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    check_env(gym.make(env_id).unwrapped)
    check_for_sb3(gym.make(env_id).unwrapped)


def test_rewards_add_up_to_the_measure(env_id):
    for reward in ("auc", "auc_gap", "evaluations")[: 2 if "DSM" in env_id else 3]:
        env = gym.make(env_id, reward=reward, **short(env_id))
        for seed in range(6):
            observations, rewards, _, truncations, infos = zip(*play(env, seed), strict=True)
            auc, evaluations = infos[-1]["auc"], infos[-1]["evaluations"]
            expected = {"auc": auc, "auc_gap": auc - 1, "evaluations": -evaluations / 900}
            assert sum(rewards) == pytest.approx(expected[reward], abs=1e-12)
            assert all(each >= 0 if reward == "auc" else each <= 0 for each in rewards)
            assert all(each in env.observation_space for each in observations)
            assert not any(truncations)
            assert infos[-1].keys() >= {"evaluations", "best_fitness", "auc", "problem"}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("workers", [1, 3])
def test_vector_env_equals_single_envs(env_id, mode, workers, monkeypatch):
    monkeypatch.setattr(vector, "_SECONDS_PER_THREAD", 1e-12)  # Use threads on a small batch too.
    settings = short(env_id)
    native = gym.make_vec(env_id, 5, autoreset_mode=mode, workers=workers, **settings)
    singles = gym.make_vec(env_id, 5, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    assert isinstance(native, vector.DACVectorEnv)
    assert native.metadata["autoreset_mode"] == mode

    def assert_same_info(ours, theirs):
        assert ours.keys() == theirs.keys()
        for key in (key for key in ours if not key.startswith("_")):
            mask = theirs[f"_{key}"]
            assert np.array_equal(ours[f"_{key}"], mask)
            if key == "final_info":
                assert_same_info(ours[key], theirs[key])
            else:
                assert np.array_equal(list(ours[key][mask]), list(theirs[key][mask])), key

    def on_both(call):
        (*ours, our_info), (*theirs, their_info) = call(native), call(singles)
        assert data_equivalence(ours, theirs, exact=True)
        assert_same_info(our_info, their_info)
        return ours

    on_both(lambda envs: envs.reset(seed=7))
    native.action_space.seed(0)
    episodes = 0
    while episodes < 15:
        actions = native.action_space.sample()
        ended = on_both(lambda envs, actions=actions: envs.step(actions))[2]
        episodes += ended.sum()
        if mode == AutoresetMode.DISABLED and ended.any():
            on_both(lambda envs, ended=ended: envs.reset(options={"reset_mask": ended}))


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


def test_a_seed_replays_a_run_of_evaluate(env_id):
    env = gym.make(env_id, **short(env_id))
    result = dacenv.evaluate(controller(env.action_space), env=env_id, runs=6, **short(env_id))
    rebuilt = gym.make(result.env, **result.settings)
    for i, seed in enumerate(result.seeds):
        info = play(rebuilt, int(seed))[-1][4]
        for key in ("evaluations", "auc", "success", "best_fitness"):
            assert info[key] == getattr(result, key)[i]
        assert (info["problem"], info["n"]) == (result.problems[i], result.sizes[i])
        np.testing.assert_array_equal(rebuilt.unwrapped.hitting_times, result.hitting_times[i])


def test_runs_depend_on_neither_workers_nor_their_number(env_id):
    def run(**how):
        return dacenv.evaluate("random", env=env_id, **short(env_id), **how)

    alone = run(runs=40, workers=1)
    assert_same_runs(alone, run(runs=40, workers=3))
    assert np.array_equal(alone.auc[:7], run(runs=7).auc)
    assert np.array_equal(alone.auc[::-3], run(seeds=alone.seeds[::-3]).auc)
    others = [run(runs=40, seed=1).seeds, derive_seeds(0, "training", 40)]
    assert len({*alone.seeds, *np.ravel(others)}) == 120


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically_and_independently(env_id, clone):
    env = gym.make(env_id, **short(env_id))
    observation, _ = env.reset(seed=next(s for s in range(20) if len(play(env, s)) > 2))
    for _ in range(2):
        observation = env.step(controller(env.action_space)(observation))[0]
    twin = clone(env)
    assert essentials(finish(env, observation)) == essentials(finish(twin, observation))
    assert essentials(play(env)) == essentials(play(twin))

    envs = gym.make_vec(env_id, 4, **short(env_id))
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(40)]
    envs.step(actions[0])
    twins = clone(envs)
    assert data_equivalence(*([each.step(a)[:3] for a in actions] for each in (envs, twins)), True)


def wrong_actions(space):
    if isinstance(space, gym.spaces.Box):
        return [[1.001], [-2.0], [np.nan], [np.inf], [0.0, 0.0], [], None, "0", [1j]]
    if isinstance(space, gym.spaces.Discrete):
        return [-1, int(space.n), 2**70, 0.5, np.nan, [0, 0], None, "0", True]
    zeros = np.zeros_like(space.nvec)
    return [space.nvec, zeros - 1, zeros + 0.5, zeros + np.nan, zeros[1:], 0, None, [[0], []]]


def test_mistakes_raise_and_change_nothing(env_id):
    env, untouched = (gym.make(env_id, **short(env_id)) for _ in range(2))
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    observation, _ = env.reset(seed=1)
    for action in wrong_actions(env.action_space):
        with pytest.raises(dacenv.InputError, match="space"):
            env.step(action)
    for wrong in ({"seed": -1}, {"options": {"problm": "F2"}}, {"options": {"problem": "F3"}}):
        with pytest.raises(dacenv.InputError):
            env.reset(**wrong)
    assert essentials(finish(env, observation)) == essentials(play(untouched, 1))
    with pytest.raises(ResetNeeded, match="has ended"):
        env.step(env.action_space.sample())
    assert essentials(play(env)) == essentials(play(untouched))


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
