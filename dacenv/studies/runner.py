"""`run_study`: make the runs of a study file that its results folder lacks."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dacenv.cluster import Cluster
from dacenv.errors import one_of
from dacenv.evaluation.remote import run_on_worker
from dacenv.results.store import Store
from dacenv.runtime.threads import stopping_on, worker_count
from dacenv.studies.backlog import Backlog, GPUBacklog
from dacenv.studies.cells import PlannedCell
from dacenv.studies.jobs import Job, Piece, timed_run
from dacenv.studies.resuming import missing, open_for
from dacenv.studies.study_file import read_study

Progress = Callable[[int], object]

_JOBS_PER_WORKER = 3  # Enough in hand that no worker waits while a file is written.
_POLL_SECONDS = 0.25
_GPU_BATCHES = 16  # At once; they share the card's memory.


def run_study(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    device: str = "cpu",
    client: Any = None,
    progress: Progress | None = None,
) -> Path:
    """Run or resume a study, and return its results folder, by default `results/<file's stem>`.

    `client` is a Dask client to run on. `progress` is called with the number of runs just made.
    """
    cells = read_study(file)
    with open_for(results_folder(file, out), cells) as store:
        fill(store, cells, workers=workers, device=device, client=client, progress=progress)
    return store.folder


def results_folder(file: str | os.PathLike[str], out: str | os.PathLike[str] | None) -> Path:
    return Path("results", Path(file).stem) if out is None else Path(out)


def fill(
    store: Store,
    cells: Sequence[PlannedCell],
    *,
    workers: int | None = None,
    device: str = "cpu",
    client: Any = None,
    progress: Progress | None = None,
) -> None:
    """Make and store the runs of `cells` that `store` lacks."""
    threads, device = worker_count(workers), one_of("device", device, ("cpu", "cuda"))
    pieces = [Piece(cell, runs) for cell in cells for runs in missing(store, cell)]
    backlog = Backlog if device == "cpu" else GPUBacklog
    if client is not None:
        with _on_cluster(client, workers=workers or 1, device=device) as remote:
            work_off(backlog(pieces), remote, store, progress)
        return
    if device == "cuda":
        threads = min(threads, _GPU_BATCHES)
    # Users' Python code gets one thread: more would gain nothing, and it may not be thread-safe.
    # It goes first, since it is the likeliest to fail.
    for threaded, count in ((False, 1), (True, threads)):
        with _on_threads(count, workers=1, device=device) as local:
            own = backlog(piece for piece in pieces if piece.cell.threaded == threaded)
            work_off(own, local, store, progress)


class Workers(NamedTuple):
    size: Callable[[], int]
    start: Callable[[Job], Future[Any]]


@contextlib.contextmanager
def _on_threads(count: int, **how: Any) -> Iterator[Workers]:
    pool, stop = ThreadPoolExecutor(count, "dacenv-study"), threading.Event()

    def run(job: Job) -> Any:
        with stopping_on(stop):
            return timed_run(**job.arguments(), **how)

    try:
        yield Workers(lambda: count, lambda job: pool.submit(run, job))
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _on_cluster(client: Any, **how: Any) -> Iterator[Workers]:
    """All that a job needs travels with it, so workers need no shared disk."""

    def start(job: Job) -> Future[Any]:
        arguments = job.arguments()
        whole = arguments.pop("evaluation")
        light = replace(whole, acting=cluster.shared(whole.acting))
        return cluster.submit(run_on_worker, light, **arguments, **how)

    with contextlib.closing(Cluster(client)) as cluster:
        yield Workers(cluster.threads, start)


def work_off(backlog: Backlog, workers: Workers, store: Store, progress: Progress | None) -> None:
    running, finished = dict[Any, Job](), queue.SimpleQueue[Any]()
    while backlog.runs or running:
        count = workers.size()
        while backlog.runs and len(running) < _JOBS_PER_WORKER * count:
            future = workers.start(job := backlog.take(count))
            running[future] = job
            future.add_done_callback(finished.put)
        with contextlib.suppress(queue.Empty):
            future = finished.get(timeout=_POLL_SECONDS)
            whole, seconds = future.result()
            _keep(running.pop(future), whole, seconds, store, progress)
        store.write_if_due()


def _keep(job: Job, whole: Any, seconds: float, store: Store, progress: Progress | None) -> None:
    for piece, result in zip(job.pieces, job.results(whole), strict=True):
        piece.pace.runs += len(result)
        piece.pace.seconds += seconds
        store.add(result, piece.runs.start)
        store.write_if_due()
    if progress:
        progress(len(whole))
