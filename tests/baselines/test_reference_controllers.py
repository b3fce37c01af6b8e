"""`optimal`, one-shot policies, and the names of algorithms."""

import itertools
import math
import shlex

import numpy as np
import pytest
from agreement import assert_frequencies, assert_mean, assert_same_runs
from hypothesis import given
from strategies import gas

import dacenv
from dacenv.baselines import (
    GA,
    PORTFOLIO,
    OneShot,
    SelfAdaptiveEA,
    StaticEA,
    expected_run_time,
    optimal_strengths,
)
from dacenv.evaluation.controllers import find_controller
from dacenv.families.configuration import parse_configuration


def run_time_by_markov_chain(n, policy):
    """Solve for the mean time to the optimum from each of the 2ⁿ strings."""
    size = 2**n - 1  # The optimum absorbs.

    def leading_ones(x):
        return (~x & (x + 1)).bit_length() - 1

    moves = np.zeros((size, size + 1))
    for x in range(size):
        masks = [mask for mask in range(2**n) if mask.bit_count() == policy[leading_ones(x)]]
        for mask in masks:
            moves[x, x ^ mask if leading_ones(x ^ mask) >= leading_ones(x) else x] += 1 / len(masks)
    return 1 + np.linalg.solve(np.eye(size) - moves[:, :size], np.ones(size)).sum() / 2**n


def test_optimal_policy_beats_every_other():
    policies = list(itertools.product(*(range(1, 6 - fitness) for fitness in range(5))))
    times = [run_time_by_markov_chain(5, policy) for policy in policies]
    assert [expected_run_time(5, policy=policy) for policy in policies] == pytest.approx(times)
    assert expected_run_time(5) == pytest.approx(min(times))
    offered = [time for time, policy in zip(times, policies, strict=True) if set(policy) <= {1, 3}]
    assert expected_run_time(5, [3, 1]) == pytest.approx(min(offered))


@pytest.mark.parametrize("strengths", [None, [1, 2, 4, 8, 16], [1, 30], [1, 5, 6, 60]])
def test_optimal_strengths_maximise_the_chance_to_improve(strengths):
    n = 60
    for fitness, best in enumerate(optimal_strengths(n, strengths)):
        chances = {
            k: math.comb(n - 1 - fitness, k - 1) / math.comb(n, k)
            for k in strengths or range(1, n + 1)
        }
        assert chances[best] == pytest.approx(max(chances.values()))


def test_known_run_times():
    constants = [(expected_run_time(100, k) - 1) / 100**2 for k in (None, [1, 2, 4, 8, 16], [1])]
    assert constants == pytest.approx([0.3882, 0.3902, 0.5], abs=1e-4)
    assert expected_run_time(10, [2]) == math.inf


@pytest.mark.parametrize("instance", [1, [2, 53]])
def test_optimal_controller_follows_the_policy_and_meets_the_formula(instance):
    settings = {"n": 30, "strengths": [5, 1, 2, 12], "instance": instance, "budget": 1e6}
    result = dacenv.evaluate("optimal", runs=10_000, **settings)
    assert_mean(result.evaluations, expected_run_time(30, [1, 2, 5, 12]))
    best = optimal_strengths(30, [1, 2, 5, 12])
    steps = dacenv.trace("optimal", runs=10, **settings).filter(step=2)
    for row in steps.iter_rows(named=True):
        assert row["mean_flips"] == best[round(30 * row["obs_best_fitness"])]


@pytest.mark.parametrize("instance", [1, 5])
def test_one_shot_switches_after_the_generation_that_reaches_the_fitness(instance):
    problem = dacenv.pbo("F1", 40, instance)
    switch_at = problem.scale * 30 + problem.shift
    policy = OneShot("(1+7)EA>0", "(1+3)fastGA", switch_at)
    targets = [switch_at, problem.target]
    settings = {"problem": problem, "runs": 30, "targets": targets}
    first, both = (dacenv.evaluate(each, **settings) for each in ("(1+7)EA>0", policy))
    assert np.array_equal(first.hitting_times[:, 0], both.hitting_times[:, 0])
    steps = dacenv.trace(policy, **settings).filter(lam=7).group_by("run").last().sort("run")
    generation_ends = 1 + 7 * np.ceil((both.hitting_times[:, 0] - 1) / 7)
    assert np.array_equal(steps["evaluations"], generation_ends)


