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
    fold,
    is_several,
    one_of,
    real_number,
    show,
    whole_number,
)
from dacenv.families.static.ladder import NO_TARGET, budget_set, ladder
from dacenv.families.static.progress import BEST, BEST_ROWS, PROBLEM, Goals, progress
from dacenv.notation import Duration
from dacenv.problems.fitness import unpacking_space
from dacenv.problems.lookup import combinations, is_called, spell_problems
from dacenv.problems.sets import part_named
from dacenv.problems.static import StaticProblem, compile_functions
from dacenv.problems.tallies import Tally, working_space
from dacenv.results.measures import FIXED_BUDGET, HITTING_TIMES, Measure
from dacenv.runtime.settings import Role, Setting
from dacenv.runtime.task import Shapes, Task, View

_DEFAULT_INTERVAL = Duration(10, times_n=True)
_TRIAL: dict[str, Any] = {"problem": "F1", "budget": 3000, "step_on": "interval", "interval": 150}
_REFERENCES = (
    *("best-static", "tuned-static", "tuned-static-auc", "one-shot-ert", "one-shot-auc"),
    *("(1+1)EA>0", "(1+1)fastGA", "(1+1)RLS-1", "(1+1)sweep", "one-fifth", "self-adaptive"),
    *("generalist", "agent", "random"),
)


class StaticTask(Task):
    n = Setting(None, Role.PROBLEM, "Bits per string; 100 by default.")
    instance = Setting(
        None, Role.PROBLEM, "The problem's instance, or a range such as 1-50; 1 by default."
    )
    part = Setting(None, Role.PROBLEM | Role.TERM, "Of an instance set: train, validation or test.")
    minimise = Setting(None, Role.PROBLEM, "true if your own function is minimised.")
    target = Setting(None, Role.GOAL, "The fitness at which a run ends; none to spend the budget.")
    targets = Setting(20, Role.GOAL, "How many targets the ladder has, or the targets themselves.")
    budget = Setting(None, Role.GOAL, "Evaluations per run.")
    budget_set = Setting("linear", Role.TERM, "What AUC averages over: linear, log, or budgets.")

    PROBLEMS = StaticProblem
    MEASURE = HITTING_TIMES
    REWARDS = ("auc", "auc_gap", "evaluations", "auc_upfront")

    @abc.abstractmethod
    def _members(self, runs: Runs, which: slice) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        """`population` in the engine's form: packed strings, and fitness that is maximised."""

    def _read_problems(self) -> None:
        if isinstance(self.target, str) and fold(self.target) == NO_TARGET:
            self.target = NO_TARGET
        final = None if self.target is NO_TARGET else self.target
        if final is None and is_several(self.targets):
            listed = as_list("targets", self.targets, limits.MAX_TARGETS)
            final = (min if self.minimise else max)(real_number("targets", z) for z in listed)
        self.part = self.part and part_named(self.part)
        self.problems = combinations(
            self.problem, self.n, self.instance, self.part, target=final, minimise=self.minimise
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
        self._check_goals([len(each.rungs) > 0 for each in ladders])
        size_indices = {n: index for index, n in enumerate(self.distinct_sizes)}
        rows = [
            {
                "budget": Duration.of("budget", self.budget or problem.budget).at(problem.n),
                "interval": self.interval.at(problem.n),
                "origin": foot,
                "top": top,
                "sign": problem.sign,
                "salt": problem.instance,
                "size_index": size_indices[problem.n],
            }
            for problem, (foot, _, top) in zip(self.problems, ladders, strict=True)
        ]
        with about("budget_set"):
            budgets = np.array(
                [budget_set(self.budget_set, row["budget"]) for row in rows], np.int64
            )
        problems, targets = (
            records(PROBLEM, rows),
            np.array([each.rungs for each in ladders], float),
        )
        self.ladders = targets * problems["sign"][:, None]
        goals = Goals(*compile_functions(self.problems), targets, budgets)
        return *self._shared_data(), problems, goals

    def _check_goals(self, has_target: list[bool]) -> None:
        if any(has_target) != all(has_target):
            one, other = (self.problems[has_target.index(each)].name for each in (True, False))
            raise InputError(
                f"{one} has a target and {other} has none, so their runs are measured differently. "
                'Run them apart, or all with target="none".',
                "problem",
            )
        if not has_target[0] and self.reward == "evaluations":
            raise InputError(
                "Without a target all runs take equally many evaluations, so that reward says "
                "nothing. Use auc, or give a target.",
                "reward",
            )

    @property
    def measure(self) -> Measure:
        return HITTING_TIMES if self.ladders.size else FIXED_BUDGET

    def _with_books(self, own: Shapes) -> Shapes:
        """The family's own arrays, and those that go with its `strings`."""
        rows, words = own["strings"][0]
        space = max(
            working_space(each.n, rows)
            if isinstance(each.formula.function, Tally)
            else unpacking_space(each.n) * bool(each.formula.address)
            for each in self.problems
        )
        return own | {
            "hitting_times": (self.ladders.shape[1:], np.int64),
            "scratch": ((space,), np.int64),
            "best_strings": ((len(BEST_ROWS), words), np.uint64),
        }

    def scales(self) -> NDArray[np.float64]:
        problems = self.data.problems
        both = np.column_stack([problems["origin"], problems["top"]]) * problems["sign"][:, None]
        return both[:, :0] if self.ladders.size else both

    def best_strings(self, runs: Runs, which: slice) -> NDArray[np.uint8]:
        strings, indices = runs.best_strings[which, BEST], runs.episodes["problem"][which]
        packed = strings.view(np.uint8)[:, : -(-self.distinct_sizes[-1] // 8)].copy()
        for index in np.unique(indices):
            if (each := self.problems[index]).permutation is not None or each.inverted is not None:
                own = np.packbits(each.unpacked(strings[indices == index]), -1, "little")
                packed[indices == index, : own.shape[1]] = own
        return packed

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | spell_problems(self.problems)
        return {key: each for key, each in settings.items() if key != "part" or each}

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
        return self._progress(0, fitness)

    def _progress(self, index: int, fitness: float) -> float:
        origin, top, sign = self.data.problems[["origin", "top", "sign"]][index].item()
        return float(progress.py_func(sign * fitness, origin, top, self.ladders.size > 0))  # type: ignore[attr-defined]

    def final_levels(self, episodes: NDArray[Any]) -> NDArray[np.float64]:
        """The progress at which each of these runs ended, from 0 to 1."""
        ends = episodes[["problem", "best_fitness"]].tolist()
        return np.array([max(self._progress(*each), 0) for each in ends])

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
        problem, target = self.problems[episode["problem"]], self.ladders[episode["problem"], -1:]
        return View(
            f"best {episode['best_fitness']:g}" + "".join(f" of {each:g}" for each in target),
            [f"{problem.sign * value:g}" for value in fitness],
            unpack(strings, problem.n),
        )

    def references(self) -> dict[str, dict[str, Any]]:
        return {name: {} for name in _REFERENCES}

    def evaluation_nanoseconds(self) -> float:
        functions = self.data.goals.functions
        return float(np.max(functions["cost"] + functions["tallied"] * functions["n"] / 2))

    def check_gpu(self) -> None:
        if self.data.goals.functions["address"].any():
            raise InputError("Only the built-in problems run on a GPU.")
