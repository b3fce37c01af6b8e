"""Study files as people write them, well or badly."""

import re
from pathlib import Path

import pytest
from studying import SMALL, write_study

from dacenv import InputError
from dacenv.studies.study_file import read_study

pytestmark = pytest.mark.usefixtures("working_folder")

CLEAN = 'controllers = ["(1+1)EA>0"]\nproblems = ["F2"]\nn = [16]\nruns = 5\nbudget_set = "log"\n'


def described(content):
    Path("study.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return [(cell.identity, cell.runs) for cell in read_study("study.toml")]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.upper().replace("BUDGET_SET", "Budget-Set"),
        'controller = " (1+1) ea>0"\nproblem = "leading ones"\nsize = 16\nruns = 5.0\n'
        '"budget set" = "log"',
        "runs = 9\n[[Experiment]]\n" + CLEAN,
        CLEAN.replace('["F2"]', '["F2", 2, "f2"]'),
    ],
)
def test_loose_spellings_mean_the_same(content):
    assert described(content) == described(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "budgte = 5", "line 6: unknown key 'budgte'. Did you mean 'budget'"),
        (CLEAN + "[[experiments]]\n[[experiments]]\n\nsede = 1", "line 9: .*mean 'seed'"),
        (CLEAN.replace("(1+1)EA>0", "self-adaptiv"), "line 1: .*mean 'self-adaptive'"),
        (CLEAN.replace("F2", "LeadingOne"), "line 2: .*mean 'LeadingOnes'"),
        (CLEAN.replace("F2", "F23").replace("16", "16, 30"), "line 3: .*25 and 36"),
        (CLEAN + "[[experiments]]\n[[experiments]]\nn = 0", "line 8: n must be"),
        (CLEAN.replace("5", "10_000_001"), "line 4: runs must be .* 10,000,000"),
        (CLEAN.replace("5", '"five"'), "line 4: runs must be"),
        (CLEAN + "seed = -1", "line 6: A seed is"),
        (CLEAN + 'env = "GARat"', "line 6: .*GARate"),
        (CLEAN + "target = 17", "line 6: "),
        (CLEAN + "label = 3", "line 6: A label is"),
        (CLEAN + "Runs = 6", "'runs' is given twice"),
        (CLEAN + 'problem = "F1"', "line 6: problem repeats problems"),
        (CLEAN + "budget = 5,000", "not valid TOML.*line 6"),
        (CLEAN.replace('["F2"]', "[]"), "line 2: problems must hold"),
        (CLEAN.replace('["F2"]', '[["F2"]]'), "line 2: Each problem is"),
        (
            CLEAN.replace("F2", "DSM-tiny").replace("(1+1)EA>0", "oracle"),
            "line 3: .*no setting 'n'",
        ),
        (CLEAN + "[[experiments]]\n[[experiments]]\nseed = 1", "line 7: .*`label`"),
        ("", "'controllers' is missing"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ("n = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_mistake_is_placed_and_refused_before_any_work(command, content, message):
    Path("study.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    done = command("study", "study.toml")
    assert done.returncode == 1
    assert re.search(f"study.toml.*{message}", done.stderr), done.stderr
    assert not Path("results").exists()


def test_groups_stand_for_the_portfolio_and_the_suite():
    experiments = [{"controllers": "Portfolio"}, {"problems": "all"}]
    cells = read_study(write_study(controllers="random", problems=1, experiments=experiments))
    assert len({cell.identity.controller for cell in cells[:80]}) == 80
    assert [cell.identity.key[1][0] for cell in cells[80:]] == [f"F{k}" for k in range(1, 26)]


def test_settings_go_to_the_kind_of_problem_that_has_them():
    keys = {"controllers": "self-adaptive", "problems": ["F1", "DSM-tiny"], "n": [16, 25]}
    cells = read_study(write_study(**keys, budget=50, stop_on_miss=True))
    assert [cell.identity.key[1][:2] for cell in cells] == [
        ("F1", 16),
        ("F1", 25),
        ("DSM-tiny", 243),
    ]
    assert (cells[0].keywords["budget"], cells[2].keywords["stop_on_miss"]) == (50, True)


def test_a_study_past_the_limits_is_refused_without_being_expanded():
    huge = {"n": list(range(1, 10_001)), "instances": list(range(10_000))}
    with pytest.raises(InputError, match="400,000,000 combinations"):
        read_study(write_study(**SMALL | huge))
    with Path("study.toml").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InputError, match="larger than the limit"):
        read_study("study.toml")


def test_arbitrary_values_never_crash():
    values = [
        "0",
        "-1.5",
        "nan",
        "true",
        '""',
        '"x"',
        "[]",
        "[[1]]",
        "{a = 1}",
        "[{}]",
        "1979-05-27",
    ]
    keys = "controllers problems n instances runs seed env label log_improvements experiments"
    refused = 0
    for key in (keys + " budget targets target portfolio observations interval minimise").split():
        others = [line for line in CLEAN.splitlines() if not line.startswith(f"{key} ")]
        for value in values:
            try:
                described("\n".join([*others, f"{key} = {value}"]))
            except InputError:
                refused += 1
    assert refused > 150
