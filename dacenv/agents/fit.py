"""Running an agent on other problems than it was trained on, with the same controls."""

from typing import Any

from dacenv.envs.task import Task
from dacenv.errors import InputError, show

_CONTROL_SETTINGS = ("observations", "step_on", "interval", "max_switches")
_PROBLEM_SETTINGS = ("problem", "n", "instance", "minimise")


def action_settings(kind: type[Task], settings: dict[str, Any]) -> dict[str, Any]:
    """Those settings that give the actions their meaning."""
    return {key: value for key, value in settings.items() if key not in kind.shared_keywords()}


def with_defaults(
    env: type[Task], asked: dict[str, Any], home: type[Task], trained: dict[str, Any]
) -> Task:
    """The task that the user `asked` for, with the agent's training settings where it is silent."""
    if env is not home:
        return env.create(**asked)
    defaults = action_settings(home, trained) | {key: trained.get(key) for key in _CONTROL_SETTINGS}
    if "strengths" in defaults:  # It repeats the portfolio.
        defaults.pop("strengths" if "portfolio" in asked else "portfolio", None)
    if "interval" in asked and home.DYNAMIC:
        del defaults["step_on"]
    if "problem" not in asked:
        # A target belongs to one size and instance.
        changed = asked.keys() & {"n", "instance", "targets"}
        kept = _PROBLEM_SETTINGS if changed else (*_PROBLEM_SETTINGS, "target")
        defaults |= {key: trained[key] for key in kept if key in trained}
    return env.create(**defaults | asked)


def check_fit(task: Task, env_id: str, trained: dict[str, Any], name: str) -> None:
    if task.env_id() != env_id:
        raise InputError(f"{name} was trained on {env_id} and does not fit {task.env_id()}.")
    for key, value in action_settings(type(task), task.settings()).items():
        if value != trained.get(key):
            raise InputError(
                f"{name} was trained with {key} = {show(trained.get(key))} "
                f"and does not fit {key} = {show(value)}."
            )
