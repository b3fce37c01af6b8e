"""Tables, aggregates and tests, against hand calculations, SciPy and known distributions."""

import math

import numpy as np
import polars as pl
import pytest
from made_up_runs import rows
from scipy import stats

import dacenv
from dacenv.analysis.significance import holm, moments, rate_test, significance
from dacenv.analysis.statistics import aggregate, cell_table, performance_profile

NEVER = math.inf


def constant_runs(**lengths):
    """Per controller, one run length for each problem."""
    return pl.concat(
        rows(name, [length] * 4, f"P{problem}")
        for name, own in lengths.items()
        for problem, length in enumerate(own)
    )


def row_of(table, controller):
    return table.filter(controller=controller).row(0, named=True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"budget": 500}, "budget=500"),
        ({"target": 2.0}, "target=2"),
        ({"settings": {"budget_set": "log"}}, "log"),
    ],
)
def test_rows_measured_otherwise_are_neither_pooled_nor_compared(change, named):
    frame = pl.concat(
        [rows("a", [10, 20]), rows("a", [90, 90], **change), rows("b", [1, 2], **change)]
    )
    table = cell_table(frame)
    assert sorted(table["ert"]) == [1.5, 15, 90]
    assert named in row_of(table, "b")["case"]
    assert row_of(aggregate(frame, "a"), "b")["median_ratio"] == pytest.approx(1.5 / 90)
    assert significance(frame)["case"].n_unique() == 1


def test_instances_pool_only_where_their_ladders_are_the_same_one():
    def cells(**settings):
        result = dacenv.evaluate("(1+1)EA>0", "F1", n=20, instance=[1, 2, 60], runs=30, **settings)
        return cell_table(result.to_frame())

    assert cells().select("runs", "instances", "target").rows() == [(30, 3, 20)]
    assert len(cells(target=-2000)) == 3


def test_namesakes_stay_apart_and_a_run_given_twice_counts_once():
    first, second = (rows("a", [mu, 50], settings={"mu": mu}) for mu in (2, 4))
    table = cell_table(pl.concat([first, second, first]))
    assert table.select("controller", "runs", "ert").rows() == [
        ("a [mu=2]", 2, 26),
        ("a [mu=4]", 2, 27),
    ]
    with pytest.raises(dacenv.InputError, match="Two controllers named 'a'"):
        cell_table(pl.concat([rows("a", [1, 2]), rows("a", [3, 4])]))


def test_averages_of_ratios_agree_with_scipy():
    lengths = np.random.default_rng(0).integers(10, 900, (2, 9))
    found = row_of(aggregate(constant_runs(a=lengths[0], b=lengths[1]), "A"), "b")
    ratios = lengths[1] / lengths[0]
    assert found["iqm_ratio"] == pytest.approx(stats.trim_mean(ratios, 0.25))
    assert found["geomean_ratio"] == pytest.approx(stats.gmean(ratios))
    assert found["median_ratio"] == pytest.approx(np.median(ratios))
    assert found["auc"] == pytest.approx(np.mean(1001 - lengths[1]) / 1000)


def test_unsolved_problems_are_counted_and_never_hidden():
    frame = constant_runs(
        base=[100, 100, 100, 100, NEVER],
        fails=[50, 50, 50, NEVER, NEVER],
        mixed=[50, 50, 50, NEVER, 10],
    )
    table = aggregate(frame, "base")
    fails, mixed = row_of(table, "fails"), row_of(table, "mixed")
    assert (fails["unsolved"], fails["baseline_unsolved"], fails["both_solved"]) == (2, 1, 3)
    assert (fails["geomean_ratio"], fails["median_ratio"], fails["iqm_ratio"]) == (NEVER, 0.5, 0.5)
    assert fails["geomean_solved"] == pytest.approx(0.5)
    assert (fails["geomean_ratio_low"], mixed["geomean_ratio"]) == (0, None)
    assert fails["faster"] == pytest.approx((3 + 0 + 0.5) / 5)


def test_probability_of_improvement_is_mann_whitneys():
    rng = np.random.default_rng(1)
    ours, theirs = rng.geometric(1 / 500, 40), rng.geometric(1 / 900, 25)
    found = row_of(aggregate(pl.concat([rows("a", ours), rows("b", theirs)]), "b"), "a")
    wins = stats.mannwhitneyu(np.minimum(theirs, 1001), np.minimum(ours, 1001)).statistic
    assert (found["faster"], found["higher_auc"]) == pytest.approx((wins / 1000,) * 2)


