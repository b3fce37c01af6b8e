"""The DSM environments."""

import abc
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dacenv import limits
from dacenv.algorithms import SelfAdaptiveEA, StaticEA, parse_algorithm
from dacenv.engine import episode
from dacenv.engine.dsm import layout
from dacenv.engine.dsm.control import FEATURES
from dacenv.envs.task import RunShape, Task, records
from dacenv.errors import InputError, check_keywords, flag
from dacenv.notation import Rate
from dacenv.problems.lookup import as_list, dsm_problem
from dacenv.problems.static import pack

_INTERVAL_IN_GENERATIONS = 10


@dataclass(kw_only=True, eq=False)
class DSMTask(Task):
    problem: Any = "DSM-tiny"
    stop_on_miss: bool = False

    FEATURES = FEATURES
    HIDDEN = ("clock", "budget_left", "length")
    DYNAMIC = True

    @abc.abstractmethod
    def _define_actions(self) -> tuple[int, list[Any]]:
        """Set `choices`; return how the engine reads actions, and the trackers they refer to."""

    def _build(self) -> None:
        self.problems = problems = [dsm_problem(each) for each in as_list("problem", self.problem)]
        self.problem = problems if len(problems) > 1 else problems[0]
        actions, trackers = self._define_actions()
        self._check_config_count(len(problems) * len(trackers))
        tables = [[tracker.dsm_config(problem) for tracker in trackers] for problem in problems]
        configs = np.stack([records(layout.CONFIG, table) for table in tables], dtype=layout.CONFIG)
        if np.any(configs["mu"] != configs["mu"][:, :1]):
            raise InputError(
                "The trackers of a portfolio share one population, so they need one μ."
            )
        rows = [
            {
                key: getattr(problem, key)
                for key in ("n", "l1", "m", "evaluations_per_bit", "budget")
            }
            | {
                "interval": self.interval.at(problem.n)
                if self.interval
                else _INTERVAL_IN_GENERATIONS * lam
            }
            for problem, lam in zip(problems, configs["lam"].max(axis=1), strict=True)
        ]
        bits = max(problem.l2 for problem in problems)
        self.data = layout.DSMData(
            self._rules(actions, flag("stop_on_miss", self.stop_on_miss)),
            records(layout.PROBLEM, rows),
            pack([[digit == "1" for digit in problem.start.ljust(bits)] for problem in problems]),
            configs,
            self._features(),
        )
        self.ladders = np.empty((len(problems), 0))
        mu, lam = int(configs["mu"].max()), int(configs["lam"].max())
        phases = 4 * max(problem.m for problem in problems)
        self.shape = RunShape(
            state=layout.STATE,
            config=layout.CONFIG,
            mu=mu,
            lam=lam,
            bits=bits,
            spare_rows=2,  # The current target and the previous one.
            targets=phases,
            scratch=layout.ODDS,
            scratch_length=2 * mu,
        )

    def matching(self, options: Mapping[str, Any]) -> list[int]:
        check_keywords("reset's options", options, ("problem",))
        wanted = dsm_problem(options["problem"])
        if wanted not in self.problems:
            raise InputError(f"This env runs {self.settings()['problem']}, not {wanted.name}.")
        return [self.problems.index(wanted)]


@dataclass(kw_only=True, eq=False)
class DSMRate(DSMTask):
    """Each action is the tracker's mutation rate: on a log scale, or one of `rates`.

    The other settings are those of `StaticEA`, but the tracker is non-elitist by default.
    """

    mu: int | None = None
    lam: int | None = None
    elitist: bool = False
    ties: str = StaticEA.ties
    selection: str = StaticEA.selection
    tournament_size: int = StaticEA.tournament_size
    rates: Any = None

    TRACKER = ("mu", "lam", "elitist", "ties", "selection", "tournament_size")

    @property
    def tracker(self) -> StaticEA:
        return StaticEA(**{key: getattr(self, key) for key in self.TRACKER})

    def _define_actions(self) -> tuple[int, list[Any]]:
        if self.rates is None:
            self.choices = (0,)
            return episode.SET_RATE, [self.tracker]
        self.rates = [Rate.of("Each rate", each) for each in as_list("rates", self.rates)]
        self.choices = (len(self.rates),)
        return episode.PICK_CONFIG, [replace(self.tracker, rate=rate) for rate in self.rates]


@dataclass(kw_only=True, eq=False)
class DSMSwitch(DSMTask):
    """Each action is a tracker of `portfolio`.

    By default: the self-adaptive EA, then elitist and comma EAs at rates ½, ¼, … down to 1/(2·l2).
    """

    portfolio: Any = None

    def _define_actions(self) -> tuple[int, list[Any]]:
        if self.portfolio is None:
            halvings = math.ceil(math.log2(max(problem.l2 for problem in self.problems))) + 1
            self.portfolio = [SelfAdaptiveEA()] + [
                StaticEA(rate=0.5 ** (1 + k), elitist=elitist)
                for elitist in (True, False)
                for k in range(halvings)
            ]
        members = as_list("portfolio", self.portfolio, limits.MAX_PORTFOLIO)
        self.portfolio = [parse_algorithm(each) for each in members]
        for member in self.portfolio:
            if not isinstance(member, StaticEA | SelfAdaptiveEA):
                raise InputError(
                    f"{member.name} is no DSM tracker. Use self-adaptive, or a static EA such as "
                    "static-ea:mu=1:lam=1:rate=0.01."
                )
        self.choices = (len(self.portfolio),)
        return episode.PICK_CONFIG, self.portfolio
