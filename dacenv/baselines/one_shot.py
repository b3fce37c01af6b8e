"""One-shot policies: one GA up to a fitness, then another."""

import re
from dataclasses import dataclass
from typing import Any

from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.errors import InputError, fold, real_number
from dacenv.families.configuration import parse_configuration
from dacenv.families.ga.configurations import GA
from dacenv.notation import NUMBER, number_text
from dacenv.problems.static import TOLERANCE
from dacenv.runtime import policies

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
        self.first, self.second = parse_configuration(self.first), parse_configuration(self.second)
        if not (isinstance(self.first, GA) and isinstance(self.second, GA)):
            raise InputError("A one-shot policy switches between two GAs.")
        self.switch_at = real_number("switch_at", self.switch_at)
        self.name = f"{self.first.name} then {self.second.name} at {number_text(self.switch_at)}"

    @staticmethod
    def matches(name: str) -> bool:
        return _NAME.fullmatch(fold(name)) is not None

    @classmethod
    def named(cls, name: str) -> "OneShot | None":
        match = _NAME.fullmatch(fold(name))
        return cls(match[1], match[2], float(match[3])) if match else None

    def prepare(self, request: Request) -> Plan:
        plan = self.plan(request, self.switch_at)
        if len(plan.task.problems) > 1:
            raise InputError(
                f"{self.name} switches at one fitness, so give one problem and instance."
            )
        return plan

    def plan(self, request: Request, switch_at: float) -> Plan:
        """Switch at the fitness `switch_at` of the first problem, or at equal progress."""
        own = {"portfolio": [self.first, self.second], "max_switches": 1, "step_on": "improvement"}
        task: Any = request.task_in(self.name, ["GASwitch"], **own)
        threshold = task.progress_at(switch_at - task.problems[0].sign * TOLERANCE)
        policy = policies.table("best_fitness", [threshold], [0, 1])
        return Plan(task.observing("best_fitness"), policy)
