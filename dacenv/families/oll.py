"""The (1+(λ,λ)) GA, with the four parameters of Chen, Buzdalov, Doerr and Dang."""

import math
from typing import Any

from dacenv.errors import InputError
from dacenv.families.declared.algorithm import Algorithm
from dacenv.families.declared.declarations import (
    Choice,
    Convention,
    Integer,
    Number,
    Real,
    String,
    actions,
    observation,
    rule,
)

SIZES = Choice(1, 2, 4, 8, 16, 32, 64)
FACTORS = Choice(0.25, 0.542, 0.833, 1.125, 1.417, 1.708, 2.0, default=1.125)


class OnePlusLambdaLambda(Algorithm):
    """Each action sets the two brood sizes, the mutation rate and the crossover bias."""

    PROBLEM = "F1"

    lam_m = Integer(1, 512, log=True, default=1)
    p = Real("0.0001/n", 0.5, log=True, default="1/n")
    lam_c = Integer(1, 512, log=True, default=1)
    c = Real(1 / 512, 1, log=True, default=1)
    published = Convention("true starts and counts OneMax runs as the published tables do.")

    parent, mutant, child, winner = String(), String(), String(), String()
    lam, alpha, beta, power = Number(1.0), Number(1.0), Number(1.0), Number(1.0)
    last_fitness = Number(-math.inf)  # When a rule last acted.

    @classmethod
    def check(cls, problem: Any, /, **conventions: bool) -> None:
        if conventions["published"] and (problem.reference != "F1" or problem.instance > 1):
            raise InputError("published=True is for OneMax, on instance 1.", "published")

    def start(self) -> None:
        if self.published:
            self.pay_for_whole_generations()
            self.flip(self.parent, self.parent, self.n // 2)
        else:
            self.randomise(self.parent)
        self.evaluate(self.parent)

    def generation(self) -> None:
        flips = self.binomial(self.n, self.p, positive=True)
        for k in range(self.lam_m):
            self.flip(self.child, self.parent, flips)
            self.evaluate(self.child)
            if k == 0 or self.child.fitness > self.mutant.fitness:
                self.copy(self.mutant, self.child)
        self.copy(self.winner, self.mutant)
        # A child that takes no bit of the mutant costs nothing, so only the others are made.
        for _ in range(self.binomial(self.lam_c, 1 - (1 - self.c) ** flips)):
            taken = self.binomial(flips, self.c, positive=True)
            is_new = self.cross_exactly(self.child, self.parent, self.mutant, taken)
            if is_new and self.evaluate(self.child) > self.winner.fitness:
                self.copy(self.winner, self.child)
        if self.winner.fitness >= self.parent.fitness:
            self.copy(self.parent, self.winner)

    def gap(self) -> float:
        """On OneMax, the number of zeros, or 1 if none is left."""
        return min(max(self.n - self.unscaled(self.parent.fitness), 1.0), self.n)

    @observation(0, 1)
    def log_gap(self) -> float:
        return math.log(self.gap()) / math.log(self.n + 1)

    @observation(0, 1)
    def rarity(self) -> float:
        """A good policy of this suits every n."""
        return min(math.log10(self.n / self.gap()) / 5, 1.0)

    def set_rates(self, alpha: float, lam_m: float, beta: float, lam_c: float) -> None:
        self.p, self.c = min(alpha * lam_m / self.n, 1.0), min(beta / lam_c, 1.0)

    def couple(self, lam: float) -> None:
        self.lam_m = self.lam_c = round(lam)
        self.set_rates(1.0, lam, 1.0, lam)

    @actions(lam_m=SIZES, alpha=FACTORS, lam_c=SIZES, beta=FACTORS)
    def grid(self) -> None:
        self.set_rates(self.alpha, self.lam_m, self.beta, self.lam_c)

    @actions(lam=SIZES)
    def coupled(self) -> None:
        self.couple(self.lam)

    @actions(
        "lam_m", alpha=Real(1 / 256, 64, log=True), power=Real(1, 4), beta=Real(0.5, 2, log=True)
    )
    def relative(self) -> None:
        self.lam_c = round(min(self.lam_m**self.power, 512.0))
        self.set_rates(self.alpha, self.lam_m, self.beta, self.lam_c)

    @actions("lam_m", "p", "lam_c", "c")
    def continuous(self) -> None:
        pass

    def adapt(self, after_gain: float, otherwise: float, highest: int) -> None:
        gained, self.last_fitness = self.parent.fitness > self.last_fitness, self.parent.fitness
        self.lam = max(min(self.lam * (after_gain if gained else otherwise), highest), 1.0)

    @rule("oll-theory")
    def theory(self) -> None:
        """(1+(λ,λ)) GA: λ = √(n/(n − f))"""
        self.couple(float(math.ceil(math.sqrt(self.n / self.gap()) - 0.5 - 1e-9)))

    @rule("oll-one-fifth")
    def one_fifth(self) -> None:
        """(1+(λ,λ)) GA: the one-fifth success rule"""
        self.adapt(1 / 1.5, 1.5**0.25, self.n)
        self.couple(self.lam)

    @rule("oll-irace")
    def irace(self) -> None:
        """(1+(λ,λ)) GA: a success rule that irace has tuned"""
        self.adapt(0.7, 1.16, self.n - 1)
        self.lam_m, self.lam_c = round(self.lam), round(1.6 * self.lam)
        self.p = min(max(0.45 * self.lam / self.n, 1 / self.n), 0.99)
        self.c = min(max(1 / self.lam, 1 / self.n), 0.99)

    @rule("oll-xdac")
    def xdac(self) -> None:
        """(1+(λ,λ)) GA: the formulas of X-DAC, the best published policy"""
        u = 1 - self.gap() / self.n
        self.lam_m = 1 if u <= 0.9556944 else max(1, round(0.2184644 / (1.0066466 - u)))
        self.lam_c = max(1, round(1.7421340 / (1.0032102 - u)))
        self.set_rates(0.00058973 if u <= 0.9665522 else 1.0, self.lam_m, 1.0, self.lam_c)
