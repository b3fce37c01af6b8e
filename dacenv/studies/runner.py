"""`run_study`: make the runs of a study file that its results folder lacks."""

import contextlib
import os
import queue
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dacenv.envs.threads import worker_count
from dacenv.errors import one_of
from dacenv.studies.backlog import Backlog, GPUBacklog
from dacenv.studies.cells import Cell
from dacenv.studies.crews import Crew, Threads
from dacenv.studies.jobs import Piece
from dacenv.studies.remote import Cluster
from dacenv.studies.store import Store, open_store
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
    with open_store(results_folder(file, out), cells) as store:
        fill(store, cells, workers=workers, device=device, client=client, progress=progress)
    return store.folder


def results_folder(file: str | os.PathLike[str], out: str | os.PathLike[str] | None) -> Path:
    return Path("results", Path(file).stem) if out is None else Path(out)


def fill(
    store: Store,
    cells: Sequence[Cell],
    *,
    workers: int | None = None,
    device: str = "cpu",
    client: Any = None,
    progress: Progress | None = None,
) -> None:
    """Make and store the runs of `cells` that `store` lacks."""
    threads, device = worker_count(workers), one_of("device", device, ("cpu", "cuda"))
    pieces = [Piece(cell, runs) for cell in cells for runs in store.missing(cell)]
    backlog = Backlog if device == "cpu" else GPUBacklog
    if client is not None:
        crew = Cluster(client, workers=workers or 1, device=device)
        work_off(backlog(pieces), crew, store, progress)
        return
    if device == "cuda":
        threads = min(threads, _GPU_BATCHES)
    # Users' Python code gets one thread: more would gain nothing, and it may not be thread-safe.
    # It goes first, since it is the likeliest to fail.
    for threaded, count in ((False, 1), (True, threads)):
        own = backlog(piece for piece in pieces if piece.cell.threaded == threaded)
        work_off(own, Threads(count, workers=1, device=device), store, progress)


def work_off(backlog: Backlog, crew: Crew, store: Store, progress: Progress | None) -> None:
    running = 0
    with contextlib.closing(crew):
        while backlog.runs or running:
            size = crew.size()
            while backlog.runs and running < _JOBS_PER_WORKER * size:
                crew.start(backlog.take(size))
                running += 1
            try:
                job, fetch = crew.finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                store.write_if_due()
                continue
            whole, seconds = fetch()
            running -= 1
            for piece, result in zip(job.pieces, job.results(whole), strict=True):
                piece.pace.runs += len(result)
                piece.pace.seconds += seconds
                store.add(piece.cell, piece.runs, result)
                store.write_if_due()
            if progress:
                progress(len(whole))
