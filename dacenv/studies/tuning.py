"""`tune`: finding `best-static`, `tuned-static` or a one-shot policy for any problem."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dacenv import limits
from dacenv.agents.search.judge import Judge
from dacenv.agents.search.racing import tune_action
from dacenv.algorithms import StaticEA
from dacenv.analysis.result import Result, standing
from dacenv.baselines import chosen
from dacenv.baselines.controller import requested_task
from dacenv.envs import levels
from dacenv.envs.ga import GAControl
from dacenv.envs.seeds import derive_seeds
from dacenv.envs.task import Task
from dacenv.errors import InputError, one_of, real_number, whole_number
from dacenv.problems import DSMProblem
from dacenv.studies.evaluation import Evaluation
from dacenv.studies.predictions import SHORTLIST, shortlist

STATIC_VARIANTS: tuple[dict[str, Any], ...] = (
    {},
    {"elitist": False},
    {"ties": "offspring-first"},
    {"elitist": False, "selection": "tournament"},
)


def rate_grid(problem: DSMProblem, fine: tuple[float, float] = (0, math.inf)) -> list[float]:
    """Rates from ½ down to 0.25/l2: a factor 2^¼ apart where rate·l2 is within `fine`, else 2."""
    steps = np.arange(int(4 * math.log2(2 * problem.l2)) + 1)
    rates = 0.5 * 2 ** (-steps / 4)
    within = (fine[0] <= rates * problem.l2) & (rates * problem.l2 <= fine[1])
    return [float(f"{rate:.5g}") for rate in rates[within | (steps % 4 == 0)]]


def best_of(results: Sequence[Result]) -> Result:
    return min(results, key=standing)


def tune(
    name: str,
    problem: Any = "F2",
    *,
    runs: int = 100,
    evaluations: float = 5e8,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    progress: Callable[[float], object] | None = None,
    **settings: Any,
) -> str:
    """The full name of the controller that `name` stands for on this problem.

    The tuned ones spend about `evaluations`. The others make `runs` runs of each GA of `portfolio`,
    and three times as many of the ten best candidates. No run is one that `evaluate` would make.
    `progress` is called with the share that is done.
    """
    name = one_of("controller to tune", name, chosen.NAMES)
    runs = whole_number("runs", runs, 1, limits.MAX_RUNS // 3)
    task = requested_task(None, settings | {"problem": problem})
    if len(task.problems) > 1 and not name.startswith("tuned-static"):
        raise InputError(f"{name} is found for one problem, size and instance at a time.")
    if task.DYNAMIC and name != "best-static":
        raise InputError(f"{name} is a controller for static problems, not for DSM.")
    how = {"workers": workers, "device": device}
    if name.startswith("tuned-static"):
        budget = real_number("evaluations", evaluations, 1)
        judge = Judge(
            task.changed(GAControl), name.endswith("auc"), seed, budget, progress=progress, how=how
        )
        return levels.ga_of_action(tune_action(judge, 1)[0].tolist(), int(task.sizes.min())).name

    play = functools.partial(_play, task, seed, how, progress or (lambda share: None))
    if task.DYNAMIC:
        grid = rate_grid(task.problems[0])
        statics = play(
            [StaticEA(rate=rate, **kind) for kind in STATIC_VARIANTS for rate in grid], runs, 0
        )
        finalists = [each.controller for each in sorted(statics, key=standing)]
    else:
        statics = play(task.keywords()["portfolio"], runs, 0)
        finalists = [candidate.name for candidate in shortlist(name, statics)]
    return best_of(play(finalists[:SHORTLIST], 3 * runs, 1)).controller


def _play(
    task: Task,
    seed: int,
    how: dict[str, Any],
    progress: Any,
    controllers: Sequence[Any],
    runs: int,
    stage: int,
) -> list[Result]:
    settings = {key: task.resolved_keywords()[key] for key in task.shared_keywords()}
    seeds, results = derive_seeds(seed, f"tuning {stage}", runs), []
    for controller in controllers:
        results.append(Evaluation.of(controller, **settings).run(seeds, **how))
        progress((stage + len(results) / len(controllers)) / 2)
    return results
