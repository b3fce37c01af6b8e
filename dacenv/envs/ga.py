"""The GA environments."""

from typing import Any, ClassVar

from dacenv import limits
from dacenv.envs import levels
from dacenv.errors import InputError, NotApplicableError, about, as_list
from dacenv.families.configuration import parse_configuration
from dacenv.families.ga.configurations import GA, PORTFOLIO
from dacenv.families.ga.control import DECODERS, pick_configuration, pick_rate
from dacenv.families.ga.task import GATask
from dacenv.notation import Rate
from dacenv.runtime.actions import Actions, Component
from dacenv.runtime.registry import register
from dacenv.runtime.settings import Role, Setting

_RELEASED = (
    *("best_fitness", "current_fitness", "worst_fitness", "evaluations", "since_restart"),
    *("stagnation", "auc_derivative", "diversity", "mu", "lam", "mutation", "strength"),
    *("crossover", "p_crossover", "growth", "patience", "budget_left"),
)


def _pick(name: str, count: int, ordered: bool) -> Actions:
    return Actions(Component(name, count, ordered), decoder=DECODERS.index(pick_configuration))


@register
class GASwitch(GATask):
    """Each action is a member of `portfolio`: GAs or their names, by default the thesis's 80."""

    portfolio = Setting(None, Role.ACTIONS, "The algorithms to choose from.")

    SHOWN: ClassVar[tuple[str, ...]] = _RELEASED

    def _define_actions(self) -> Actions:
        with about("portfolio"):
            given = PORTFOLIO if self.portfolio is None else self.portfolio
            members = as_list("portfolio", given, limits.MAX_PORTFOLIO)
            self.portfolio = list(map(parse_configuration, members))
            for member in self.portfolio:
                if "GASwitch" not in member.ENVS:
                    raise InputError(f"{member.name} is no GA, such as (1+1)EA>0 is.")
                if not member.SHARES_POPULATION and len(members) > 1:
                    raise InputError(f"{member.name} cannot share a population with GAs.")
        return _pick("portfolio", len(members), ordered=False)

    def _configs(self, n: int) -> list[dict[str, Any]]:
        with about("portfolio", "strengths"):
            return [member.ga_config(n) for member in self.portfolio]


@register
class GARate(GATask):
    """Each action is the mutation rate of `algorithm`: on a log scale, or one of `rates`."""

    algorithm = Setting("(1+1)EA>0", Role.ACTIONS, "The GA whose rate is set.")
    rates = Setting(None, Role.ACTIONS, "The rates to choose from.")

    SHOWN = _RELEASED

    def _define_actions(self) -> Actions:
        with about("algorithm"):
            self.algorithm = ga = parse_configuration(self.algorithm)
            if not isinstance(ga, GA) or ga.mutation != "standard":
                raise InputError(f"GARate needs a GA with standard mutation, not {ga.name}.")
        if self.rates is None:
            return Actions(Component("rate"), decoder=DECODERS.index(pick_rate))
        self.rates = Rate.each_of("rates", self.rates)
        return _pick("rate", len(self.rates), ordered=True)

    def _configs(self, n: int) -> list[dict[str, Any]]:
        rates = self.rates or [self.algorithm.rate]
        return [self.algorithm.ga_config(n) | {"rate": rate.at(n)} for rate in rates]


@register
class GAControl(GATask):
    """Each action picks a level for every setting of the GA; `dacenv.envs.levels` lists them."""

    SHOWN = _RELEASED

    def _define_actions(self) -> Actions:
        return levels.Levels()

    def _configs(self, n: int) -> list[dict[str, Any]]:
        return levels.configs(n)

    def name_of_action(self, action: Any) -> str:
        return levels.ga_of_action(action, int(self.sizes.min())).name


@register
class LeadingOnesRLS(GASwitch):
    """Each action is how many bits RLS flips: one of `strengths`, by default 1, 2, 4, … up to n."""

    strengths = Setting(None, Role.ACTIONS, "The numbers of flips to choose from.")

    # Under RLS the others are constant, or repeat one of these.
    SHOWN = (
        *("best_fitness", "current_fitness", "evaluations", "stagnation", "auc_derivative"),
        *("diversity", "strength", "budget_left"),
    )
    REPEATED = ("portfolio", "strengths")

    def _define_actions(self) -> Actions:
        if any(problem.reference != "F2" for problem in self.problems):
            raise NotApplicableError(
                "LeadingOnesRLS runs only F2. For other problems use GASwitch.", "problem"
            )
        with about("strengths", "portfolio"):
            if self.portfolio is None:
                powers = [2**power for power in range(self.distinct_sizes[0].bit_length())]
                strengths = as_list(
                    "strengths", powers if self.strengths is None else self.strengths
                )
                self.portfolio = [GA(mutation="exact", flips=k) for k in strengths]
            super()._define_actions()
            flips = [getattr(member, "flips", 1) for member in self.portfolio]
            if self.portfolio != [GA(mutation="exact", flips=k) for k in flips]:
                raise InputError("LeadingOnesRLS runs only (1+1)RLS-k. For other GAs use GASwitch.")
            if self.strengths is not None and as_list("strengths", self.strengths) != flips:
                raise InputError("Give strengths or portfolio, not both.")
        self.strengths = flips
        return _pick("strength", len(flips), ordered=True)
