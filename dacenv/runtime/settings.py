"""The keywords of environments. Each is declared once, with its default, role and help."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np

from dacenv.notation import Duration, Rate


class Role(enum.Flag):
    PROBLEM = enum.auto()  # What is solved.
    GOAL = enum.auto()  # How far and how long.
    TERM = enum.auto()  # A further rule of counting. Runs compare only under equal terms.
    REWARD = enum.auto()
    STEPS = enum.auto()  # When a controller acts and what it sees.
    ACTIONS = enum.auto()  # What its actions mean.
    METHOD = enum.auto()  # How runs are computed, which never changes them.

    CASE = PROBLEM | GOAL | TERM
    SHARED = CASE | REWARD | STEPS


@dataclass
class Setting:
    """As an attribute of a task, it stands for the task's value; of its class, for the default."""

    default: Any
    role: Role
    help: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, task: Any, owner: type) -> Any:
        return self.default if task is None else task.values[self.name]

    def __set__(self, task: Any, value: Any) -> None:
        task.values[self.name] = value


def plain(value: Any) -> Any:
    """A setting as JSON holds it. Objects stand by their names."""
    if isinstance(value, Rate | Duration):
        return str(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return getattr(value, "name", value)
