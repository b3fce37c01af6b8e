"""The environments by id."""

from dataclasses import fields

import gymnasium as gym

from dacenv.envs.dsm import DSMRate, DSMSwitch
from dacenv.envs.ga import GAControl, GARate, GASwitch, LeadingOnesRLS
from dacenv.envs.task import Task
from dacenv.errors import InputError, fold, show, suggest

TASKS: dict[str, type[Task]] = {
    task.env_id(): task
    for task in (GASwitch, GARate, GAControl, LeadingOnesRLS, DSMRate, DSMSwitch)
}
SETTINGS = list(dict.fromkeys(field.name for task in TASKS.values() for field in fields(task)))


def task_type(env: object) -> type[Task]:
    """The task of an id such as `dacenv/GARate-v0`; namespace and version may be left out."""
    if not isinstance(env, str):
        raise InputError(f"env is an id such as 'dacenv/GARate-v0', not {show(env)}.")
    name = fold(env).removeprefix("dacenv:").removeprefix("dacenv/")
    for env_id, task in TASKS.items():
        if name in (fold(task.__name__), fold(env_id).removeprefix("dacenv/")):
            return task
    raise InputError(f"Unknown environment {show(env)}. {suggest(f'dacenv/{env}', TASKS)}")


def register() -> None:
    for env_id in TASKS:
        gym.register(
            env_id,
            entry_point="dacenv.envs.single:DACEnv",
            vector_entry_point="dacenv.envs.vector:DACVectorEnv",
            kwargs={"env_id": env_id},
            # The envs check order and actions themselves, at a fraction of the wrappers' cost.
            order_enforce=False,
            disable_env_checker=True,
        )
