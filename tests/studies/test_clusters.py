"""Studies on a real Dask scheduler with two worker processes, all on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studying import GUARD_SECONDS, SMALL, save_agent, write_study

import dacenv
from dacenv import cluster
from dacenv.results.store import RUN_KEY

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("working_folder")

WORKER = """
import asyncio, sys, distributed

async def work():
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Worker(sys.argv[1], nthreads=1, memory_limit=0, **local) as worker:
        await worker.finished()

asyncio.run(work())
"""
OWN_CODE = """
import numba, numpy as np
from helping import LEVEL

class Cooling:
    steps = 0
    def __call__(self, seen):
        self.steps += 1
        return LEVEL / self.steps

@numba.njit
def ones(bits):
    return np.sum(bits)
"""
# The first worker to call it dies on the spot, in the middle of its job.
FATAL_CODE = """
import os, pathlib, signal

def rate(seen):
    try:
        pathlib.Path({marker!r}).touch(exist_ok=False)
    except FileExistsError:
        return 0.0
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("workers")  # The study's files are not to be found there.
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
    ):
        arguments = [sys.executable, "-c", WORKER, scheduler.scheduler_address]
        workers = [subprocess.Popen(arguments, cwd=elsewhere) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=GUARD_SECONDS)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def assert_equals_a_local_run(folder):
    local = dacenv.load_results(dacenv.run_study("study.toml", "local"))
    assert_frame_equal(pl.read_parquet(f"{folder}/*.parquet").sort(RUN_KEY), local)


def test_agents_and_users_code_reach_the_workers(client, command):
    Path("own.py").write_text(OWN_CODE)
    Path("helping.py").write_text("LEVEL = 0.5")
    save_agent("mine", 0.2)
    experiments = [
        {"controllers": ["mine", "own:Cooling"], "env": "GARate"},
        {"problems": "own:ones", "target": 16},
    ]
    write_study(**SMALL, experiments=experiments)
    done = command("study", "study.toml", "--scheduler", client.scheduler.address, "--json")
    assert json.loads(done.stdout)["new_runs"] == 36
    assert_equals_a_local_run("results/study")


def test_evaluate_on_a_cluster_equals_a_local_one(client):
    settings, made = {"n": [16], "runs": 21, "log_improvements": True}, []
    remote = dacenv.evaluate("random", [1, 2], client=client, progress=made.append, **settings)
    assert_frame_equal(remote.to_frame(), dacenv.evaluate("random", [1, 2], **settings).to_frame())
    assert sum(made) == 21


def test_an_error_on_a_worker_arrives_intact(client):
    with pytest.raises(ZeroDivisionError):
        dacenv.evaluate(lambda seen: 1 / 0, env="GARate", runs=1, client=client)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_worker_killed_in_mid_study_loses_and_repeats_nothing(client, tmp_path):
    Path("fatal.py").write_text(FATAL_CODE.format(marker=str(tmp_path / "died")))
    fatal = {"controllers": "fatal:rate", "env": "GARate", "problems": "F1"}
    write_study(**SMALL, experiments=[{"instances": list(range(1, 9))}, fatal])
    dacenv.run_study("study.toml", "out", client=client)
    assert len(client.nthreads()) == 1
    assert_equals_a_local_run("out")


def test_a_wrong_address_is_a_plain_error(command, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    write_study(**SMALL)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", " "):
            done = command("study", "study.toml", "--scheduler", address)
            assert (done.returncode, "Cannot reach" in done.stderr) == (1, True)
