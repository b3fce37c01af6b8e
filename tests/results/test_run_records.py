"""Hitting times, AUC, ERT and the log of improvements, recomputed from a run's evaluations."""

import numpy as np
import pytest

import dacenv


def recorded_run(seed, minimise=False, **settings):
    values = []

    def fitness(x):
        values.append(float(x @ np.arange(1, 25)))
        return -values[-1] if minimise else values[-1]

    sign = -1 if minimise else 1
    problem = dacenv.custom(fitness, 24, target=sign * 290, baseline=sign * 150, minimise=minimise)
    result = dacenv.evaluate(
        "(3+4)-uniform-fGA:restart=15", problem, seeds=[seed], log_improvements=True, **settings
    )
    return result, np.maximum.accumulate(values)


@pytest.mark.parametrize("minimise", [False, True])
@pytest.mark.parametrize(
    ("budget_set", "budgets"),
    [
        ("linear", np.arange(1, 201)),
        ("log", np.rint(200 ** np.linspace(0, 1, 100))),
        ([50, 3, 120], np.array([3, 50, 120])),
    ],
)
def test_records_follow_their_definitions(budget_set, budgets, minimise):
    sign, outcomes = -1 if minimise else 1, set()
    for seed in range(30):
        result, best = recorded_run(seed, minimise, budget=200, budget_set=budget_set)
        targets = 150 + 7 * np.arange(1, 21)
        times = np.array([np.argmax(best >= t) + 1 if best[-1] >= t else np.inf for t in targets])
        assert (sign * result.targets[0]).tolist() == targets.tolist()
        assert result.hitting_times[0].tolist() == times.tolist()
        assert result.auc[0] == pytest.approx(np.mean(times[:, None] <= budgets))
        assert result.evaluations[0] == len(best) == min(times[-1], 200)
        assert result.best_fitness[0] == sign * best[-1]
        rises = np.flatnonzero(np.diff(best, prepend=-np.inf))
        assert result.improvements[0].tolist() == [(i + 1, sign * best[i]) for i in rises]
        outcomes.add(bool(result.success[0]))
    assert outcomes == {False, True}


def test_ert_charges_failed_runs_their_budget():
    result = dacenv.evaluate("(1+1)EA>0", "F1", n=30, budget=130, runs=200)
    final = result.hitting_times[:, -1]
    assert 0 < result.success.sum() < 200
    assert result.ert == pytest.approx(np.minimum(final, 130).sum() / np.isfinite(final).sum())
    low, high = result.ert_interval()
    assert low < result.ert < high
    assert dacenv.evaluate("(1+1)EA>0", "F2", budget=10, runs=3).ert == np.inf


def test_a_long_log_is_whole_and_changes_no_run():
    settings = {"problem": "F3", "n": 700, "runs": 5, "workers": 2}
    logged = dacenv.evaluate("(1+1)RLS-1", log_improvements=True, **settings)
    assert np.array_equal(logged.auc, dacenv.evaluate("(1+1)RLS-1", **settings).auc)
    for log, times, targets in zip(
        logged.improvements, logged.hitting_times, logged.targets, strict=True
    ):
        assert len(log) > 256
        assert np.all(np.diff(log["fitness"]) > 0)
        assert np.array_equal(log["evaluation"][np.searchsorted(log["fitness"], targets)], times)


def test_targets_are_met_within_rounding():
    # F24's nominal 17.2 is any of five doubles.
    result = dacenv.evaluate("(1+1)EA>0", "F1", n=10, targets=[8, 3 + 1e-10, 8 + 1e-10], runs=20)
    assert result.targets[0, 0] == 3 + 1e-10
    assert np.array_equal(result.hitting_times[:, 1], result.hitting_times[:, 2])


def test_dsm_auc_follows_its_definition():
    problem = dacenv.dsm(16, 3, 3, 0.5, 1.1)
    result = dacenv.evaluate("static-ea:mu=2:lam=7:rate=0.2", problem, runs=50)
    earned = np.maximum(problem.durations - result.hitting_times + 1, 0)
    assert result.auc == pytest.approx(earned.sum(axis=1) / problem.durations.sum())
    assert result.phases_solved == pytest.approx((earned > 0).mean(axis=1))


def test_one_table_of_unlike_results_holds_the_rows_of_each():
    method = dacenv.Method([lambda seen: 0.0, lambda seen: -0.5], "two")
    results = [
        dacenv.evaluate("1+1-EA", "F1", n=9, runs=3),
        dacenv.evaluate("1+1-EA", "F2", n=70, runs=2, targets=4),
        dacenv.evaluate("1+1-EA", "maxcut", n=20, runs=2, budget=50),
        dacenv.evaluate("1+1-EA", "F1", n=[8, 30], runs=4, log_improvements=True),
        dacenv.evaluate("oracle", "DSM-tiny", runs=2),
        dacenv.evaluate(method, "F1", env="GARate", n=9, runs=2),
        dacenv.evaluate(method, "F2", env="GARate", n=9, runs=1),
    ]
    rows = dacenv.to_frame(results, 5)
    assert rows["run"].to_list() == [5, 6, 7, 5, 6, 5, 6, 5, 6, 7, 8, 5, 6, 5, 6, 5, 6, 5, 5]
    assert rows.rows() == [row for each in results for row in dacenv.to_frame(each, 5).rows()]
    assert rows["best_string"].bin.size().to_list()[:13:3] == [2, 9, 3, 4, None]
    assert rows["improved_at"].is_not_null().sum() == 6
