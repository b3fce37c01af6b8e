"""From what users give as `problem`, `n` and `instance` to problem objects."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dacenv import limits
from dacenv.errors import InputError, fold, one_of, show
from dacenv.notation import parse_options
from dacenv.problems.custom import CustomProblem, custom
from dacenv.problems.dsm import PRESETS, DSMProblem, dsm
from dacenv.problems.pbo import PBOProblem, pbo
from dacenv.problems.static import StaticProblem
from dacenv.references import import_reference, is_reference

_DSM_PARAMETERS = ("n", "l1", "m", "epsilon", "k")


def is_several(given: Any) -> bool:
    # Named tuples, such as a rate, are single values.
    return given.ndim > 0 if isinstance(given, np.ndarray) else type(given) in (list, tuple, range)


def as_list(what: str, given: Any, limit: int = limits.MAX_PROBLEMS) -> list[Any]:
    """One value or several, as a list."""
    values = given[: limit + 1] if is_several(given) else [given]
    if not 0 < len(values) <= limit:
        count = "more" if len(values) else "none"
        raise InputError(f"{what} must hold from 1 to {limit:,} values, not {count}.")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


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


def _built_in(given: Any, n: Any, instance: Any) -> PBOProblem:
    """An id or name, which may bring its size and instance: `F2:n=50:instance=3`."""
    name, *options = given.split(":") if isinstance(given, str) else [given]
    asked = {key: value for key, value in (("n", n), ("instance", instance)) if value is not None}
    return pbo(name, **asked | parse_options(options, ("n", "instance")))


def spell_problems(problems: Sequence[StaticProblem]) -> dict[str, Any]:
    """Plain values of `problem`, `n` and `instance` that give these problems, in this order."""
    triples = [(each.reference, each.n, each.instance) for each in problems]
    lists = [list(dict.fromkeys(column)) for column in zip(*triples, strict=True)]
    combinations = itertools.islice(itertools.product(*lists), len(triples) + 1)
    if list(combinations) != triples and all(isinstance(each, PBOProblem) for each in problems):
        names = [f"{name}:n={n}:instance={instance}" for name, n, instance in triples]
        return {"problem": names, "n": None, "instance": None}
    values = [each[0] if len(each) == 1 else each for each in lists]
    return dict(zip(("problem", "n", "instance"), values, strict=True))


def static_problem(given: Any, n: Any, instance: Any, target: Any, minimise: Any) -> StaticProblem:
    """`n`, `instance`, `target` and `minimise` may each be None, for the problem's own."""
    if is_dynamic(given):
        raise InputError(f"{show(given)} is a DSM problem; it runs on DSMRate and DSMSwitch.")
    reference = given.strip() if is_reference(given) else None
    problem = import_reference(reference) if reference else given
    if not callable(problem):
        problem = _built_in(problem, n, instance)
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
    return problem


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
