"""Jobs: the runs that one call of the engine makes for a study."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.evaluation.evaluation import Evaluation
from dacenv.results.result import Result
from dacenv.runtime import policies
from dacenv.studies.cells import PlannedCell


@dataclass(slots=True)
class Pace:
    """What the finished jobs of a cell have shown."""

    runs: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Piece:
    cell: PlannedCell
    runs: range
    pace: Pace = field(default_factory=Pace)


@dataclass(frozen=True)
class Job:
    """One piece of a cell, or pieces of several static GAs that share all other settings."""

    pieces: list[Piece]

    def arguments(self) -> dict[str, Any]:
        """The keywords of `timed_run`."""
        first = self.pieces[0].cell
        seeds = np.concatenate([piece.cell.seeds(piece.runs) for piece in self.pieces])
        shared = {"seeds": seeds, "log_improvements": first.log}
        if len(self.pieces) == 1:
            return shared | {"evaluation": first.evaluation()}
        # A constant action is exactly the static GA, so each GA becomes an action of one portfolio.
        portfolio = [piece.cell.keywords["portfolio"][0] for piece in self.pieces]
        task = first.kind(**first.keywords | {"portfolio": portfolio})
        actions = [policies.constant(action) for action in range(len(portfolio))]
        policy = replace(actions[0], weights=np.concatenate([each.weights for each in actions]))
        variants = np.repeat(range(len(portfolio)), [len(piece.runs) for piece in self.pieces])
        return shared | {"evaluation": Evaluation("", task, policy), "variants": variants}

    def results(self, whole: Result) -> list[Result]:
        """Each piece's share of the job's result."""
        if len(self.pieces) == 1:
            return [whole]
        found, start = [], 0
        for piece in self.pieces:
            own = whole.part(slice(start, start := start + len(piece.runs)))
            settings = whole.settings | {"portfolio": [piece.cell.keywords["portfolio"][0].name]}
            found.append(replace(own, controller=piece.cell.identity.controller, settings=settings))
        return found


def timed_run(evaluation: Evaluation, seeds: NDArray[np.int64], **how: Any) -> tuple[Result, float]:
    began = time.perf_counter()
    return evaluation.run(seeds, **how), time.perf_counter() - began
