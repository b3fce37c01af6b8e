"""Controllers written in Python: functions, and objects with state."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.agents.home import named_interface
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.errors import InputError
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import Actor

Observations = NDArray[np.float32]


class batched(Actor):  # noqa: N801 (used as a decorator)
    """Marks a function that maps a matrix of observations to an action per row, which is faster."""

    def __init__(self, function: Callable[[Observations], Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, observations: Observations) -> Any:
        return self.function(observations)

    def act(self, observations: Observations, which: NDArray[np.intp]) -> Any:
        return self.function(observations)


class _EachAlone(Actor):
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

    def start(self, batch: Batch, count: int) -> None:
        self.copies = [self._fresh() for _ in range(count)]

    def act(self, observations: Any, which: NDArray[np.intp]) -> Any:
        if isinstance(observations, dict):  # A wrapper has made them so.
            parts = zip(*observations.values(), strict=True)
            observations = [dict(zip(observations, each, strict=True)) for each in parts]
        pairs = zip(which.tolist(), observations, strict=True)
        return [np.ravel(self.copies[i](seen)) for i, seen in pairs]


@dataclass
class PythonController(Controller):
    controller: Any
    name: str

    def prepare(self, request: Request) -> Plan:
        side, controller = named_interface(request, self.name), self.controller
        actor = controller if isinstance(controller, batched) else _EachAlone(controller)
        return Plan(side.task, side.acting(actor))
