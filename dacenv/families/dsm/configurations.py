"""The EAs of the DSM paper. A parameter left as None takes the problem's default."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from dacenv import limits
from dacenv.engine.mutation import MIN_FLIPS
from dacenv.errors import InputError, flag, one_of, real_number, whole_number
from dacenv.families.configuration import Configuration
from dacenv.families.dsm import layout
from dacenv.families.ga.configurations import GA
from dacenv.families.ga.layout import SELF_ADAPTIVE
from dacenv.notation import Rate, spell_options
from dacenv.problems.kinds.dsm import DSMProblem, TrackerDefaults

TIE_RULES = ("parents-first", "offspring-first")
SELECTIONS = ("comma", "tournament")
PBO_DEFAULTS = TrackerDefaults(2, 16, 2, 0.5, 0.25, "0.1/n")


@dataclass(frozen=True)
class _Tracker(Configuration):
    mu: Any = None
    lam: Any = None

    def _check_sizes(self, elitist: bool) -> None:
        for key, label in (("mu", "μ"), ("lam", "λ")):
            if getattr(self, key) is not None:
                vars(self)[key] = whole_number(label, getattr(self, key), 1, limits.MAX_POPULATION)
        if not elitist and self.mu and self.lam and self.mu > self.lam:
            raise InputError(f"Without elitism μ = {self.mu} cannot exceed λ = {self.lam}.")

    @property
    def name(self) -> str:
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        options = {key: own for key, (own, default) in values.items() if own != default}
        return self.NAME + spell_options(options)

    def completed(self, defaults: TrackerDefaults) -> Self:
        unset = [field.name for field in fields(self) if getattr(self, field.name) is None]
        return replace(self, **{key: getattr(defaults, key) for key in unset})


@dataclass(frozen=True)
class StaticEA(_Tracker):
    """An EA with one fixed mutation rate, for DSM.

    An elitist one keeps the best μ of parents and offspring, by the `ties` rule. Otherwise only
    offspring survive: the best μ (`selection="comma"`), or the winners of μ tournaments.
    """

    rate: Any = GA.rate
    elitist: bool = True
    ties: str = "parents-first"
    selection: str = "comma"
    tournament_size: int = 4

    NAME, ENVS = "static-ea", ("DSMSwitch",)
    HELP = "DSM: a static EA, as in static-ea:rate=0.01:elitist=false"

    def __post_init__(self) -> None:
        vars(self).update(
            rate=Rate.of("The mutation rate", self.rate),
            elitist=flag("elitist", self.elitist),
            ties=one_of("tie rule", self.ties, TIE_RULES),
            selection=one_of("selection", self.selection, SELECTIONS),
            tournament_size=whole_number("tournament_size", self.tournament_size, 1, 100),
        )
        self._check_sizes(self.elitist)
        if self.elitist and self.selection != StaticEA.selection:
            raise InputError("Tournament selection is non-elitist: add elitist=False.")
        if not self.elitist and self.ties != StaticEA.ties:
            raise InputError("Only an elitist EA has ties between parents and offspring.")
        if self.selection != "tournament" and self.tournament_size != StaticEA.tournament_size:
            raise InputError("tournament_size needs selection='tournament'.")

    def dsm_config(self, problem: DSMProblem) -> dict[str, Any]:
        full = self.completed(problem.defaults)
        rule = self.ties if self.elitist else self.selection
        return {
            "mu": full.mu,
            "lam": full.lam,
            "selection": (*TIE_RULES, *SELECTIONS).index(rule),
            "tournament_size": self.tournament_size,
            "rate": self.rate.at(problem.n),
            "min_rate": Rate.of("min_rate", problem.defaults.min_rate).at(problem.n),
        }


@dataclass(frozen=True)
class SelfAdaptiveEA(_Tracker):
    """The (μ,λ) EA in which each individual carries its own rate, for DSM and PBO problems.

    An offspring multiplies its parent's rate by `increase` with probability `p_increase`, and else
    by `decrease`, within [`min_rate`, ½]. `strict=False` lifts the paper's constraints on these.
    """

    increase: Any = None
    decrease: Any = None
    p_increase: Any = None
    min_rate: Any = None
    strict: bool = True

    NAME, ENVS = "self-adaptive", ("GASwitch", "DSMSwitch")
    HELP = "The (μ,λ) EA with a rate per individual"
    SHARES_POPULATION = False

    def __post_init__(self) -> None:
        self._check_sizes(elitist=False)
        for key, high in (("increase", 1e6), ("decrease", 1), ("p_increase", 1)):
            if getattr(self, key) is not None:
                vars(self)[key] = real_number(key, getattr(self, key), 0, high)
        if self.min_rate is not None:
            vars(self)["min_rate"] = Rate.of("min_rate", self.min_rate)
        if flag("strict", self.strict) and (broken := self.broken_constraint()):
            raise InputError(f"The paper requires {broken}. Pass strict=False to run it anyway.")
        if self.increase is not None and self.increase < 1:
            raise InputError(f"increase must be at least 1, not {self.increase}.")

    def broken_constraint(self) -> str | None:
        """The first constraint that no δ > 0 meets, among those whose parameters are given."""
        alpha = self.lam / self.mu if self.mu and self.lam else None
        increase, decrease, p_increase = self.increase, self.decrease, self.p_increase
        if alpha is not None and alpha < 4:
            return f"λ/μ ≥ 4, but lam/mu is {alpha:g}"
        if increase is not None and increase <= 1:
            return f"A > 1, but increase is {increase:g}"
        if p_increase is not None and p_increase >= 0.4:
            return f"p_inc < 0.4, but p_increase is {p_increase:g}"
        if alpha is None or p_increase is None:
            return None
        if p_increase <= 1 / alpha:
            return f"p_inc > μ/λ = {1 / alpha:g}, but p_increase is {p_increase:g}"
        bound = 1 / (1 + math.sqrt(1 / (alpha * (1 - p_increase))))
        if decrease is not None and not 0 < decrease < bound:
            return f"0 < b < 1/(1 + √r) = {bound:.4g}, but decrease is {decrease:g}"
        return None

    def _config(self, defaults: TrackerDefaults, n: int) -> dict[str, Any]:
        full = self.completed(defaults)
        config = {
            key: getattr(full, key) for key in ("mu", "lam", "increase", "decrease", "p_increase")
        }
        return config | dict.fromkeys(("rate", "min_rate"), full.min_rate.at(n))

    def dsm_config(self, problem: DSMProblem) -> dict[str, Any]:
        return self._config(problem.defaults, problem.n) | {"selection": layout.SELF_ADAPTIVE}

    def ga_config(self, n: int) -> dict[str, Any]:
        config = self._config(PBO_DEFAULTS, n)
        if config["min_rate"] < MIN_FLIPS / n:  # Unchanged offspring are free, so time would stall.
            raise InputError(f"On a static problem min_rate must be at least {MIN_FLIPS}/n.")
        return GA().ga_config(n) | config | {"adaptation": SELF_ADAPTIVE}


STATIC_VARIANTS: tuple[dict[str, Any], ...] = (
    {},
    {"elitist": False},
    {"ties": "offspring-first"},
    {"elitist": False, "selection": "tournament"},
)


def rate_grid(problem: DSMProblem, fine: tuple[float, float] = (0, math.inf)) -> list[float]:
    """Rates from ½ down to 0.25/l2: a factor 2^¼ apart where rate·l2 is within `fine`, else 2."""
    steps = np.arange(int(4 * math.log2(2 * problem.l2)) + 1)
    rates = 0.5 * 2 ** (-steps / 4)
    within = (fine[0] <= rates * problem.l2) & (rates * problem.l2 <= fine[1])
    return [float(f"{rate:.5g}") for rate in rates[within | (steps % 4 == 0)]]
