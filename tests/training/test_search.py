"""Policy search: its networks, its learning, its costs and its resumption."""

import numpy as np
import pytest

import dacenv
from dacenv.agents import Agent
from dacenv.baselines import expected_run_time
from dacenv.envs.wrapping import Interface
from dacenv.runtime.registry import task_type
from dacenv.training.search import SearchOptions, journal, search
from dacenv.training.search.curves import Curves


def found(env, settings, objective="ert", **options):
    side = Interface(task_type(env)(**settings))
    policy, cost = search(side, SearchOptions(**options), seed=0, objective=objective, workers=1)
    return Agent.of(policy, side), cost


def test_the_compiled_network_follows_the_curve_that_it_imitates():
    knots, heights = np.array([0, 0.3, 0.8]), [0.6, 0.1, 0.2]
    names = ["current_fitness", "stagnation"]

    def curve(seen):
        return np.interp(seen[names[0]], knots, heights) - 0.5 * seen[names[1]]

    seen = dict(zip(names, np.random.default_rng(0).uniform(-0.2, 1, (2, 200)), strict=True))
    family = Curves(names[0], knots, {names[1]: 0.3}, np.array([0.25]), np.array([0.1]), "clip")
    policy = family.imitating(seen, curve(seen)[:, None]).policy(np.zeros(family.dimension))
    side = Interface(task_type("GARate")(n=30, interval=20, observations=names))
    steps = dacenv.trace(Agent.of(policy, side), runs=5)
    expected = curve({name: steps[f"obs_{name}"].to_numpy() for name in names})
    np.testing.assert_allclose(steps["action"], expected, atol=1e-6)


def test_cma_es_nears_the_optimal_policy_within_its_budget():
    settings = {"n": 20, "strengths": [1, 2, 3, 5, 9], "observations": "current_fitness"}
    agent, cost = found("LeadingOnesRLS", settings, evaluations=2e7, warm_start=0.05)
    assert cost["evaluations"] == pytest.approx(2e7, rel=0.05)
    assert expected_run_time(20, [1]) > 1.25 * expected_run_time(20)
    assert dacenv.evaluate(agent, runs=5000).ert < 1.06 * expected_run_time(20)


def test_racing_finds_a_table_that_beats_each_member():
    portfolio = ["1+1-RLS-1", "50+1-EA", "1+1-RLS-3"]
    settings = {"n": 20, "portfolio": portfolio, "observations": "current_fitness"}
    agent, cost = found("GASwitch", settings, evaluations=1e7, warm_start=0.05)
    assert cost["method"] == "iterated racing"
    assert dacenv.evaluate(agent, runs=5000).ert < 1.06 * expected_run_time(20, [1, 3])


def test_search_on_dsm_learns_to_follow_the_length():
    settings = {"observations": ["rate", "survival"]}
    agent, _ = found(
        "DSMRate", settings, "auc", evaluations=6e7, knots=3, population=8, generations=20
    )
    assert dacenv.evaluate(agent).auc.mean() > dacenv.evaluate("best-static", "DSM-tiny").auc.mean()


def test_a_stopped_search_resumes_to_the_same_policy(tmp_path, monkeypatch):
    side = Interface(task_type("GAControl")(problem="F6", n=18, observations="current_fitness"))
    options, checkpoint = SearchOptions(evaluations=2e6, generations=9), tmp_path / "checkpoint"
    unbroken, cost = search(side, options, seed=3, objective="ert")

    def stop_late(share):
        if share > 0.7:
            raise KeyboardInterrupt

    monkeypatch.setattr(journal, "_SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        search(side, options, seed=3, objective="ert", checkpoint=checkpoint, progress=stop_late)
    shares, played, measure = [0], [], dacenv.training.search.Scorer._measure
    monkeypatch.setattr(
        dacenv.training.search.Scorer,
        "_measure",
        lambda *given: played.append(shares[-1]) or measure(*given),
    )
    resumed, again = search(
        side, options, seed=3, objective="ert", checkpoint=checkpoint, progress=shares.append
    )
    np.testing.assert_array_equal(resumed.weights, unbroken.weights)
    assert again["evaluations"] == cost["evaluations"]
    assert played[0] < 0.7 < min(played[1:])  # The last entry on record is replayed, as a check.


@pytest.mark.parametrize("env", ["GAControl", "GASwitch", "GARate", "DSMRate", "DSMSwitch"])
def test_the_smallest_budget_still_gives_an_agent(env):
    problem = {"problem": "DSM:n=8:l1=2:m=2:epsilon=0.2:k=9"} if "DSM" in env else {"n": 6}
    agent, _ = found(env, problem, "auc", evaluations=1)
    assert 0 < dacenv.evaluate(agent, runs=20).auc.mean() <= 1
