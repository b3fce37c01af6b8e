"""`dacenv list`, `evaluate` and `compare`."""

import json

import pytest

import dacenv
from dacenv.evaluation.controllers import named_controllers
from dacenv.runtime.registry import TASKS, all_settings

OWN_CODE = """
import math

def ones(x):
    return x.sum()

def undefined(x):
    return math.nan

def broken(x):
    raise KeyError("my own words")

class Low:
    def __call__(self, observation):
        return -0.2
"""


@pytest.fixture(autouse=True)
def own_module(working_folder):
    (working_folder / "mine.py").write_text(OWN_CODE)


def test_list_shows_everything(command):
    listed = json.loads(command("list", "--json").stdout)
    assert [env["id"] for env in listed["envs"]] == list(TASKS)
    assert (len(listed["problems"]), len(listed["portfolio"])) == (25, 80)
    assert listed["problems"][17]["optimum"] is None
    assert set(named_controllers()) <= {each["name"] for each in listed["controllers"]}
    table = command("list", "Problems").stdout
    assert "LeadingOnes" in table
    assert "GARate" not in table


def test_evaluate_prints_what_the_function_returns(command):
    expected = dacenv.evaluate("(1+1)EA>0", ["F1", "F2"], n=20, budget=150, runs=30, seed=4)
    arguments = "evaluate 1+1-ea --problem F1,2 --n 20 --budget 1.5e2 --runs 30 --seed 4".split()  # noqa: SIM905
    printed, done = json.loads(command(*arguments, "--json").stdout), command(*arguments)
    for row, part in zip(printed, expected.by_problem(), strict=True):
        assert (row["ert"], row["auc"]) == pytest.approx((part.ert, part.auc.mean()))
        assert row["ert_interval"] == pytest.approx(part.ert_interval())
        assert f"{part.ert:,.0f} [" in done.stdout
    assert (len(printed), done.returncode, done.stderr) == (2, 0, "")


def test_json_has_null_for_an_infinite_ert(command):
    assert json.loads(command("evaluate", "random", "--budget", 5, "--json").stdout)["ert"] is None


def test_every_setting_is_an_option(command):
    for setting in all_settings():
        done = command("evaluate", "random", f"--{setting.replace('_', '-')}", "?")
        assert done.returncode == 1, done.stderr  # Typer would exit with 2.


def test_compare_sets_own_code_against_the_references(command):
    arguments = "mine:Low --env GARate --problem mine.py:ones --n 12 --target 12 --runs 5 --json"
    rows = json.loads(command("compare", *arguments.split()).stdout)
    assert {"mine:Low", "(1+1)EA>0", "random"} <= {row["controller"] for row in rows}
    assert {row["problem"] for row in rows} == {"mine.py:ones"}
    erts = [row["ert"] for row in rows if row["ert"]]
    assert erts == sorted(erts)


def test_dsm_results_show_the_tracking_measures(command):
    assert "all phases solved" in command("evaluate", "oracle", "--runs", 2).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate best-statik", "Did you mean 'best-static'"),
        ("evaluate random --problem F26", "F1 to F25"),
        ("evaluate random --problem F23 --n 50", "49 and 64"),
        ("evaluate random --n ten", "n must be"),
        ("evaluate random --runs 0", "runs must be"),
        ("evaluate random --seed -1", "seed is"),
        ("evaluate random --target 101", "above the optimum"),
        ("evaluate random --env GARat", "GARate-v0"),
        ("evaluate random --device gpu", "device"),
        ("evaluate random --problem DSM-tiny --n 5", "no setting 'n'"),
        ("evaluate random --problem F1,DSM-tiny", "runs static problems, not 'DSM-tiny'"),
        ("evaluate random --problem mine:one --n 5 --target 5", "Did you mean 'ones'"),
        ("evaluate random --problem mine:undefined --n 5 --target 5", "returned NaN"),
        ("evaluate mine:Low", "--env"),
        ("evaluate mine:math", "A controller is"),
        ("evaluate mine.py", "no saved agent"),
        ("evaluate", "Missing argument"),
        ("compare 1+1-EA oracle --problem F1", "for DSM"),
        ("list problem s", "unexpected"),
        ("list env", "Did you mean 'envs'"),
    ],
)
def test_a_mistake_gets_a_message_and_a_failing_status(command, arguments, message):
    done = command(*arguments.split())
    assert done.returncode != 0
    assert message in done.stderr
    assert done.stdout == ""


def test_an_exception_in_own_code_is_shown_where_it_arose(python):
    arguments = "evaluate 1+1-EA --problem mine:broken --n 5 --target 5"
    done = python("-m", "dacenv", *arguments.split())
    assert done.returncode != 0
    assert "in broken" in done.stderr
    assert done.stderr.endswith("KeyError: 'my own words'\n")
