"""Controllers that experiments have chosen per problem, such as `best-static`."""

import functools
import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dacenv.algorithms import parse_algorithm
from dacenv.baselines.controller import (
    Controller,
    Env,
    Plan,
    only_problem,
    requested_task,
    run_statically,
)
from dacenv.baselines.one_shot import OneShot
from dacenv.errors import InputError
from dacenv.problems import PBOProblem

FOLDER = Path(__file__).parent / "choices"
NAMES = ("best-static", "tuned-static", "tuned-static-auc", "one-shot-ert", "one-shot-auc")
SHIPPED_N = 100


@functools.cache
def choices(name: str) -> dict[str, str]:
    """By problem, the full name of the controller that `name` stands for."""
    return dict(json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")))


def store_choices(name: str, chosen: dict[str, str]) -> None:
    """Replace some of the shipped choices. The scripts that make the baselines call this."""
    text = json.dumps(choices(name) | chosen, indent=1)
    (FOLDER / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    choices.cache_clear()


@dataclass
class Chosen(Controller):
    name: str

    def applies_to(self, problem: Any) -> bool:
        shipped = (
            problem.n == SHIPPED_N
            if isinstance(problem, PBOProblem)
            else getattr(problem, "preset", None)
        )
        return bool(shipped) and problem.name in choices(self.name)

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        task = requested_task(env, settings)
        problem = only_problem(task, self.name)
        if task.DYNAMIC and self.name != "best-static":
            raise InputError(f"{self.name} is a controller for static problems, not for DSM.")
        if not self.applies_to(problem):
            size = "" if task.DYNAMIC else f" --n {problem.n}"
            raise InputError(
                f"{self.name} ships for the PBO problems at n = {SHIPPED_N} and the DSM presets. "
                f"To find it here, run: dacenv tune {self.name} "
                f"--problem {shlex.quote(problem.reference)}{size}"
            )
        choice = choices(self.name)[problem.name]
        if one_shot := OneShot.named(choice):
            return one_shot.plan(task, problem.scale * one_shot.switch_at + problem.shift)
        return run_statically(task, parse_algorithm(choice))
