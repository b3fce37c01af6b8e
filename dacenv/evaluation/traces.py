"""`trace`: what a controller saw, chose and earned at each step."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv import limits
from dacenv.errors import InputError, whole_number
from dacenv.evaluation.evaluation import Evaluation, check_wrappers_used, evaluation_seeds
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import in_engine, steps
from dacenv.runtime.threads import worker_count

_RUNS_AT_ONCE, _ROWS_PER_CHUNK = 512, 2**13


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
    frames, rows = [], 0
    # A block's rows are sorted by themselves, so that the whole table is never held twice.
    for first in range(0, len(chosen_seeds), _RUNS_AT_ONCE):
        block = []
        for frame in _chunks(evaluation, chosen_seeds[first : first + _RUNS_AT_ONCE]):
            if (rows := rows + len(frame)) > limits.MAX_TRACE_ROWS:
                raise InputError(
                    f"The trace passes {limits.MAX_TRACE_ROWS:,} rows. "
                    "Use fewer runs or a longer interval."
                )
            block.append(frame)
        ordered = pl.concat(block).sort("run", maintain_order=True)
        frames.append(ordered.with_columns(pl.col("run") + first))
    return pl.concat(frames)


def _chunks(evaluation: Evaluation, seeds: NDArray[np.int64]) -> Iterator[pl.DataFrame]:
    task, acting, names = evaluation.task, evaluation.acting, evaluation.side.observations
    batch = Batch(task, len(seeds), in_engine(acting))
    batch.queue(slice(None), seeds)
    pending, rows = [], 0
    for step in steps(batch, batch.size, acting):
        episodes = batch.episodes.take(step.which)
        pending.append((*step, episodes, *task.snapshot(batch.runs, step.which)))
        if (rows := rows + len(step.which)) >= _ROWS_PER_CHUNK:
            yield _frame(batch, names, pending)
            pending, rows = [], 0
    if pending:
        yield _frame(batch, names, pending)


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
        values = np.ma.getdata(column)
        series = pl.Series(values.tolist() if values.dtype == object else values)
        columns.setdefault(name, series.scatter(unused, None) if len(unused) else series)
    return pl.DataFrame(columns)
