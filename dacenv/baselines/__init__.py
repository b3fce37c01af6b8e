"""Reference controllers: static, one-shot, self-adaptive and theory-given."""

from dacenv.algorithms import GA, PORTFOLIO, SelfAdaptiveEA, StaticEA
from dacenv.baselines import theory
from dacenv.baselines.one_shot import OneShot
from dacenv.baselines.optimal import expected_run_time, optimal_strengths

__all__ = [
    "GA",
    "PORTFOLIO",
    "OneShot",
    "SelfAdaptiveEA",
    "StaticEA",
    "expected_run_time",
    "optimal_strengths",
    "theory",
]
