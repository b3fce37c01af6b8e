"""Studies on a real Dask scheduler with two worker processes, all on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from recipes import write_recipe
from studying import GUARD_SECONDS, SMALL, save_agent, wait_until, write_study

import dacenv
from dacenv import cluster
from dacenv.evaluation.evaluation import Evaluation
from dacenv.evaluation.remote import run_on_worker
from dacenv.results.store import RUN_KEY
from dacenv.runtime.registry import TASKS

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("working_folder")
TESTS = Path(__file__).parents[1]

# As a batch system does, it replaces each worker that dies. Forking spares them the imports.
WORKERS = """
import asyncio, importlib, os, sys, distributed, dacenv

async def work():
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Worker(sys.argv[1], nthreads=1, memory_limit=0, **local) as worker:
        await worker.finished()

def start():
    if not os.fork():
        asyncio.run(work())
        os._exit(0)

list(map(importlib.import_module, sys.argv[2:]))
dacenv.evaluate("random", env="GARate", n=8, runs=1, workers=1)
start()
while True:
    start()
    os.wait()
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
    if os.getpid() == {pid}:
        return 0.0
    try:
        pathlib.Path({marker!r}).touch(exist_ok=False)
    except FileExistsError:
        return 0.0
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory, request):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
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
        imports = getattr(request.module, "WORKERS_IMPORT", [])
        arguments = [sys.executable, "-c", WORKERS, scheduler.scheduler_address, *imports]
        workers = subprocess.Popen(arguments, cwd=elsewhere, start_new_session=True)
        try:
            client.wait_for_workers(2, timeout=GUARD_SECONDS)
            yield client
        finally:
            os.killpg(workers.pid, signal.SIGKILL)
            workers.wait()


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


def test_a_worker_killed_in_mid_study_loses_and_repeats_nothing(client, tmp_path):
    Path("fatal.py").write_text(FATAL_CODE.format(marker=str(tmp_path / "died"), pid=os.getpid()))
    fatal = {"controllers": "fatal:rate", "env": "GARate", "problems": "F1"}
    write_study(**SMALL, experiments=[{"instances": list(range(1, 9))}, fatal])
    dacenv.run_study("study.toml", "out", client=client)
    assert Path("died").exists()
    assert_equals_a_local_run("out")


def test_a_task_that_kills_every_worker_ends_with_an_error(client, tmp_path):
    here = os.getpid()

    def fatal(seen):
        if os.getpid() == here:  # Where dacenv first tries it out.
            return 0.0
        with open(tmp_path / "deaths", "a") as file:
            file.write("x")
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(dacenv.InputError, match="4 workers in a row died"):
        dacenv.evaluate(fatal, env="GARate", runs=1, client=client)
    assert Path("deaths").read_text() == "xxxx"


def test_a_task_is_not_blamed_for_the_workers_on_which_it_waited(client, monkeypatch):
    client.wait_for_workers(2, timeout=GUARD_SECONDS)
    scheduler, here = client.cluster.scheduler, Path.cwd()

    def block():
        (here / str(os.getpid())).touch()
        wait_until((here / "go").exists)

    monkeypatch.setattr(scheduler, "allowed_failures", 0)
    with closing(cluster.Cluster(client)) as calls:
        for _ in range(2):
            calls.submit(block)
        wait_until(lambda: len(os.listdir()) == 2)
        monkeypatch.setattr(cluster, "_MOST_DEATHS", 1)
        waiting = calls.submit(abs, -7)
        wait_until(lambda: sum(map(len, client.processing().values())) == 3)
        for process in os.listdir():
            os.kill(int(process), signal.SIGKILL)
        Path("go").touch()
        assert waiting.result(GUARD_SECONDS) == 7


@pytest.mark.parametrize("study", [False, True])
def test_a_large_controller_goes_once(study, client, monkeypatch):
    table = "TABLE = np.linspace(0, 1, 10**5)"
    Path("large.py").write_text(f"import numpy as np\n{table}\nrate = lambda seen: TABLE[9]")
    sent, submit, store = [], client.submit, distributed.Variable.set
    monkeypatch.setattr(client, "submit", lambda *a, **k: sent.append(a[-1]) or submit(*a, **k))
    monkeypatch.setattr(distributed.Variable, "set", lambda v, b: sent.append(b) or store(v, b))
    if study:
        write_study(**SMALL | {"controllers": "large:rate", "env": "GARate"})
        assert_equals_a_local_run(dacenv.run_study("study.toml", client=client))
    else:
        how = {"env": "GARate", "n": 8, "runs": 16}
        far, near = (dacenv.evaluate("large:rate", client=each, **how) for each in (client, None))
        assert_frame_equal(far.to_frame(), near.to_frame())
    assert len(sent) > 2
    assert sum(len(each) > 10**5 for each in sent) == 1
    wait_until(lambda: not client.cluster.scheduler.extensions["variables"].variables)


