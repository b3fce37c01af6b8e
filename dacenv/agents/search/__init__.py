"""Direct search over compiled policies: racing finds a fixed action, and CMA-ES bends it."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from dacenv.agents.search.curves import Curves, Evolution
from dacenv.agents.search.journal import Journal
from dacenv.agents.search.judge import Judge
from dacenv.agents.search.racing import race, tune_action, tune_table
from dacenv.algorithms import GA, parse_algorithm
from dacenv.algorithms.ga import MUTATIONS
from dacenv.engine.ga.control import MUTATION, STRENGTH
from dacenv.envs import levels, policies
from dacenv.envs.ga import GAControl, LeadingOnesRLS
from dacenv.envs.policies import Policy
from dacenv.envs.task import Task
from dacenv.errors import InputError

_WATCHED_RUNS = 20
_PILOT_SHARE, _FINAL_SHARE = 0.1, 0.08


class SearchOptions(BaseModel):
    """The `[cma]` table of a recipe."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    evaluations: float = Field(2e8, ge=1)
    runs: int | None = Field(None, ge=1)
    auc_weight: float = Field(0, ge=0, le=1)
    warm_start: float = Field(0.25, gt=0, le=0.7)
    knots: int | list[float] = 7
    population: int = Field(32, ge=4, le=10_000)
    generations: int = Field(60, ge=1, le=100_000)
    spread: float = Field(0.1, gt=0, le=10)
    start: str | None = None
    imitate: Literal["survival-rule", "one-fifth", "oracle"] | None = None


def search(
    task: Task,
    options: SearchOptions,
    *,
    seed: int,
    objective: str,
    workers: int | None = None,
    device: str = "cpu",
    checkpoint: Path | None = None,
    progress: Callable[[float], object] | None = None,
    log: Callable[[int, dict[str, float]], object] | None = None,
) -> tuple[Policy, dict[str, Any]]:
    """The best policy found, and what finding it cost. Its inputs are the task's observations."""
    journal, how = Journal(checkpoint), {"workers": workers, "device": device}
    auc_weight = 1 if objective == "auc" else options.auc_weight
    judge = Judge(
        task,
        auc_weight,
        seed,
        options.evaluations,
        options.runs or math.inf,
        journal,
        progress,
        how,
    )
    if task.DYNAMIC and task.choices == (0,) and "rate" in task.observations:
        method, policy = "CMA-ES", _evolve(judge, [_rate_changes(judge, options)], options, log)
    elif options.imitate:
        raise InputError("imitate needs DSMRate with continuous rates and the observation 'rate'.")
    else:
        starts = tune_action(judge, options.warm_start, _known_actions(task, options))
        seen, _ = judge.watch(policies.constant(starts[0]), _WATCHED_RUNS)
        main = _main_observation(task)
        knots = _knots(options, seen.pop(main))
        if hasattr(task, "portfolio") and not isinstance(task, LeadingOnesRLS):
            # A portfolio has no order for a curve to follow.
            method, policy = (
                "iterated racing",
                tune_table(judge, main, knots, starts, 1 - judge.share),
            )
        else:
            spans = {
                name: max(float(np.quantile(values, 0.95)), 0.05) for name, values in seen.items()
            }
            spread = options.spread * np.array([count or 2 for count in task.choices], float)
            head = "clip" if task.choices == (0,) else "round"
            families = [
                Curves(main, knots, spans, start, spread, head)
                for start in _rival_starts(judge, starts[0])
            ]
            method, policy = (
                "CMA-ES from a raced fixed action",
                _evolve(judge, families, options, log),
            )
    cost = {
        "evaluations": judge.evaluations,
        "runs": judge.runs,
        "cpu_seconds": round(journal.cpu_seconds, 1),
    }
    return policy, {"method": method} | cost


def _known_actions(task: Task, options: SearchOptions) -> list[list[int]]:
    if options.start is None:
        return []
    ga = parse_algorithm(options.start)
    if isinstance(task, GAControl) and isinstance(ga, GA):
        with contextlib.suppress(ValueError):
            return [levels.action_of_ga(ga)]
    raise InputError(f"start must be a GA among the actions of GAControl, not {ga.name}.")


def _main_observation(task: Task) -> str:
    usual = "survival" if task.DYNAMIC else "current_fitness"
    return usual if usual in task.observations else task.observations[0]


def _knots(options: SearchOptions, values: NDArray[Any]) -> NDArray[np.float64]:
    """The given knots, or so many quantiles of `values`, which puts them where the run lingers."""
    count = options.knots if isinstance(options.knots, int) else len(options.knots)
    if not 1 <= count <= 200:
        raise InputError(f"A search takes from 1 to 200 knots, not {count}.")
    if isinstance(options.knots, list):
        return np.unique(options.knots)
    return np.unique(np.quantile(values.astype(float), np.linspace(0, 1, count)).round(4) - 1e-4)


def _rate_changes(judge: Judge, options: SearchOptions) -> Curves:
    """On DSM no fixed rate is a useful start, so the curves say how to change the present one."""
    task = judge.task
    main = _main_observation(task)
    others = {name: 1.0 for name in task.observations if name not in (main, "rate")}
    knots = _knots(options, np.array([0, 1]))
    curves = Curves(
        main, knots, others, np.zeros(1), np.array([options.spread]), "clip", carried="rate"
    )
    if options.imitate is None:
        return curves
    return curves.imitating(*judge.watch(Policy(options.imitate), 10 * _WATCHED_RUNS))


def _rival_starts(judge: Judge, best: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """`best`, and on GAControl its best twin with another mutation, which curves rarely reach."""
    if not isinstance(judge.task, GAControl):
        return [best]
    twins = np.tile(best, (8, 1))
    twins[:, MUTATION] = MUTATIONS.index(
        "standard" if MUTATIONS[int(best[MUTATION])] == "exact" else "exact"
    )
    twins[:, STRENGTH] = np.arange(len(twins))
    return [best, twins[race(judge, list(map(policies.constant, twins)), 0.02)[0]]]


def _evolve(judge: Judge, families: list[Curves], options: SearchOptions, log: Any) -> Policy:
    rivals = [Evolution(judge, curves, options.population, log) for curves in families]
    leader = rivals[0]
    if len(rivals) > 1:
        for rival in rivals:
            rival.advance(_PILOT_SHARE, max(1, options.generations // 3))
        leader = rivals[race(judge, [rival.smoothed(3) for rival in rivals], 0.02, screen=False)[0]]
    leader.advance(1 - _FINAL_SHARE - judge.share, options.generations)
    finalists = [
        leader.smoothed(span, ago)
        for span, ago in ((1, 0), (4, 0), (12, 0), (30, 0), (4, 6), (6, 15))
    ]
    # The start stands too, so that a search that found nothing loses nothing.
    finalists += [rivals[0].smoothed(3), families[0].policy(np.zeros(families[0].dimension))]
    return finalists[race(judge, finalists, _FINAL_SHARE, screen=False)[0]]
