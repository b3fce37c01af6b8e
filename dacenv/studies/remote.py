"""Runs on a Dask cluster. All that a job needs travels with it, so workers need no shared disk."""

import functools
import itertools
import queue
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.analysis.result import Result
from dacenv.cluster import outcome, submit, thread_count
from dacenv.studies.crews import Fetch
from dacenv.studies.evaluation import Evaluation
from dacenv.studies.jobs import PER_RUN, Job, timed_run

_CENSUS_SECONDS = 2
_TASKS_PER_THREAD = 4
_RUNS_PER_TASK = 100_000


class Cluster:
    """The workers behind a Dask client, as the crew of a study."""

    def __init__(self, client: Any, **how: Any) -> None:
        self.finished: queue.SimpleQueue[tuple[Job, Fetch]] = queue.SimpleQueue()
        self._client, self._how = client, how
        self._futures: set[Any] = set()
        self._size, self._counted = thread_count(client), time.monotonic()

    def size(self) -> int:
        if time.monotonic() - self._counted > _CENSUS_SECONDS:  # Workers come and go.
            self._size, self._counted = thread_count(self._client), time.monotonic()
        return self._size

    def start(self, job: Job) -> None:
        future = submit(self._client, timed_run, **job.arguments(), **self._how)
        self._futures.add(future)
        future.add_done_callback(
            lambda ended: self.finished.put((job, functools.partial(self._fetch, ended)))
        )

    def _fetch(self, future: Any) -> tuple[Result, float]:
        self._futures.discard(future)
        return outcome(future)

    def close(self) -> None:
        for future in self._futures:
            future.release()


def run_remotely(
    evaluation: Evaluation,
    seeds: NDArray[np.int64],
    client: Any,
    *,
    workers: int | None = None,
    progress: Callable[[int], object] | None = None,
    **how: Any,
) -> Result:
    """What `evaluation.run` gives, made on a cluster. `workers` is the threads of one task."""
    tasks = max(_TASKS_PER_THREAD * thread_count(client), len(seeds) // _RUNS_PER_TASK)
    futures = [
        submit(client, timed_run, evaluation, share, workers=workers or 1, **how)
        for share in np.array_split(seeds, min(tasks, len(seeds)))
    ]
    results = []
    try:
        for future in futures:
            results.append(outcome(future)[0])
            if progress:
                progress(len(results[-1]))
    finally:
        for future in futures:
            future.release()
    return replace(_joined(results), settings=evaluation.task.settings())


def _joined(results: list[Result]) -> Result:
    columns: dict[str, Any] = {}
    for key in PER_RUN:
        shares = [getattr(each, key) for each in results]
        if isinstance(shares[0], list):
            columns[key] = list(itertools.chain.from_iterable(shares))
        elif shares[0] is not None:
            columns[key] = np.concatenate(shares)
    return replace(results[0], **columns)