def test_one_shot_with_one_algorithm_is_that_algorithm():
    settings = {"problem": "F19", "n": 30, "runs": 20}
    twice = dacenv.evaluate("(10+5)-uniform-GA then (10+5)-uniform-GA at 22", **settings)
    assert_same_runs(twice, dacenv.evaluate("(10+5)-uniform-GA", **settings))


def test_random_controller_is_uniform():
    steps = dacenv.trace("random", "F2", env="LeadingOnesRLS", runs=40)
    assert_frequencies(np.bincount(steps["action"]), np.ones(7))
    rates = dacenv.trace("random", "DSM-tiny")["action"]
    assert_frequencies(np.histogram(rates, 10, (-1, 1))[0], np.ones(10))


def test_the_portfolio_is_the_thesiss():
    names = {f"(1+{lam}){kind}" for lam in (1, 10, 50, 100) for kind in ("EA>0", "fastGA")}
    kinds = ["EA>0", "fastGA"]
    kinds += [f"-{x}-{ga}" for x in ("uniform", "one-point", "two-point") for ga in ("GA", "fGA")]
    for mu, kind in itertools.product((10, 50, 100), kinds):
        names |= {f"({mu}+{lam}){kind}" for lam in (1, mu // 2, mu)}
    assert len(PORTFOLIO) == 80
    assert {ga.name for ga in PORTFOLIO} == names


@given(gas(), gas())
def test_ga_names_read_back(ga, other):
    unquoted = ga.name.replace("(", "").replace(")", "-").replace(">0", "").replace("--", "-")
    assert shlex.quote(unquoted) == unquoted
    for spelling in (ga.name, ga.name.upper(), " ".join(ga.name), unquoted):
        assert parse_configuration(spelling) == ga
    policy = OneShot(ga, other, -0.31)
    assert find_controller(policy.name) == policy


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        ("(20+7)-uniform-fGA", GA(20, 7, "fast", "uniform")),
        ("(1+1)RLS-3", GA(mutation="exact", flips=3)),
        (
            "50+25_twopoint_ga:rate=2/n:restart=4n",
            GA(50, 25, "standard", "two-point", "2/n", restart="4n"),
        ),
        ("static-ea:mu=2:rate=1e-05:elitist=false", StaticEA(2, rate=1e-5, elitist=False)),
        ("Self Adaptive:lam=30:p_increase=0.3", SelfAdaptiveEA(lam=30, p_increase=0.3)),
    ],
)
def test_names_mean_what_they_say(name, algorithm):
    assert parse_configuration(name) == algorithm == parse_configuration(algorithm.name)


@pytest.mark.parametrize("name", ["one fifth", "OneFifth", "ONE_FIFTH", "survival rule"])
def test_letter_case_and_spaces_do_not_matter(name):
    assert find_controller(name).name in ("one-fifth", "survival-rule")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("(10+5)-unifrom-GA", r"Did you mean '\(10\+5\)-uniform-GA'"),
        ("best-statc", "Did you mean 'best-static'"),
        ("(0+1)EA>0", "μ must be"),
        ("(1+1)RLS-101", "cannot flip 101"),
        ("(1+1)EA>0:rate=0.6", "rate must lie"),
        ("(1+1)EA>0:beta=3", "belongs to fast"),
        ("(1+1)EA>0:rat=2/n", "Did you mean 'rate'"),
        ("(5+1)-uniform-GA:p_crossover=1", "p_crossover must lie"),
        ("no/such/folder", "no saved agent"),
        ("no_such_module:f", "no module"),
    ],
)
def test_wrong_names_are_explained(name, message):
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.evaluate(name, "F2")
