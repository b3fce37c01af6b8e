"""`compare`: controllers side by side, and beside the reference controllers that apply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dacenv.agents.shipped import shipped_folder
from dacenv.analysis.result import Result
from dacenv.baselines.chosen import NAMES, Chosen
from dacenv.envs.ga import GAControl, LeadingOnesRLS
from dacenv.envs.task import Task
from dacenv.studies.evaluation import Evaluation, evaluation_seeds

# On a static problem these are the controller's own business. On DSM all must step alike.
_OWN_SETTINGS = ("observations", "max_switches")
_STEP_SETTINGS = ("step_on", "interval")
_TRACKER_SETTINGS = ("mu", "lam", "elitist", "ties", "selection", "tournament_size")


def references(task: Task) -> list[Evaluation]:
    """Every reference controller that applies to the problems of `task`, ready to run on them."""
    own = _OWN_SETTINGS if task.DYNAMIC else _OWN_SETTINGS + _STEP_SETTINGS
    keywords = task.changed().keywords()
    shared = {key: keywords[key] for key in task.shared_keywords() if key not in own}
    names = []
    if len({(problem.name, problem.n) for problem in task.problems}) == 1:
        names = [name for name in NAMES if Chosen(name).applies_to(task.problems[0])]
    if task.DYNAMIC:
        tracker = {key: keywords[key] for key in _TRACKER_SETTINGS if key in keywords}
        found = [Evaluation.of(name, **shared) for name in (*names, "self-adaptive", "agent")]
        found += [
            Evaluation.of(name, **shared, **tracker)
            for name in ("survival-rule", "one-fifth", "oracle")
        ]
    else:
        names += ["(1+1)EA>0", "(1+1)fastGA", "(1+1)RLS-1", "one-fifth", "self-adaptive"]
        names += ["agent"] * shipped_folder(task.changed(GAControl)).is_dir()
        found = [Evaluation.of(name, **shared) for name in names]
    if isinstance(task, LeadingOnesRLS) and len(set(task.sizes)) == 1:
        found.append(Evaluation.of("optimal", task.env_id(), **keywords))
    if task.choices == (1,):  # A static controller has no actions to draw from.
        return [*found, Evaluation.of("random", **shared)]
    return [*found, Evaluation.of("random", task.env_id(), **keywords)]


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
    seeds = evaluation_seeds(runs, seed)
    return [
        each.run(seeds, workers=workers, device=device, log_improvements=log_improvements)
        for each in contenders(controllers, env, with_references, **settings)
    ]
