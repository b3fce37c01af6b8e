"""Playing whole runs: in the engine's own loop for a compiled policy, or step by step."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine import driver
from dacenv.engine.episode import EPISODE, FINISHED
from dacenv.envs.actions import checked_actions
from dacenv.envs.batch import Batch, bytes_per_run
from dacenv.envs.policies import EXTERNAL, Policy
from dacenv.envs.task import Task
from dacenv.envs.threads import in_parallel, worker_count
from dacenv.errors import InputError, one_of

_BLOCK_BYTES = 2**20  # A block of runs that finish one by one stays in the cache.
_STEPPED_BYTES, _STEPPED_RUNS = 2**28, 1024


class Actor(Protocol):
    """A controller in Python, acting for a block of runs at once."""

    def start(self, count: int) -> None:
        """Forget the last block: `count` new runs begin."""

    def act(self, observations: NDArray[np.float32], which: NDArray[np.intp]) -> Any:
        """Actions for the runs `which` of the block, given a row of observations for each."""


@dataclass
class Outcome:
    """How each run ended. `episodes` holds the engine's EPISODE records."""

    episodes: NDArray[Any]
    hitting_times: NDArray[np.float64]
    improvements: list[NDArray[Any]] | None

    def collect(self, batch: Batch, block: slice) -> None:
        count = block.stop - block.start
        self.episodes[block] = batch.episodes[:count]
        self.hitting_times[block] = batch.hitting_times(slice(count))
        if self.improvements is not None:
            logged = batch.episodes["logged"][:count]
            self.improvements[block] = [
                batch.runs.log[i, :size].copy() for i, size in enumerate(logged)
            ]


def rollout(
    task: Task,
    controller: Policy | Actor,
    seeds: NDArray[np.int64],
    *,
    variants: NDArray[np.int64] | None = None,
    workers: int | None = None,
    device: str = "cpu",
    log: bool = False,
    progress: Callable[[int], object] | None = None,
    abandon: threading.Event | None = None,
) -> Outcome:
    """Play one run per seed; `variants` says which of a policy's weight vectors controls each.

    `progress` is called, from any thread, with the number of runs that have just ended. Another
    thread may set `abandon` to end the call with `CancelledError`.
    """
    workers, total = worker_count(workers), len(seeds)
    if (size := total * (EPISODE.itemsize + 8 * task.shape.targets)) > limits.MAX_BATCH_BYTES:
        raise InputError(
            f"The results of {total:,} runs take {size >> 20:,} MiB. Use a study, or fewer runs."
        )
    outcome = Outcome(
        np.zeros(total, EPISODE),
        np.empty((total, task.shape.targets)),
        [np.empty(0)] * total if log else None,
    )
    policy = controller if isinstance(controller, Policy) else EXTERNAL
    variants = np.zeros(total, np.int64) if variants is None else variants
    if not np.all((variants >= 0) & (variants < len(policy.weights))):
        raise InputError(f"The policy has only {len(policy.weights)} variants.")
    if isinstance(controller, Policy):
        task = task.trimmed(policy.inputs, constant=policy.kind == "table" and not policy.inputs)
    run_bytes = bytes_per_run(task, policy, log)
    if one_of("device", device, ("cpu", "cuda")) == "cuda":
        from dacenv.envs import gpu

        capacity, workers, share = gpu.capacity(task, controller, run_bytes), 1, 1
        play = gpu.finish
    elif isinstance(controller, Policy):
        capacity, workers = _BLOCK_BYTES // run_bytes, workers if task.releases_gil else 1
        # Blocks shrink towards the end, so that uneven runs leave no thread waiting.
        share, play = 4 * workers if workers > 1 or progress else 1, _finish
    else:
        capacity, workers, share = min(_STEPPED_BYTES // run_bytes, _STEPPED_RUNS), 1, 1

        def play(batch: Batch, count: int, cancel: threading.Event) -> None:
            for _ in steps(batch, count, controller):
                pass

    capacity = max(1, min(capacity, total // share))
    blocks = iter(_blocks(total, capacity, share))

    def work(cancel: threading.Event) -> None:
        batch = Batch(task, capacity, policy, log)
        for block in blocks:
            if cancel.is_set():
                return
            count = block.stop - block.start
            batch.queue(slice(count), seeds[block])
            batch.episodes["variant"][:count] = variants[block]
            play(batch, count, cancel)
            outcome.collect(batch, block)
            if progress:
                progress(count)

    in_parallel(work, min(workers, total), abandon)
    return outcome


def _blocks(total: int, capacity: int, share: int) -> list[slice]:
    blocks, start = [], 0
    while start < total:
        size = max(1, min(capacity, (total - start) // share))
        blocks.append(slice(start, start + size))
        start += size
    return blocks


def _finish(batch: Batch, count: int, cancel: threading.Event) -> None:
    batch.drive(driver.FINISH, 0, count, cancel)


def steps(
    batch: Batch, count: int, controller: Policy | Actor
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Step the first `count` queued runs to their ends; yield those stepped and what they saw."""
    batch.drive(driver.RESET, 0, count)
    if not isinstance(controller, Policy):
        controller.start(count)
    while len(running := np.flatnonzero(batch.episodes["status"][:count] != FINISHED)):
        observations = batch.runs.observations[running].astype(np.float32)
        if not isinstance(controller, Policy):
            actions = controller.act(observations.copy(), running)
            batch.actions[running] = checked_actions(batch.task, actions, len(running))
        batch.drive(driver.STEP, 0, count)
        yield running, observations
