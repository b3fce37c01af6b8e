"""Descriptions of the algorithms that the engine runs, and their names."""

from dacenv.algorithms.ga import GA, PORTFOLIO, OneFifthEA
from dacenv.algorithms.names import Algorithm, parse_algorithm
from dacenv.algorithms.trackers import SelfAdaptiveEA, StaticEA

__all__ = [
    "GA",
    "PORTFOLIO",
    "Algorithm",
    "OneFifthEA",
    "SelfAdaptiveEA",
    "StaticEA",
    "parse_algorithm",
]
