"""One evaluation, spread over a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.cluster import outcome, submit, thread_count
from dacenv.results.result import Result

_TASKS_PER_THREAD = 4
_RUNS_PER_TASK = 100_000


def run_remotely(
    evaluation: Any,
    seeds: NDArray[np.int64],
    client: Any,
    *,
    workers: int | None = None,
    progress: Callable[[int], object] | None = None,
    **how: Any,
) -> Result:
    """What `evaluation.run` gives. `workers` is the threads of one task."""
    tasks = max(_TASKS_PER_THREAD * thread_count(client), len(seeds) // _RUNS_PER_TASK)
    futures = [
        submit(client, evaluation.run, share, workers=workers or 1, **how)
        for share in np.array_split(seeds, min(tasks, len(seeds)))
    ]
    results = []
    try:
        for future in futures:
            results.append(outcome(future))
            if progress:
                progress(len(results[-1]))
    finally:
        for future in futures:
            future.release()
    return replace(Result.joined(results), settings=evaluation.task.settings())