def test_only_what_no_installer_brought_is_sent(client):
    """`pip install --target .` has put a package beside the user's own, and the workers lack it."""
    for folder in ("brought", "brought-1.0.dist-info", "bare"):
        Path(folder).mkdir()
    Path("brought-1.0.dist-info/RECORD").write_text("brought/__init__.py,,\n")
    for path in ("brought/__init__.py", "bare/part.py"):
        Path(path).write_text("def rate(seen):\n    return 0.0")
    Path("uses.py").write_text("import bare.part\nrate = lambda seen: bare.part.rate(seen)")
    how = {"env": "GARate", "n": 8, "runs": 2, "client": client}
    assert len(dacenv.evaluate("uses:rate", **how)) == 2
    with pytest.raises(dacenv.InputError, match="A worker lacks the module 'brought'"):
        dacenv.evaluate("brought:rate", **how)


SCRIPT = """
import sys, distributed, gymnasium as gym, numpy as np, dacenv

def halved(env):
    return gym.wrappers.TransformObservation(env, lambda seen: seen / 2, env.observation_space)

if __name__ == "__main__":
    assert "target" in np.__file__
    how = {"env": CommaEA, "lam": 4, "compiled": False, "wrappers": halved, "n": 8, "runs": 3}
    with distributed.Client(sys.argv[1]) as client:
        for each in (client, None):
            print(dacenv.evaluate(lambda seen: seen[0], client=each, **how).evaluations)
"""


def test_a_script_with_an_algorithm_wrappers_and_numpy_from_a_target_folder(client, python):
    Path("target").mkdir()
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        Path("target", path.name).symlink_to(path)
    Path("script.py").write_text((TESTS / "own_algorithms.py").read_text() + SCRIPT)
    places = os.pathsep.join(["target", str(TESTS.parent)])
    done = python("script.py", client.scheduler.address, PYTHONPATH=places)
    assert done.returncode == 0, done.stderr
    far, near = done.stdout.splitlines()
    assert far == near


@patch.dict(TASKS)
@patch.dict(gym.registry)
def test_an_algorithm_and_wrappers_that_the_workers_lack(client):
    shutil.copy(TESTS / "own_algorithms.py", "mine.py")
    Path("wrap.py").write_text(SCRIPT + "rate = lambda seen: seen[0]")
    env, fixed = "mine:CommaEA", {"lam": 4, "compiled": False}
    own = {"env": env, "wrappers": ["wrap:halved"], "controllers": ["wrap:rate", "random"]}
    write_study(**own, **fixed, problems="F1", n=8, runs=3)
    assert_equals_a_local_run(dacenv.run_study("study.toml", client=client))
    top, settings = 'wrappers = "wrap:halved"', fixed | {"problem": "F1", "n": 4}
    path = write_recipe("cma", top, env, settings, evaluations=5000)
    (far,), (near,) = dacenv.train(path, client=client), dacenv.train(path, "near")
    assert np.array_equal(far.policy.weights, near.policy.weights)


def test_a_workers_threads_never_run_users_code_side_by_side():
    inside, most = [], set()

    def rate(seen):
        inside.append(seen)
        time.sleep(0.001)  # Another thread gets its chance.
        most.add(len(inside))
        return 0 * inside.pop()[0]

    evaluations = [Evaluation.of(rate, "GARate", n=8) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda each: run_on_worker(each, np.arange(4)), evaluations))
    assert most == {1}


def test_an_address_or_a_closed_client_is_a_plain_error(client):
    with pytest.raises(dacenv.InputError, match=r"client is a distributed\.Client"):
        dacenv.train(write_recipe("cma"), client=client.scheduler.address)
    (closed := distributed.Client(client.scheduler.address, set_as_default=False)).close()
    with pytest.raises(dacenv.InputError, match="scheduler is lost"):
        dacenv.evaluate("random", client=closed)


def test_a_wrong_address_is_a_plain_error(command, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    write_study(**SMALL)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", " "):
            done = command("study", "study.toml", "--scheduler", address)
            assert (done.returncode, "Cannot reach" in done.stderr) == (1, True)
