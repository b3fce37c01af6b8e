"""Algorithms as a user writes them."""

import numpy as np

from dacenv import Algorithm, Array, Choice, Integer, Number, Real, String, Strings, observation


class CommaEA(Algorithm):
    lam = Integer(1, 64, log=True, default=8)
    rate = Real("0.1/n", 0.5, log=True, default="1/n")

    parent = String()
    offspring = Strings(64)
    losses = Number(0)

    def start(self):
        self.randomise(self.parent)
        self.evaluate(self.parent)

    def generation(self):
        offspring = self.offspring[: self.lam]
        for child in offspring:
            self.mutate(child, self.parent, self.rate)
            self.evaluate(child)
        best = offspring.best()
        self.losses = self.losses + 1 if best.fitness < self.parent.fitness else 0
        self.copy(self.parent, best)

    @observation(0, 1)
    def losing(self):
        return self.losses / 10


def within_margins(frequencies, n):
    return np.minimum(np.maximum(frequencies, 1 / n), 1 - 1 / n)


class Univariate(Algorithm):
    """UMDA, which reads and writes single bits, sorts, and makes arrays in a helper."""

    SAMPLES = 12

    kept = Choice(3, 6)
    update = Choice("replace", "blend")

    samples = Strings(SAMPLES)
    frequencies = Array("n")

    def start(self):
        self.frequencies[:] = 0.5

    def generation(self):
        for sample in self.samples:
            for i in range(self.n):
                sample[i] = self.uniform() < self.frequencies[i]
            self.evaluate(sample)
        self.samples.sort()
        shares = np.zeros(self.n)
        for k in range(self.kept):
            for i, bit in enumerate(self.samples[k]):
                shares[i] += bit / self.kept
        if self.update == "blend":
            shares = (shares + self.frequencies) / 2
        self.frequencies[:] = within_margins(shares, self.n)


class Climber(Algorithm):
    """Its first generation is a whole climb."""

    x = String()

    def generation(self):
        for i in range(self.n):
            self.x[i] = 1
            self.evaluate(self.x)
