"""The problems: the 25 PBO functions, Dynamic Substring Matching, and users' own."""

from dacenv.problems.custom import CustomProblem, custom
from dacenv.problems.dsm import PRESETS, DSMProblem, dsm
from dacenv.problems.pbo import PBOProblem, pbo
from dacenv.problems.static import StaticProblem

__all__ = [
    "PRESETS",
    "CustomProblem",
    "DSMProblem",
    "PBOProblem",
    "StaticProblem",
    "custom",
    "dsm",
    "pbo",
]
