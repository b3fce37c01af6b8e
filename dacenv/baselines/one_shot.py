"""One-shot policies: one GA up to a fitness, then another."""

import re
from dataclasses import dataclass
from typing import Any, cast

from dacenv.algorithms import GA, parse_algorithm
from dacenv.baselines.controller import Controller, Env, Plan, requested_task
from dacenv.engine.ga.layout import TOLERANCE
from dacenv.envs import policies
from dacenv.envs.ga import GASwitch
from dacenv.envs.task import Task
from dacenv.errors import InputError, fold, real_number
from dacenv.notation import NUMBER, number_text

_NAME = re.compile(rf"(.{{1,200}}?)_?then_?(.{{1,200}}?)_?at_?(-?{NUMBER})")


@dataclass
class OneShot(Controller):
    """Run `first` to the end of the generation that reaches `switch_at`, then `second`.

    Its name reads `(1+1)fastGA then (1+1)EA>0 at 21`.
    """

    first: Any
    second: Any
    switch_at: float

    def __post_init__(self) -> None:
        self.first, self.second = parse_algorithm(self.first), parse_algorithm(self.second)
        if not (isinstance(self.first, GA) and isinstance(self.second, GA)):
            raise InputError("A one-shot policy switches between two GAs.")
        self.switch_at = real_number("switch_at", self.switch_at)
        self.name = f"{self.first.name} then {self.second.name} at {number_text(self.switch_at)}"

    @classmethod
    def named(cls, name: str) -> "OneShot | None":
        match = _NAME.fullmatch(fold(name))
        return cls(match[1], match[2], float(match[3])) if match else None

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        task = requested_task(env, settings)
        if len(task.problems) > 1:
            raise InputError(
                f"{self.name} switches at one fitness, so give one problem and instance."
            )
        return self.plan(task, self.switch_at)

    def plan(self, task: Task, switch_at: float) -> Plan:
        """Switch at the fitness `switch_at` of the task's first problem, or at equal progress."""
        task = task.changed(
            GASwitch, portfolio=[self.first, self.second], max_switches=1, step_on="improvement"
        )
        threshold = cast(GASwitch, task).progress_at(switch_at - task.problems[0].sign * TOLERANCE)
        return task.observing("best_fitness"), policies.table("best_fitness", [threshold], [0, 1])
