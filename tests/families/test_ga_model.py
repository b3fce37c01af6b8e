"""The engine's GAs against the plain model, against exact run times and against reference means."""

import csv
import random
from dataclasses import asdict
from pathlib import Path

import ioh
import numpy as np
import pytest
from agreement import SIGMAS, assert_mean, assert_same_means
from models import ga as model
from models.ga import Settings

import dacenv
from dacenv.baselines import GA, OneShot, SelfAdaptiveEA

MODEL_RUNS, ENGINE_RUNS = 1200, 12_000


def engine_ga(settings):
    return GA(**{key: value for key, value in asdict(settings).items() if value is not None})


def assert_like_model(controller, generation, number, n, budget, instance=1, **settings):
    """Compare the time to each of five targets, and the AUC."""
    settings |= {"n": n, "budget": budget, "instance": instance, "targets": 5}
    result = dacenv.evaluate(controller, number, runs=ENGINE_RUNS, **settings)
    fitness, rng = ioh.get_problem(number, instance, n, ioh.ProblemClass.PBO), random.Random(0)
    targets = result.targets[0].tolist()
    runs = [model.Run(fitness, n, targets, budget, rng) for _ in range(MODEL_RUNS)]
    times = np.array([run.play(generation) for run in runs])
    auc = [sum(budget + 1 - t for t in run.hitting_times) / (5 * budget) for run in runs]
    assert_same_means(np.minimum(result.hitting_times, budget), times)
    assert_same_means(result.best_fitness, [run.best for run in runs])
    assert_same_means(result.auc, auc, resolution=0.07)


@pytest.mark.parametrize(
    ("ga", "number", "n", "instance"),
    [
        (Settings(), 1, 20, 1),
        (Settings(1, 4, rate=0.2), 2, 10, 7),
        (Settings(1, 1, "fast", beta=1.2), 9, 12, 1),
        (Settings(3, 1, "exact", flips=3), 3, 66, 1),
        (Settings(4, 6), 6, 30, 1),  # Plateaus, where the tie rule decides.
        (Settings(5, 1, "fast", "uniform", p_crossover=0.9), 8, 20, 1),
        (Settings(8, 4, "standard", "uniform"), 10, 15, 1),
        (Settings(12, 3, "exact", "one-point", p_crossover=0.95), 19, 24, 1),
        (Settings(12, 3, "exact", "one-point", p_crossover=0.95), 19, 24, 52),
        (Settings(12, 6, "standard", "two-point", p_crossover=0.95), 24, 15, 1),
        (Settings(12, 6, "standard", "two-point", p_crossover=0.95), 24, 15, 77),
        (Settings(mutation="exact", restart=4), 1, 16, 1),
        (Settings(3, 2, restart=7), 25, 16, 1),
    ],
)
def test_static_ga(ga, number, n, instance):
    assert_like_model(engine_ga(ga), model.static(ga), number, n, 100, instance)


@pytest.mark.parametrize("growth", ["mutate-once", "mutate-some", "reinitialise"])
def test_switching_in_every_generation(growth):
    gas = [
        Settings(2, 1, "exact"),
        Settings(9, 2, "exact", "uniform", flips=2, growth=growth),
        Settings(11, 2, "fast", growth=growth),
    ]

    class InTurn:
        steps = -1

        def __call__(self, _):
            self.steps += 1
            return self.steps % 3

    portfolio = list(map(engine_ga, gas))
    settings = {"env": "GASwitch", "portfolio": portfolio, "step_on": "generation"}
    assert_like_model(InTurn(), model.in_turn(*gas), 1, 20, 60, **settings)


@pytest.mark.parametrize("order", [1, -1])
def test_one_shot_policy(order):
    first, second = [Settings(1, 2, "exact"), Settings(8, 8, "fast", "uniform")][::order]
    policy = OneShot(engine_ga(first), engine_ga(second), 13)
    assert_like_model(policy, model.one_shot(first, second, 13), 1, 20, 80)


def test_one_fifth_rule():
    assert_like_model("one-fifth", model.one_fifth, 2, 10, 100)


@pytest.mark.parametrize("min_rate", [0.01, 0.1])
def test_self_adaptive_ea(min_rate):
    parameters = 2, 10, 2.5, 0.6, 0.3, min_rate
    assert_like_model(SelfAdaptiveEA(*parameters), model.self_adaptive(*parameters), 1, 20, 60)


@pytest.mark.parametrize(("n", "rate"), [(20, 0.05), (20, 0.15), (70, 0.002)])
def test_exact_run_time_on_leading_ones(n, rate):
    result = dacenv.evaluate(GA(rate=rate), "F2", n=n, budget=1e7, runs=10_000)
    keep = 1 - rate
    assert_mean(result.evaluations, 1 + (1 - keep**n) * (keep ** (1 - n) - keep) / (2 * rate**2))


def test_exact_run_time_of_one_bit_search_on_onemax():
    from scipy.stats import binom

    n = 130
    coupons = np.r_[0, np.cumsum(n / np.arange(1, n + 1))]  # By the first string's zeros.
    result = dacenv.evaluate("(1+1)RLS-1", "F1", n=n, budget=1e7, runs=20_000)
    assert_mean(result.evaluations, 1 + binom.pmf(np.arange(n + 1), n, 0.5) @ coupons)


def test_reference_means():
    """The table holds 256 runs per cell of a separate implementation: n = 100, instance 1."""
    scores = []
    with (Path(__file__).parents[1] / "data" / "portfolio-means.csv").open() as file:
        for cell in csv.DictReader(file):
            result = dacenv.evaluate(cell["algorithm"], cell["problem"], budget=5e5, runs=128)
            spread = max(float(cell["sd_evaluations"]), result.evaluations.std())
            error = spread * np.sqrt(1 / len(result) + 1 / int(cell["runs"]))
            scores.append((result.evaluations.mean() - float(cell["mean_evaluations"])) / error)
            assert abs(scores[-1]) < SIGMAS, cell
    assert len(scores) == 81
    assert abs(np.mean(scores)) < SIGMAS / np.sqrt(len(scores))  # No small bias common to all.
