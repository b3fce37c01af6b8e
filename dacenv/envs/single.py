"""The Gymnasium environment: one run of a batch."""

from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from dacenv.engine import driver
from dacenv.envs.rendering import METADATA, check_render_mode, render
from dacenv.errors import KeywordError
from dacenv.runtime.batch import Batch
from dacenv.runtime.registry import task_type
from dacenv.runtime.seeds import next_seeds, run_seed

Observation = NDArray[np.float32]


class DACEnv(gym.Env[Observation, Any]):
    """Any of dacenv's environments. `task` holds its settings; docs/envs describes each."""

    metadata = METADATA

    def __init__(self, env_id: Any, render_mode: str | None = None, **settings: Any) -> None:
        self.render_mode = check_render_mode(render_mode)
        try:
            task = task_type(env_id)(**settings)
        except KeywordError as error:
            # TorchRL offers `frameskip`, and withdraws it only on seeing Python's own words.
            words = f"(unexpected keyword argument {error.keys[0]!r})"
            raise KeywordError(f"{error} {words}", *error.keys) from None
        self._attach(Batch(task, 1), 0)

    @classmethod
    def of_run(cls, batch: Batch, i: int) -> Self:
        env = cls.__new__(cls)
        env._attach(batch, i)
        return env

    def _attach(self, batch: Batch, i: int) -> None:
        self.batch, self.task, self._i = batch, batch.task, i
        self.run_slice = slice(i, i + 1)  # Its own among those of the batch.
        self.action_space = self.task.action_space
        self.observation_space: Any = self.task.observation_space
        self.observation_names: list[str] = list(self.task.observations)
        self._seeded = self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if seed is not None:
            episode_seed = run_seed(seed)
        elif self._seeded:
            episode_seed = int(next_seeds(self.batch.episodes["seed"][[self._i]])[0])
        else:
            episode_seed = int(self.np_random.integers(2**63))
        self.batch.queue(self._i, episode_seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._seeded = True
        observation, _, _, _, info = self._drive(driver.RESET)
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded("No episode is running: it has not begun or has ended. Call reset().")
        actions = self.task.actions
        usual = actions.is_usual(action)
        self.batch.actions[self._i] = action if usual else actions.checked(action, 1)[0]
        return self._drive(driver.STEP)

    def _drive(self, command: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        batch, i = self.batch, self._i
        self._running = False  # An interrupted step cannot be taken up again.
        batch.drive(command, i, i + 1)
        reward, terminated, evaluations, best, auc, success, index, seed = batch.report(i)
        self._running = not terminated
        problem = self.task.problems[index]
        info = {
            "evaluations": evaluations,
            "best_fitness": best,
            "auc": auc,
            "success": success,
            "seed": seed,
            "problem": problem.name,
            "n": problem.n,
            "instance": problem.instance,
        }
        return batch.runs.observations[i].astype(np.float32), reward, terminated, False, info

    def render(self) -> Any:
        if not self._seeded:
            raise ResetNeeded("Call reset() before render().")
        return render(self.batch, self._i, self.render_mode)

    @property
    def hitting_times(self) -> NDArray[np.float64]:
        """This episode's hitting time per target or phase; infinite until it is hit."""
        return self.task.hitting_times(self.batch.runs, self.run_slice)[0]

    @property
    def population(self) -> NDArray[np.uint8]:
        """A copy of the parents, best first, with a row of bits for each."""
        return self.task.population(self.batch.runs, self.run_slice)[0]

    @property
    def fitness(self) -> NDArray[np.float64]:
        """The fitness of each member of `population`."""
        return self.task.fitness(self.batch.runs, self.run_slice)[0]
