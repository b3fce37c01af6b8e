"""`compare`: controllers side by side, and beside the reference controllers that apply."""

import contextlib
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dacenv.baselines.chosen import NotChosenError
from dacenv.errors import InputError, NotApplicableError, flag
from dacenv.evaluation.controllers import built_in_controller
from dacenv.evaluation.evaluation import (
    Contender,
    Evaluation,
    check_wrappers_used,
    evaluation_seeds,
)
from dacenv.families.rivals import RIVALS
from dacenv.families.static.task import StaticTask
from dacenv.results.cases import Case
from dacenv.results.result import Result
from dacenv.runtime.settings import Role
from dacenv.runtime.task import Task

_TUNED_EVALUATIONS, _TUNED_BUDGETS, _PYTHON_SLOWER = 5e8, 5000, 20
# An evaluation of these rivals costs time in proportion to n. Past this n × budget they take long.
_DEAR_RIVALS, _MOST_WORK = ("umda", "p3"), 1e8


def references(
    first: Evaluation, wrappers: Any, taken: set[str], tune: dict[str, Any] | None
) -> list[Evaluation]:
    """The reference controllers on the problems of `first`. It says which do not apply, and why."""
    task, found, wanted = first.task, [], first.task.references()
    keywords, left_out = task.keywords(), defaultdict(list)
    shared = task.having(Role.PROBLEM | Role.GOAL, keywords) | task.terms()
    shared |= {} if task.reward == type(task).reward else {"reward": task.reward}
    if not task.actions.is_fixed:  # Else it has no actions to draw from, unlike its family.
        wanted["random"] = keywords | {"env": type(task), "wrappers": first.wrappers and wrappers}
    if isinstance(task, StaticTask):
        wanted |= {name: {} for name in RIVALS}
    for name in (name for name in wanted if name not in taken):
        if name in _DEAR_RIVALS and np.max(task.sizes * 1.0 * task.budgets) > _MOST_WORK:
            left_out["slow at this size and budget; name them to run them"].append(name)
            continue
        try:
            try:
                found.append(Evaluation.of(built_in_controller(name), **shared | wanted[name]))
            except NotChosenError:
                if tune is None:
                    raise
                found.append(_tuned(name, task, shared | wanted[name], tune))
        except NotChosenError:
            left_out["chosen for other problems or goals; --tune, or tune=True, finds them"].append(
                name
            )
        except InputError:
            left_out["not made for these problems or settings"].append(name)
    if tune is not None and task.TUNES_ITSELF and not task.actions.is_fixed:
        own = task.having(Role.ACTIONS, keywords) | {"env": type(task)}
        found.append(_tuned("tuned-static", task, shared | own, tune))
    for reason, names in left_out.items():
        logging.getLogger("dacenv").warning("Left out %s: %s.", ", ".join(names), reason)
    return found


def _tuned(name: str, task: Task, settings: dict[str, Any], how: dict[str, Any]) -> Evaluation:
    """Under its full name, with the one that it stands for as a label."""
    from dacenv.evaluation.tuning import tune

    effort = 1 if task.releases_gil else 1 / _PYTHON_SLOWER
    evaluations = effort * min(_TUNED_EVALUATIONS, _TUNED_BUDGETS * int(task.budgets.max()))
    found = tune(name, runs=int(100 * effort), evaluations=evaluations, **how, **settings)
    return replace(Evaluation.of(found, **settings), name=f"{found} [{name}]")


def _cases(contender: Contender) -> list[tuple[int, Case]]:
    return [(row["instance"], Case.of(row)) for row in contender[0].case_rows()]


def _on_one_problem(
    controllers: Sequence[Any], env: Any, wrappers: Any, settings: dict[str, Any]
) -> list[Contender]:
    """Where the user is silent, a controller brings a problem of its own. One must serve all."""

    def prepared(**more: Any) -> list[Contender]:
        own = (Contender.all_of(each, env, wrappers, **settings | more) for each in controllers)
        return list(itertools.chain(*own))

    found = prepared()
    if all(_cases(each) == _cases(found[0]) for each in found[1:]):
        return found
    usual = _cases(Contender.all_of("random")[0])[0][1][:2]
    for source, *_ in sorted(found, key=lambda each: _cases(each)[0][1][:2] == usual):
        with contextlib.suppress(NotApplicableError):
            goals = source.task.having(Role.PROBLEM | Role.GOAL, source.task.keywords())
            default = {key: each.default for key, each in source.task.SETTINGS.items()}
            again = prepared(
                **{k: each for k, each in goals.items() if each is not default[k] or k in settings}
            )
            if all(_cases(each) == _cases(again[0]) for each in again[1:]):
                return again
    names = ", ".join(f"{each.name} on {each[0].task.problems[0].name}" for each in found)
    raise InputError(
        f"These would not run under the same terms: {names}. Give one problem for all."
    )


def contenders(
    controllers: Sequence[Any],
    env: Any = None,
    with_references: bool | None = None,
    wrappers: Any = None,
    tune: dict[str, Any] | None = None,
    **settings: Any,
) -> list[Contender]:
    """The rows of `compare`, each under a name of its own.

    With `tune`, the keywords for tuning, it finds the references that were not chosen for here.
    """
    found = _on_one_problem(controllers, env, wrappers, settings)
    if (len(found) < 2 or tune is not None) if with_references is None else with_references:
        first = found[0][0] if found else Evaluation.of("random", env, **settings)
        taken = {each.name for each in found}
        found += [Contender([each]) for each in references(first, wrappers, taken, tune)]
    check_wrappers_used(itertools.chain(*found), wrappers)
    seen: Counter[str] = Counter()
    for index, each in enumerate(found):
        seen[each.name] += 1
        if seen[each.name] > 1:
            found[index] = each.renamed(f"{each.name} ({seen[each.name]})")
    return found


def compare(
    *controllers: Any,
    env: Any = None,
    wrappers: Any = None,
    runs: int = 100,
    seed: int = 0,
    with_references: bool | None = None,
    tune: bool = False,
    workers: int | None = None,
    device: str = "cpu",
    log_improvements: bool | None = None,
    **settings: Any,
) -> list[Result]:
    """Evaluate `controllers` on the same seeds. A lone one meets all references that apply.

    With `tune`, references that were chosen for other problems or goals are found for these.
    """
    if len(controllers) == 1 and isinstance(controllers[0], list | tuple):
        controllers = tuple(controllers[0])
    seeds, how = evaluation_seeds(runs, seed), dict[str, Any](workers=workers, device=device)
    tuning = how if flag("tune", tune) else None
    return [
        each.run(seeds, log_improvements=log_improvements, **how)
        for each in contenders(controllers, env, with_references, wrappers, tuning, **settings)
    ]
