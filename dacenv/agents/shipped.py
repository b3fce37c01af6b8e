"""The trained agents that come with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

from dacenv.agents.saved import load_agent
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.errors import NotApplicableError
from dacenv.runtime.task import Task

FOLDER = Path(__file__).parent / "trained"
# The agents for one choice of actions, with the settings that make it.
_FOR_ACTIONS: dict[str, dict[str, object]] = {
    "LeadingOnesRLS-n100-spread20": {"strengths": list(range(1, 100, 5))},
    "OnePlusLambdaLambda-grid": {"actions": "grid"},
}
_PROBLEM_KEYS = ("problem", "n", "instance")


@dataclass
class Shipped(Controller):
    """`agent`, the one made for the problem, or `generalist`."""

    name: str
    help: str
    envs: tuple[str, ...] = ()  # Where it acts if the user names none.
    specialises: bool = True

    def _folder(self, task: Task, request: Request) -> Path | None:
        """The most specific agent for this environment: for its actions, its problem, or any."""
        env, first, names = type(task).__name__, task.problems[0], []
        if self.specialises:
            asked = {key: task.values.get(key) for key in request.settings}
            names = [name for name, own in _FOR_ACTIONS.items() if own.items() <= asked.items()]
            if all(not each.content and each.name == first.name for each in task.problems):
                names.append(f"{env}-{first.name}")
            names.append(env)
        shipped = {each.name: each for each in FOLDER.iterdir() if each.name.split("-")[0] == env}
        return next(filter(None, map(shipped.get, [*names, f"{env}-generalist"])), None)

    def prepare(self, request: Request) -> Plan:
        task = request.task(self.name, self.envs)
        if (folder := self._folder(task, request)) is None:
            raise NotApplicableError(
                f"No {self.name} ships for {task.env_id()} on {task.problems[0].name}. "
                "`dacenv list` shows the agents that do, and `dacenv train` makes one."
            )
        agent = load_agent(folder)
        agent.name = f"The shipped agent {folder.name}"
        problems = {key: each for key, each in task.keywords().items() if key in _PROBLEM_KEYS}
        return agent.prepare(replace(request, env=type(task), settings=request.settings | problems))


SHIPPED = (
    Shipped(
        "agent", "The shipped agent for the problem", ("GAControl", "DSMRate", "DSMSwitch"), True
    ),
    Shipped(
        "generalist", "The shipped agent for any static problem", ("GASteer", "GAControl"), False
    ),
)
