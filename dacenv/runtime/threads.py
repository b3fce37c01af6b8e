"""A pool of threads for kernels, which release the GIL. Unlike OpenMP, it survives a fork."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor

from dacenv import limits
from dacenv.errors import whole_number


class _Signals(threading.local):
    stops: tuple[threading.Event, ...] = ()


_signals = _Signals()


def worker_count(workers: int | None) -> int:
    """`workers`, or by default the number of cores that this process may use."""
    if workers is not None:
        return whole_number("workers", workers, 1, limits.MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def stopping_on(*events: threading.Event) -> Iterator[None]:
    """Within this, `check_stop` on this thread raises once one of the events is set."""
    before, _signals.stops = _signals.stops, events
    try:
        yield
    finally:
        _signals.stops = before


def check_stop() -> None:
    """Long work calls this now and then, since only the main thread hears Ctrl-C."""
    for event in _signals.stops:
        if event.is_set():
            raise CancelledError


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(limits.MAX_WORKERS, thread_name_prefix="dacenv")


def in_parallel(work: Callable[[], None], workers: int) -> None:
    """Run `work` on this thread and workers - 1 others. The first error stops them all."""
    failed, outer, errors = threading.Event(), _signals.stops, list[BaseException]()

    def guarded() -> None:
        try:
            with stopping_on(failed, *outer):
                work()
        except BaseException as error:
            errors.append(error)
            failed.set()

    others = [_pool(os.getpid()).submit(guarded) for _ in range(workers - 1)]
    try:
        guarded()
        for other in others:
            other.result()
    finally:
        failed.set()
        for other in others:
            other.exception()
    if errors:
        raise errors[0]
