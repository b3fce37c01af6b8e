"""Importing by name: users' own objects as `module:name`, and the parts of a package."""

import functools
import importlib
import os
import pkgutil
import re
import sys
from typing import Any

from dacenv.errors import InputError, suggest

_REFERENCE = re.compile(r"([^\W\d][\w.]*):([^\W\d][\w.]*)")


def import_modules_of(package: str) -> None:
    """Import each module of one of dacenv's packages, so that a new part is one new file."""
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}")


def is_reference(text: object) -> bool:
    return isinstance(text, str) and _REFERENCE.fullmatch(text.strip()) is not None


def import_reference(text: str) -> Any:
    """Import the object, looking in the working folder too, as `python -m` would."""
    module_name, _, name = text.strip().partition(":")
    module_name = module_name.removesuffix(".py")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()  # The file may be newer than this process.
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot import {text!r}: there is no module {error.name!r}.") from error
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [entry for entry in vars(module) if not entry.startswith("_")]
        raise InputError(f"{module_name} has no {name!r}. {suggest(name, public)}") from None
