"""The course of one DSM run: the target's length, the parents' rates and the missed phases."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dacenv.analysis import dsm_plots
from dacenv.baselines import theory
from dacenv.errors import InputError
from dacenv.evaluation.evaluation import Evaluation, evaluation_seeds
from dacenv.families.dsm.configurations import SelfAdaptiveEA
from dacenv.families.dsm.layout import SELF_ADAPTIVE
from dacenv.families.dsm.task import DSMTask
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import in_engine, steps

_MOMENTS = 1500


def course_of(evaluation: Evaluation, seed: int) -> tuple[dsm_plots.Course, float]:
    """The course of the run with this seed, and its AUC."""
    task, acting = evaluation.task, evaluation.acting
    if not isinstance(task, DSMTask) or len(task.problems) > 1:
        raise InputError("The tracking picture shows one run on one DSM problem.")
    problem = task.problems[0]
    interval = math.ceil(problem.budget / _MOMENTS)
    if in_engine(acting).is_constant:  # Only such a run is the same at any interval.
        task = task.changed(step_on="interval", interval=interval, max_switches=None)
    batch = Batch(task, 1, in_engine(acting))
    batch.queue(slice(None), [seed])
    episode, config, members = batch.episodes[0], batch.runs.configs[0], batch.runs.own.members[0]
    moments, rates, due = [], [], 0
    for _ in steps(batch, 1, acting):
        if (now := int(episode["evaluations"])) >= due:
            own = members["tiebreak"][: config["mu"]]
            rates.append(np.where(config["selection"] == SELF_ADAPTIVE, own, config["rate"]))
            moments.append(now)
            due = now + interval
    # The band is that of the self-adaptive EA that ran, or else of the problem's default one.
    if config["selection"] != SELF_ADAPTIVE:
        config = SelfAdaptiveEA().dsm_config(problem)
    shared = {"alpha": config["lam"] / config["mu"], "p_increase": config["p_increase"]}
    factors = {key: config[key] for key in ("increase", "decrease")}
    with np.errstate(all="ignore"):  # Outside the paper's constraints the band may not exist.
        band = np.array(
            [
                theory.theta1(problem.lengths, **shared, **factors),
                theory.theta2(problem.lengths, **shared),
            ]
        )
    band[:, ~np.all(band > 0, axis=0)] = np.nan
    began = np.cumsum(problem.durations) - problem.durations < episode["evaluations"]
    missed = np.isinf(task.hitting_times(batch.runs, slice(1))[0]) & began
    course = dsm_plots.Course(
        f"{evaluation.name} on {problem.name}",
        np.array(moments),
        np.array(rates),
        problem.lengths,
        problem.durations,
        missed,
        *band,
    )
    return course, float(episode["auc"])


def tracking_course(
    controller: Any = "self-adaptive", problem: Any = "DSM-small", seed: int = 0, **settings: Any
) -> dsm_plots.Course:
    """The data behind `tracking_picture`."""
    evaluation = Evaluation.of(controller, problem=problem, **settings)
    return course_of(evaluation, int(evaluation_seeds(1, seed)[0]))[0]


def tracking_picture(
    controller: Any = "self-adaptive", problem: Any = "DSM-small", seed: int = 0, **settings: Any
) -> Figure:
    """The first run that `evaluate` makes with these arguments: target length, rates and misses."""
    return dsm_plots.tracking(tracking_course(controller, problem, seed, **settings))
