"""`compare`: controllers side by side, and beside the reference controllers that apply."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dacenv.errors import NotApplicableError
from dacenv.evaluation.evaluation import Evaluation, check_wrappers_used, evaluation_seeds
from dacenv.results.result import Result
from dacenv.runtime.settings import Role


def references(first: Evaluation, wrappers: Any) -> list[Evaluation]:
    """Every reference controller that applies to the problems of `first`, ready to run on them."""
    task, found, wanted = first.task, [], first.task.references()
    keywords = task.keywords()
    shared = task.having(Role.PROBLEM | Role.GOAL | Role.REWARD, keywords) | task.terms()
    if task.actions.choices != (1,):  # Else it has no actions to draw from, unlike its family.
        wanted["random"] = keywords | {"env": type(task), "wrappers": first.wrappers and wrappers}
    for name, own in wanted.items():
        with contextlib.suppress(NotApplicableError):
            found.append(Evaluation.of(name, **shared | own))
    return found


def contenders(
    controllers: Sequence[Any],
    env: Any = None,
    with_references: bool | None = None,
    wrappers: Any = None,
    **settings: Any,
) -> list[Evaluation]:
    """The evaluations behind `compare`, each under a name of its own."""
    found = [Evaluation.of(controller, env, wrappers, **settings) for controller in controllers]
    if len(found) < 2 if with_references is None else with_references:
        first = found[0] if found else Evaluation.of("random", env, **settings)
        taken = {each.name for each in found}
        found += [each for each in references(first, wrappers) if each.name not in taken]
    check_wrappers_used(found, wrappers)
    seen: Counter[str] = Counter()
    for index, each in enumerate(found):
        seen[each.name] += 1
        if seen[each.name] > 1:
            found[index] = replace(each, name=f"{each.name} ({seen[each.name]})")
    return found


def compare(
    *controllers: Any,
    env: Any = None,
    wrappers: Any = None,
    runs: int = 100,
    seed: int = 0,
    with_references: bool | None = None,
    workers: int | None = None,
    device: str = "cpu",
    log_improvements: bool = False,
    **settings: Any,
) -> list[Result]:
    """Evaluate `controllers` on the same seeds. A lone one meets all references that apply."""
    if len(controllers) == 1 and isinstance(controllers[0], list | tuple):
        controllers = tuple(controllers[0])
    seeds = evaluation_seeds(runs, seed)
    return [
        each.run(seeds, workers=workers, device=device, log_improvements=log_improvements)
        for each in contenders(controllers, env, with_references, wrappers, **settings)
    ]
