"""What researchers use today, each driven in its fastest way. All return a rate per second."""

import importlib.util
import random
import time
import warnings
from collections.abc import Callable
from unittest import mock

import ioh
import numpy as np


def rate(work: Callable[[], float], seconds: float = 0.05, repeats: int = 3) -> float:
    """The best of some timings of `work`, which returns how much it did. A first call warms up."""
    work()
    best = 0.0
    for _ in range(repeats):
        done, began = 0.0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            done += work()
        best = max(best, done / elapsed)
    return best


def ioh_problem(problem: str, n: int, instance: int = 1):
    return ioh.get_problem(int(problem[1:]), instance, n, ioh.ProblemClass.PBO)


def strings(count: int, n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 2, (count, n))


def ioh_batches(problem: str, n: int, instance: int = 1, size: int | None = None) -> float:
    """`ioh` evaluates a matrix of strings, and does nothing else."""
    function = ioh_problem(problem, n, instance)
    batch = strings(size or max(1, int(1e7 / n**2 if problem == "F18" else 1e5 / n)), n)
    return rate(lambda: len(function(batch)))


def deap_ga(problem: str, n: int, mu: int, lam: int) -> float:
    from deap import algorithms, base, creator, tools

    if not hasattr(creator, "Bits"):
        creator.create("Highest", base.Fitness, weights=(1.0,))
        creator.create("Bits", list, fitness=creator.Highest)
    function, toolbox = ioh_problem(problem, n), base.Toolbox()
    toolbox.register("evaluate", lambda bits: (function(bits),))
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / n)
    toolbox.register("select", tools.selBest)
    population = [creator.Bits(random.choices((0, 1), k=n)) for _ in range(mu)]
    p_crossover = 0.5 * (mu > 1)

    def generations() -> float:
        _, log = algorithms.eaMuPlusLambda(
            population, toolbox, mu, lam, p_crossover, 1 - p_crossover, 10, verbose=False
        )
        return sum(log.select("nevals"))

    return rate(generations)


def numpy_ga(n: int, mu: int, lam: int, runs: int = 256) -> float:
    """A (μ+λ) EA on OneMax, vectorised over many runs."""
    rng, rows = np.random.default_rng(0), np.arange(runs)[:, None]
    population = rng.random((runs, mu, n)) < 0.5
    fitness = population.sum(axis=2)

    def generation() -> float:
        parents = population[rows, rng.integers(mu, size=(runs, lam))]
        offspring = parents ^ (rng.random((runs, lam, n), np.float32) < 1 / n)
        scores = np.hstack([offspring.sum(axis=2), fitness])
        best = np.argsort(-scores, axis=1, kind="stable")[:, :mu]
        population[:], fitness[:] = (
            np.hstack([offspring, population])[rows, best],
            scores[rows, best],
        )
        return runs * lam

    return rate(generation)


def numpy_tracker(problem) -> float:
    """The self-adaptive EA on DSM, vectorised over the offspring, at the mean target length."""
    rng, own, n = np.random.default_rng(0), problem.defaults, problem.n
    length = int(np.average(problem.lengths, weights=problem.durations))
    target, previous = np.ones(length, bool), np.arange(length) > 0
    population, rates = np.ones((own.mu, n), bool), np.full(own.mu, 1 / length)

    def generation() -> float:
        parents = rng.integers(own.mu, size=own.lam)
        factors = np.where(rng.random(own.lam) < own.p_increase, own.increase, own.decrease)
        tried = np.clip(rates[parents] * factors, 1 / n, 0.5)
        offspring = population[parents] ^ (rng.random((own.lam, n)) < tried[:, None])
        prefixes = offspring[:, :length]
        scores = 2 * (prefixes == target).all(axis=1) + (prefixes == previous).all(axis=1)
        best = np.lexsort((tried, scores))[-own.mu :]
        population[:], rates[:] = offspring[best], tried[best]
        return own.lam

    return rate(generation, 0.1)


def dacbench_env(n: int, strengths: list[int]):
    # Seeing torch, DACBench 0.5.6 imports its SGD benchmark, which fails without torchvision.
    find = importlib.util.find_spec
    with (
        mock.patch(
            "importlib.util.find_spec", lambda name: None if name == "torch" else find(name)
        ),
        warnings.catch_warnings(action="ignore"),
    ):
        from dacbench.benchmarks import TheoryBenchmark
    config = {"instance_set_path": f"lo_rls_{n}_random.csv", "action_choices": strengths}
    return TheoryBenchmark(config).get_environment()


def single_steps(env, actions: list) -> float:
    env.reset(seed=0)

    def steps() -> float:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return rate(steps, 0.2)
