"""Triggers, attributes and constraints, and what keeps namesakes apart."""

import math
from types import SimpleNamespace

import ioh
import numpy as np
import polars as pl
import pytest
from ioh.iohcpp.logger import property as watch
from ioh.iohcpp.logger import trigger

import dacenv
from dacenv.analysis.statistics import cell_table

pytestmark = pytest.mark.filterwarnings("ignore:.*end before both")
N = 10


def ones(count):
    return [1] * count + [0] * (N - count)


def climbs(count, n=30):
    """The strings of (1+1) EA runs on OneMax."""
    rng, runs = np.random.default_rng(0), []
    for _ in range(count):
        runs.append(run := [x := rng.integers(2, size=n)])
        while x.sum() < n:
            run.append(child := x ^ (rng.random(n) < 1 / n))
            x = child if child.sum() >= x.sum() else x
    return [[x.tolist() for x in run] for run in runs]


@pytest.mark.parametrize(
    "others", [[], [trigger.ALWAYS], [trigger.Each(5)], [trigger.At({2, 30, 100, 101})]]
)
def test_further_triggers_change_nothing(tmp_path, log_runs, others):
    log_runs(tmp_path / "a", runs := climbs(5), triggers=[trigger.ON_IMPROVEMENT, *others])
    frame = dacenv.read_ioh(tmp_path, targets=[25, 30], budget=9999)
    expected = [[np.argmax(np.sum(run, axis=1) >= z) + 1 for z in (25, 30)] for run in runs]
    assert frame["hitting_times"].to_list() == expected


@pytest.mark.parametrize(
    ("make", "watched"),
    [
        (lambda: trigger.Each(5), []),
        (lambda: trigger.Each(5, 1), []),
        (lambda: trigger.At({1, 10, 100}), []),
        (lambda: trigger.OnDeltaImprovement(3), [watch.RAWYBEST]),
    ],
)
def test_logs_that_show_a_gap_are_refused(tmp_path, log_runs, make, watched):
    for job, run in enumerate(climbs(12)):
        log_runs(tmp_path / str(job), [run], triggers=[make()], additional_properties=watched)
    with pytest.raises(dacenv.InputError, match="improvement"):
        dacenv.read_ioh(tmp_path)


