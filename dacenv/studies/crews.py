"""Who carries out a study's jobs: threads here, or in `remote` the workers of a cluster."""

import functools
import queue
import threading
from collections.abc import Callable
from typing import Any, Protocol

from dacenv.analysis.result import Result
from dacenv.studies.jobs import Job, timed_run

Fetch = Callable[[], tuple[Result, float]]  # Gives a job's result and seconds, or raises its error.


class Crew(Protocol):
    finished: queue.SimpleQueue[tuple[Job, Fetch]]

    def size(self) -> int:
        """How many jobs can run at once."""

    def start(self, job: Job) -> None: ...

    def close(self) -> None:
        """Drop the jobs that have not ended, without waiting."""


class Threads:
    """Threads of this process. They are daemons, so that Ctrl-C need not wait for a long run."""

    def __init__(self, count: int, **how: Any) -> None:
        self.finished: queue.SimpleQueue[tuple[Job, Fetch]] = queue.SimpleQueue()
        self._waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._count, self._how, self._closed = count, how, threading.Event()
        for _ in range(count):
            threading.Thread(target=self._work, name="dacenv-study", daemon=True).start()

    def size(self) -> int:
        return self._count

    def start(self, job: Job) -> None:
        self._waiting.put(job)

    def close(self) -> None:
        self._closed.set()
        for _ in range(self._count):
            self._waiting.put(None)

    def _work(self) -> None:
        while (job := self._waiting.get()) and not self._closed.is_set():
            outcome: tuple[Result, float] | BaseException
            try:
                outcome = timed_run(**job.arguments(), **self._how, abandon=self._closed)
            except BaseException as error:
                outcome = error
            self.finished.put((job, functools.partial(_unwrap, outcome)))


def _unwrap(outcome: tuple[Result, float] | BaseException) -> tuple[Result, float]:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
