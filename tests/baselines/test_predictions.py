"""The thesis's predictions against loops over their definitions, and `tune` from end to end."""

import itertools
import json
import math

import numpy as np
import pytest

import dacenv
from dacenv.baselines import OneShot
from dacenv.evaluation.predictions import predicted_auc, predicted_ert, shortlist

BUDGET = 60


def made_up_times(seed):
    times = np.random.default_rng(seed).integers(0, 25, (4, 3, 5)).cumsum(axis=2) + 1.0
    return np.where(times <= BUDGET, times, np.inf)


def ert(runs, target):
    hits = sum(math.isfinite(run[target]) for run in runs)
    return sum(min(run[target], BUDGET) for run in runs) / hits if hits else math.nan


def policies(times):
    return itertools.product(range(len(times)), range(len(times)), range(times.shape[2]))


@pytest.mark.parametrize("seed", range(10))
def test_predicted_ert(seed):
    times = made_up_times(seed)
    expected = [
        ert(times[a], s) + ert(times[b], -1) - ert(times[b], s) if a != b else math.nan
        for a, b, s in policies(times)
    ]
    np.testing.assert_allclose(predicted_ert(times, BUDGET).ravel(), expected)


@pytest.mark.parametrize("seed", range(10))
def test_predicted_auc_and_its_filter(seed):
    times, horizon, expected = made_up_times(seed), 50, []
    for a, b, s in policies(times):
        spliced = [
            first[: s + 1] + [first[s] + t - second[s] for t in second[s + 1 :]]
            for first, second in zip(times[a].tolist(), times[b].tolist(), strict=True)
        ]
        met = [t <= budget for run in spliced for t in run for budget in range(1, horizon + 1)]
        kept = a != b and any(run[-1] <= horizon for run in spliced)
        expected.append(np.mean(met) if kept else math.nan)
    assert 0 < np.isnan(expected).mean() < 1
    np.testing.assert_allclose(predicted_auc(times, horizon).ravel(), expected)


@pytest.mark.parametrize("kind", ["one-shot-ert", "one-shot-auc"])
def test_the_shortlist_finds_the_known_switch(kind):
    # On LeadingOnes two flips beat one below n/2, and cannot finish.
    portfolio = ["1+1-RLS-1", "1+1-RLS-2"]
    statics = [dacenv.evaluate(ga, "F2", n=40, runs=2000, budget=20_000) for ga in portfolio]
    best = shortlist(kind, statics)[0]
    if kind == "one-shot-auc":
        policy = OneShot.named(best.name)
        assert (policy.first.flips, policy.second.flips) == (2, 1)
        assert 16 <= policy.switch_at <= 24
    else:
        assert dacenv.evaluate(best.name, "F2", n=40, runs=2000).ert == pytest.approx(
            best.predicted, rel=0.03
        )
        assert best.predicted < 0.92 * statics[0].ert


def test_tune_beats_the_portfolio_where_restarts_matter():
    settings = {"problem": "F22", "n": 60, "budget": 50_000}
    static = dacenv.tune("best-static", runs=5, **settings)
    tuned = dacenv.tune("tuned-static", evaluations=2e7, **settings)
    assert static in [ga.name for ga in dacenv.baselines.PORTFOLIO]
    erts = [dacenv.evaluate(name, runs=500, **settings).ert for name in (static, tuned)]
    assert erts[1] < 0.7 * erts[0]


def test_a_missing_choice_names_a_command_that_works(command):
    refused = command("evaluate", "one-shot-auc", "--problem", "F1", "--n", 12)
    assert refused.returncode == 1
    arguments = refused.stderr.split("run: dacenv ")[1].split()
    found = json.loads(command(*arguments, "--runs", 5, "--json").stdout)["controller"]
    assert dacenv.evaluate(found, "F1", n=12).success.mean() > 0.9


def test_tune_on_dsm_finds_a_rate_near_one_over_the_length():
    problem = dacenv.dsm(n=32, l1=8, m=4, epsilon=0.2, k=20)
    rate = dacenv.families.configuration.parse_configuration(
        dacenv.tune("best-static", problem, runs=10)
    ).rate
    assert 0.04 < rate.at(32) < 0.25


def test_a_portfolio_that_never_succeeds_is_reported():
    with pytest.raises(dacenv.InputError, match="No GA of the portfolio reached"):
        dacenv.tune("one-shot-ert", "F2", budget=50, runs=2)
