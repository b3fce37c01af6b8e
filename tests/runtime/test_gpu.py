"""The CUDA path: its runs in Numba's simulator or on a card, and its compilation to PTX."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import dacenv
from dacenv.envs.wrapping import Interface
from dacenv.runtime import gpu
from dacenv.runtime.batch import Batch
from dacenv.runtime.registry import task_type
from dacenv.training.search import SearchOptions, search

CASES = [
    (
        "(10+5)-two-point-fGA",
        {"problem": ["F18", "F24"], "n": 70, "instance": [1, 2, 60], "budget": 900},
    ),
    ("(1+1)EA>0", {"problem": "F3", "n": 200, "log_improvements": True}),
    (
        "(4+2)-uniform-GA",
        {
            "problem": ["jump", "w-model:neutrality=2:epistasis=3", "w-model:layers=random"],
            "n": 70,
            "instance": [2, 60],
            "budget": 900,
        },
    ),
    (
        "(4+2)-uniform-GA",
        {"problem": ["nk", "maxcut:weights=signed", "maxsat", "knapsack"], "n": 70, "budget": 900},
    ),
    ("random", {"env": "GAControl", "problem": "F8", "n": 40}),
    ("agent", {"problem": "F14"}),
    ("random", {"env": "GASteer", "problem": "F8", "n": 40, "budget": 300}),
    ("agent", {"env": "GASteer", "problem": "maxcut", "n": 20, "budget": 100}),
    ("random", {"env": "DSMSteer", "problem": "DSM:n=32:l1=3:m=4:epsilon=0.5:k=4"}),
    ("self-adaptive", {"problem": "DSM:n=128:l1=3:m=70:epsilon=0.1:k=1.5"}),
]
has_numba_cuda = importlib.util.find_spec("numba_cuda") is not None


def has_gpu():
    return has_numba_cuda and importlib.import_module("numba.cuda").is_available()


def check_equal_runs():
    gpu.FUEL, gpu.MAX_THREADS = 50_000, 4  # Many launches, and several blocks of runs.
    dacenv.runtime.batch._LOG_SIZES = (64, 64)
    for controller, settings in CASES:
        cpu, card = (
            dacenv.evaluate(controller, runs=6, device=device, **settings)
            for device in ("cpu", "cuda")
        )
        for key in ("evaluations", "hitting_times", "auc", "best_fitness", "problems"):
            np.testing.assert_array_equal(getattr(card, key), getattr(cpu, key))
        np.testing.assert_array_equal(card.packed_strings, cpu.packed_strings)
        if "log_improvements" in settings:
            assert max(map(len, cpu.improvements)) > 64  # So the log had to be emptied.
        if cpu.improvements:
            assert [log.tolist() for log in card.improvements] == [
                log.tolist() for log in cpu.improvements
            ]
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text(
            'controllers = ["1+1-EA", "4+2-uniform-GA"]\nproblems = [1, 19]\nn = 20\nruns = 3'
        )
        cpu, card = (
            dacenv.run_study(study, Path(folder, device), device=device)
            for device in ("cpu", "cuda")
        )
        assert dacenv.load_results(card).equals(dacenv.load_results(cpu))
    options = SearchOptions(evaluations=5000, population=4, generations=2)
    side = Interface(task_type("GARate")(n=8, observations="current_fitness"))
    cpu, card = (
        search(side, options, seed=0, objective="ert", device=device) for device in ("cpu", "cuda")
    )
    np.testing.assert_array_equal(card[0].weights, cpu[0].weights)


def test_the_device_gives_the_runs_of_the_cpu():
    environment = os.environ | ({} if has_gpu() else {"NUMBA_ENABLE_CUDASIM": "1"})
    subprocess.run([sys.executable, __file__], env=environment, check=True, timeout=600)


@pytest.mark.skipif(not has_numba_cuda, reason="needs the cuda extra")
@pytest.mark.parametrize("env", ["GAControl", "DSMRate"])
def test_the_engine_compiles_for_a_card(env, monkeypatch):
    from numba import cuda

    hopper = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: hopper)
    batch = Batch(task_type(env)(), 2, log=True)
    arguments = batch.task.data, gpu.laid_out(batch.runs), batch.policy, 2, 1, np.zeros(1, np.int64)
    function = gpu.thread_function(*gpu.record_types(batch.runs))
    ptx, _ = cuda.compile_ptx(
        function, tuple(map(numba.typeof, arguments)), device=False, cc=(9, 0)
    )
    assert ".entry" in ptx
    assert "popc.b64" in ptx


@pytest.mark.parametrize("controller", ["oll-xdac", "p3"])
def test_a_declared_algorithm_is_refused(controller):
    with pytest.raises(dacenv.InputError, match="only on CPUs"):
        dacenv.evaluate(controller, "F1", device="cuda")


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_without_a_gpu_the_message_says_what_is_missing():
    with pytest.raises(dacenv.InputError, match="NVIDIA GPU" if has_numba_cuda else r"\.\[cuda\]"):
        dacenv.evaluate("(1+1)EA>0", device="cuda")


def test_python_code_is_refused():
    with pytest.raises(dacenv.InputError, match="written in Python"):
        dacenv.evaluate(lambda observation: 0, env="GASwitch", device="cuda")
    with pytest.raises(dacenv.InputError, match="built-in problems"):
        dacenv.evaluate("(1+1)EA>0", lambda x: x.sum(), n=8, target=8, device="cuda")


if __name__ == "__main__":
    check_equal_runs()
