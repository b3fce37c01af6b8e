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

# The standard benchmark of generalisation. Each kind of landscape occurs on both sides.
TRAINING_PROBLEMS = ("F1", "F2", "F4", "F6", "F8", "F11", "F13", "F15", "F19", "F20", "F22", "F24")
TRAINING_SIZES = (25, 100)
TEST_PROBLEMS = (
    "F3",
    "F5",
    "F7",
    "F9",
    "F10",
    "F12",
    "F14",
    "F16",
    "F17",
    "F18",
    "F21",
    "F23",
    "F25",
)
TEST_SIZES = (64, 144)


def shipped_folder(task: Task) -> Path:
    """Where the agent for this environment and problem is, if there is one."""
    env, problem = type(task).__name__, task.problems[0]
    if task.DYNAMIC:
        return FOLDER / env
    if isinstance(task, LeadingOnesRLS):
        return FOLDER / f"{env}-n{problem.n}"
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
                f"No agent ships for {task.env_id()} on {task.problems[0].name} at n = {task.problems[0].n}. "
                "`dacenv list` shows those that do, and `dacenv train` makes one."
            )
        agent = load_agent(folder)
        agent.name = f"The shipped agent {folder.name}"
        problems = {"problem": list(task.problems)} | dict.fromkeys(
            settings.keys() & {"n", "instance"}
        )
        return agent.prepare(type(task), settings | problems)
