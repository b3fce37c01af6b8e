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
from dacenv.envs.task import Task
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
        if inspect.isclass(self.controller):
            own = self.controller()
        else:
            try:
                own = copy.deepcopy(self.controller)
            except (TypeError, copy.Error) as error:
                raise InputError(
                    f"Each run needs its own copy of the controller, but: {error}. "
                    "Pass its class, or wrap it in a function if it keeps no state."
                ) from error
        owner = own.__self__ if inspect.ismethod(own) else own
        if hasattr(owner, "reset"):
            owner.reset()
        return own

    def start(self, count: int) -> None:
        self.copies = [self._fresh() for _ in range(count)]

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        pairs = zip(which.tolist(), observations, strict=True)
        return [np.ravel(self.copies[i](seen)) for i, seen in pairs]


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


def _training_task(model: Any) -> Task | None:
    """The task of the native adapter or the `DummyVecEnv` that an SB3 model still holds."""
    vector = getattr(getattr(model, "env", None), "unwrapped", None)
    env = vector.envs[0].unwrapped if hasattr(vector, "envs") else vector  # type: ignore[union-attr]
    task = getattr(env, "task", None)
    return task if isinstance(task, Task) else None


@dataclass
class PythonController(Controller):
    controller: Any
    name: str

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        controller, task = self.controller, self._task(env, settings)
        if not hasattr(controller, "predict"):
            return task, controller if isinstance(controller, batched) else _EachAlone(controller)
        observation_shape = getattr(controller, "observation_space", task.observation_space).shape
        action_space = getattr(controller, "action_space", task.action_space)
        if (observation_shape, action_space) != (task.observation_space.shape, task.action_space):
            raise InputError(
                f"{self.name} maps {observation_shape} observations to {action_space}, but "
                f"{task.env_id()} has {task.observation_space.shape} and {task.action_space}."
            )
        return task, _ModelActor(controller)

    def _task(self, env: Env, settings: dict[str, Any]) -> Task:
        home = _training_task(self.controller)
        if home is None:
            if env is None:
                raise InputError(
                    f"Say in which environment {self.name} acts, such as env='GARate' "
                    "or --env GARate."
                )
            return env.create(**settings)
        task = with_defaults(env or type(home), settings, type(home), home.keywords())
        check_fit(task, home.env_id(), home.settings(), self.name)
        if task.observations != home.observations:
            raise InputError(f"{self.name} was trained on the observations {home.observations}.")
        return task
