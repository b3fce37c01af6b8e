"""The trained agents that come with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

from dacenv.agents.saved import load_agent
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.errors import NotApplicableError
from dacenv.runtime.task import Task

FOLDER = Path(__file__).parent / "trained"
GENERALIST = "GAControl-generalist"
_FOR_ACTIONS = {"LeadingOnesRLS-n100-spread20": {"strengths": list(range(1, 100, 5))}}
_PROBLEM_KEYS = ("problem", "n", "instance")

# The standard benchmark of generalisation. No problem and no size is on both sides.
TRAINING_PROBLEMS = tuple(f"F{k}" for k in (1, 2, 4, 6, 8, 11, 13, 15, 19, 20, 22, 24))
TRAINING_SIZES = (25, 100)
TEST_PROBLEMS = tuple(f"F{k}" for k in (3, 5, 7, 9, 10, 12, 14, 16, 17, 18, 21, 23, 25))
TEST_SIZES = (64, 144)


def _shipped_folder(task: Task) -> Path | None:
    """The most specific agent for this environment: for its actions, its problem, or any."""
    env, first = type(task).__name__, task.problems[0]
    names = [name for name, own in _FOR_ACTIONS.items() if own.items() <= task.values.items()]
    if all(not each.content and each.name == first.name for each in task.problems):
        names.append(f"{env}-{first.name}")
    shipped = {folder.name: folder for folder in FOLDER.iterdir()}
    return next(filter(None, map(shipped.get, [*names, env, f"{env}-generalist"])), None)


@dataclass
class Shipped(Controller):
    """`agent`, the one made for the problem, or `generalist`."""

    name: str
    help: str

    def prepare(self, request: Request) -> Plan:
        task = request.task(self.name, ("GAControl", "DSMRate", "DSMSwitch"))
        folder = FOLDER / GENERALIST if self.name == "generalist" else _shipped_folder(task)
        if folder is None:
            raise NotApplicableError(
                f"No agent ships for {task.env_id()} on {task.problems[0].name}. "
                "`dacenv list` shows those that do, and `dacenv train` makes one."
            )
        agent = load_agent(folder)
        agent.name = f"The shipped agent {folder.name}"
        problems = {key: each for key, each in task.keywords().items() if key in _PROBLEM_KEYS}
        return agent.prepare(replace(request, env=type(task), settings=request.settings | problems))
