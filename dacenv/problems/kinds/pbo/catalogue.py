"""The list of PBO problems, which is IOHprofiler's and so does not grow."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from dacenv import limits
from dacenv.problems.kinds.pbo import formulas as f
from dacenv.problems.kinds.pbo.functions import EPISTASIS, NEUTRALITY, leading_ones, ones

_SMALLEST_BUDGET = 200


def any_size(n: int) -> list[int]:
    return [n]


def squares(n: int) -> list[int]:
    return [math.isqrt(n) ** 2, (math.isqrt(n) + 1) ** 2]


def fives(n: int) -> list[int]:
    return [n // 5 * 5, n // 5 * 5 + 5]


@dataclass(frozen=True)
class Entry:
    title: str
    build: Callable[[int], f.Landscape]
    budget: int  # At n = 100: about four times the ERT of the portfolio's best GA.
    exponents: tuple[float, float]  # It grows as n to these powers, below 100 and above.
    nearest_sizes: Callable[[int], list[int]] = any_size

    def default_budget(self, n: int) -> int:
        scaled = self.budget * (n / 100) ** self.exponents[n > 100]
        return int(min(max(float(f"{scaled:.2g}"), _SMALLEST_BUDGET), limits.MAX_BUDGET))


_ENTRIES = [
    Entry("OneMax", f.counting(ones), 2_700, (1.2, 1.2)),
    Entry("LeadingOnes", f.counting(leading_ones), 22_000, (2, 2)),
    Entry("Linear", f.linear, 2_800, (1.2, 1.2)),
    Entry("OneMaxDummy1", f.counting(ones, f.dummy_bits(5)), 1_500, (1.2, 1.2)),
    Entry("OneMaxDummy2", f.counting(ones, f.dummy_bits(9)), 2_400, (1.2, 1.2)),
    Entry("OneMaxNeutrality", f.counting(ones, f.triples, NEUTRALITY), 1_000, (1.3, 1.3)),
    Entry("OneMaxEpistasis", f.counting(ones, layer=EPISTASIS), 500_000, (2.2, 3)),
    Entry("OneMaxRuggedness1", f.counting(ones, ruggedness=f.ruggedness_1), 4_000, (1.2, 1.2)),
    Entry("OneMaxRuggedness2", f.counting(ones, ruggedness=f.ruggedness_2), 6_000, (1.2, 1.2)),
    Entry("OneMaxRuggedness3", f.counting(ones, ruggedness=f.ruggedness_3), 80_000, (0.2, 1.1)),
    Entry("LeadingOnesDummy1", f.counting(leading_ones, f.dummy_bits(5)), 8_000, (2, 2)),
    Entry("LeadingOnesDummy2", f.counting(leading_ones, f.dummy_bits(9)), 19_000, (2, 2)),
    Entry("LeadingOnesNeutrality", f.counting(leading_ones, f.triples, NEUTRALITY), 4_000, (2, 2)),
    Entry("LeadingOnesEpistasis", f.counting(leading_ones, layer=EPISTASIS), 750, (1.2, 1.1)),
    Entry(
        "LeadingOnesRuggedness1",
        f.counting(leading_ones, ruggedness=f.ruggedness_1),
        27_000,
        (2, 2),
    ),
    Entry(
        "LeadingOnesRuggedness2",
        f.counting(leading_ones, ruggedness=f.ruggedness_2),
        37_000,
        (2, 2),
    ),
    Entry(
        "LeadingOnesRuggedness3",
        f.counting(leading_ones, ruggedness=f.ruggedness_3),
        160_000,
        (2, 2),
    ),
    Entry("LABS", f.labs, 130_000, (2, 0.7)),
    Entry("IsingRing", f.ising_ring, 40_000, (3, 1.3)),
    Entry("IsingTorus", f.ising_grid([(1, 0), (0, 1)], 13.5), 6_000, (0.7, 1), squares),
    Entry(
        "IsingTriangular", f.ising_grid([(1, 0), (0, 1), (1, 1)], 13), 4_400, (0.9, 0.9), squares
    ),
    Entry("MIS", f.independent_set, 28_000, (1.2, 0.6)),
    Entry("NQueens", f.queens, 11_000, (1.8, 1.2), squares),
    Entry("ConcatenatedTrap", f.trap, 36_000, (1.3, 1.5), fives),
    Entry("NKLandscapes", f.nk, 80_000, (1.2, 0.8)),
]
CATALOGUE = dict(enumerate(_ENTRIES, start=1))
