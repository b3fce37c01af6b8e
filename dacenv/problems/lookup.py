"""From what users give as `problem`, `n` and `instance` to problem objects, and back."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from dacenv import limits
from dacenv.errors import InputError, about, as_list, fold, show, suggest
from dacenv.problems.problem import KINDS, Problem
from dacenv.references import import_reference, is_reference


def kind_of(given: Any) -> type[Problem]:
    """The kind of a problem, or of the first of several. Finding it runs and imports nothing."""
    given = as_list("problem", given)[0]
    if isinstance(given, Problem):
        return type(given)
    for kind in KINDS:
        if kind.claims(given):
            return kind
    names = [name for kind in KINDS for name in kind.names()]
    hints = [kind.HINT for kind in KINDS if kind.HINT]
    hints.append(suggest(given, names, "`dacenv list problems` shows their names."))
    raise InputError(f"Unknown problem {show(given)}. {' '.join(hints)}", "problem")


def problem(
    given: Any,
    n: int | None = None,
    instance: int | None = None,
    *,
    target: float | None = None,
    minimise: bool | None = None,
) -> Any:
    """The problem that `problem=given` stands for. `target` and `minimise` are for functions."""
    asked = {"n": n, "instance": instance, "minimise": minimise, "target": target}
    asked = {key: value for key, value in asked.items() if value is not None}
    with about("problem"):
        found = given if isinstance(given, Problem) else kind_of(given).parse(given, **asked)
    own = {"n": found.n, "instance": found.instance, "minimise": getattr(found, "sign", 1) < 0}
    for key in own:
        if asked.get(key, own[key]) != own[key]:
            raise InputError(
                f"The problem {found.name} has {key} = {own[key]}, not {show(asked[key])}.", key
            )
    return found


def combinations(given: Any, n: Any = None, instance: Any = None, **others: Any) -> list[Any]:
    """Every combination of the problems, sizes and instances."""
    lists = as_list("problem", given), as_list("n", n), as_list("instance", instance)
    if (count := len(lists[0]) * len(lists[1]) * len(lists[2])) > limits.MAX_PROBLEMS:
        raise InputError(
            f"{count:,} combinations of problem, n and instance exceed {limits.MAX_PROBLEMS:,}."
        )
    return [problem(*each, **others) for each in itertools.product(*lists)]


def spell_problems(problems: Sequence[Problem]) -> dict[str, Any]:
    """Plain values of `problem`, `n` and `instance` that give these problems, in this order."""
    triples = [(each.reference, each.n, each.instance) for each in problems]
    lists = [list(dict.fromkeys(column)) for column in zip(*triples, strict=True)]
    crossed = itertools.islice(itertools.product(*lists), len(triples) + 1)
    if list(crossed) != triples and not any(each.content for each in problems):
        names = [f"{name}:n={n}:instance={instance}" for name, n, instance in triples]
        return {"problem": names, "n": None, "instance": None}
    values = [each[0] if len(each) == 1 else each for each in lists]
    return dict(zip(("problem", "n", "instance"), values, strict=True))


@functools.lru_cache(maxsize=4096)
def built_in(name: str, n: int, instance: int) -> Any:
    """The problem of ours that has exactly this name, if any. It never imports what a name says."""
    try:
        found = None if is_reference(name) else problem(name, n, instance)
    except InputError:
        return None
    return found if found and found.name == name else None


def is_called(found: Problem, given: Any) -> bool:
    """Whether `given` is this problem, its function, or one of its names."""
    if given in (found, found.name, getattr(found, "function", found)):
        return True
    ours = not found.content and type(found).claims(given)
    return ours and fold(str(given)) in map(fold, found.spellings())


def name_of(given: Any) -> str:
    """What rows call this problem, whatever its size."""
    if not is_reference(given):
        return str(problem(given).name)
    found = import_reference(given)
    return found.name if isinstance(found, Problem) else str(given).strip()


def is_ours(given: Any) -> bool:
    """Whether a stored name stands for a built-in problem, and so for no code of a user's."""
    return any(kind.claims(given) and kind.names() for kind in KINDS)
