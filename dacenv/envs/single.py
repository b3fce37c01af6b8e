"""The Gymnasium environment: a batch of one."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from dacenv.engine import driver
from dacenv.envs.actions import checked_actions
from dacenv.envs.batch import Batch
from dacenv.envs.registry import task_type
from dacenv.envs.rendering import METADATA, check_render_mode, render
from dacenv.envs.seeds import next_seeds, run_seed

Observation = NDArray[np.float32]


class DACEnv(gym.Env[Observation, Any]):
    """Any of dacenv's environments. `task` holds its settings; docs/envs describes each."""

    metadata = METADATA

    def __init__(self, env_id: str, render_mode: str | None = None, **settings: Any) -> None:
        self.task = task_type(env_id).create(**settings)
        self.render_mode = check_render_mode(render_mode)
        self.action_space = self.task.action_space
        self.observation_space: Any = self.task.observation_space
        self.observation_names: list[str] = self.task.observations
        self.batch = Batch(self.task, 1)
        self._labels = [(each.name, each.n, each.instance) for each in self.task.problems]
        self._seeded = self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if seed is not None:
            episode_seed = run_seed(seed)
        elif self._seeded:
            episode_seed = int(next_seeds(self.batch.episodes["seed"])[0])
        else:
            episode_seed = int(self.np_random.integers(2**63))
        self.batch.queue(0, episode_seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._seeded = True
        observation, _, _, _, info = self._drive(driver.RESET)
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded("No episode is running: it has not begun or has ended. Call reset().")
        usual = self._is_usual(action)
        self.batch.actions[0] = action if usual else checked_actions(self.task, action, 1)[0]
        return self._drive(driver.STEP)

    def _is_usual(self, action: Any) -> bool:
        """Whether `action` is valid and of the type that its space samples; a quick test."""
        choices = self.task.choices
        if type(action) in (int, np.int64):
            return len(choices) == 1 and 0 <= action < choices[0]
        if type(action) is not np.ndarray or action.shape != (len(choices),):
            return False
        values = action.tolist()
        if choices == (0,):
            return type(values[0]) is float and -1 <= values[0] <= 1
        return (
            action.dtype.kind == "i" and min(values) >= 0 and all(map(operator.lt, values, choices))
        )

    def _drive(self, command: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        self._running = False  # An interrupted step cannot be taken up again.
        batch.drive(command, 0, 1)
        reward, terminated, evaluations, best, auc, success, problem, seed = batch.report(0)
        self._running = not terminated
        name, n, instance = self._labels[problem]
        info = {
            "evaluations": evaluations,
            "best_fitness": best,
            "auc": auc,
            "success": success,
            "seed": seed,
            "problem": name,
            "n": n,
            "instance": instance,
        }
        return batch.runs.observations[0].astype(np.float32), reward, terminated, False, info

    def render(self) -> Any:
        if not self._seeded:
            raise ResetNeeded("Call reset() before render().")
        return render(self.batch, 0, self.render_mode)

    @property
    def hitting_times(self) -> NDArray[np.float64]:
        """This episode's hitting time per target or phase; infinite until it is hit."""
        return self.batch.hitting_times(slice(0, 1))[0]
