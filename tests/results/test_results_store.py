"""Results folders under hard use."""

import errno
import os
import shutil
import signal
from pathlib import Path

import filelock
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studying import GUARD_SECONDS, SMALL, contents, start_dacenv, wait_until, write_study

import dacenv
from dacenv import InputError
from dacenv.results import store

pytestmark = pytest.mark.usefixtures("working_folder")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

SAMPLE = Path(__file__).parents[1] / "samples" / "results-v1"

# Runs `dacenv study` with a file per job, and dies while its third file is half written.
DIES_WRITING = """
import os, pathlib, signal
from dacenv.cli import main
from dacenv.results import store

def write_bytes(path, content, written=[]):
    written.append(path)
    with open(path, "wb") as file:
        file.write(content if len(written) < 3 else content[:500])
    if len(written) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

store.FILE_BYTES, pathlib.Path.write_bytes = 0, write_bytes
main()
"""


@pytest.fixture
def whole(working_folder):
    """The rows of study.toml, made without any mishap."""
    return dacenv.load_results(dacenv.run_study(write_study(**SMALL), "whole"))


@pytest.fixture
def file_per_job(monkeypatch):
    monkeypatch.setattr(store, "FILE_BYTES", 0)


def assert_holds_once(folder, rows):
    """Reads the files directly, since `load_results` would hide a repeated run."""
    assert_frame_equal(pl.read_parquet(f"{folder}/*.parquet").sort(store.RUN_KEY), rows)


@posix
def test_a_kill_during_a_write_loses_nothing_stored(python, whole):
    done = python("-c", DIES_WRITING, "study", "study.toml", "--out", "out")
    assert done.returncode == -signal.SIGKILL
    before = contents("out")
    assert len(before) == 2
    assert 0 < len(dacenv.load_results("out")) < len(whole)
    dacenv.run_study("study.toml", "out")
    assert before.items() < contents("out").items()
    assert not list(Path("out").glob("*.tmp"))
    assert_holds_once("out", whole)


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_study_stopped_in_an_endless_run_keeps_its_finished_ones(whole, stop):
    endless = {"controllers": "(1+1)RLS-1", "problems": "F24", "runs": 1, "budget": 10**13}
    write_study("long.toml", **SMALL, experiments=[{}, endless | {"n": 100}])
    with start_dacenv("study", "long.toml", "--out", "out", "--workers", 2) as process:
        try:
            wait_until(lambda: contents("out") or process.poll() is not None)
            process.send_signal(getattr(signal, stop))
            errors = process.communicate(timeout=GUARD_SECONDS)[1]
        finally:
            process.kill()
    if stop != "SIGKILL":
        assert (process.returncode, "resumes" in errors) == (130, True), errors
    assert "Traceback" not in errors
    dacenv.run_study("study.toml", "out")
    assert_holds_once("out", whole)


def test_two_processes_on_one_folder_take_turns(whole):
    Path("out").mkdir()
    with filelock.FileLock("out/.lock"):  # So that both are ready at the same moment.
        processes = [start_dacenv("study", "study.toml", "--out", "out") for _ in range(2)]
        for process in processes:
            assert any("Waiting" in line for line in process.stderr)
    outputs = [process.communicate(timeout=GUARD_SECONDS)[0] for process in processes]
    assert sorted("; 0 made now" in each for each in outputs) == [False, True]
    assert_holds_once("out", whole)


def test_a_full_disk_spares_what_is_stored(command, whole, file_per_job, monkeypatch):
    def fsync(descriptor):
        if contents("out"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        done = command("study", "study.toml", "--out", "out")
    assert (done.returncode, "No space left" in done.stderr) == (1, True)
    assert 0 < len(dacenv.load_results("out")) < len(whole)
    assert command("study", "study.toml", "--out", "out").returncode == 0
    assert_holds_once("out", whole)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: b"", lambda data: data[:99] + bytes(40) + data[139:]],
    ids=["cut off", "empty", "overwritten"],
)
def test_a_damaged_file_is_named_set_aside_and_made_again(whole, file_per_job, damage, caplog):
    dacenv.run_study("study.toml", "out")
    part = next(Path("out").glob("*.parquet"))
    part.write_bytes(damaged := damage(part.read_bytes()))
    with pytest.raises(InputError, match=f"{part.name} is damaged"):
        dacenv.load_results("out")
    made = []
    dacenv.run_study("study.toml", "out", progress=made.append)
    assert 0 < sum(made) <= SMALL["runs"]
    assert part.name in caplog.text
    assert part.with_suffix(".damaged").read_bytes() == damaged
    assert_holds_once("out", whole)


def test_a_newer_format_is_refused_and_left_alone(whole):
    part = next(Path("whole").glob("*.parquet"))
    whole.with_columns(format_version=3).drop("auc").write_parquet(part)
    before = contents("whole")
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        dacenv.load_results("whole")
    with pytest.raises(InputError, match="format version 3"):
        dacenv.run_study("study.toml", "whole")
    assert contents("whole") == before


def test_files_copied_together_count_once_or_are_refused(whole):
    dacenv.run_study(write_study(**SMALL | {"runs": 3}), "fewer")
    shutil.copytree("fewer", "whole", dirs_exist_ok=True)
    assert_frame_equal(dacenv.load_results("whole"), whole)
    dacenv.run_study(write_study(**SMALL, seed=1), "other")
    shutil.copytree("other", "whole", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"does not belong.*seed"):
        dacenv.load_results("whole")


def test_odd_folder_names_single_files_and_columns(whole):
    folder = dacenv.run_study("study.toml", "n=16/[a] * é")
    assert_frame_equal(dacenv.load_results(folder, ["auc"]), whole.select("auc"))
    whole.write_parquet("rows.parquet")
    assert_frame_equal(dacenv.load_results("rows.parquet"), whole)
    for path, message in (("nowhere", "does not exist"), (".", "holds no dacenv results")):
        with pytest.raises(InputError, match=message):
            dacenv.load_results(path)


def test_the_sample_of_format_1_opens_and_can_be_extended():
    shutil.copytree(SAMPLE, "out")
    rows = dacenv.load_results("out")
    assert rows.select("controller", "problem", "run").rows() == [
        ("self-adaptive", "DSM-tiny", 0),
        ("self-adaptive", "DSM-tiny", 1),
        ("(1+1)EA>0", "F2", 0),
        ("(1+1)EA>0", "F2", 1),
    ]
    assert rows["hitting_times"].list.len().to_list()[0] == 240
    assert rows["improved_to"].list.last().to_list() == [None, None, 16, 16]
    with pytest.raises(InputError, match="budget = 5000"):
        dacenv.run_study(write_study(controllers="one-fifth", problems="F2", n=16, budget=9), "out")
    dacenv.run_study(write_study(controllers="one-fifth", problems="F1", n=16, runs=1), "out")
    assert len(dacenv.load_results("out")) == 5
