"""Controllers written in Python: functions, objects with state, and Stable-Baselines3 models."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.agents.fit import check_fit, with_defaults
from dacenv.baselines.controller import Controller, Env, Plan
from dacenv.errors import InputError

Observations = NDArray[np.float32]


class batched:  # noqa: N801 (used as a decorator)
    """Marks a function that maps a matrix of observations to an action per row, which is faster."""

    def __init__(self, function: Callable[[Observations], Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, observations: Observations) -> Any:
        return self.function(observations)

    def start(self, count: int) -> None:
        pass

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        return self.function(observations)


class _EachAlone:
    """Calls a controller once per observation. Each run has its own copy of any state."""

    def __init__(self, controller: Any) -> None:
        self.controller = controller
        self.copies: list[Any] = []

    def _fresh(self) -> Any:
        own = (
            self.controller()
            if inspect.isclass(self.controller)
            else copy.deepcopy(self.controller)
        )
        if hasattr(own, "reset"):
            own.reset()
        return own

    def start(self, count: int) -> None:
        self.copies = [self._fresh() for _ in range(count)]

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        return [self.copies[i](seen) for i, seen in zip(which.tolist(), observations, strict=True)]


class _ModelActor:
    """Greedy actions of an SB3 model, through its `VecNormalize` and with its recurrent state."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()
        self.memory: Any = None

    def start(self, count: int) -> None:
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


@dataclass
class PythonController(Controller):
    controller: Any
    name: str

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        model = self.controller if hasattr(self.controller, "predict") else None
        trained_on = getattr(getattr(getattr(model, "env", None), "unwrapped", None), "task", None)
        if trained_on is not None:
            task = with_defaults(
                env or type(trained_on), settings, type(trained_on), trained_on.keywords()
            )
            check_fit(task, trained_on.env_id(), trained_on.settings(), self.name)
            if task.observations != trained_on.observations:
                raise InputError(
                    f"{self.name} was trained on the observations {trained_on.observations}."
                )
        elif env is None:
            raise InputError(
                f"Say in which environment {self.name} acts, such as env='dacenv/GARate-v0'."
            )
        else:
            task = env.create(**settings)
        if model is None:
            return task, self.controller if isinstance(self.controller, batched) else _EachAlone(
                self.controller
            )
        observation_shape = getattr(model, "observation_space", task.observation_space).shape
        action_space = getattr(model, "action_space", task.action_space)
        if (observation_shape, action_space) != (task.observation_space.shape, task.action_space):
            raise InputError(
                f"{self.name} maps {observation_shape} observations to {action_space}, but "
                f"{task.env_id()} has {task.observation_space.shape} and {task.action_space}."
            )
        return task, _ModelActor(model)
