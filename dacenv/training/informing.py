"""An informed critic: PPO's value network learns from what the policy must not see."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnvWrapper

from dacenv.agents.sb3_env import SB3VecEnv

CRITIC_LAYERS = [64, 64]  # It has more to learn than a small policy has.
_CODE_LENGTH = 32


class NamingProblems(VecEnvWrapper):
    """Adds to each observation a fixed random code of the run's problem."""

    def __init__(self, envs: SB3VecEnv) -> None:
        width = envs.observation_space.shape[0] + _CODE_LENGTH  # type: ignore[index]
        super().__init__(envs, spaces.Box(-np.inf, np.inf, (width,)))
        shape = len(envs.task.problems), _CODE_LENGTH
        self._codes = np.random.default_rng(0).choice(np.float32([-1, 1]), shape)  # type: ignore[arg-type]
        self._batch = envs.vector_env.batch

    def _named(self, seen: Any) -> NDArray[np.float32]:
        return np.hstack([seen, self._codes[self._batch.episodes["problem"]]])

    def reset(self) -> NDArray[np.float32]:
        return self._named(self.venv.reset())

    def step_wait(self) -> Any:
        seen, rewards, dones, infos = self.venv.step_wait()
        for ended in np.flatnonzero(dones):  # No episode is truncated, so PPO has no use for it.
            del infos[ended]["terminal_observation"]
        return self._named(seen), rewards, dones, infos


def blindfold(first_layer: Any, seen: int) -> None:
    """Hold the weights of all inputs but the first `seen` at 0."""
    kept = torch.arange(first_layer.in_features) < seen
    first_layer.weight.data *= kept
    first_layer.weight.register_hook(lambda gradient: gradient * kept)
