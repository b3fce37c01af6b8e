"""From whatever users call a controller to a `Controller`. A new named one gets a line here."""

import inspect
import os
from pathlib import Path
from typing import Any

from dacenv.agents.actors import PythonController
from dacenv.agents.saved import load_agent
from dacenv.agents.shipped import Shipped
from dacenv.algorithms.names import EXAMPLES, FORMS, Algorithm, find_algorithm
from dacenv.baselines import chosen
from dacenv.baselines.controller import Controller, Random, RateRule, Static
from dacenv.baselines.one_shot import OneShot
from dacenv.baselines.optimal import Optimal
from dacenv.errors import InputError, letters, show, suggest
from dacenv.references import import_reference, is_reference

NAMED: dict[str, Controller] = {
    controller.name: controller
    for controller in (
        *map(chosen.Chosen, chosen.NAMES),
        RateRule("survival-rule"),
        RateRule("oracle"),
        Optimal(),
        Random(),
        Shipped("agent"),
        Shipped("generalist"),
    )
}
_LONGEST_NAME = 1000


def find_controller(given: Any, name: str | None = None) -> Controller:
    """`given` is a name, an agent's path, `module:name`, an algorithm, a model or a function."""
    if isinstance(given, Controller):
        return given
    if isinstance(given, Algorithm):
        return Static(given)
    if isinstance(given, os.PathLike):
        return load_agent(given)
    if isinstance(given, str):
        return _by_name(given)
    if inspect.ismethod(given) and given.__name__ == "predict":
        given = given.__self__
    if callable(given) or hasattr(given, "predict"):
        return PythonController(given, name or getattr(given, "__name__", type(given).__name__))
    raise InputError(f"A controller is a name, a path, a model or a function, not {show(given)}.")


def _by_name(name: str) -> Controller:
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A controller's name has at most {_LONGEST_NAME:,} characters.")
    for known, controller in NAMED.items():
        if letters(known) == letters(name):
            return controller
    is_path = os.path.exists(name)
    if not is_path and (one_shot := OneShot.named(name)):
        return one_shot
    if algorithm := find_algorithm(name):
        return Static(algorithm)
    if is_path or (":" not in name and Path(name).name != name):
        return load_agent(name)
    if is_reference(name):
        return find_controller(import_reference(name), name.strip())
    raise InputError(
        f"Unknown controller {show(name)}. {suggest(name, [*NAMED, *EXAMPLES], FORMS)}"
    )
