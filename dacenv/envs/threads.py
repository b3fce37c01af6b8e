"""A pool of threads for kernels, which release the GIL. Unlike OpenMP, it survives a fork."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

from dacenv import limits
from dacenv.errors import whole_number


def worker_count(workers: int | None) -> int:
    """`workers`, or by default the number of cores that this process may use."""
    if workers is not None:
        return whole_number("workers", workers, 1, limits.MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(limits.MAX_WORKERS, thread_name_prefix="dacenv")


class _Stop(threading.Event):
    """Also counts as set when an outer event is."""

    def __init__(self, outer: threading.Event | None) -> None:
        super().__init__()
        self.outer = outer

    def is_set(self) -> bool:
        return super().is_set() or (self.outer is not None and self.outer.is_set())


def in_parallel(
    work: Callable[[threading.Event], None], workers: int, abandon: threading.Event | None = None
) -> None:
    """Run `work` on this thread and workers - 1 others. After an error, its event says to stop."""
    stop = _Stop(abandon)

    def guarded() -> None:
        try:
            work(stop)
        except BaseException:
            stop.set()
            raise

    others = [_pool(os.getpid()).submit(guarded) for _ in range(workers - 1)]
    try:
        work(stop)
        for other in others:
            other.result()
    except BaseException:
        stop.set()
        for other in others:
            other.exception()
        raise
    if stop.is_set():
        raise CancelledError
