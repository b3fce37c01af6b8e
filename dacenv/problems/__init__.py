"""The problems: the 25 PBO functions, Dynamic Substring Matching, and users' own."""

from dacenv.problems import kinds
from dacenv.problems.kinds.custom import custom
from dacenv.problems.kinds.dsm import PRESETS, dsm
from dacenv.problems.kinds.pbo import pbo
from dacenv.references import import_modules_of

__all__ = ["PRESETS", "custom", "dsm", "pbo"]

import_modules_of(kinds.__name__)
