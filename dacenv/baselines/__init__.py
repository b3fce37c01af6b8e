"""Reference controllers: static, one-shot, self-adaptive and theory-given."""

from dacenv.baselines import oll_exact, theory
from dacenv.baselines.leading_ones import expected_run_time, optimal_strengths
from dacenv.baselines.one_shot import OneShot
from dacenv.families.dsm.configurations import SelfAdaptiveEA, StaticEA
from dacenv.families.ga.configurations import GA, PORTFOLIO

__all__ = [
    "GA",
    "PORTFOLIO",
    "OneShot",
    "SelfAdaptiveEA",
    "StaticEA",
    "expected_run_time",
    "oll_exact",
    "optimal_strengths",
    "theory",
]
