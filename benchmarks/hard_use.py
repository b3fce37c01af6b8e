"""How time and memory grow with the job, and how soon Ctrl-C is obeyed."""

import signal
import subprocess
import sys
import tempfile
import time

PRELUDE = """
import time, dacenv, gymnasium as gym, numpy as np
dacenv.evaluate("1+1-EA", runs=1), dacenv.evaluate("oracle", runs=1)

def step(size, **settings):
    envs = gym.make_vec("dacenv/GASwitch-v0", size, workers=1, **settings)
    envs.reset(seed=0)
    for _ in range(20):
        envs.step(np.full(size, 40))

def study():
    with open("study.toml", "w") as file:
        print("controllers = 'portfolio'", "problems = 'F7'", sep=chr(10), file=file)
    dacenv.run_study("study.toml")

def evaluate(*arguments, **settings):
    dacenv.evaluate(*arguments, **{"workers": 1} | settings)
"""
SIZED = {
    "runs, from 100,000": "evaluate('1+1-EA', 'F1', n=16, runs=100_000 * k)",
    "budget, from a million": "evaluate('1+1-EA', 'F24', target=20, budget=10**6 * k, runs=4)",
    "n, from 10,000": "evaluate('10+1-EA', 'F1', n=10_000 * k, budget=50_000, runs=20)",
    "μ and λ, from 10,000": "evaluate(f'{10_000 * k}+{10_000 * k}-EA', budget=400_000 * k, runs=2)",
    "envs, from 4,000": "step(4_000 * k, step_on='generation')",
    "DSM phase length": "evaluate('oracle', dacenv.dsm(243, 3, 108, 0.2, 50 * k), runs=2)",
}
ENDLESS = {
    "`evaluate`": "evaluate('1+1-EA', 'F24', target=20, budget=10**12, workers=2)",
    "`evaluate` on LABS, n = 100,000": "evaluate('100+1-EA', 'F18', n=100_000, budget=10**9)",
    "`evaluate` on DSM-large": "evaluate('self-adaptive', 'DSM-large', workers=2)",
    "a vector step": "step(64, problem='F24', target=20, budget=10**12, max_switches=0)",
    "a study": "study()",
}


def growth() -> list[dict]:
    def measure(call: str, k: int) -> list[float]:
        timed = f"k = {k}; began = time.perf_counter(); {call}; took = time.perf_counter() - began"
        # Unlike getrusage, this peak is not inherited from the parent process.
        peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        report = f"print(took, {peak} / 1024)"
        printed = subprocess.check_output([sys.executable, "-c", f"{PRELUDE}\n{timed}\n{report}"])
        return list(map(float, printed.split()))

    rows = []
    for label, call in SIZED.items():
        (seconds, memory), (more_seconds, more_memory) = measure(call, 1), measure(call, 10)
        rows.append(
            {
                "ten times the": label,
                "seconds": f"{seconds:.2f} to {more_seconds:.2f}",
                "MiB": f"{memory:.0f} to {more_memory:.0f}",
            }
        )
    return rows


def interrupts() -> list[dict]:
    rows = []
    for label, call in ENDLESS.items():
        script = f"{PRELUDE}\nprint(flush=True)\ntry:\n {call}\nexcept KeyboardInterrupt:\n print()"
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(
                [sys.executable, "-uc", script], cwd=folder, stdout=subprocess.PIPE
            ) as child,
        ):
            child.stdout.readline()
            time.sleep(2)
            child.send_signal(signal.SIGINT)
            began = time.perf_counter()
            assert child.stdout.readline(), "the call was interrupted"
            rows.append(
                {"Ctrl-C during": label, "seconds to stop": f"{time.perf_counter() - began:.2f}"}
            )
    return rows
