"""`trace`: what a controller saw, chose and earned at each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from dacenv import limits
from dacenv.errors import InputError, whole_number
from dacenv.evaluation.evaluation import Evaluation, check_wrappers_used, evaluation_seeds
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import in_engine, steps
from dacenv.runtime.threads import worker_count

_STEPS_PER_CHUNK = 1000


def trace(
    controller: Any,
    problem: Any = None,
    *,
    env: Any = None,
    wrappers: Any = None,
    runs: int = 1,
    seed: int = 0,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """A row per step of the runs that `evaluate` makes with the same arguments, on one thread.

    `obs_*` are the observations before the step, and `action` is the answer. The other columns hold
    the configuration in force and the state after the step.
    """
    evaluation = Evaluation.of(controller, env, wrappers, problem=problem, **settings)
    check_wrappers_used([evaluation], wrappers)
    worker_count(workers)
    chosen_seeds = evaluation_seeds(whole_number("runs", runs, 1, limits.MAX_ENVS), seed, seeds)
    task, acting = evaluation.task, evaluation.acting
    names = evaluation.side.observations
    batch = Batch(task, len(chosen_seeds), in_engine(acting))
    batch.queue(slice(None), chosen_seeds)
    frames, pending, rows = [], [], 0
    for step in steps(batch, batch.size, acting):
        if (rows := rows + len(step.which)) > limits.MAX_TRACE_ROWS:
            raise InputError(
                f"The trace passes {limits.MAX_TRACE_ROWS:,} rows. "
                "Use fewer runs or a longer interval."
            )
        pending.append((*step, batch.episodes[step.which], *task.snapshot(batch.runs, step.which)))
        if len(pending) == _STEPS_PER_CHUNK:
            frames.append(_frame(batch, names, pending))
            pending = []
    frames += [_frame(batch, names, pending)] if pending else []
    return pl.concat(frames).sort("run", maintain_order=True)


def _frame(batch: Batch, names: list[str], pending: list[tuple[Any, ...]]) -> pl.DataFrame:
    run, seen, actions, rewards, episodes, *own = map(np.concatenate, zip(*pending, strict=True))
    infos = batch.infos(episodes)
    columns = {
        "run": run,
        "step": episodes["steps"],
        **infos,
        "problem": infos["problem"].tolist(),
        **{f"obs_{name}": column for name, column in zip(names, seen.T, strict=True)},
        "action": actions[:, 0] if actions.shape[1] == 1 else actions,
        "reward": rewards,
    }
    for name, column in batch.task.trace_columns(episodes, *own).items():
        unused = np.flatnonzero(np.ma.getmask(column))
        columns.setdefault(name, pl.Series(np.ma.getdata(column)).scatter(unused, None))
    return pl.DataFrame(columns)
