"""Cutting the missing runs of a study into jobs of about a second, so that all workers end together."""

import random
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dacenv.analysis.result import Result
from dacenv.studies.cells import Cell
from dacenv.studies.evaluation import Evaluation

_JOB_SECONDS = 1.0
_JOB_BYTES = 2**23
_GROWTH = 8  # A few short runs say little about the next, so jobs grow by steps.
_STEPPED_RUNS = 64  # A controller in Python pays per step, however few runs take it.


@dataclass(slots=True)
class _Pace:
    """What a cell's finished jobs have shown."""

    runs: int = 0
    seconds: float = 0.0


class Job(NamedTuple):
    cell: Cell
    runs: range
    pace: _Pace

    def took(self, seconds: float) -> None:
        self.pace.runs += len(self.runs)
        self.pace.seconds += seconds


class Backlog:
    def __init__(self, missing: Iterable[tuple[Cell, range]]) -> None:
        whole = [Job(cell, runs, _Pace()) for cell, runs in missing]
        # Cheap and dear cells are mingled, so that the speed so far predicts the time left.
        random.Random(0).shuffle(whole)
        self._waiting = deque(whole)
        self.runs = sum(len(job.runs) for job in whole)

    def take(self, workers: int) -> Job:
        job = self._waiting.popleft()
        size = min(self._affordable(job), -(-self.runs // workers))
        if size < len(job.runs):
            self._waiting.appendleft(job._replace(runs=job.runs[size:]))
            job = job._replace(runs=job.runs[:size])
        self.runs -= len(job.runs)
        return job

    @staticmethod
    def _affordable(job: Job) -> int:
        cell, pace = job.cell, job.pace
        size = _JOB_SECONDS / cell.longest_seconds
        if pace.runs:
            by_pace = _JOB_SECONDS * pace.runs / max(pace.seconds, 1e-9)
            size = min(by_pace, max(size, _GROWTH * pace.runs))
        size = max(size, 1 if cell.compiled else _STEPPED_RUNS)
        return max(1, int(min(size, _JOB_BYTES / cell.row_bytes)))


def timed_run(evaluation: Evaluation, seeds: NDArray[np.int64], **how: Any) -> tuple[Result, float]:
    began = time.perf_counter()
    return evaluation.run(seeds, **how), time.perf_counter() - began