def test_a_gap_shows_even_where_the_index_agrees(tmp_path, log_runs):
    run = [ones(min(at // 10, 9)) for at in range(120)]
    log_runs(tmp_path / "a", [run], triggers=[trigger.Each(5, 1)])
    with pytest.raises(dacenv.InputError, match="only at fixed evaluations"):
        dacenv.read_ioh(tmp_path)


def test_attributes_of_any_name_and_value(tmp_path, log_runs):
    state = SimpleNamespace(a=math.nan, b=-math.inf, c=math.inf, evals=77.0, **{"step size": 0.5})

    def prepare(logger):
        logger.add_run_attributes(state, ["a", "b", "c", "evals"])
        logger.watch(state, "step size")

    runs = [[ones(1), ones(2), ones(3)]]
    log_runs(tmp_path / "a", runs, prepare=prepare, algorithm_info="x: nan, inf]")
    row = dacenv.read_ioh(tmp_path, targets=[2, 9]).row(0, named=True)
    assert (row["hitting_times"], row["evaluations"]) == ([2, math.inf], 3)
    assert "x: nan, inf]" in row["settings"]


@pytest.mark.parametrize("key", ["rate", "budget", "info"])
def test_experiment_attributes_keep_algorithms_apart(tmp_path, log_runs, key):
    for wait in (1, 2):
        log_runs(
            tmp_path / str(wait),
            [[ones(0)] * wait + [ones(N)]],
            prepare=lambda logger, wait=wait: logger.set_experiment_attributes({key: str(wait)}),
        )
    found = cell_table(dacenv.read_ioh(tmp_path)).select("controller", "ert").sort("ert").rows()
    assert found == [(f"A [ioh.{key}=1]", 2), (f"A [ioh.{key}=2]", 3)]


def first_bit_off(penalty=5.0):
    problem = ioh.get_problem(1, 1, N, ioh.ProblemClass.PBO)
    soft = ioh.ConstraintEnforcement.SOFT
    problem.add_constraint(
        ioh.IntegerConstraint(lambda x: float(x[0]), enforced=soft, weight=-penalty, exponent=1.0)
    )
    return problem


WALK = [ones(9), ones(0), ones(6)[::-1], ones(0), ones(0), ones(9)[::-1]]


@pytest.mark.parametrize("watched", [[watch.CURRENTY], [watch.CURRENTY, watch.PENALTY]])
def test_constrained_runs_are_measured_after_the_penalty(tmp_path, log_runs, watched):
    for job, run in enumerate([WALK, WALK[1:]]):  # The second breaks no constraint.
        log_runs(tmp_path / str(job), [run], first_bit_off(), additional_properties=watched)
    frame = dacenv.read_ioh(tmp_path, targets=[5, 9])
    assert frame["hitting_times"].to_list() == [[3, 6], [2, 5]]
    assert frame["content"].n_unique() == 1
    assert not frame["content"].has_nulls()
    with pytest.raises(dacenv.InputError, match="breaks a constraint, yet meets"):
        dacenv.read_ioh(tmp_path, target=4)


@pytest.mark.parametrize("watched", [[], [watch.VIOLATION]])
@pytest.mark.parametrize("run", [WALK, [ones(8), *WALK[1:]]])
def test_constraints_without_the_penalised_value_are_refused(tmp_path, log_runs, run, watched):
    log_runs(tmp_path / "a", [run], first_bit_off(), additional_properties=watched)
    with pytest.raises(dacenv.InputError, match="constrained problem needs"):
        dacenv.read_ioh(tmp_path, target=8)


@pytest.mark.parametrize(
    ("name", "expected"), [("F1", "no PBO problem"), ("OneMax", "not of dacenv's F1")]
)
def test_a_name_does_not_make_a_pbo_problem(tmp_path, log_runs, name, expected):
    log_runs(tmp_path / "a", [[ones(3)[::-1]]], ioh.get_problem(2, 1, N, ioh.ProblemClass.PBO))
    (index,) = tmp_path.rglob("*.json")
    text = index.read_text().replace('"LeadingOnes"', f'"{name}"')
    index.write_text(text.replace('"function_id": 2', '"function_id": 1'))
    with pytest.raises(dacenv.InputError, match=expected):
        dacenv.read_ioh(tmp_path)


@pytest.fixture(scope="module")
def ours():
    return dacenv.evaluate("(1+1)EA>0", "F1", n=N, runs=4, log_improvements=True).to_frame()


@pytest.mark.parametrize("name", ["F1", "OneMax"])
def test_a_users_namesake_stays_the_users(tmp_path, ours, name):
    mine = ours.with_columns(problem=pl.lit(name), content=pl.lit("abc"))
    dacenv.export_ioh(both := pl.concat([ours, mine]), tmp_path)
    back = dacenv.read_ioh(tmp_path, like=both)
    assert set(back.select("problem", "content").rows()) == {("F1", None), (name, "abc")}
    assert len(back) == 8


def test_a_users_namesake_lends_nothing_to_pbo_data(tmp_path, ours):
    dacenv.export_ioh(ours, tmp_path)
    mine = ours.with_columns(content=pl.lit("abc"), budget=pl.lit(7, pl.Int64))
    assert dacenv.read_ioh(tmp_path, like=mine)["budget"].equals(ours["budget"])


@pytest.mark.parametrize(
    "change",
    [
        {"behaviour": pl.lit("other")},
        {"wrappers": pl.lit(["Other"])},
        {"content": pl.lit("other")},
        {"terms": pl.lit('{"budget_set": "log"}')},
    ],
)
def test_cells_stay_apart_in_an_export(tmp_path, ours, change):
    frames = [mine := ours.with_columns(content=pl.lit("abc")), mine.with_columns(**change)]
    dacenv.export_ioh(pl.concat(frames), tmp_path / "together")
    assert dacenv.read_ioh(tmp_path / "together", target=N)["controller"].n_unique() == 2
    for place, frame in enumerate(frames):
        dacenv.export_ioh(frame, tmp_path / "apart" / str(place))
    assert cell_table(dacenv.read_ioh(tmp_path / "apart", target=N))["runs"].to_list() == [4, 4]
