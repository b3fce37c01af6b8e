"""The state of some runs of one task, and the calls that drive them."""

import functools
import math
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine import driver
from dacenv.engine.episode import ANY_PROBLEM, EPISODE, FAILED, UNSTARTED
from dacenv.engine.ga.layout import IMPROVEMENT
from dacenv.engine.selection import MEMBER
from dacenv.engine.streams import PURPOSES, STREAM
from dacenv.envs.policies import EXTERNAL, Policy
from dacenv.envs.task import Task
from dacenv.errors import InputError

FUEL = 30_000_000  # Rough nanoseconds per kernel call, so that Ctrl-C is heard.
_FIRST_LOG_CAPACITY = 64


def _run_arrays(task: Task, policy: Policy, log: bool) -> dict[str, tuple[tuple[int, ...], Any]]:
    """Each array of `driver.Runs`: the shape of one run's row, and its type."""
    shape, features = task.shape, len(task.observations)
    return {
        "episodes": ((), EPISODE),
        "streams": ((len(PURPOSES),), STREAM),
        "states": ((), shape.state),
        "configs": ((), shape.config),
        "strings": (shape.strings, np.uint64),
        "members": ((shape.mu + shape.lam,), MEMBER),
        "tree": ((2 * shape.mu,), np.uint32),
        "hitting_times": ((shape.targets,), np.int64),
        "scratch": ((shape.scratch_length,), shape.scratch),
        "log": ((_FIRST_LOG_CAPACITY * log,), IMPROVEMENT),
        "actions": ((2, len(task.choices)), np.float32),
        "observations": ((features,), np.float64),
        "layers": ((2, max((len(policy.inputs), *policy.widths))), np.float64),
        "final_episodes": ((), EPISODE),
        "final_observations": ((features,), np.float64),
    }


def bytes_per_run(task: Task, policy: Policy = EXTERNAL, log: bool = False) -> int:
    arrays = _run_arrays(task, policy, log).values()
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in arrays)


class Batch:
    """`size` runs of `task`. Under a compiled `policy` they choose their own actions."""

    def __init__(self, task: Task, size: int, policy: Policy = EXTERNAL, log: bool = False) -> None:
        if (needed := size * bytes_per_run(task, policy, log)) > limits.MAX_BATCH_BYTES:
            raise InputError(
                f"{size:,} runs of this size take {needed >> 20:,} MiB; "
                f"the limit is {limits.MAX_BATCH_BYTES >> 20:,} MiB."
            )
        self.task, self.size, self.policy, self.log = task, size, policy.compile(task), log
        arrays = _run_arrays(task, policy, log).items()
        self.runs = driver.Runs(
            **{name: np.zeros((size, *shape), kind) for name, (shape, kind) in arrays}
        )
        self.runs.members["row"] = np.arange(self.runs.members.shape[1])
        self._link()

    def _link(self) -> None:
        """Derive what is not state: views and, on first use, the machine code."""
        self.episodes, self.actions = self.runs.episodes, self.runs.actions[:, 0]
        # The first fields of an episode record, as Python values.
        self.report = self.episodes[list(EPISODE.names or ())[:8]].item
        self.kernel = self._compile_and_call

    def _compile_and_call(self, *arguments: Any) -> Any:
        family = "DSM" if self.task.DYNAMIC else "GA"
        notice = f"Compiling the {family} engine (once, about 20 seconds)…"
        self.kernel = driver.drive_range.specialise(*arguments, announce=notice)
        return self.kernel(*arguments)

    def queue(self, which: Any, seeds: Any, options: Mapping[str, Any] | None = None) -> None:
        """Have the runs `which` start from `seeds`, on problems that match `options`."""
        problems: Any = ANY_PROBLEM
        if options:
            matching = np.array(self.task.matching(options))
            problems = matching[np.asarray(seeds) % len(matching)]
        self.episodes["seed"][which] = seeds
        self.episodes["problem"][which] = problems
        self.episodes["status"][which] = UNSTARTED

    def drive(
        self, command: int, first: int, stop: int, cancel: threading.Event | None = None
    ) -> None:
        """Carry out one of the driver's commands on runs first…stop-1."""
        while first < stop and not (cancel and cancel.is_set()):
            if self.log and self.episodes["logged"].max() == self.runs.log.shape[1]:
                self.double_log()
            first = self.kernel(self.task.data, self.runs, self.policy, command, first, stop, FUEL)
            if first < stop and self.episodes[first]["status"] == FAILED:
                problem = self.task.problems[self.episodes[first]["problem"]]
                problem.raise_failure(self.runs.scratch[first, : problem.n])

    def double_log(self) -> None:
        log = np.concatenate([self.runs.log] * 2, axis=1, dtype=IMPROVEMENT)
        self.runs = self.runs._replace(log=log)

    def hitting_times(self, which: slice) -> NDArray[np.float64]:
        """Infinite for a target not hit; NaN past the last phase of a shorter DSM problem."""
        times = np.where(self.runs.hitting_times[which] > 0, self.runs.hitting_times[which], np.inf)
        if self.task.DYNAMIC:
            phases = 4 * self.task.data.problems["m"][self.episodes["problem"][which]]
            times[np.arange(times.shape[1]) >= phases[:, None]] = np.nan
        return times

    def infos(self, episodes: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The `info` of these episode records, as an array per key."""
        keys = ("evaluations", "best_fitness", "auc", "success", "seed")
        infos = {key: episodes[key].copy() for key in keys}
        if len(self.task.problems) == 1 and len(episodes) == self.size:
            return infos | {key: column.copy() for key, column in self._only_labels.items()}
        return infos | self._labels(episodes["problem"].copy())

    def _labels(self, problems: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        task = self.task
        columns = {"problem": task.names, "n": task.sizes, "instance": task.instances}
        return {key: column.take(problems) for key, column in columns.items()}

    @functools.cached_property
    def _only_labels(self) -> dict[str, NDArray[Any]]:
        return self._labels(np.zeros(self.size, np.int64))

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self.size, self.policy, self.log, self.runs

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.task, self.size, self.policy, self.log, runs = state
        self.runs = driver.Runs(
            *(array.copy() for array in runs)
        )  # Unpickled ones may be read-only.
        self._link()
