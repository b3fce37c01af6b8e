"""Running, extending and replaying studies."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studying import SMALL, contents, save_agent, write_study

import dacenv
from dacenv import InputError
from dacenv.studies import backlog, runner
from dacenv.studies.jobs import Piece
from dacenv.studies.resuming import open_for
from dacenv.studies.study_file import read_study

pytestmark = pytest.mark.usefixtures("working_folder")

OWN_CODE = """
import logging
LEVEL, log = 0.1, logging.getLogger("own")
def rate(seen):
    log.debug("called")
    return max(LEVEL for _ in seen)
def ones(bits): return float(bits.sum())
"""


def study(out="out", workers=None, **keys):
    return dacenv.load_results(dacenv.run_study(write_study(**keys), out, workers=workers))


def rewrite_own_code(text):
    Path("own.py").write_text(text)
    sys.modules.pop("own", None)


@pytest.mark.parametrize("workers", [1, 3])
def test_each_cell_holds_the_runs_of_evaluate(workers):
    rows = study(workers=workers, **SMALL | {"n": [16, 25], "instances": [1, 7], "seed": 3})
    cells = rows.partition_by("controller", "problem", "n", "instance", as_dict=True)
    assert len(cells) == 16
    for (controller, problem, n, instance), stored in cells.items():
        direct = dacenv.evaluate(
            controller, problem, n=n, instance=instance, runs=6, seed=3, log_improvements=True
        )
        assert_frame_equal(stored, direct.to_frame())


def test_the_command_reports_what_it_made(command):
    write_study("pilot.toml", **SMALL)
    first, again = (json.loads(command("study", "pilot.toml", "--json").stdout) for _ in range(2))
    assert (first["cells"], first["runs"], first["new_runs"], again["new_runs"]) == (4, 24, 24, 0)
    assert Path(first["results"]) == Path("results/pilot")
    assert len(pl.read_parquet("results/pilot/*.parquet")) == 24


def test_runs_and_controllers_are_added_without_touching_stored_files():
    study(**SMALL)
    before, made = contents("out"), []
    larger = SMALL | {"runs": 9, "controllers": [*SMALL["controllers"], "one-fifth"]}
    dacenv.run_study(write_study(**larger), "out", progress=made.append)
    assert sum(made) == 6 * 9 - 4 * 6
    assert before.items() < contents("out").items()
    assert_frame_equal(dacenv.load_results("out"), study("whole", **larger))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "another seed than seed = 1"),
        ({"budget": 77}, "budget = .*not 77"),
        ({"budget": 77, "controllers": "one-fifth"}, "budget = .*not 77"),
        ({"targets": 3}, "targets = "),
        ({"budget_set": "log"}, "budget_set = 'unset', not 'log'"),
        ({"log_improvements": False}, "log_improvements = True, not False"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(change, cause):
    study(**SMALL)
    before = contents("out")
    with pytest.raises(InputError, match=cause):
        study(**SMALL | {"runs": 8} | change)
    assert contents("out") == before


def test_a_retrained_agent_does_not_mix_with_its_old_rows():
    keys = SMALL | {"controllers": "mine", "problems": "F2"}
    save_agent("mine", 0.2)
    row = study(**keys).row(0, named=True)
    assert len(study(**keys | {"runs": 7})) == 7
    save_agent("mine", 0.9)
    with pytest.raises(InputError, match="another controller content"):
        study(**keys)
    with pytest.raises(InputError, match="does not come out as stored"):
        dacenv.replay(row)


def test_edited_code_does_not_mix_but_unrelated_edits_do_no_harm():
    keys = {"controllers": "own:rate", "problems": "own:ones", "env": "GARate", "n": 8, "target": 8}
    rewrite_own_code(OWN_CODE)
    study(**keys, runs=2)
    rewrite_own_code(OWN_CODE + "other = logging.getLogger('other')\n")
    assert len(study(**keys, runs=3)) == 3
    rewrite_own_code(OWN_CODE.replace("0.1", "0.25"))
    with pytest.raises(InputError, match="another controller content"):
        study(**keys)
    rewrite_own_code(OWN_CODE.replace("sum()", "cumprod().sum()"))
    with pytest.raises(InputError, match=r"already holds runs on own:ones"):
        study(**keys)


def test_a_function_that_counts_its_calls_is_still_one_function():
    rewrite_own_code("calls = []\ndef ones(bits):\n    calls.append(1)\n    return bits.sum()")
    keys = SMALL | {"problems": "own:ones", "n": [8, 9], "target": 8}
    assert len(study(**keys)) == 24
    assert len(study(**keys | {"runs": 7})) == 28


def test_an_error_in_users_code_arrives_intact():
    Path("own.py").write_text("def rate(seen): raise KeyError('mine')")
    with pytest.raises(KeyError, match="mine"):
        study(controllers="own:rate", problems="F1", env="GARate")


def test_every_row_replays():
    save_agent("mine", 0.2)
    switch = "(1+1)RLS-3 then (1+1)EA>0 at 9"
    rows = study(
        problems="F2",
        n=16,
        runs=2,
        experiments=[
            {"controllers": ["(5+5)fastGA", "mine", "optimal", "one-fifth", switch]},
            {"controllers": "random", "env": "GARate", "label": "rate", "instances": [2, 60]},
            {"controllers": ["self-adaptive", "oracle"], "problems": "DSM-tiny"},
        ],
    )
    assert len(rows) == 18
    for index in range(len(rows)):
        again = dacenv.replay(rows[index]).to_frame()
        assert_frame_equal(again.drop("run"), rows[index].drop("run"))


def test_replay_imports_only_code_that_the_caller_names():
    rewrite_own_code(OWN_CODE)
    keys = {"controllers": "own:rate", "problems": "own:ones", "env": "GARate", "n": 8, "target": 8}
    row = study(**keys, runs=1).row(0, named=True)
    del sys.modules["own"]
    with pytest.raises(InputError, match="controller='own:rate'"):
        dacenv.replay(row)
    with pytest.raises(InputError, match="problem='own:ones'"):
        dacenv.replay(row, controller=lambda seen: 0.1)
    assert "own" not in sys.modules
    again = dacenv.replay(row, controller="own:rate", problem="own:ones")
    assert again.evaluations[0] == row["evaluations"]


def test_cells_joined_for_a_gpu_give_the_same_rows():
    keys = SMALL | {"controllers": ["portfolio", "random"], "runs": 2, "budget": 300}
    cells = read_study(write_study(**keys))

    def joined():
        return backlog.GPUBacklog(Piece(cell, range(2)) for cell in cells)

    jobs = joined()
    assert sorted(len(jobs.take(1).pieces) for _ in range(4)) == [1, 1, 80, 80]
    with open_for("joined", cells) as store, runner._on_threads(1) as workers:
        runner.work_off(joined(), workers, store, None)
    assert_frame_equal(dacenv.load_results("joined"), study(**keys))


def test_jobs_cover_each_run_once_and_stay_small_on_dsm_large():
    (cell,) = read_study(write_study(controllers="oracle", problems="DSM-large", runs=5000))
    piece = Piece(cell, range(5000))
    piece.pace.runs, piece.pace.seconds = 10**6, 1  # However fast the machine.
    jobs, taken = backlog.Backlog([piece]), []
    while jobs.runs:
        taken += [each.runs for each in jobs.take(2).pieces]
    assert np.concatenate(taken).tolist() == list(range(5000))
    assert max(map(len, taken)) * 5184 * 8 < 2**23
