"""The trained agents that come with the package."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dacenv.agents.saved import load_agent
from dacenv.baselines.controller import Controller, Env, Plan, requested_task
from dacenv.envs.ga import GAControl, LeadingOnesRLS
from dacenv.envs.task import Task
from dacenv.errors import InputError
from dacenv.problems import PBOProblem

FOLDER = Path(__file__).parent / "trained"
GENERALIST = "GAControl-generalist"

# The standard benchmark of generalisation. No problem and no size is on both sides.
TRAINING_PROBLEMS = tuple(f"F{k}" for k in (1, 2, 4, 6, 8, 11, 13, 15, 19, 20, 22, 24))
TRAINING_SIZES = (25, 100)
TEST_PROBLEMS = tuple(f"F{k}" for k in (3, 5, 7, 9, 10, 12, 14, 16, 17, 18, 21, 23, 25))
TEST_SIZES = (64, 144)


def shipped_folder(task: Task) -> Path:
    """Where the agent for this environment and problem is, if there is one."""
    env, problem = type(task).__name__, task.problems[0]
    if isinstance(task, LeadingOnesRLS) and task.strengths == list(range(1, 100, 5)):
        return FOLDER / f"{env}-n100-spread20"
    if task.DYNAMIC or isinstance(task, LeadingOnesRLS):
        return FOLDER / env
    if all(isinstance(each, PBOProblem) and each.name == problem.name for each in task.problems):
        return FOLDER / f"{env}-{problem.name}"
    return FOLDER / f"{env}-generalist"


@dataclass
class Shipped(Controller):
    """`agent`, the one made for the problem, or `generalist`."""

    name: str = "agent"

    def prepare(self, env: Env, settings: dict[str, Any]) -> Plan:
        task = requested_task(env, settings, GAControl)
        folder = FOLDER / GENERALIST if self.name == "generalist" else shipped_folder(task)
        if not folder.is_dir():
            raise InputError(
                f"No agent ships for {task.env_id()} on {task.problems[0].name}. "
                "`dacenv list` shows those that do, and `dacenv train` makes one."
            )
        agent = load_agent(folder)
        agent.name = f"The shipped agent {folder.name}"
        problems = {"problem": list(task.problems)} | dict.fromkeys(
            settings.keys() & {"n", "instance"}
        )
        return agent.prepare(type(task), settings | problems)
