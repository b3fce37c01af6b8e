"""`trace`: what a controller saw, chose and earned at each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dacenv import limits
from dacenv.algorithms.ga import CROSSOVERS, GROWTH_RULES, MUTATIONS
from dacenv.engine.dsm import layout as dsm
from dacenv.engine.episode import UNLIMITED
from dacenv.engine.ga import layout as ga
from dacenv.envs.batch import Batch
from dacenv.envs.policies import EXTERNAL, Policy
from dacenv.envs.rollout import steps
from dacenv.errors import InputError, whole_number
from dacenv.studies.evaluation import Evaluation, evaluation_seeds

_STEPS_PER_CHUNK = 1000


def trace(
    controller: Any,
    problem: Any = None,
    *,
    env: str | None = None,
    runs: int = 1,
    seed: int = 0,
    seeds: Sequence[int] | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """A row per step of the runs that `evaluate` makes with the same arguments.

    `obs_*` are the observations before the step, and `action` is the answer. The other columns hold
    the configuration in force and the state after the step.
    """
    evaluation = Evaluation.of(controller, env, problem=problem, **settings)
    runs = whole_number("runs", runs, 1, limits.MAX_ENVS)
    chosen_seeds, acting = evaluation_seeds(runs, seed, seeds), evaluation.acting
    batch = Batch(
        evaluation.task, len(chosen_seeds), acting if isinstance(acting, Policy) else EXTERNAL
    )
    batch.queue(slice(None), chosen_seeds)
    frames, pending, rows = [], [], 0
    for running, seen in steps(batch, batch.size, acting):
        if (rows := rows + len(running)) > limits.MAX_TRACE_ROWS:
            raise InputError(
                f"The trace passes {limits.MAX_TRACE_ROWS:,} rows. "
                "Use fewer runs or a longer interval."
            )
        pending.append(_snapshot(batch, running, seen))
        if len(pending) == _STEPS_PER_CHUNK:
            frames.append(_frame(batch, pending))
            pending = []
    frames += [_frame(batch, pending)] if pending else []
    return pl.concat(frames).sort("run", "step")


def _snapshot(
    batch: Batch, running: NDArray[np.intp], seen: NDArray[np.float32]
) -> tuple[Any, ...]:
    runs = batch.runs
    return (
        running,
        seen,
        batch.actions[running],
        runs.episodes[running],
        _configs_in_force(batch, running),
        runs.states[running],
    )


def _configs_in_force(batch: Batch, running: NDArray[np.intp]) -> NDArray[Any]:
    """Under self-adaptation each parent has a rate, and their geometric mean stands for all."""
    configs = batch.runs.configs[running]
    if batch.task.DYNAMIC:
        adaptive = configs["selection"] == dsm.SELF_ADAPTIVE
    else:
        adaptive = configs["adaptation"] == ga.SELF_ADAPTIVE
    if adaptive.any():
        own = configs[adaptive]
        rates = batch.runs.members["priority"][running[adaptive]].clip(own["min_rate"][:, None])
        is_parent = np.arange(rates.shape[1]) < own["mu"][:, None]
        configs["rate"][adaptive] = np.exp(np.log(rates).mean(axis=1, where=is_parent))
    return configs


def _frame(batch: Batch, snapshots: list[tuple[Any, ...]]) -> pl.DataFrame:
    task = batch.task
    run, seen, actions, episodes, configs, states = map(
        np.concatenate, zip(*snapshots, strict=True)
    )
    actions = actions if task.choices == (0,) else actions.astype(np.int64)
    infos = batch.infos(episodes)
    columns = {
        "run": run,
        "step": episodes["steps"],
        **infos,
        "problem": infos["problem"].tolist(),
        **{f"obs_{name}": column for name, column in zip(task.observations, seen.T, strict=True)},
        "action": actions[:, 0] if len(task.choices) == 1 else actions,
        "reward": episodes["reward"],
        **{key: configs[key] for key in ("mu", "lam", "rate")},
    }
    if task.DYNAMIC:
        return pl.DataFrame(columns | {"phase": states["phase"], "length": states["length"]})
    names = {"mutation": MUTATIONS, "crossover": CROSSOVERS, "growth": GROWTH_RULES}
    columns |= {key: np.array(values)[configs[key]] for key, values in names.items()}
    columns |= {key: configs[key] for key in ("p_crossover", "patience")}
    columns |= {"mean_flips": _mean_flips(task.data.power_laws, configs, infos["n"])}
    return pl.DataFrame(columns).with_columns(
        rate=pl.when(pl.col("mutation") == "standard").then("rate"),
        crossover=pl.when(pl.col("p_crossover") > 0).then("crossover"),
        patience=pl.when(pl.col("patience") < UNLIMITED).then("patience"),
    )


def _mean_flips(
    power_laws: NDArray[np.float64], configs: NDArray[Any], n: NDArray[np.int64]
) -> NDArray[Any]:
    """The mean number of bits that a mutation flips, which puts all three kinds on one scale."""
    standard = n * configs["rate"] / -np.expm1(n * np.log1p(-configs["rate"]))
    moments = np.cumsum(np.diff(power_laws, prepend=0) * np.arange(power_laws.shape[1]), axis=1)
    at = configs["power_law"], np.maximum(1, n // 2)
    return np.choose(
        configs["mutation"], [standard, moments[at] / power_laws[at], configs["flips"]]
    )
