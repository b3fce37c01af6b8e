"""Whatever has a `predict`, as a controller."""

import copy
import functools
import inspect
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from dacenv.agents.actors import PythonController
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.errors import InputError


def _is_sb3(given: Any, module: str, name: str) -> bool:
    # If SB3 has not been imported, nothing is one of its objects.
    return isinstance(
        given, getattr(sys.modules.get(f"stable_baselines3.common.{module}"), name, ())
    )


def is_model(given: Any) -> bool:
    return _is_sb3(given, "base_class", "BaseAlgorithm")


class _Predicting:
    """A hand-written `predict` as a controller of one run. Like SB3's, it is given a batch."""

    def __init__(self, owner: Any) -> None:
        self.owner, self.state = owner, None

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Predicting":
        if inspect.isclass(self.owner):
            return _Predicting(self.owner())
        # A model keeps nothing of a run, and is too large to copy for each.
        parts = getattr(self.owner, "__dict__", {}).values()
        memo.update({id(each): each for each in parts if is_model(each)})
        return _Predicting(copy.deepcopy(self.owner, memo))

    def reset(self) -> None:
        getattr(self.owner, "reset", lambda: None)()

    def __call__(self, seen: Any) -> Any:
        taken = inspect.signature(self.owner.predict).parameters
        offered = {"deterministic": True, "state": self.state}
        if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            offered = {key: each for key, each in offered.items() if key in taken}
        if isinstance(seen, dict):
            batch: Any = {key: np.asarray(each)[None] for key, each in seen.items()}
        else:
            batch = np.asarray(seen)[None]
        answer = self.owner.predict(batch, **offered)
        action, self.state = answer if isinstance(answer, tuple) else (answer, None)
        return action


@dataclass
class ModelController(Controller):
    model: Any
    name: str

    def prepare(self, request: Request) -> Plan:
        if is_model(self.model):
            from dacenv.agents.model_home import ModelHome

            home = ModelHome(self.model, request, self.name)
            behaviour = functools.partial(home.actor.digest, home.wrapping)
            return Plan(home.side.task, home.side.acting(home.actor), behaviour)
        if _is_sb3(self.model, "policies", "BasePolicy") or hasattr(
            self.model, "get_vec_normalize_env"
        ):
            raise InputError(
                f"{self.name} does not tell through which wrappers and statistics it was trained. "
                "Pass the Stable-Baselines3 model itself, or a function of one observation."
            )
        return PythonController(_Predicting(self.model), self.name).prepare(request)
