"""What `evaluate` needs of a controller, and the simplest ones."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dacenv.envs.wrapping import interface
from dacenv.errors import NotApplicableError, as_list, show
from dacenv.families.configuration import Configuration
from dacenv.runtime import policies
from dacenv.runtime.policies import Policy
from dacenv.runtime.registry import TASKS, task_type
from dacenv.runtime.rollout import Actor
from dacenv.runtime.settings import Role, plain
from dacenv.runtime.task import Task

USUAL_ENVS = ("GASwitch", "DSMRate", "DSMSwitch")


@dataclass(frozen=True)
class Request:
    """What the user has said of the environment."""

    env: type[Task] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    wrappers: Any = None

    def fitting(self, envs: Sequence[Any], who: str) -> type[Task]:
        """Of `envs` the first that runs the problem; if possible, one that has all the settings."""
        problem = self.settings.get("problem", self.env and self.env.problem)
        kinds = [kind for kind in map(task_type, envs) if problem is None or kind.can_run(problem)]
        if not kinds:
            name = show(plain(as_list("problem", problem)[0]))
            own = task_type(envs[0]).MEASURE.label
            raise NotApplicableError(f"{who} is a controller for {own} problems, not for {name}.")
        return next(
            (each for each in kinds if self.settings.keys() <= each.SETTINGS.keys()), kinds[0]
        )

    def task(self, who: str, envs: Sequence[Any] = USUAL_ENVS) -> Task:
        """The task as the user describes it. Without an env, it is one of `envs`."""
        return self.env(**self.settings) if self.env else self.task_in(who, envs)

    def task_in(self, who: str, envs: Sequence[Any], **changes: Any) -> Task:
        """The user's problems and goals in one of `envs`, for a controller that brings its own."""
        kind = self.fitting(envs, who)
        if self.env:
            return self.env(**self.settings).changed(kind, **changes)
        if stray := [key for key in self.settings if key not in kind.SETTINGS]:
            raise NotApplicableError(
                f"{who} has no setting {stray[0]!r} here. Its own options go into its name, "
                "as in static-ea:mu=1:lam=1.",
                stray[0],
            )
        return kind(**self.settings | changes)


class Plan(NamedTuple):
    task: Task
    acting: Policy | Actor
    # Gives a digest of what the controller does, where its name and settings do not settle that.
    behaviour: Callable[[], str] | None = None


class Controller(abc.ABC):
    name: str
    help: str = ""

    @abc.abstractmethod
    def prepare(self, request: Request) -> Plan:
        """The task to run, and who acts in it."""


def only_problem(task: Task, controller: str) -> Any:
    """The problem of `task`, whose instances may vary, for a controller made for one problem."""
    if len({(problem.name, problem.n) for problem in task.problems}) > 1:
        raise NotApplicableError(
            f"{controller} differs by problem and size, so give one of each, or use a study."
        )
    return task.problems[0]


@dataclass
class Rule(Controller):
    """One of an environment's hand-made controllers."""

    name: str
    help: str = ""

    def envs(self) -> list[type[Task]]:
        return [task for task in TASKS.values() if self.name in task.RULES]

    def prepare(self, request: Request) -> Plan:
        envs = [request.env] if request.env and self.name in request.env.RULES else self.envs()
        task, kind = request.task_in(self.name, envs).following(self.name)
        return Plan(task, Policy(kind) if kind else policies.constant(0))


@dataclass
class Static(Controller):
    """One configuration from start to end."""

    configuration: Configuration

    def __post_init__(self) -> None:
        self.name = self.configuration.name

    def prepare(self, request: Request) -> Plan:
        rule, envs = Rule(self.name), self.configuration.ENVS
        # Another family may have the same idea as a rule, under the same name.
        if (kind := request.fitting([*envs, *rule.envs()], self.name)).RULES.get(self.name):
            return rule.prepare(request)
        given = request.settings if request.env in (None, kind) else {}
        changes = self.configuration.settings(kind.having(Role.ACTIONS, given))
        return Plan(request.task_in(self.name, envs, **changes), policies.constant(0))


class Random(Controller):
    name, help = "random", "Uniformly random actions"

    def prepare(self, request: Request) -> Plan:
        task = request.task(self.name)
        return Plan(task, interface(task, request.wrappers).acting(Policy("random")))
