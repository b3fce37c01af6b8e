"""What the tests of studies share."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from dacenv.envs.ga import GARate
from dacenv.envs.wrapping import Interface
from dacenv.runtime.policies import network

GUARD_SECONDS = 600  # Against a hang; it allows for compiling on a busy machine.
SMALL = {"controllers": ["(1+1)EA>0", "(1+1)RLS-1"], "problems": ["F1", "F2"], "n": 16, "runs": 6}


def write_study(path="study.toml", experiments=(), **keys):
    def lines(table):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())

    tables = "".join(f"[[experiments]]\n{lines(each)}" for each in experiments)
    Path(path).write_text(lines(keys) + tables, encoding="utf-8")
    return Path(path)


def save_agent(folder, bias):
    from dacenv.agents.saved import Agent

    policy = network(["best_fitness"], [(np.array([[-0.3]]), [bias])], head="clip")
    return Agent.of(policy, Interface(GARate(n=16))).save(folder, overwrite=True)


def start_dacenv(*arguments, **options):
    command = [sys.executable, "-m", "dacenv", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_until(condition):
    deadline = time.monotonic() + GUARD_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.parquet")}
