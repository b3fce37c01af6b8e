"""What `evaluate` needs of a controller, and the simplest ones."""

import abc
from dataclasses import dataclass
from typing import Any, TypeAlias

from dacenv.algorithms import GA, Algorithm, OneFifthEA, StaticEA
from dacenv.envs import policies
from dacenv.envs.dsm import DSMRate, DSMSwitch
from dacenv.envs.ga import GASwitch
from dacenv.envs.policies import Policy
from dacenv.envs.rollout import Actor
from dacenv.envs.task import Task
from dacenv.errors import InputError
from dacenv.problems.lookup import is_dynamic

Env: TypeAlias = type[Task] | None
Plan: TypeAlias = tuple[Task, Policy | Actor]


class Controller(abc.ABC):
    name: str

    @abc.abstractmethod
    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        """The task to run and who acts in it, for the user's environment, if any, and settings."""


def requested_task(env: Env, settings: dict[str, Any], on_static: type[Task] = GASwitch) -> Task:
    """The task as the user describes it. Without an env, the problem and settings imply one."""
    if env is None:
        dynamic = is_dynamic(settings.get("problem", "F2"))
        env = on_static if not dynamic else DSMSwitch if "portfolio" in settings else DSMRate
    return env.create(**settings)


def only_problem(task: Task, controller: str) -> Any:
    """The problem of `task`, whose instances may vary, for a controller made for one problem."""
    if len({(problem.name, problem.n) for problem in task.problems}) > 1:
        raise InputError(
            f"{controller} differs by problem and size, so give one of each, or use a study."
        )
    return task.problems[0]


def run_statically(task: Task, algorithm: Algorithm) -> Plan:
    switch = DSMSwitch if task.DYNAMIC else GASwitch
    return task.changed(switch, portfolio=[algorithm]), policies.constant(0)


@dataclass
class Static(Controller):
    """One algorithm from start to end."""

    algorithm: Algorithm

    def __post_init__(self) -> None:
        self.name = self.algorithm.name

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        if isinstance(self.algorithm, StaticEA) and env is None:
            settings = {"problem": DSMRate.problem} | settings
        if isinstance(self.algorithm, GA) and env is None and "portfolio" not in settings:
            # Building the default portfolio first would outlast a short evaluation.
            return requested_task(
                env, settings | {"portfolio": [self.algorithm]}
            ), policies.constant(0)
        task = requested_task(env, settings)
        if task.DYNAMIC and isinstance(self.algorithm, OneFifthEA):
            return RateRule(self.name).prepare(env, settings)
        if env is None and (stray := [key for key in DSMRate.TRACKER if key in settings]):
            raise InputError(
                f"{stray[0]} sets the tracker of DSMRate, which {self.name} does not use. "
                "Its own options go into its name, as in static-ea:mu=1:lam=1."
            )
        return run_statically(task, self.algorithm)


@dataclass
class RateRule(Controller):
    """`oracle`, `survival-rule` or `one-fifth`: sets the tracker's rate after each step."""

    name: str

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        task = requested_task(env, settings if env else {"problem": DSMRate.problem} | settings)
        if not task.DYNAMIC:
            raise InputError(
                f"{self.name} is a controller for DSM, not for {task.problems[0].name}."
            )
        return task.changed(DSMRate, rates=None), Policy(self.name)


class Random(Controller):
    """A uniformly random action at each step."""

    name = "random"

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        return requested_task(env, settings), Policy("random")
