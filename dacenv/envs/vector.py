"""The native Gymnasium vector environment."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine import driver
from dacenv.engine.episode import FINISHED, UNLIMITED
from dacenv.envs.rendering import METADATA, check_render_mode, render
from dacenv.errors import InputError, one_of, whole_number
from dacenv.runtime.batch import Batch
from dacenv.runtime.registry import task_type
from dacenv.runtime.seeds import check_seed, next_seeds, run_seed
from dacenv.runtime.threads import in_parallel, worker_count

_COMMANDS = {
    AutoresetMode.NEXT_STEP: driver.STEP_RESET_NEXT,
    AutoresetMode.SAME_STEP: driver.STEP_RESET_SAME,
    AutoresetMode.DISABLED: driver.STEP,
}
_SECONDS_PER_THREAD = 2e-4  # A step gets a thread for each such share of the last step's work.
_PARTS_PER_THREAD = 4


def _with_masks(info: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    return info | {f"_{key}": mask.copy() for key in info}


class Info(dict[str, Any]):
    """Lists only numbers, since other libraries turn all that it lists into tensors.

    The problems' names can be looked up all the same.
    """

    unlisted: Mapping[str, Any] = {}

    def __missing__(self, key: str) -> Any:
        return self.unlisted[key]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self.unlisted

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key, self.unlisted.get(key, default))


class DACVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` environments that one kernel call steps together."""

    metadata = METADATA

    def __init__(
        self,
        env_id: Any,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, limits.MAX_ENVS)
        if not isinstance(autoreset_mode, AutoresetMode):
            modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name)}
            autoreset_mode = modes[one_of("autoreset_mode", autoreset_mode, modes)]
        self.autoreset_mode = autoreset_mode
        self.metadata = METADATA | {"autoreset_mode": autoreset_mode}
        self.render_mode = check_render_mode(render_mode)
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):  # To `gym.make`, -1 is no limit too.
            self.max_episode_steps = whole_number(
                "max_episode_steps", max_episode_steps, 1, UNLIMITED
            )
        self.task = task_type(env_id)(**settings)
        self.workers = worker_count(workers) if self.task.releases_gil else 1
        self.batch = Batch(self.task, self.num_envs)
        self.observation_names: list[str] = list(self.task.observations)
        self.problem_names: list[str] = self.task.names.tolist()
        self.single_action_space = self.task.action_space
        self.single_observation_space = self.task.observation_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._seeded = self._running = False
        self._work = 0.0

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", self._everyone))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be a boolean array of shape ({self.num_envs},).")
        if not self._running and not mask.all():
            raise ResetNeeded("Reset all envs before resetting some.")
        self.batch.queue(mask, self._episode_seeds(seed)[mask], options)
        if isinstance(seed, int | np.integer):
            super().reset(seed=check_seed(seed))
        self._seeded = True
        self._drive(driver.RESET)
        info = self._info(self.batch.episodes, mask)
        return self.batch.runs.observations.astype(np.float32), info

    def _info(self, episodes: NDArray[Any], mask: NDArray[np.bool_]) -> Info:
        columns = self.batch.infos(episodes) | {"problem_index": episodes["problem"].copy()}
        info = Info(_with_masks(columns, mask))
        info.unlisted = {key: info.pop(key) for key in ("problem", "_problem")}
        return info

    def _episode_seeds(self, seed: Any) -> NDArray[np.int64]:
        if self._seeded:
            seeds = next_seeds(self.batch.episodes["seed"])
        else:
            seeds = self.np_random.integers(2**63, size=self.num_envs)
        if seed is None:
            return seeds
        if np.ndim(seed) == 0:
            seed = range(check_seed(seed), check_seed(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"Expected {self.num_envs} seeds, not {len(seed)}.")
        pairs = zip(seed, seeds, strict=True)
        return np.array(
            [own if given is None else run_seed(given) for given, own in pairs], np.int64
        )

    def advance(self, actions: Any) -> None:
        """Take a step, and leave its outcome in `batch`, which cannot tell of truncation."""
        if self.max_episode_steps:
            raise InputError("max_episode_steps is for gym.make and gym.make_vec.")
        self._act(actions, _COMMANDS[self.autoreset_mode])

    def _act(self, actions: Any, command: int) -> None:
        batch = self.batch
        if not self._running:
            raise ResetNeeded("Call reset() before step().")
        if self.autoreset_mode == AutoresetMode.DISABLED:
            ended = np.flatnonzero(batch.episodes["status"] == FINISHED)
            if len(ended):
                raise ResetNeeded(f"Env {ended[0]} has ended. Reset it with options['reset_mask'].")
        batch.actions[:] = self.task.actions.checked(actions, self.num_envs)
        self._drive(command)

    def _act_within_limit(self, actions: Any, limit: int) -> NDArray[np.bool_]:
        """Take a step, end the episodes that have reached the limit, and tell which they are."""
        same_step = self.autoreset_mode == AutoresetMode.SAME_STEP
        self._act(actions, driver.STEP if same_step else _COMMANDS[self.autoreset_mode])
        runs, episodes = self.batch.runs, self.batch.episodes
        truncated = episodes["steps"] >= limit
        episodes["status"][truncated] = FINISHED
        if same_step and (ended := episodes["status"] == FINISHED).any():
            runs.final_episodes[ended] = episodes[ended]
            runs.final_observations[ended] = runs.observations[ended]
            self.batch.queue(ended, next_seeds(episodes["seed"][ended]))
            work = self._work
            self._drive(driver.RESET)
            self._work = work  # A reset says nothing about the threads that a step needs.
            for key in ("reward", "terminated"):
                episodes[key][ended] = runs.final_episodes[key][ended]
        return truncated

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, limit = self.batch, self.max_episode_steps
        if limit:
            truncated = self._act_within_limit(actions, limit)
        else:
            self._act(actions, _COMMANDS[self.autoreset_mode])
            truncated = ~self._everyone
        terminated = batch.episodes["terminated"].copy()
        info = self._info(batch.episodes, self._everyone)
        if (
            self.autoreset_mode == AutoresetMode.SAME_STEP
            and (ended := terminated | truncated).any()
        ):
            final = {
                "final_obs": batch.runs.final_observations.astype(np.float32),
                "final_info": self._info(batch.runs.final_episodes, ended),
            }
            info.update(_with_masks(final, ended))
        observations = batch.runs.observations.astype(np.float32)
        return observations, batch.episodes["reward"].copy(), terminated, truncated, info

    def _drive(self, command: int) -> None:
        self._running = False  # An interrupted step cannot be taken up again.
        threads = max(1, min(self.workers, self.num_envs, int(self._work / _SECONDS_PER_THREAD)))
        began = time.perf_counter()
        if threads == 1:
            self.batch.drive(command, 0, self.num_envs)
        else:
            size = -(-self.num_envs // (threads * _PARTS_PER_THREAD))
            starts = iter(range(0, self.num_envs, size))

            def work() -> None:
                for first in starts:
                    self.batch.drive(command, first, min(first + size, self.num_envs))

            in_parallel(work, threads)
        self._work = (time.perf_counter() - began) * threads
        self._running = True

    def render(self) -> Any:
        if not self._seeded:
            raise ResetNeeded("Call reset() before render().")
        return tuple(render(self.batch, i, self.render_mode) for i in range(self.num_envs))

    @property
    def population(self) -> NDArray[np.uint8]:
        """A copy of the parents: bits[env, member, position], best first, padded with zeros."""
        return self.task.population(self.batch.runs, slice(None))

    @property
    def fitness(self) -> NDArray[np.float64]:
        """fitness[env, member] of `population`, and NaN past an env's last member."""
        return self.task.fitness(self.batch.runs, slice(None))
