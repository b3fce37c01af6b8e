"""Checking actions before they reach the engine, which trusts them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.envs.task import Task
from dacenv.errors import InputError, show


def checked_actions(task: Task, given: Any, count: int) -> NDArray[Any]:
    """One action per run, as an array of shape (count, components)."""
    choices = task.choices
    try:
        actions = np.asarray(given)
    except ValueError:  # Rows of different lengths.
        actions = np.empty(0)
    shape = (count, len(choices))
    if actions.size != count * len(choices) or (actions.shape != shape and min(shape) > 1):
        wanted = "an action" if count == 1 else f"{count} actions"
        raise InputError(f"Expected {wanted} of the space {task.action_space}, not {show(given)}.")
    actions = actions.reshape(shape)
    continuous = choices == (0,)
    if actions.dtype.kind not in ("fiu" if continuous else "iu"):
        wanted = "numbers" if continuous else "integers"
        raise InputError(
            f"Actions of the space {task.action_space} are {wanted}, not {show(given)}."
        )
    valid = (actions >= -1) & (actions <= 1) if continuous else (actions >= 0) & (actions < choices)
    if not valid.all():
        row = int(valid.all(axis=1).argmin())
        where = f" of env {row}" if count > 1 else ""
        action = actions[row].squeeze().tolist()
        raise InputError(f"The action {action}{where} lies outside the space {task.action_space}.")
    return actions
