"""The DSM engine against the bit-level model.

The engine draws an offspring's score first and builds its string afterwards. These comparisons
show that this is exact in distribution.
"""

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_means
from models import dsm as model

import dacenv
from dacenv.baselines import SelfAdaptiveEA, StaticEA
from dacenv.engine.bits import unpack

# A problem, a rate that tracks it only at times, and a number of the model's runs.
CASES = {
    "dense": (dacenv.dsm(9, 3, 3, 0.5, 1.3, "010"), 0.2, 6000),
    "phases shorter than a generation": (dacenv.dsm(9, 2, 4, 0.5, 0.4), 0.3, 20_000),
    "one-bit targets": (dacenv.dsm(4, 1, 2, 0.5, 1.6), 0.15, 20_000),
    "often lost": (dacenv.dsm(7, 2, 5, 0.5, 1), 0.5, 6000),
    "sparse": (dacenv.dsm(4, 2, 2, 0.5, 15), 0.015, 4000),
}
SELECTIONS = {
    "parents-first": {},
    "offspring-first": {"ties": "offspring-first"},
    "comma": {"elitist": False},
    "tournament": {"elitist": False, "selection": "tournament", "tournament_size": 3},
}


def assert_like_model(controller, problem, runs, tracker, resolution=0.08, **settings):
    result = dacenv.evaluate(controller, problem, runs=3 * runs, **settings)
    expected = model.track(problem, runs, np.random.default_rng(0), **tracker)
    assert np.all(result.evaluations == expected.evaluations)
    times = result.hitting_times, expected.hitting_times
    assert_same_means(*map(np.isfinite, times))
    assert_same_means(*(np.minimum(each, problem.durations + 1) for each in times))
    assert_same_means(result.success, expected.success)
    assert_same_means(result.auc, expected.auc, resolution)

    # Near the best rate the outcomes hardly depend on it, but the observations do.
    names = ["share_current", "share_previous", "survival", "improved"]
    steps = dacenv.trace(controller, problem, runs=runs // 2, observations=names, **settings)
    seen = steps.select("^obs_.*$").to_numpy().reshape(runs // 2, -1, len(names))
    assert_same_means(seen[:, 1:].mean(axis=1), expected.observations[:-1].mean(axis=0))


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("case", CASES)
def test_static_ea(case, selection):
    problem, rate, runs = CASES[case]
    tracker = {"mu": 3, "lam": 7, "selection": selection, "rate": rate, "size": 3}
    assert_like_model(StaticEA(3, 7, rate, **SELECTIONS[selection]), problem, runs, tracker)


@pytest.mark.parametrize(("mu", "lam"), [(1, 1), (5, 2)])
@pytest.mark.parametrize("ties", ["parents-first", "offspring-first"])
def test_elitist_ea_with_few_offspring(ties, mu, lam):
    problem, rate, runs = CASES["dense"]
    tracker = {"mu": mu, "lam": lam, "selection": ties, "rate": rate}
    assert_like_model(StaticEA(mu, lam, rate, ties=ties), problem, runs, tracker)


@pytest.mark.parametrize("case", CASES)
def test_self_adaptive_ea(case):
    problem, rate, runs = CASES[case]
    tracker = {"mu": 2, "lam": 9, "selection": "comma", "rate": rate / 4}
    ea = SelfAdaptiveEA(2, 9, 3, 0.5, 0.3, rate / 4)
    assert_like_model(ea, problem, runs, tracker | {"adaptation": (3, 0.5, 0.3)})


@pytest.mark.parametrize("rate", [0.012, 0.02])
def test_targets_that_grow_across_a_word_boundary(rate):
    problem = dacenv.dsm(66, 63, 2, 0.01, 4)
    tracker = {"mu": 2, "lam": 30, "selection": "offspring-first", "rate": rate}
    ea = StaticEA(2, 30, rate, ties="offspring-first")
    assert_like_model(ea, problem, 1500, tracker, resolution=0.15)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_lost_population_drifts_as_in_the_model(selection):
    # After a few phases no offspring can score, and the engine draws only those that survive.
    problem, ea = dacenv.dsm(48, 40, 8, 0.01, 0.15), StaticEA(3, 5, 1e-3, **SELECTIONS[selection])
    tracker = {"mu": 3, "lam": 5, "selection": selection, "rate": 1e-3, "size": 3}
    expected = model.track(problem, 4000, np.random.default_rng(0), **tracker).parents[..., :40]
    envs = gym.make_vec(
        "dacenv/DSMSwitch-v0", 8000, problem=problem, portfolio=[ea], max_switches=0
    )
    envs.reset(seed=0)
    envs.step(np.zeros(8000, int))
    runs = envs.batch.runs
    parents = unpack(runs.own.strings[np.arange(8000)[:, None], runs.own.members["row"][:, :3]], 40)
    assert_same_means(parents.mean(axis=(1, 2)), expected.mean(axis=(1, 2)))
    assert_same_means(parents.var(axis=1).sum(axis=1), expected.var(axis=1).sum(axis=1))


@pytest.mark.parametrize(
    ("name", "rule", "first_rate"),
    [
        ("oracle", model.oracle, 1 / 3),
        ("survival-rule", model.survival_rule(1 / 9), 1 / 9),
        ("one-fifth", model.one_fifth(1 / 9), 1 / 9),
    ],
)
def test_rate_rules(name, rule, first_rate):
    problem, _, runs = CASES["dense"]
    tracker = {"mu": 2, "lam": 6, "selection": "comma", "rate": first_rate, "rule": rule}
    assert_like_model(name, problem, runs, tracker, mu=2, lam=6)
