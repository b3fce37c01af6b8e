"""The GA environments."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dacenv import limits
from dacenv.algorithms import GA, PORTFOLIO, SelfAdaptiveEA, StaticEA, parse_algorithm
from dacenv.engine import episode
from dacenv.engine.fitness import FOREIGN
from dacenv.engine.ga import layout
from dacenv.engine.ga.observation import FEATURES, progress
from dacenv.envs import levels
from dacenv.envs.ladder import budget_set, ladder
from dacenv.envs.task import RunShape, Task, records
from dacenv.errors import InputError, check_keywords, fold, show, whole_number
from dacenv.notation import Duration, Rate
from dacenv.problems.lookup import as_list, is_several, static_problems
from dacenv.problems.pbo import PBO_NUMBERS, PBOProblem
from dacenv.problems.static import StaticProblem, compile_functions

_DEFAULT_INTERVAL = Duration(10, times_n=True)
_MAX_EXPONENTS = 100


def _agrees(problem: StaticProblem, key: str, given: Any) -> bool:
    if is_several(given):
        raise InputError(f"reset's options pick one {key}, not {show(given)}.")
    if key != "problem":
        return bool(getattr(problem, key) == given)
    if isinstance(problem, PBOProblem):
        return given == problem or PBO_NUMBERS.get(fold(str(given))) == problem.number
    return given in (problem, problem.name, getattr(problem, "function", problem))


@dataclass(kw_only=True, eq=False)
class GATask(Task):
    problem: Any = "F2"
    n: Any = None
    instance: Any = None
    minimise: bool | None = None
    target: float | None = None
    targets: Any = 20
    budget: Any = None
    budget_set: Any = "linear"

    FEATURES = FEATURES
    DYNAMIC = False

    @abc.abstractmethod
    def _define_actions(self) -> int:
        """Check the subclass's settings, set `choices`, and return how the engine reads actions."""

    @abc.abstractmethod
    def _configs(self, n: int) -> list[dict[str, Any]]: ...

    def _build(self) -> None:
        final = self.target
        if final is None and is_several(self.targets):
            final = as_list("targets", self.targets, limits.MAX_TARGETS)[-1]
        self.problems = problems = static_problems(
            self.problem, self.n, self.instance, final, self.minimise
        )
        self.interval = self.interval or _DEFAULT_INTERVAL
        if isinstance(self.budget, str | Duration):
            self.budget = Duration.of("budget", self.budget)
        elif self.budget is not None:
            self.budget = whole_number("budget", self.budget, 1, limits.MAX_BUDGET)
        rules = self._rules(self._define_actions())
        sizes = {n: index for index, n in enumerate(sorted({problem.n for problem in problems}))}
        self._check_config_count(len(sizes) * max(self.choices))
        configs, power_laws = self._compile_configs(list(sizes))
        origins, rungs = zip(
            *(ladder(each, self.target, self.targets) for each in problems), strict=True
        )
        rows = [
            {
                "budget": Duration.of("budget", self.budget or problem.budget).at(problem.n),
                "interval": self.interval.at(problem.n),
                "origin": origin,
                "sign": problem.sign,
                "salt": problem.instance,
                "size_index": sizes[problem.n],
            }
            for problem, origin in zip(problems, origins, strict=True)
        ]
        self.data = layout.GAData(
            rules,
            records(layout.PROBLEM, rows),
            *compile_functions(problems),
            targets=np.array(rungs, np.float64),
            budget_sets=np.array(
                [budget_set(self.budget_set, row["budget"]) for row in rows], np.int64
            ),
            configs=configs,
            power_laws=power_laws,
            features=self._features(),
        )
        self.ladders = self.data.targets * self.data.problems["sign"][:, None]
        unpacked = max(problem.n * (problem.formula.kind == FOREIGN) for problem in problems)
        mu, lam = int(configs["mu"].max()), int(configs["lam"].max())
        self.shape = RunShape(
            state=layout.STATE,
            config=layout.CONFIG,
            mu=mu,
            lam=lam,
            bits=max(sizes),
            spare_rows=0,
            targets=len(rungs[0]),
            scratch=np.dtype(np.int64),
            scratch_length=unpacked,
        )

    def _compile_configs(self, sizes: list[int]) -> tuple[Any, Any]:
        """The configurations at each size, and a table per exponent of fast mutation."""
        exponents: dict[float, int] = {}
        tables = []
        for n in sizes:
            configs = self._configs(n)
            for config in configs:
                config["power_law"] = exponents.setdefault(config["beta"], len(exponents))
            tables.append(records(layout.CONFIG, configs))
        if len(exponents) > _MAX_EXPONENTS:
            raise InputError(f"A portfolio may hold {_MAX_EXPONENTS} different values of beta.")
        weights = np.zeros((len(exponents), max(1, max(sizes) // 2) + 1))
        weights[:, 1:] = np.arange(1.0, weights.shape[1]) ** -np.array(list(exponents))[:, None]
        return np.stack(tables, dtype=layout.CONFIG), weights.cumsum(axis=1)

    @property
    def shares_given_target(self) -> bool:
        return len(self.problems) > 1 and (self.target is not None or is_several(self.targets))

    def progress_at(self, fitness: float) -> float:
        """The observation `best_fitness` at this fitness of the first problem."""
        if self.shares_given_target:
            raise InputError(
                "A given target means another level of progress on each instance. "
                "Give one instance, or keep the default target."
            )
        origin, target = self.data.problems["origin"][0], self.data.targets[0, -1]
        return float(progress.py_func(self.problems[0].sign * fitness, origin, target))  # type: ignore[attr-defined]

    def matching(self, options: Mapping[str, Any]) -> list[int]:
        check_keywords("reset's options", options, ("problem", "n", "instance"))
        found = [
            index
            for index, problem in enumerate(self.problems)
            if all(_agrees(problem, key, value) for key, value in options.items())
        ]
        if not found:
            held = {key: self.settings()[key] for key in ("problem", "n", "instance")}
            raise InputError(
                f"The options {show(options)} match no problem of this env: {show(held)}."
            )
        return found


@dataclass(kw_only=True, eq=False)
class GASwitch(GATask):
    """Each action is a member of `portfolio`: GAs or their names, by default the thesis's 80."""

    portfolio: Any = None

    def _define_actions(self) -> int:
        given = PORTFOLIO if self.portfolio is None else self.portfolio
        self.portfolio = [
            parse_algorithm(each) for each in as_list("portfolio", given, limits.MAX_PORTFOLIO)
        ]
        for member in self.portfolio:
            if isinstance(member, StaticEA):
                raise InputError(
                    f"{member.name} tracks DSM. On static problems use a GA such as (1+1)EA>0."
                )
            if isinstance(member, SelfAdaptiveEA) and len(self.portfolio) > 1:
                raise InputError("The self-adaptive EA cannot share a population with GAs.")
        self.choices = (len(self.portfolio),)
        return episode.PICK_CONFIG

    def _configs(self, n: int) -> list[dict[str, Any]]:
        return [member.ga_config(n) for member in self.portfolio]


@dataclass(kw_only=True, eq=False)
class LeadingOnesRLS(GASwitch):
    """Each action is how many bits RLS flips: one of `strengths`, by default 1, 2, 4, … up to n."""

    strengths: Any = None

    # Under RLS these are constant, or repeat another.
    HIDDEN = (
        *("worst_fitness", "since_restart", "mu", "lam", "mutation"),
        *("crossover", "p_crossover", "growth", "patience"),
    )

    def _define_actions(self) -> int:
        if any(problem.name != "F2" for problem in self.problems):
            raise InputError("LeadingOnesRLS runs only F2. For other problems use GASwitch.")
        if self.portfolio is None:
            n = min(problem.n for problem in self.problems)
            powers = [2**power for power in range(n.bit_length())]
            strengths = powers if self.strengths is None else self.strengths
            self.portfolio = [
                GA(mutation="exact", flips=k) for k in as_list("strengths", strengths)
            ]
        actions = super()._define_actions()
        flips = [getattr(member, "flips", 1) for member in self.portfolio]
        if self.portfolio != [GA(mutation="exact", flips=k) for k in flips]:
            raise InputError("LeadingOnesRLS runs only (1+1)RLS-k. For other GAs use GASwitch.")
        if self.strengths is not None and as_list("strengths", self.strengths) != flips:
            raise InputError("Give strengths or portfolio, not both.")
        self.strengths = flips
        return actions


@dataclass(kw_only=True, eq=False)
class GARate(GATask):
    """Each action is the mutation rate of `algorithm`: on a log scale, or one of `rates`."""

    algorithm: Any = "(1+1)EA>0"
    rates: Any = None

    def _define_actions(self) -> int:
        self.algorithm = parse_algorithm(self.algorithm)
        if not isinstance(self.algorithm, GA) or self.algorithm.mutation != "standard":
            raise InputError(
                f"GARate needs a GA with standard mutation, not {self.algorithm.name}."
            )
        if self.rates is None:
            self.choices = (0,)
            return episode.SET_RATE
        self.rates = [Rate.of("Each rate", each) for each in as_list("rates", self.rates)]
        self.choices = (len(self.rates),)
        return episode.PICK_CONFIG

    def _configs(self, n: int) -> list[dict[str, Any]]:
        rates = self.rates or [self.algorithm.rate]
        return [self.algorithm.ga_config(n) | {"rate": rate.at(n)} for rate in rates]


@dataclass(kw_only=True, eq=False)
class GAControl(GATask):
    """Each action picks a level for every setting of the GA; `dacenv.envs.levels` lists them."""

    def _define_actions(self) -> int:
        self.choices = tuple(len(values) for values in levels.LEVELS.values())
        return episode.PICK_SETTINGS

    def _configs(self, n: int) -> list[dict[str, Any]]:
        return levels.configs(n)
