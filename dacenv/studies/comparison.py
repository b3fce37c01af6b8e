"""`compare`: controllers side by side, and beside the reference controllers that apply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dacenv.agents.shipped import shipped_folder
from dacenv.analysis.result import Result
from dacenv.baselines.chosen import NAMES, Chosen
from dacenv.envs.dsm import DSMRate
from dacenv.envs.ga import GAControl, GATask
from dacenv.envs.task import Task
from dacenv.studies.evaluation import Evaluation, evaluation_seeds

# On a static problem these are the controller's own business. On DSM all must step alike.
_OWN_SETTINGS = ("observations", "max_switches")
_STEP_SETTINGS = ("step_on", "interval")


def references(task: Task) -> list[Evaluation]:
    """Every reference controller that applies to the problems of `task`, ready to run on them."""
    own = _OWN_SETTINGS if task.DYNAMIC else _OWN_SETTINGS + _STEP_SETTINGS
    keywords = task.resolved_keywords()
    shared = {key: keywords[key] for key in task.shared_keywords() if key not in own}
    found = [Evaluation.of(name, **shared) for name in _self_contained(task)]
    if task.DYNAMIC:
        tracker = {key: keywords[key] for key in DSMRate.TRACKER if key in keywords}
        rules = ("survival-rule", "one-fifth", "oracle")
        found += [Evaluation.of(name, **shared, **tracker) for name in rules]
    elif _is_one_landscape(task) and task.problems[0].name == "F2":
        found.append(Evaluation.of("optimal", strengths=keywords.get("strengths"), **shared))
    if task.choices == (1,):  # A static controller has no actions to draw from.
        return [*found, Evaluation.of("random", **shared)]
    return [*found, Evaluation.of("random", task.env_id(), **keywords)]


def _is_one_landscape(task: Task) -> bool:
    """Whether one fitness of the first problem means equal progress on all."""
    one_problem = len({(problem.name, problem.n) for problem in task.problems}) == 1
    return one_problem and not (isinstance(task, GATask) and task.shares_given_target)


def _self_contained(task: Task) -> list[str]:
    """The references that bring their own algorithm."""
    chosen = NAMES if _is_one_landscape(task) else ()
    names = [name for name in chosen if Chosen(name).applies_to(task.problems[0])]
    if not task.DYNAMIC:
        names += ["(1+1)EA>0", "(1+1)fastGA", "(1+1)RLS-1", "one-fifth"]
    has_agent = shipped_folder(task.changed(DSMRate if task.DYNAMIC else GAControl)).is_dir()
    return [*names, "self-adaptive", *["agent"] * has_agent]


def contenders(
    controllers: Sequence[Any],
    env: str | None = None,
    with_references: bool | None = None,
    **settings: Any,
) -> list[Evaluation]:
    """The evaluations behind `compare`, each under a name of its own."""
    found = [Evaluation.of(controller, env, **settings) for controller in controllers]
    if len(found) < 2 if with_references is None else with_references:
        task = found[0].task if found else Evaluation.of("random", env, **settings).task
        taken = {each.name for each in found}
        found += [each for each in references(task) if each.name not in taken]
    seen: Counter[str] = Counter()
    for index, each in enumerate(found):
        seen[each.name] += 1
        if seen[each.name] > 1:
            found[index] = replace(each, name=f"{each.name} ({seen[each.name]})")
    return found


def compare(
    *controllers: Any,
    env: str | None = None,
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
        for each in contenders(controllers, env, with_references, **settings)
    ]
