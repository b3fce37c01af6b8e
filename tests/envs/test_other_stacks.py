"""Libraries that turn an env's output into tensors, and the `info` that they meet."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers.vector import DictInfoToList, NumpyToTorch, RecordEpisodeStatistics
from torchrl.envs import GymEnv, GymWrapper, check_env_specs

import dacenv
from dacenv.runtime.seeds import next_seeds

MIXED = {"problem": ["F1", "F2"], "n": 12}
IDS = ["dacenv/GASteer-v0", "dacenv/GASwitch-v0", "dacenv/GAControl-v0"]  # One per kind of space.


def assert_replays(env_id, steps, seed):
    """One env's part of a TorchRL rollout, over several episodes."""
    env = gym.make(env_id, **MIXED)
    seen, _ = env.reset(seed=seed)
    if "seed" in steps.keys():  # noqa: SIM118 - Under SameStep, TorchRL may skip or join a run.
        steps = steps[steps["next", "terminated"].int().argmax().item() + 1 :]
    assert steps["next", "terminated"].sum() > 1
    for step in steps.unbind(0):
        if step.get("evaluations", None) == 0:
            seen, _ = env.reset(seed=step["seed"].item())
        assert np.array_equal(step["observation"], seen)
        seen, reward, ended, _, _ = env.step(step["action"].numpy())
        assert np.array_equal(step["next", "observation"], seen)
        assert step["next", "reward"].item() == np.float32(reward)
        assert step["next", "terminated"].item() == ended
        seen = env.reset()[0] if ended else seen


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("mode", ["single", "Disabled", "SameStep"])
def test_torchrl_sees_the_runs_as_they_are(env_id, mode):
    torch.manual_seed(0)
    if mode == "single":
        env = GymEnv(env_id, categorical_action_encoding=True, **MIXED)
    else:
        envs = gym.make_vec(env_id, 3, autoreset_mode=mode, **MIXED)
        env = GymWrapper(envs, categorical_action_encoding=True)
    check_env_specs(env)
    env.set_seed(0)
    first = env.reset()
    seeds = env.unwrapped.batch.episodes["seed"].tolist()
    steps = env.rollout(80, auto_reset=False, tensordict=first, break_when_any_done=False)
    for own, seed in zip(steps.reshape(-1, 80), seeds, strict=True):
        assert_replays(env_id, own, seed)


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_numpy_to_torch_gives_the_same_numbers(env_id, mode):
    plain, inner = (gym.make_vec(env_id, 3, autoreset_mode=mode, **MIXED) for _ in range(2))
    envs = NumpyToTorch(inner)
    plain.action_space.seed(0)
    torch.testing.assert_close(envs.reset(seed=0)[0].numpy(), plain.reset(seed=0)[0])
    for actions in (plain.action_space.sample() for _ in range(40)):
        got, wanted = envs.step(torch.from_numpy(actions)), plain.step(actions)
        assert isinstance(got[4]["auc"], torch.Tensor)
        np.testing.assert_equal(torch.utils._pytree.tree_map(np.asarray, got[:4]), wanted[:4])
        assert got[4].keys() == wanted[4].keys()
        assert [envs.unwrapped.problem_names[k] for k in got[4]["problem_index"]] == list(
            wanted[4]["problem"]
        )


def test_a_vector_env_names_its_problems_and_lists_only_numbers():
    envs = gym.make_vec(IDS[0], 20, autoreset_mode="SameStep", **MIXED)
    first = info = envs.reset(seed=0)[1]
    names = [gym.make(IDS[0], **MIXED).reset(seed=seed)[1]["problem"] for seed in range(20)]
    for each in (info, copy.deepcopy(info), pickle.loads(pickle.dumps(info))):
        assert list(each["problem"]) == list(each.get("problem")) == names
        assert "problem" in each
        assert each["_problem"].all()
        assert all(column.dtype.kind in "bif" for column in each.values())
    assert (info.get("n")[0], info.get("m", 5), "m" in info) == (12, 5, False)
    while "final_info" not in info:
        info = envs.step(np.zeros(envs.action_space.shape, np.float32))[4]
    ended = info["final_info"]["_problem"]
    assert np.array_equal(info["final_info"]["problem"][ended], first["problem"][ended])
    assert np.array_equal(info["seed"][ended], next_seeds(first["seed"][ended]))

    envs = RecordEpisodeStatistics(gym.make_vec(IDS[0], 20, **MIXED))
    rows = DictInfoToList(envs).reset(seed=0)[1]
    assert [envs.unwrapped.problem_names[row["problem_index"]] for row in rows] == names
    assert list(envs.step(envs.action_space.sample())[4]["problem"]) == names


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (IDS[0], MIXED),
        ("dacenv/DSMRate-v0", {"problem": [dacenv.dsm(n, 2, 2, 0.5, 5) for n in (16, 80)]}),
    ],
)
def test_each_info_of_the_sb3_adapter_is_a_new_and_whole_dict(env_id, settings):
    envs = dacenv.agents.make_vec_env(env_id, 4, seed=0, **settings)
    envs.action_space.seed(0)
    for _ in range(2):
        envs.reset()
        singles, ends = [gym.make(env_id, **settings) for _ in range(4)], 0
        for env, info in zip(singles, envs.reset_infos, strict=True):
            env.reset(seed=info["seed"])
        while ends < 8:
            actions = np.array([envs.action_space.sample() for _ in singles])
            for i, (env, info) in enumerate(zip(singles, envs.step(actions)[3], strict=True)):
                _, _, ended, _, wanted = env.step(actions[i])
                assert type(info) is dict
                assert ({key: info[key] for key in wanted} if ended else info) == wanted
                info.clear()  # SB3's wrappers change them too.
                if ended:
                    assert envs.reset_infos[i] == env.reset()[1]
                    envs.reset_infos[i].clear()
                    ends += 1
