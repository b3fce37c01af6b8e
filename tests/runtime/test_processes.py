"""What only a fresh process shows: imports, the cache, forks, Ctrl-C and bounds checks."""

import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import dacenv


def test_importing_is_light(python):
    done = python(
        "-c",
        """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    import dacenv, dacenv.cli, gymnasium
    gymnasium.make("dacenv/GAControl-v0")
heavy = {"torch", "matplotlib", "polars", "scipy.stats", "pydantic", "distributed"}
print(sorted(heavy & set(sys.modules)), len(compiles.buffer))
""",
    )
    assert done.stdout == "[] 0\n", done.stderr


def test_an_edit_to_any_engine_file_retires_the_cache(python, tmp_path):
    engine = tmp_path / "dacenv" / "engine"
    source = Path(dacenv.__file__).parent / "engine"
    shutil.copytree(source, engine, ignore=shutil.ignore_patterns("__pycache__"))
    (engine.parent / "__init__.py").touch()
    callee = "from dacenv.engine.compiler import inlined\nvalue = inlined(lambda: {})\n"
    (engine / "callee.py").write_text(callee.format(1))
    (tmp_path / "caller.py").write_text(
        """
from dacenv.engine.compiler import Kernel
from dacenv.engine.callee import value

@Kernel
def kernel():
    return value()

print(kernel.specialise(announce="Compiling")())
"""
    )

    def run():
        done = python("caller.py")
        return done.stdout.strip(), done.stderr.strip()

    assert [run(), run()] == [("1", "Compiling"), ("1", "")]
    (engine / "callee.py").write_text(callee.format(22))
    assert run() == ("22", "Compiling")


def test_worker_processes_after_the_parent_used_threads(python):
    done = python(
        "-c",
        """
import gymnasium as gym, numpy as np, dacenv
from stable_baselines3.common.vec_env import SubprocVecEnv

def evaluations(envs):
    return [envs.step(np.zeros((2, 1), np.float32))[-1] for _ in range(20)][-1]

def make():
    dacenv.evaluate("(1+1)EA>0", runs=8, workers=2)
    return gym.make("dacenv:dacenv/GARate-v0")

make()
forked = gym.vector.AsyncVectorEnv([make] * 2, context="fork")
for envs in (gym.make_vec("dacenv/GARate-v0", 2), forked):
    envs.reset(seed=5)
    print(evaluations(envs)["evaluations"].tolist())
    envs.close()
envs = SubprocVecEnv([make] * 2, start_method="fork")
envs.seed(5)
envs.reset()
print([info["evaluations"] for info in evaluations(envs)])
envs.close()
""",
    )
    native, *others = done.stdout.splitlines()
    assert others == [native] * 2, done.stderr


INTERRUPTED = """
import signal, gymnasium as gym, numpy as np, dacenv
signal.signal(signal.SIGINT, signal.default_int_handler)

def calls(budget, k):
    trap = {"problem": "F24", "target": 20, "budget": budget}
    endless = {"max_switches": 0, **trap}
    env = gym.make("dacenv/GARate-v0", **endless)
    envs = gym.make_vec("dacenv/GARate-v0", 8, **endless)
    own = dacenv.custom(len, 5000, target=1e9, baseline=0, budget=budget)
    return [
        lambda: dacenv.evaluate("(1+1)RLS-1", workers=3, **trap),
        lambda: dacenv.evaluate("self-adaptive", dacenv.dsm(100, 10, 10, 0.5, k), workers=2),
        lambda: (env.reset(), env.step([0.0])),
        lambda: (envs.reset(), envs.step(np.zeros((8, 1)))),
        *[lambda: dacenv.evaluate("(1+1)EA>0", own)] * 6,  # It may meet any part of a callback.
    ]

for call in calls(10, 0.1):
    call()
for call in calls(10**13, 10**8):
    try:
        print("running", flush=True)
        call()
    except KeyboardInterrupt:
        print("stopped", flush=True)
"""


def test_ctrl_c_stops_endless_calls():
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED], stdout=subprocess.PIPE, bufsize=0
    ) as child:
        answers = []
        try:
            while child.stdout.readline():
                time.sleep(0.2)
                child.send_signal(signal.SIGINT)
                assert select.select([child.stdout], [], [], 20)[0], "Ctrl-C was not heard."
                answers.append(child.stdout.readline())
        finally:
            child.kill()
    assert answers == [b"stopped\n"] * 10


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not cap address space.")
def test_input_past_a_limit_is_refused_within_caps_on_memory_and_time(python):
    done = python(
        "-c",
        """
import gc, resource, gymnasium as gym, dacenv
from pathlib import Path

dacenv.evaluate("(1+1)EA>0", runs=1)
held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 20,) * 2)
Path("big").mkdir()
for name in ("agent.json", "weights.safetensors"):
    with open(f"big/{name}", "wb") as file:
        file.truncate(2**33)

def run(controller="(1+1)EA>0", **settings):
    return lambda: dacenv.evaluate(controller, **settings)

for call in [
    run(n=10**9), run(runs=10**9), run(budget=10**14), run(workers=10**6), run(targets=10**9),
    run(instance=10**9), run(instance=range(10**30)), run(n=range(1, 9999), instance=range(9999)),
    run("(999999999+1)EA>0"), run("(1+999999999)EA>0"), run("(90000+90000)EA>0", n=10**5),
    run("x" * 10**7), run("big"), run(runs=10**7, targets=1000),
    run("random", portfolio=["(1+1)EA>0"] * 10**5),
    run("random", portfolio=["(1+1)EA>0"] * 9999, n=range(1, 500)),
    run("oracle", problem="DSM:n=1e9:l1=1:m=1e8:epsilon=0.5:k=1"),
    lambda: gym.make_vec("dacenv/GARate-v0", 10**9),
    lambda: gym.make_vec("dacenv/GAControl-v0", 10**6, n=10**4),
    lambda: dacenv.trace("random", runs=10**7),
]:
    try:
        call()
    except dacenv.InputError as error:
        print("refused" if len(str(error)) < 300 else error)
    gc.collect()
""",
    )
    assert done.stdout.splitlines() == ["refused"] * 20, done.stderr


def test_properties_hold_with_bounds_checks(python):
    properties = Path(__file__).parents[1] / "engine" / "test_engine_properties.py"
    done = python(
        "-m", "pytest", "-qx", "-p", "no:cacheprovider", properties, NUMBA_BOUNDSCHECK="1"
    )
    assert done.returncode == 0, done.stdout
