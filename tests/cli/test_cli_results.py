"""`--out` of evaluate and compare, and compare with stored results."""

import json
import sys
from pathlib import Path

import ioh
import numpy as np
import pytest
from polars.testing import assert_frame_equal
from studying import contents, write_study

import dacenv

WHERE = ("--problem", "F2", "--n", 16)
EA, RLS = "(1+1)EA>0", "(1+1)RLS-1"


@pytest.fixture
def compared(command):
    def run(*arguments):
        done = command("compare", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return {(each["controller"], each["problem"]): each for each in json.loads(done.stdout)}

    return run


def test_out_stores_what_a_study_would_and_repeats_harmlessly(command):
    first = command("evaluate", EA, *WHERE, "--runs", 3, "--out", "out")
    before = contents("out")
    assert command("evaluate", EA, *WHERE, "--runs", 3, "--out", "out").stdout == first.stdout
    assert contents("out") == before
    assert command("compare", EA, RLS, *WHERE, "--runs", 5, "--out", "out").returncode == 0
    study = write_study(controllers=[EA, RLS], problems="F2", n=16, runs=5)
    assert_frame_equal(dacenv.load_results("out"), dacenv.load_results(dacenv.run_study(study)))
    made = []
    dacenv.run_study(study, "out", progress=made.append)
    assert made == []


def test_out_is_checked_before_the_work(command):
    Path("own.py").write_text("def rate(seen): raise AssertionError('it ran')")
    command("evaluate", EA, *WHERE, "--runs", 2, "--budget", 50, "--out", "out")
    before = contents("out")
    for out, message in (("out", "budget = 50"), ("own.py", "is a file")):
        done = command("evaluate", "own:rate", "--env", "GARate", *WHERE, "--out", out)
        assert (done.returncode, message in done.stderr) == (1, True)
    assert contents("out") == before


def test_out_takes_dsm_and_runs_drawn_from_several_problems(command):
    for runs in (4, 9):
        command("evaluate", EA, "--problem", "F1,F2", "--n", 16, "--runs", runs, "--out", "out")
    command("evaluate", "oracle", "--problem", "DSM-tiny", "--runs", 1, "--out", "out")
    rows = dacenv.load_results("out")
    assert (len(rows), set(rows["problem"])) == (10, {"F1", "F2", "DSM-tiny"})
    assert dacenv.replay(rows[-1]).problems[0] == "F2"
    assert "drawn from" in command("evaluate", EA, *WHERE, "--out", "out").stderr


def test_compare_runs_controllers_under_the_stored_settings(compared):
    settings = {"n": 16, "budget": 150, "targets": 4, "budget_set": "log"}
    dacenv.run_study(write_study(controllers=EA, problems=["F1", "F2"], runs=7, **settings), "out")
    figures = compared("out", RLS, "--runs", 5)
    assert len(figures) == 4
    for (name, problem), each in figures.items():
        direct = dacenv.evaluate(name, problem, runs=7 if name == EA else 5, **settings)
        assert each["auc"] == pytest.approx(direct.auc.mean())
    assert set(compared("out", EA, "--problem", "onemax")) == {(EA, "F1"), (f"{EA} (stored)", "F1")}
    assert ("one-fifth", "F2") in compared("out", "--problem", "F2", "--runs", 2)


def test_compare_refuses_unlike_runs(command):
    command("evaluate", EA, *WHERE, "--runs", 2, "--budget", 50, "--out", "short")
    command("evaluate", RLS, *WHERE, "--runs", 2, "--budget", 60, "--out", "long")
    for arguments, message in (
        (["long"], "budget = "),
        ([RLS, "--budget", 70], "budget = 50"),
        ([RLS, "--targets", 3], "targets = "),
        ([RLS, "--problem", "F1"], "no runs with problem"),
    ):
        done = command("compare", "short", *arguments)
        assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_compare_imports_no_problem_that_stored_results_name(command, compared):
    Path("own.py").write_text("def ones(bits): return float(bits.sum())")
    command(
        "evaluate",
        EA,
        "--problem",
        "own:ones",
        "--n",
        8,
        "--target",
        8,
        "--runs",
        2,
        "--out",
        "out",
    )
    del sys.modules["own"]
    assert "--problem module:name" in command("compare", "out", RLS).stderr
    assert "own" not in sys.modules
    assert len(compared("out", RLS, "--problem", "own:ones", "--runs", 2)) == 2


def test_compare_reads_ioh_data(compared, tmp_path):
    problem = ioh.get_problem(1, 1, 6, ioh.ProblemClass.PBO)
    logger = ioh.logger.Analyzer(root=str(tmp_path), folder_name="data", algorithm_name="guessing")
    problem.attach_logger(logger)
    random, spent = np.random.default_rng(0), []
    for _ in range(4):
        while not problem.state.optimum_found:
            problem(random.integers(2, size=6))
        spent.append(problem.state.evaluations)
        problem.reset()
    logger.close()
    figures = compared("data", RLS, "--budget", 5000, "--runs", 3)
    assert figures["guessing", "F1"]["ert"] == np.mean(spent)
    assert (figures[RLS, "F1"]["n"], figures[RLS, "F1"]["budget"]) == (6, 5000)
