"""From what users give as `problem`, `n` and `instance` to problem objects."""

import copy
import itertools
from typing import Any

import numpy as np

from dacenv import limits
from dacenv.errors import InputError, fold, one_of, show
from dacenv.notation import parse_options
from dacenv.problems.custom import CustomProblem, custom
from dacenv.problems.dsm import PRESETS, DSMProblem, dsm
from dacenv.problems.pbo import pbo
from dacenv.problems.static import StaticProblem
from dacenv.references import import_reference, is_reference

_DSM_PARAMETERS = ("n", "l1", "m", "epsilon", "k")


def as_list(what: str, given: Any, limit: int = limits.MAX_PROBLEMS) -> list[Any]:
    """One value or several, as a list."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if type(given) not in (list, tuple, range):
        return [given]
    if not 0 < len(given) <= limit:
        raise InputError(f"{what} must hold from 1 to {limit:,} values, not {len(given):,}.")
    return list(given)


def is_dynamic(problem: Any) -> bool:
    """Whether `problem`, or the first of several, is a DSM problem."""
    first = as_list("problem", problem)[0]
    if isinstance(first, str) and not is_reference(first):
        return fold(first).startswith("dsm")
    return isinstance(first, DSMProblem)


def dsm_problem(given: Any) -> DSMProblem:
    if isinstance(given, DSMProblem):
        return given
    if not is_dynamic(given):
        raise InputError(
            f"{show(given)} is no DSM problem. Use {', '.join(PRESETS)} or dacenv.dsm(…)."
        )
    name, *options = given.split(":")
    if not options or fold(name) != "dsm":
        return PRESETS[one_of("DSM preset", given, PRESETS)]
    parameters = parse_options(options, (*_DSM_PARAMETERS, "start"))
    if missing := [key for key in _DSM_PARAMETERS if key not in parameters]:
        raise InputError(f"The problem {show(given)} lacks {', '.join(missing)}.")
    return dsm(**parameters)


def static_problem(given: Any, n: Any, instance: Any, target: Any, minimise: Any) -> StaticProblem:
    """`n`, `instance`, `target` and `minimise` may each be None, for the problem's own."""
    if is_dynamic(given):
        raise InputError(f"{show(given)} is a DSM problem; it runs on DSMRate and DSMSwitch.")
    reference = given.strip() if is_reference(given) else None
    problem = import_reference(reference) if reference else given
    if not callable(problem):
        problem = pbo(problem, 100 if n is None else n, 1 if instance is None else instance)
    elif not isinstance(problem, StaticProblem):
        problem = custom(problem, n, target=target, minimise=minimise, name=reference)
    if reference and isinstance(problem, CustomProblem):
        problem = copy.copy(problem)
        problem.reference = reference
    asked = {"n": n, "instance": instance, "minimise": minimise}
    for key, own in zip(asked, (problem.n, problem.instance, problem.sign < 0), strict=True):
        if asked[key] not in (None, own):
            raise InputError(
                f"The problem {problem.name} has {key} = {own}, not {show(asked[key])}."
            )
    return problem  # type: ignore[no-any-return]


def static_problems(
    problem: Any, n: Any, instance: Any, target: Any, minimise: Any
) -> list[StaticProblem]:
    """Every combination of the problems, sizes and instances."""
    lists = as_list("problem", problem), as_list("n", n), as_list("instance", instance)
    if (count := len(lists[0]) * len(lists[1]) * len(lists[2])) > limits.MAX_PROBLEMS:
        raise InputError(
            f"{count:,} combinations of problem, n and instance exceed {limits.MAX_PROBLEMS:,}."
        )
    return [static_problem(*each, target, minimise) for each in itertools.product(*lists)]
