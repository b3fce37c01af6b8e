"""A cell of a study: some runs of one controller under one set of settings."""

import copy
import json
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.envs.policies import Policy
from dacenv.envs.rollout import Actor
from dacenv.envs.seeds import check_seed, derive_seeds
from dacenv.envs.task import Task
from dacenv.errors import InputError, flag, fold, whole_number
from dacenv.studies.evaluation import Evaluation
from dacenv.studies.fingerprints import fingerprint, first_fingerprint

Problem = tuple[str, int, int]  # Name, n and instance.

_ROW_BYTES, _LOGGED_BYTES = 1000, 16
_STEPPED_NANOSECONDS = 1000  # A guess at an evaluation under a controller in Python.


class Identity(NamedTuple):
    """All that decides a cell's rows. Rows may share a folder only where their identities agree."""

    controller: str
    # Per problem, as JSON: what every controller on it must share for the measures to compare.
    terms: tuple[tuple[Problem, str], ...]
    definition: str  # As JSON: what all runs of this controller on these problems must share.

    @property
    def key(self) -> tuple[str, Problem]:
        return self.controller, self.terms[0][0]


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """It keeps an evaluation's keywords and not the engine's tables, so that many fit in memory."""

    identity: Identity
    runs: int
    seed: int
    log: bool
    kind: type[Task]
    keywords: dict[str, Any]
    acting: Policy | Actor
    threaded: bool  # No Python runs during its runs.
    longest_seconds: float  # A guess at a run that spends its whole budget.
    row_bytes: int

    @classmethod
    def of(cls, evaluation: Evaluation, runs: int, seed: int, log: bool | None = None) -> "Cell":
        """Improvements are logged where that is possible, unless `log` says otherwise."""
        task, acting, seed = evaluation.task, evaluation.acting, check_seed(seed)
        log = not task.DYNAMIC if log is None else flag("log_improvements", log)
        if log and task.DYNAMIC:
            raise InputError("log_improvements does not apply to DSM, whose fitness moves.")
        compiled = isinstance(acting, Policy)
        nanoseconds = max(
            20 + problem.n / 64 if task.DYNAMIC else 20 + problem.formula.cost
            for problem in task.problems
        )
        nanoseconds += _STEPPED_NANOSECONDS * (not compiled)
        return cls(
            _identity(evaluation, seed, log),
            whole_number("runs", runs, 1, limits.MAX_RUNS),
            seed,
            log,
            type(task),
            task.resolved_keywords(),
            acting,
            compiled and task.releases_gil,
            1e-9 * nanoseconds * int(task.data.problems["budget"].max()),
            _ROW_BYTES + 16 * task.shape.targets + log * _LOGGED_BYTES * int(task.sizes.max()),
        )

    @property
    def compiled(self) -> bool:
        return isinstance(self.acting, Policy)

    def evaluation(self) -> Evaluation:
        acting = self.acting if self.compiled else copy.copy(self.acting)  # An actor has state.
        return Evaluation(self.identity.controller, self.kind(**self.keywords), acting)

    def seeds(self, runs: range) -> NDArray[np.int64]:
        """The seeds that `evaluate` gives these runs."""
        return derive_seeds(self.seed, "evaluation", len(runs), runs.start)


def _identity(evaluation: Evaluation, seed: int, log: bool) -> Identity:
    task, settings = evaluation.task, evaluation.task.settings()
    if isinstance(settings.get("budget_set"), str):
        settings["budget_set"] = fold(settings["budget_set"])
    problems = [(each.name, int(each.n), int(each.instance)) for each in task.problems]
    shared = {key: settings.get(key) for key in ("budget_set", "stop_on_miss")}
    terms = [
        shared
        | {
            "budget": int(budget),
            "targets": [f"{target:.12g}" for target in ladder.tolist()],
            "fitness function": first_fingerprint(getattr(problem, "function", None)),
        }
        for problem, budget, ladder in zip(
            task.problems, task.data.problems["budget"], task.ladders, strict=True
        )
    ]
    definition = {key: settings[key] for key in settings.keys() - {"problem", "n", "instance"}} | {
        "env": task.env_id(),
        "seed": seed,
        "log_improvements": log,
        "problems drawn from": fingerprint(problems) if len(problems) > 1 else None,
        "controller content": fingerprint(evaluation.acting),
    }
    return Identity(
        evaluation.name, tuple(zip(problems, map(_json, terms), strict=True)), _json(definition)
    )


def _json(values: dict[str, Any]) -> str:
    """Unset values are left out, so that a later release can add settings."""
    given = {key: value for key, value in values.items() if value is not None}
    return sys.intern(json.dumps(given, sort_keys=True))
