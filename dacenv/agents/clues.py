"""What a model's file tells of its training. SB3 saves no env, but spaces and last observations."""

import copy
from fractions import Fraction
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from dacenv.runtime.settings import Role
from dacenv.runtime.task import Task

_LARGEST_DENOMINATOR, _ROUNDING = 1000, 1e-4


def controls(task: Task, wrappers: tuple[str, ...]) -> dict[str, Any]:
    """What a model sees, when it acts and what its actions mean, as plain values."""
    settings = task.having(Role.ACTIONS | Role.STEPS, task.settings())
    return {"env": task.env_id(), "wrappers": list(wrappers)} | settings


def labelled(space: Any, task: Task, wrappers: tuple[str, ...] = ()) -> Any:
    """An action space that takes `controls` along into the file of a model."""
    space = copy.deepcopy(space)
    space.dacenv_controls = controls(task, wrappers)
    return space


def label(model: Any) -> dict[str, Any]:
    return getattr(model.action_space, "dacenv_controls", {})


def within(space: Any, seen: Any) -> bool:
    if isinstance(space, spaces.Dict):
        return all(within(part, seen[key]) for key, part in space.items())
    if not isinstance(space, spaces.Box):
        return True
    return bool(np.all((seen >= space.low - _ROUNDING) & (seen <= space.high + _ROUNDING)))


def _are_fractions(seen: Any) -> list[bool]:
    parts = seen.values() if isinstance(seen, dict) else [seen]
    return [
        bool(np.float32(Fraction(each).limit_denominator(_LARGEST_DENOMINATOR)) == each)
        for part in parts
        for each in part[(part != np.round(part)) & np.isfinite(part)].tolist()
    ]


def was_normalised(model: Any, trained_there: bool) -> bool:
    """Whether a `VecNormalize` has left its mark on a model that holds none."""
    last, original = model._last_obs, model._last_original_obs
    if original is None or not isinstance(model, OffPolicyAlgorithm):
        return original is not None
    # These keep an original in any case. Raw values keep to their bounds, and are often k/n.
    if trained_there or last is None:
        return False
    space = model.observation_space
    return (within(space, original) and not within(space, last)) or (
        any(_are_fractions(original)) and set(_are_fractions(last)) == {False}
    )
