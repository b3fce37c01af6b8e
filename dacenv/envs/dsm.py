"""The DSM environments."""

import math
from dataclasses import replace
from typing import Any

from dacenv import limits
from dacenv.errors import InputError, about, as_list
from dacenv.families.configuration import parse_configuration
from dacenv.families.dsm.configurations import STATIC_VARIANTS, SelfAdaptiveEA, StaticEA, rate_grid
from dacenv.families.dsm.control import PICK_RATE, PICK_TRACKER
from dacenv.families.dsm.rules import RULES
from dacenv.families.dsm.task import DSMTask
from dacenv.notation import Rate
from dacenv.runtime.actions import Actions, Component
from dacenv.runtime.registry import register
from dacenv.runtime.settings import Role, Setting
from dacenv.runtime.task import Task

_RELEASED = ("rate", "share_current", "share_previous", "survival", "improved")
_TRACKER = ("mu", "lam", "elitist", "ties", "selection", "tournament_size")


@register
class DSMRate(DSMTask):
    """Each action is the tracker's mutation rate: on a log scale, or one of `rates`.

    The other settings are those of `StaticEA`, but the tracker is non-elitist by default.
    """

    mu = Setting(None, Role.ACTIONS, "Parents.")
    lam = Setting(None, Role.ACTIONS, "Offspring.")
    elitist = Setting(False, Role.ACTIONS, "true or false.")
    ties = Setting(StaticEA.ties, Role.ACTIONS, "parents-first or offspring-first.")
    selection = Setting(StaticEA.selection, Role.ACTIONS, "comma or tournament.")
    tournament_size = Setting(StaticEA.tournament_size, Role.ACTIONS, "Offspring per tournament.")
    rates = Setting(None, Role.ACTIONS, "The rates to choose from.")

    SHOWN = _RELEASED
    RULES = {name: str(rule.__doc__) for name, rule in RULES.items()}  # noqa: RUF012

    def _define_actions(self) -> tuple[Actions, list[Any]]:
        with about(*_TRACKER):
            tracker = StaticEA(**{key: self.values[key] for key in _TRACKER})
        if self.rates is None:
            actions = Actions(Component("rate"), decoder=PICK_RATE)
            actions.echo = "rate"
            return actions, [tracker]
        self.rates = Rate.each_of("rates", self.rates)
        actions = Actions(Component("rate", len(self.rates)), decoder=PICK_TRACKER)
        return actions, [replace(tracker, rate=rate) for rate in self.rates]

    def following(self, rule: str) -> tuple[Task, str]:
        return self if self.rates is None else self.changed(rates=None), rule


@register
class DSMSwitch(DSMTask):
    """Each action is a tracker of `portfolio`.

    By default: the self-adaptive EA, then elitist and comma EAs at rates ½, ¼, … down to 1/(2·l2).
    """

    portfolio = Setting(None, Role.ACTIONS, "The algorithms to choose from.")

    SHOWN = _RELEASED

    def _define_actions(self) -> tuple[Actions, list[Any]]:
        self._has_own_portfolio = self.portfolio is not None
        if self.portfolio is None:
            halvings = math.ceil(math.log2(max(problem.l2 for problem in self.problems))) + 1
            self.portfolio = [SelfAdaptiveEA()] + [
                StaticEA(rate=0.5 ** (1 + k), elitist=elitist)
                for elitist in (True, False)
                for k in range(halvings)
            ]
        with about("portfolio"):
            members = as_list("portfolio", self.portfolio, limits.MAX_PORTFOLIO)
            self.portfolio = list(map(parse_configuration, members))
            for member in self.portfolio:
                if "DSMSwitch" not in member.ENVS:
                    raise InputError(
                        f"{member.name} is no DSM tracker. Use self-adaptive, or a static EA "
                        "such as static-ea:mu=1:lam=1:rate=0.01."
                    )
        component = Component("portfolio", len(members), ordered=False)
        return Actions(component, decoder=PICK_TRACKER), self.portfolio

    def static_candidates(self, purpose: str) -> list[Any]:
        if self._has_own_portfolio:
            return super().static_candidates(purpose)
        grid = rate_grid(self.problems[0])
        return [StaticEA(rate=rate, **kind) for kind in STATIC_VARIANTS for rate in grid]
