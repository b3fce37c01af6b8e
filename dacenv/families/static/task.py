"""The settings and constant data of any family on static problems."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.engine.bits import unpack
from dacenv.engine.compiler import records
from dacenv.engine.driver import Runs
from dacenv.errors import (
    InputError,
    NotApplicableError,
    about,
    as_list,
    check_keywords,
    is_several,
    one_of,
    real_number,
    show,
    whole_number,
)
from dacenv.families.static.ladder import budget_set, ladder
from dacenv.families.static.observations import progress
from dacenv.families.static.progress import PROBLEM, Goals
from dacenv.notation import Duration
from dacenv.problems.lookup import combinations, is_called, spell_problems
from dacenv.problems.static import StaticProblem, compile_functions
from dacenv.results.measures import HITTING_TIMES
from dacenv.runtime.settings import Role, Setting
from dacenv.runtime.task import Shapes, Task, View

_DEFAULT_INTERVAL = Duration(10, times_n=True)
_TRIAL: dict[str, Any] = {"problem": "F1", "budget": 3000, "step_on": "interval", "interval": 150}
_REFERENCES = (
    *("best-static", "tuned-static", "tuned-static-auc", "one-shot-ert", "one-shot-auc"),
    *("(1+1)EA>0", "(1+1)fastGA", "(1+1)RLS-1", "one-fifth", "self-adaptive", "agent", "random"),
)


class StaticTask(Task):
    n = Setting(None, Role.PROBLEM, "Bits per string; 100 by default.")
    instance = Setting(None, Role.PROBLEM, "The problem's instance; 1 by default.")
    minimise = Setting(None, Role.PROBLEM, "true if your own function is minimised.")
    target = Setting(None, Role.GOAL, "The fitness at which a run ends.")
    targets = Setting(20, Role.GOAL, "How many targets the ladder has, or the targets themselves.")
    budget = Setting(None, Role.GOAL, "Evaluations per run.")
    budget_set = Setting("linear", Role.TERM, "What AUC averages over: linear, log, or budgets.")

    PROBLEMS = StaticProblem
    MEASURE = HITTING_TIMES
    REWARDS = ("auc", "auc_gap", "evaluations")

    @abc.abstractmethod
    def _members(self, runs: Runs, which: slice) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        """`population` in the engine's form: packed strings, and fitness that is maximised."""

    def _read_problems(self) -> None:
        final = self.target
        if final is None and is_several(self.targets):
            listed = as_list("targets", self.targets, limits.MAX_TARGETS)
            final = (min if self.minimise else max)(real_number("targets", z) for z in listed)
        self.problems = combinations(
            self.problem, self.n, self.instance, target=final, minimise=self.minimise
        )
        self.distinct_sizes = sorted({problem.n for problem in self.problems})
        self.step_on = self.step_on or "improvement"
        self.interval = self.interval or _DEFAULT_INTERVAL
        if isinstance(self.budget, str | Duration):
            self.budget = Duration.of("budget", self.budget)
        elif self.budget is not None:
            self.budget = whole_number("budget", self.budget, 1, limits.MAX_BUDGET)
        if not is_several(self.budget_set):
            self.budget_set = one_of("budget_set", self.budget_set, ("linear", "log"))

    def _static_data(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], Goals]:
        """The `rules`, `observed`, `problems` and `goals` of `data`."""
        with about("target", "targets"):
            ladders = [ladder(each, self.target, self.targets) for each in self.problems]
        size_indices = {n: index for index, n in enumerate(self.distinct_sizes)}
        rows = [
            {
                "budget": Duration.of("budget", self.budget or problem.budget).at(problem.n),
                "interval": self.interval.at(problem.n),
                "origin": origin,
                "sign": problem.sign,
                "salt": problem.instance,
                "size_index": size_indices[problem.n],
            }
            for problem, (origin, _) in zip(self.problems, ladders, strict=True)
        ]
        with about("budget_set"):
            budgets = np.array(
                [budget_set(self.budget_set, row["budget"]) for row in rows], np.int64
            )
        problems, targets = records(PROBLEM, rows), np.array([rungs for _, rungs in ladders], float)
        self.ladders = targets * problems["sign"][:, None]
        goals = Goals(*compile_functions(self.problems), targets, budgets)
        return *self._shared_data(), problems, goals

    def _shapes(self) -> Shapes:
        unpacked = max(problem.n * bool(problem.formula.address) for problem in self.problems)
        return {
            "hitting_times": (self.ladders.shape[1:], np.int64),
            "scratch": ((unpacked,), np.int64),
        }

    def settings(self) -> dict[str, Any]:
        return super().settings() | spell_problems(self.problems)

    def trial(self) -> Task:
        plain = {key: own.default for key, own in StaticTask.SETTINGS.items()}
        own: dict[str, Any] = {"n": self.distinct_sizes[0], "observations": self.observations}
        return self.changed(**plain | _TRIAL | own)

    def progress_at(self, fitness: float) -> float:
        """The observation `best_fitness` at this fitness of the first problem."""
        if len(self.problems) > 1 and (self.target is not None or is_several(self.targets)):
            raise NotApplicableError(
                "A given target means another level of progress on each instance. "
                "Give one instance, or keep the default target."
            )
        origin, target = self.data.problems["origin"][0], self.data.goals.targets[0, -1]
        return float(progress.py_func(self.problems[0].sign * fitness, origin, target))  # type: ignore[attr-defined]

    def matching(self, options: Mapping[str, Any]) -> list[int]:
        check_keywords("reset's options", options, ("problem", "n", "instance"))
        for key, given in options.items():
            if is_several(given):
                raise InputError(f"reset's options pick one {key}, not {show(given)}.")
        found = [
            index
            for index, problem in enumerate(self.problems)
            if all(
                is_called(problem, given) if key == "problem" else getattr(problem, key) == given
                for key, given in options.items()
            )
        ]
        if not found:
            held = spell_problems(self.problems)
            raise InputError(
                f"The options {show(options)} match no problem of this env: {show(held)}."
            )
        return found

    def population(self, runs: Runs, which: slice) -> NDArray[np.uint8]:
        (strings, fitness), indices = self._members(runs, which), runs.episodes["problem"][which]
        bits = np.zeros((*fitness.shape, self.sizes[indices].max()), np.uint8)
        for index in np.unique(indices):
            own, problem = indices == index, self.problems[index]
            bits[own, :, : problem.n] = problem.unpacked(strings[own])
        bits[np.isnan(fitness)] = 0
        return bits

    def fitness(self, runs: Runs, which: slice) -> NDArray[np.float64]:
        signs = self.data.problems["sign"][runs.episodes["problem"][which], None]
        return self._members(runs, which)[1] * signs

    def view(self, runs: Runs, i: int) -> View:
        (strings,), (fitness,) = self._members(runs, slice(i, i + 1))
        episode = runs.episodes[i]
        problem, target = self.problems[episode["problem"]], self.ladders[episode["problem"], -1]
        return View(
            f"best {episode['best_fitness']:g} of {target:g}",
            [f"{problem.sign * value:g}" for value in fitness],
            unpack(strings, problem.n),
        )

    def references(self) -> dict[str, dict[str, Any]]:
        return {name: {} for name in _REFERENCES}

    def evaluation_nanoseconds(self) -> float:
        return float(self.data.goals.functions["cost"].max())

    def check_gpu(self) -> None:
        if self.data.goals.functions["address"].any():
            raise InputError("Only the built-in problems run on a GPU.")