@pytest.mark.parametrize("same_seeds", [False, True])
def test_aggregate_intervals_cover(same_seeds):
    """With the same seeds, all four problems have the same runs, and so count as one."""
    rng, count, problems = np.random.default_rng(2), 100, 4
    frames = []
    for trial in range(count):  # Each trial is a pair of controllers, on problems of its own.
        for name, mean in (("base", 400), (f"trial {trial}", 200)):
            lengths = rng.geometric(1 / mean, (problems, 40))
            frames += [
                rows(
                    name,
                    lengths[k * (not same_seeds)],
                    f"P{trial}-{k}",
                    seed=0 if same_seeds else len(frames) + k,
                )
                for k in range(problems)
            ]
    table = aggregate(pl.concat(frames), "base").filter(pl.col("controller") != "base")
    steps = np.arange(1, 1001)
    ours, theirs = stats.geom(1 / 200), stats.geom(1 / 400)
    wins = (
        ours.pmf(steps) @ (theirs.sf(steps) + theirs.pmf(steps) / 2)
        + ours.sf(1000) * theirs.sf(1000) / 2
    )
    truths = dict.fromkeys(("iqm_ratio", "median_ratio", "geomean_ratio"), 0.5)
    for name, truth in (truths | {"auc": ours.cdf(steps).mean(), "faster": wins}).items():
        covered = (table[f"{name}_low"] <= truth) & (table[f"{name}_high"] >= truth)
        assert 0.88 <= covered.mean() < 1, name


def test_performance_profile():
    table = performance_profile(constant_runs(a=[10, 40, NEVER, NEVER], b=[30, 20, 5, NEVER]))
    assert table.rows() == [("a", 1, 0.25), ("a", 2, 0.5), ("b", 1, 0.5), ("b", 3, 0.75)]


def test_holm():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


def test_the_test_of_means_is_welchs_where_spreads_differ():
    rng = np.random.default_rng(3)
    ours, theirs = rng.normal(0.5, 0.1, 12), rng.normal(0.55, 0.01, 60)
    p = rate_test(moments(ours, 1)[None], moments(theirs, 1)[None])
    assert p == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue)


@pytest.mark.parametrize(("runs", "budget"), [((10, 10), 10**6), ((50, 50), 700), ((20, 200), 100)])
def test_equal_erts_are_seldom_called_different(runs, budget):
    rng = np.random.default_rng(4)
    sides = [
        np.array([moments(each <= budget, np.minimum(each, budget)) for each in samples])
        for samples in (rng.geometric(1 / 1000, (1000, count)) for count in runs)
    ]
    assert np.mean(rate_test(*sides) <= 0.05) < 0.07


def test_failed_runs_count_against_a_controller_whose_other_runs_are_fast():
    rng = np.random.default_rng(5)
    frame = pl.concat(
        [
            rows("gambler", np.where(rng.random(200) < 0.6, 10, NEVER)),
            rows("steady", rng.integers(200, 300, 200)),
            rows("hopeless", [NEVER] * 200),
            rows("futile", [NEVER] * 200),
            rows("single", [5]),
        ]
    )
    tests = significance(frame).filter(measure="ert")
    verdicts = {
        (a, b): verdict for a, b, verdict in tests.select("controller", "other", "verdict").rows()
    }
    assert verdicts["gambler", "steady"] == "worse"
    assert verdicts["gambler", "hopeless"] == "better"
    assert verdicts["hopeless", "futile"] == "no run succeeded"
    assert verdicts["steady", "single"] == "too few runs"
    assert significance(frame, "steady")["other"].to_list() == ["steady"] * 8


def test_few_runs_prove_no_more_than_their_arrangements_allow():
    tests = significance(
        pl.concat([rows("a", [10] * 3), rows("b", [900] * 3), rows("c", [10] * 3)])
    )
    assert tests.filter(measure="auc")["p"].to_list() == pytest.approx([0.1, 1, 0.1])


def test_an_unknown_baseline_gets_a_suggestion():
    with pytest.raises(dacenv.InputError, match="Did you mean 'steady'"):
        aggregate(rows("steady", [1, 2]), "stedy")
