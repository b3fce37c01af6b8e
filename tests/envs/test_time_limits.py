"""`max_episode_steps` in the native vector env, against Gymnasium's own `TimeLimit`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import dacenv

ENV, SETTINGS = "dacenv/GARate-v0", {"problem": "F1", "n": 8}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [1, 5, -1])
def test_a_limit_acts_as_time_limit_does(mode, limit):
    settings = SETTINGS | {"max_episode_steps": limit}
    ours = gym.make_vec(ENV, 6, autoreset_mode=mode, **settings)
    theirs = gym.make_vec(ENV, 6, "sync", {"autoreset_mode": mode}, **settings)
    np.testing.assert_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
    ours.action_space.seed(0)
    endings = set()
    for _ in range(80):
        actions = ours.action_space.sample()
        (*got, info), (*right, right_info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(got, right)
        for key in ("seed", "evaluations", "auc"):
            np.testing.assert_equal(info[key], right_info[key])
        endings |= set(zip(got[2].tolist(), got[3].tolist(), strict=True))
        if not (ended := got[2] | got[3]).any():
            assert "final_obs" not in info
        elif mode == AutoresetMode.SAME_STEP:
            np.testing.assert_equal(info["_final_obs"], ended)
            np.testing.assert_equal(
                list(info["final_obs"][ended]), list(right_info["final_obs"][ended])
            )
            for key in ("seed", "evaluations", "success"):
                np.testing.assert_equal(
                    info["final_info"][key][ended], right_info["final_info"][key][ended]
                )
        elif mode == AutoresetMode.DISABLED:
            with pytest.raises(gym.error.ResetNeeded):
                ours.step(actions)
            seen = [envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs)]
            np.testing.assert_equal(*seen)
    assert limit != 5 or len(endings) == 4


@pytest.mark.parametrize("limit", [0, 2.5, "5"])
def test_a_limit_is_a_positive_whole_number(limit):
    with pytest.raises(dacenv.InputError, match="max_episode_steps"):
        gym.make_vec(ENV, 2, max_episode_steps=limit)


def test_the_sb3_adapter_does_not_drop_a_limit_in_silence():
    from dacenv.agents.sb3_env import SB3VecEnv

    envs = SB3VecEnv(ENV, 2, 0, max_episode_steps=5)
    envs.reset()
    with pytest.raises(dacenv.InputError, match="max_episode_steps"):
        envs.step(np.zeros((2, 1)))
