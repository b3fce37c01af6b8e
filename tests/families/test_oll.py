"""The (1+(λ,λ)) GA against its exact run times and a plain model."""

import math
import random

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_mean, assert_same_means

import dacenv
from dacenv.baselines import oll_exact

ENV = "OnePlusLambdaLambda"


@pytest.mark.parametrize(
    ("controller", "n", "per_bit"),
    [
        ("oll-theory", 100, 5.838),
        ("oll-theory", 500, 6.434),
        ("optimal", 100, 3.989),
        ("optimal", 200, 4.208),
        ("oll-xdac", 100, 3.863),
        ("oll-xdac", 500, 4.257),
    ],
)
def test_runs_agree_with_the_exact_table(controller, n, per_bit):
    result = dacenv.evaluate(controller, env=ENV, n=n, published=True, budget="99n", runs=2e6 // n)
    assert result.success.all()
    assert np.array_equal(result.hitting_times[:, -1], result.evaluations)
    assert_mean(result.evaluations, per_bit * n)
    assert result.ert == pytest.approx(per_bit * n, rel=0.006)


@pytest.mark.parametrize(
    ("settings", "action", "parameters"),
    [
        ({}, [2, 6, 3, 0], (4, 8 / 30, 8, 0.25 / 8)),
        ({"actions": "coupled"}, 2, (4, 4 / 30, 4, 1 / 4)),
        ({"actions": "continuous"}, [-1, 1, 1, 0], (1, 0.5, 512, 512**-0.5)),
    ],
)
def test_each_kind_of_action_sets_what_it_says(settings, action, parameters):
    repeat = dacenv.agents.batched(lambda seen: np.array([action] * len(seen)))
    own = {"env": ENV, "n": 30, "published": True, "budget": 10**6} | settings
    result = dacenv.evaluate(repeat, runs=3000, **own)
    assert_mean(result.evaluations, oll_exact.expected_run_time(30, lambda fitness: parameters))


def success_rule_in_python(rng, n, name, published):
    x = set(range(n // 2)) if published else {i for i in range(n) if rng.random() < 0.5}
    lam, spent = 1.0, [len(x)]
    while len(x) < n:
        lam_m, p, lam_c, c = round(lam), lam / n, round(lam), 1 / lam
        if name == "oll-irace":
            lam_c, p, c = round(1.6 * lam), max(0.45 * p, 1 / n), min(max(c, 1 / n), 0.99)
        while not (flips := sum(rng.random() < p for _ in range(n))):
            pass
        mutants = [x ^ set(rng.sample(range(n), flips)) for _ in range(lam_m)]
        best = max(mutants, key=len)
        children = [x ^ {i for i in x ^ best if rng.random() < c} for _ in range(lam_c)]
        children = [child for child in children if child not in (x, best)]
        spent += map(len, mutants + children)
        winner = max(best, *children, x, key=len)
        factors, top = ((0.7, 1.16), n - 1) if name == "oll-irace" else ((1 / 1.5, 1.5**0.25), n)
        lam, x = min(max(lam * factors[len(winner) <= len(x)], 1), top), winner
    return len(spent) if published else spent.index(n) + 1


@pytest.mark.parametrize("published", [True, False])
@pytest.mark.parametrize("name", ["oll-one-fifth", "oll-irace"])
def test_the_success_rules_agree_with_a_plain_model(name, published):
    rng = random.Random(0)
    model = [success_rule_in_python(rng, 16, name, published) for _ in range(2500)]
    ours = dacenv.evaluate(name, n=16, published=published, budget=10**5, runs=20_000)
    assert_same_means(model, ours.evaluations, resolution=0.07)


def test_published_runs_start_from_half_and_compare_only_with_each_other(working_folder):
    env = gym.make(f"dacenv/{ENV}-v0", n=31, published=True)
    env.reset(seed=0)
    assert env.step([6, 6, 6, 6])[4]["evaluations"] == 1
    assert env.population.sum() == 15
    results = dacenv.compare("oll-theory", n=31, published=True, runs=5)
    assert {each.controller for each in results} == {
        *(ENV, "optimal", "random"),
        *("oll-theory", "oll-one-fifth", "oll-irace", "oll-xdac"),
    }
    frame = dacenv.to_frame([results[0], dacenv.evaluate("oll-theory", n=31, runs=5)])
    assert len(dacenv.write_report(frame, "report").tables["cells"]["case"].unique()) == 2
    for wrong in ({"problem": "F2"}, {"instance": 2}):
        with pytest.raises(dacenv.InputError, match="for OneMax"):
            dacenv.evaluate("oll-theory", published=True, **wrong)
    with pytest.raises(dacenv.InputError, match="published"):
        dacenv.evaluate("(1+1)EA>0", env=ENV, published=True)


def test_the_rules_see_through_an_instance():
    for name in ("oll-theory", "oll-xdac", "optimal"):
        plain, moved = (dacenv.evaluate(name, env=ENV, n=60, instance=k, runs=4000) for k in (1, 9))
        assert_same_means(plain.evaluations, moved.evaluations, resolution=0.04)
    steps = dacenv.trace("oll-theory", n=50, published=True, step_on="generation")
    for before, lam in zip(steps["best_fitness"], steps["lam_m"][1:], strict=False):
        assert lam == math.ceil(math.sqrt(50 / (50 - before)) - 0.5)
