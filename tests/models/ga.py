"""The (μ+λ) GA family in plain Python, one line per line of its definition."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Settings:
    mu: int = 1
    lam: int = 1
    mutation: str = "standard"
    crossover: str | None = None
    rate: float | None = None  # 1/n
    beta: float = 2
    flips: int = 1
    p_crossover: float = 0.5
    growth: str = "mutate-once"
    restart: int | None = None


class Member(NamedTuple):
    """Members sort by fitness, and at equal fitness the younger is better."""

    fitness: float
    birth: int
    bits: list


class RunEndedError(Exception):
    pass


class Run:
    def __init__(self, fitness, n, targets, budget, random):
        self.fitness, self.n, self.random = fitness, n, random
        self.targets, self.budget = targets, budget
        self.evaluations, self.hitting_times, self.best = 0, [], -math.inf
        self.population, self.births = [], itertools.count()
        self.best_since_restart, self.improved_at = -math.inf, 0

    def play(self, generation):
        """Call `generation` to the run's end. Return each target's hitting time or the budget."""
        try:
            while True:
                generation(self)
        except RunEndedError:
            missed = len(self.targets) - len(self.hitting_times)
            return self.hitting_times + [self.budget] * missed

    def evaluate(self, bits):
        value = self.fitness(bits)
        self.evaluations += 1
        if value > self.best_since_restart:
            self.best_since_restart, self.improved_at = value, self.evaluations
            self.best = max(self.best, value)
            for target in self.targets[len(self.hitting_times) :]:
                if value >= target - 1e-9:
                    self.hitting_times.append(self.evaluations)
        if len(self.hitting_times) == len(self.targets) or self.evaluations == self.budget:
            raise RunEndedError
        return Member(value, next(self.births), bits)

    def uniform_string(self):
        return [self.random.getrandbits(1) for _ in range(self.n)]

    def flip_each(self, bits, rate):
        draw = self.random.random
        return [bit ^ (draw() < rate) for bit in bits]

    def strength(self, ga):
        if ga.mutation == "exact":
            return ga.flips
        if ga.mutation == "fast":
            strengths = range(1, self.n // 2 + 1)
            return self.random.choices(strengths, [k**-ga.beta for k in strengths])[0]
        while not (flips := sum(self.flip_each([0] * self.n, ga.rate or 1 / self.n))):
            pass
        return flips

    def mutate(self, bits, ga):
        child = list(bits)
        for position in self.random.sample(range(self.n), self.strength(ga)):
            child[position] ^= 1
        return child

    def cross(self, first, second, kind):
        if kind == "uniform":
            return [pair[self.random.getrandbits(1)] for pair in zip(first, second, strict=True)]
        if kind == "one-point":
            cut = self.random.randrange(self.n)
            return first[:cut] + second[cut:]
        low, high = sorted(self.random.sample(range(self.n), 2))
        return first[:low] + second[low : high + 1] + first[high + 1 :]

    def resize(self, ga):
        old = sorted(self.population, reverse=True)
        self.population = old[: ga.mu]
        for slot in range(len(old), ga.mu):
            self.population.append(old[slot % len(old)]._replace(birth=next(self.births)))
        slots = range(max(len(old), ga.mu - ga.mu // 2), ga.mu)
        if slots and ga.growth == "mutate-some":
            slots = sorted(self.random.sample(slots, min(len(slots), self.strength(ga))))
        for slot in slots:
            if ga.growth == "reinitialise":
                self.population[slot] = self.evaluate(self.uniform_string())
            else:
                self.population[slot] = self.evaluate(self.mutate(self.population[slot].bits, ga))

    def generation(self, ga):
        stuck = ga.restart and self.evaluations - self.improved_at >= ga.restart
        if not self.population or stuck:
            self.best_since_restart = -math.inf
            self.population = [self.evaluate(self.uniform_string()) for _ in range(ga.mu)]
            return
        if len(self.population) != ga.mu:
            self.resize(ga)
        offspring = []
        for _ in range(ga.lam):
            parents = [self.random.choice(self.population).bits]
            if ga.crossover and ga.mu > 1 and self.random.random() < ga.p_crossover:
                parents.append(self.random.choice(self.population).bits)
                child = self.cross(*parents, ga.crossover)
            else:
                child = self.mutate(parents[0], ga)
            if child not in parents:
                offspring.append(self.evaluate(child))
        self.population = sorted(self.population + offspring, reverse=True)[: ga.mu]


def static(ga):
    return lambda run: run.generation(ga)


def one_shot(first, second, switch_at):
    return lambda run: run.generation(second if run.best >= switch_at - 1e-9 else first)


def in_turn(*gas):
    """Takes over a whole run, with another GA in each generation."""

    def generations(run):
        for ga in itertools.cycle(gas):
            run.generation(ga)

    return generations


def one_fifth(run):
    parent, rate = run.evaluate(run.uniform_string()), 1 / run.n
    while True:
        child = run.evaluate(run.mutate(parent.bits, Settings(rate=rate)))
        if child.fitness >= parent.fitness:
            parent, rate = child, min(2 * rate, 0.5)
        else:
            rate = max(rate * 2**-0.25, 0.01 / run.n)


def self_adaptive(mu, lam, increase, decrease, p_increase, min_rate):
    def generations(run):
        population = [(run.evaluate(run.uniform_string()), min_rate) for _ in range(mu)]
        while True:
            offspring = []
            for _ in range(lam):
                parent, rate = run.random.choice(population)
                if run.random.random() < p_increase:
                    rate = min(increase * rate, 0.5)
                else:
                    rate = max(decrease * rate, min_rate)
                bits = run.flip_each(parent.bits, rate)
                offspring.append((parent if bits == parent.bits else run.evaluate(bits), rate))
            offspring.sort(key=lambda each: (each[0].fitness, each[1]), reverse=True)
            population = offspring[:mu]

    return generations
