"""Stable-Baselines3 models as controllers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.agents.home import Home, named_interface
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import Actor
from dacenv.runtime.task import Task

Observations = NDArray[np.float32]


class _ModelActor(Actor):
    """Greedy actions of an SB3 model, through its `VecNormalize` and with its recurrent state."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()
        self.memory: Any = None

    def start(self, batch: Batch, count: int) -> None:
        self.memory = None

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        if self.normaliser is not None:
            observations = self.normaliser.normalize_obs(observations)
        recalled = {"state": tuple(part[:, which] for part in self.memory)} if self.memory else {}
        actions, memory = self.model.predict(observations, deterministic=True, **recalled)
        if self.memory:
            for part, update in zip(self.memory, memory, strict=True):
                part[:, which] = update
        else:
            self.memory = memory
        return actions


def _training_task(model: Any) -> Task | None:
    """The task of the native adapter or the `DummyVecEnv` that an SB3 model still holds."""
    vector = getattr(getattr(model, "env", None), "unwrapped", None)
    env = vector.envs[0].unwrapped if hasattr(vector, "envs") else vector  # type: ignore[union-attr]
    task = getattr(env, "task", None)
    return task if isinstance(task, Task) else None


@dataclass
class ModelController(Controller):
    model: Any
    name: str

    def prepare(self, request: Request) -> Plan:
        model, side = self.model, self._interface(request)
        seen = getattr(model, "observation_space", side.observation_space).shape
        action_space = getattr(model, "action_space", side.action_space)
        if (seen, action_space) != (side.observation_space.shape, side.action_space):
            raise InputError(
                f"{self.name} maps {seen} observations to {action_space}, but "
                f"{side.task.env_id()} has {side.observation_space.shape} and {side.action_space}."
            )
        return Plan(side.task, side.acting(_ModelActor(model)))

    def _interface(self, request: Request) -> Interface:
        if (trained := _training_task(self.model)) is None:
            return named_interface(request, self.name)
        side = Home(type(trained), trained.settings(), trained.problem).visit(request, self.name)
        if side.task.observations != trained.observations:
            raise InputError(f"{self.name} was trained on the observations {trained.observations}.")
        return side
