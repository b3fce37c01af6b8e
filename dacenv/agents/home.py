"""Where a controller was trained. It runs on other problems too, but with the same controls."""

from dataclasses import dataclass
from typing import Any

from dacenv.baselines.controller import Request
from dacenv.envs.wrapping import Interface, interface
from dacenv.errors import InputError, NotApplicableError, show
from dacenv.runtime.settings import Role
from dacenv.runtime.task import Task


@dataclass(frozen=True)
class Home:
    env: type[Task]
    settings: dict[str, Any]  # As JSON holds them.
    problem: Any = None  # The problem objects, if they are at hand.
    wrappers: tuple[str, ...] = ()

    def visit(self, request: Request, who: str) -> Interface:
        return interface(self.task(request, who), request.wrappers)

    def task(self, request: Request, who: str) -> Task:
        """What the user has asked for, and where the request is silent, as in training."""
        if request.env and request.env.env_id() != self.env.env_id():
            raise NotApplicableError(
                f"{who} was trained on {self.env.env_id()} and does not fit {request.env.env_id()}."
            )
        defaults = self._defaults(request.settings)
        if self.wrappers or request.wrappers:  # A wrapper may show the reward to the controller.
            defaults |= self.env.having(Role.REWARD, self.settings)
        task = (request.env or self.env)(**defaults | request.settings)
        for key, value in task.having(Role.ACTIONS, task.settings()).items():
            if value != self.settings.get(key):
                raise NotApplicableError(
                    f"{who} was trained with {key} = {show(self.settings.get(key))} "
                    f"and does not fit {key} = {show(value)}."
                )
        return task

    def _defaults(self, asked: dict[str, Any]) -> dict[str, Any]:
        defaults = self.env.having(Role.ACTIONS | Role.STEPS, self.settings)
        if asked.keys() & self.env.REPEATED:
            defaults = {key: each for key, each in defaults.items() if key not in self.env.REPEATED}
        if "interval" in asked and defaults.get("step_on") == "generation":
            del defaults["step_on"]  # It would leave the interval without effect.
        if "problem" not in asked:
            defaults |= self.env.having(Role.PROBLEM, self.settings)
            if not asked.keys() & {"n", "instance", "targets"}:  # A target belongs to one of each.
                defaults |= {key: self.settings[key] for key in self.settings.keys() & {"target"}}
            defaults |= {"problem": self.problem} if self.problem else {}
        return defaults


def named_interface(request: Request, who: str) -> Interface:
    """For a controller that does not know where it belongs."""
    if request.env is None:
        raise InputError(
            f"Say in which environment {who} acts, such as env='GARate' or --env GARate."
        )
    return interface(request.env(**request.settings), request.wrappers)
