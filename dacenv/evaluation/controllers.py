"""From whatever users call a controller to a `Controller`."""

import inspect
import os
from pathlib import Path
from typing import Any

from dacenv.agents.actors import PythonController
from dacenv.agents.methods import Method, is_training_folder
from dacenv.agents.models import ModelController
from dacenv.agents.optimisers import Optimiser, is_optimiser
from dacenv.agents.saved import DESCRIPTION, load_agent
from dacenv.agents.shipped import SHIPPED
from dacenv.baselines import chosen
from dacenv.baselines.controller import Controller, Random, Rule, Static
from dacenv.baselines.one_shot import OneShot
from dacenv.baselines.optimal import Optimal
from dacenv.errors import InputError, letters, show, suggest
from dacenv.families.configuration import FORMS, Configuration, example_names, find_configuration
from dacenv.families.declared.algorithm import Algorithm, Fixed
from dacenv.references import import_reference, is_reference
from dacenv.runtime.registry import TASKS

_LONGEST_NAME = 1000


def named_controllers() -> dict[str, Controller]:
    controllers = (
        *(chosen.Chosen(*each) for each in chosen.NAMES.items()),
        *(Rule(*each) for task in TASKS.values() for each in task.RULES.items()),
        Optimal(),
        Random(),
        *SHIPPED,
    )
    return {controller.name: controller for controller in controllers}


def built_in_controller(name: str) -> Controller | None:
    """Unlike `find_controller`, this never opens a path or imports a module."""
    if found := OneShot.named(name):
        return found
    if configuration := find_configuration(name):
        return Static(configuration)
    return next(
        (each for key, each in named_controllers().items() if letters(key) == letters(name)), None
    )


def find_controller(given: Any, name: str | None = None) -> Controller:
    """`given` is a name, a path, `module:name`, an algorithm, a model or a function."""
    if isinstance(given, Controller):
        return given
    if isinstance(given, Configuration):
        return Static(given)
    if inspect.isclass(given) and issubclass(given, Algorithm):
        return Static(Fixed(given._task_type(), {}))
    if isinstance(given, os.PathLike):
        return _saved(given)
    if isinstance(given, str):
        return _by_name(given)
    if inspect.ismethod(given) and given.__name__ == "predict":
        given = given.__self__
    if callable(given) or hasattr(given, "predict"):
        kind: Any = Optimiser if is_optimiser(given) else PythonController
        kind = ModelController if hasattr(given, "predict") else kind
        return kind(given, name or getattr(given, "__name__", type(given).__name__))
    hint = " dacenv.Method makes one of several training seeds." * isinstance(given, list | tuple)
    raise InputError(
        f"A controller is a name, a path, a model or a function, not {show(given)}.{hint}"
    )


def _saved(path: str | os.PathLike[str]) -> Controller:
    return Method(path) if is_training_folder(path) else load_agent(path)


def _by_name(name: str) -> Controller:
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A controller's name has at most {_LONGEST_NAME:,} characters.")
    is_path = os.path.exists(name)
    if not (is_path and OneShot.matches(name)) and (found := built_in_controller(name)):
        if is_training_folder(name) or Path(name, DESCRIPTION).exists():
            raise InputError(
                f"{show(name)} names both a controller and a folder of agents. Write "
                f"./{name} for the folder, or rename it to run the controller."
            )
        return found
    if is_path or (":" not in name and Path(name).name != name):
        return _saved(name)
    parts = name.split(":")
    if is_reference(reference := ":".join(parts[:2])):
        given = import_reference(reference)
        if inspect.isclass(given) and issubclass(given, Algorithm):
            return Static(Fixed.of(given._task_type(), parts[2:]))
        if len(parts) == 2:
            return find_controller(given, name.strip())
    hint = suggest(name, [*named_controllers(), *example_names()], FORMS)
    raise InputError(f"Unknown controller {show(name)}. {hint}")
