"""The saved agent from which a recipe's training goes on."""

from pathlib import Path
from typing import Any

from dacenv.agents.methods import is_training_folder
from dacenv.agents.saved import Agent, load_agent
from dacenv.baselines.controller import Request
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError, show


def start_of(folder: str, subfolder: Path, side: Interface, options: Any) -> Agent:
    """The agent in `folder`; of a training folder, the one with the same seed and `for_each`."""
    agent = load_agent(Path(folder, subfolder) if is_training_folder(folder) else folder)
    if agent.policy.kind != "network":
        raise InputError(f"{agent.name} is a table, and only a network can be trained further.")
    keywords = side.task.keywords()
    agent.prepare(Request(type(side.task), keywords, getattr(side, "makers", None)))
    if list(agent.policy.inputs) != side.observations:
        raise InputError(
            f"Set observations = {show(list(agent.policy.inputs))}, as {agent.name} has."
        )
    options.check_start(agent.policy)
    return agent


def cost_of(agent: Agent) -> dict[str, Any]:
    """What a new agent records of its start."""
    costs = ("algorithm", "evaluations", "cpu_seconds", "start")
    own = {key: agent.training[key] for key in costs if key in agent.training}
    return {"digest": agent.policy.digest()} | own
