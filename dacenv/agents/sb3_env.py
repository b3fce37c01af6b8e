"""The Stable-Baselines3 adapter."""

import functools
import secrets
import time
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices

from dacenv.agents.carrying import acting_names
from dacenv.agents.clues import labelled
from dacenv.envs.single import DACEnv
from dacenv.envs.vector import DACVectorEnv
from dacenv.envs.wrapping import Wrapped
from dacenv.errors import flag
from dacenv.runtime.batch import Batch
from dacenv.runtime.seeds import derive_seeds


def _rows(columns: dict[str, NDArray[Any]]) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row)) for row in rows]  # noqa: B905 (checking costs a fifth)


class _Infos:
    """Each env's `info`. Copying the last one and writing what changed beats building it anew."""

    def __init__(self, batch: Batch) -> None:
        self._batch, columns = batch, batch.infos(batch.episodes)
        self._rows = _rows(columns)
        self._known = {key: columns[key] for key in ("best_fitness", "auc", "success")}

    def latest(self, restarted: NDArray[np.intp]) -> list[dict[str, Any]]:
        episodes, rows = self._batch.episodes, self._rows
        if len(restarted):
            fresh = _rows(self._batch.infos(episodes[restarted]))
            for i, row in zip(restarted.tolist(), fresh, strict=True):
                rows[i] = row
        for row, evaluations in zip(rows, episodes["evaluations"].tolist(), strict=True):
            row["evaluations"] = evaluations
        for key, known in self._known.items():
            column = self._known[key] = episodes[key].copy()
            if len(changed := (column != known).nonzero()[0]):
                for i, value in zip(changed.tolist(), column[changed].tolist(), strict=True):
                    rows[i][key] = value
        return list(map(dict.copy, rows))


class _TrainingSeeds(VecEnv):
    def seed(self, seed: int | None = None) -> list[int]:
        """Set and return the seeds of the next reset. Two values of `seed` share no run."""
        root = secrets.randbits(63) if seed is None else seed
        self._seeds = derive_seeds(root, "training", self.num_envs).tolist()
        return list(self._seeds)


class WrappedVecEnv(_TrainingSeeds, DummyVecEnv):
    """Single envs, each under its own wrappers."""

    def __init__(self, side: Wrapped, n_envs: int, seed: int | None) -> None:
        self.side, self.task, self._batch = side, side.task, Batch(side.task, n_envs)
        self._past_evaluations = 0
        super().__init__([functools.partial(self._make, i) for i in range(n_envs)])
        self.action_space = labelled(self.action_space, self.task, acting_names(self.envs[0]))
        if seed is not None:
            self.seed(seed)

    def _make(self, i: int) -> Any:
        return Monitor(self.side.wrap(DACEnv.of_run(self._batch, i)))

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = super().step_wait()
        self._past_evaluations += sum(infos[i].get("evaluations", 0) for i in np.flatnonzero(dones))
        return observations, rewards, dones, infos

    @property
    def evaluations(self) -> int:
        return self._past_evaluations + int(self._batch.episodes["evaluations"].sum())


class SB3VecEnv(_TrainingSeeds):
    """Resets in the same step and reports finished episodes, so it needs no `VecMonitor`."""

    def __init__(
        self, env_id: Any, n_envs: int, seed: int | None, step_infos: bool = True, **settings: Any
    ) -> None:
        self.vector_env = env = DACVectorEnv(env_id, n_envs, AutoresetMode.SAME_STEP, **settings)
        self.task, self.observation_names = env.task, env.observation_names
        actions = labelled(env.single_action_space, env.task)
        super().__init__(env.num_envs, env.single_observation_space, actions)
        self._began = time.time()
        self._actions: Any = None
        self._step_infos = flag("step_infos", step_infos)
        self._past_evaluations = 0
        if seed is not None:
            self.seed(seed)

    @property
    def evaluations(self) -> int:
        """The fitness evaluations of all episodes so far, finished or not."""
        return self._past_evaluations + int(self.vector_env.batch.episodes["evaluations"].sum())

    def reset(self) -> NDArray[np.float32]:
        env, self._past_evaluations = self.vector_env, self.evaluations
        observations, _ = env.reset(seed=self._seeds)
        seeds = env.batch.episodes["seed"].tolist()
        for index, options in enumerate(self._options):
            if options:
                mask = np.arange(self.num_envs) == index
                observations, _ = env.reset(seed=seeds, options={**options, "reset_mask": mask})
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _rows(env.batch.infos(env.batch.episodes))
        self._infos = _Infos(env.batch)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        batch = self.vector_env.batch
        self.vector_env.advance(self._actions)
        dones = batch.episodes["terminated"].copy()
        (ended,) = dones.nonzero()
        if self._step_infos:
            infos = self._infos.latest(ended)
        else:
            infos = [{} for _ in range(self.num_envs)]
        if len(ended):
            finals, now = batch.runs.final_episodes[ended], round(time.time() - self._began, 6)
            last_seen = batch.runs.final_observations[ended].astype(np.float32)
            totals = finals[["score", "steps"]].tolist()
            self._past_evaluations += int(finals["evaluations"].sum())
            for i, info, seen, (score, steps) in zip(
                ended.tolist(), _rows(batch.infos(finals)), last_seen, totals, strict=True
            ):
                self.reset_infos[i] = infos[i]
                infos[i] = info | {
                    "terminal_observation": seen,
                    "episode": {"r": score, "l": steps, "t": now},
                    "is_success": info["success"],
                    "TimeLimit.truncated": False,
                }
        observations = batch.runs.observations.astype(np.float32)
        return observations, batch.episodes["reward"].astype(np.float32), dones, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Any:
        return self.vector_env.render()

    def _for_each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        return [value for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("population", "fitness"):
            envs = (DACEnv.of_run(self.vector_env.batch, i) for i in self._get_indices(indices))
            return [getattr(env, attr_name) for env in envs]
        name = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return self._for_each(getattr(self.vector_env, name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"Cannot set {attr_name}: settings are fixed. Make another env.")

    def env_method(
        self, method_name: str, *_: Any, indices: VecEnvIndices = None, **__: Any
    ) -> list[Any]:
        if method_name != "render":
            raise AttributeError(
                f"The envs run as one batch and have no method {method_name} of their own."
            )
        frames = self.get_images()
        return [frames[i] for i in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._for_each(wrapper_class.__name__ == "Monitor", indices)
