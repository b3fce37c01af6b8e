"""Steps through each interface, against DACBench."""

import itertools
import os
import tempfile
from unittest import mock

import gymnasium as gym
import numpy as np

import dacenv
from benchmarks import peers
from benchmarks.engine import millions, times
from benchmarks.peers import rate
from dacenv.runtime.registry import TASKS

STRENGTHS = [1, 2, 4, 8, 16]
RLS = "dacenv/LeadingOnesRLS-v0"
ONE_EVALUATION = {"n": 100, "strengths": STRENGTHS, "step_on": "generation"}


def batch_steps(envs, actions: np.ndarray) -> float:
    envs.reset()

    def steps() -> float:
        for row in actions:
            envs.step(row)
        return actions.shape[0] * actions.shape[1]

    return rate(steps, 0.2)


def against_dacbench() -> list[dict]:
    rng = np.random.default_rng(0)

    def drawn(*shape: int) -> np.ndarray:
        return rng.integers(len(STRENGTHS), size=shape)

    actions = drawn(1000).tolist()
    rates = {
        "DACBench": peers.single_steps(peers.dacbench_env(100, STRENGTHS), actions),
        "`gym.make`": peers.single_steps(gym.make(RLS, **ONE_EVALUATION), actions),
    }
    for size in (1, 64, 1024, 16_384):
        envs = gym.make_vec(RLS, size, workers=1, **ONE_EVALUATION)
        rates[f"`gym.make_vec`, {size:,} envs"] = batch_steps(envs, drawn(16, size))
    envs = gym.make_vec(RLS, 16_384, **ONE_EVALUATION)
    rates["the same on all cores"] = batch_steps(envs, drawn(16, 16_384))
    for size in (1, 64, 1024):
        envs = dacenv.agents.make_vec_env(RLS, size, workers=1, **ONE_EVALUATION)
        rates[f"SB3 adapter, {size:,} envs"] = batch_steps(envs, drawn(16, size))
    return [
        {
            "interface": label,
            "M steps/s": millions(value),
            "ratio": times(value / rates["DACBench"]),
        }
        for label, value in rates.items()
    ]


def defaults() -> list[dict]:
    rows = []
    for env_id in (name for name, task in TASKS.items() if task.IS_OURS):
        env, envs = gym.make(env_id), gym.make_vec(env_id, 1024, workers=1)
        env.action_space.seed(0)
        envs.action_space.seed(0)
        single = peers.single_steps(env, [env.action_space.sample() for _ in range(500)])
        vector = batch_steps(envs, np.array([envs.action_space.sample() for _ in range(4)]))
        rows.append(
            {
                "environment": env_id,
                "single, µs": f"{1e6 / single:.1f}",
                "1,024 envs, µs each": f"{1e6 / vector:.2f}",
            }
        )
    return rows


def recording() -> list[dict]:
    """`record`, files included, against the same controller in a loop over the vector env."""
    cases = [("generalist", "GASteer"), ("agent", "DSMSteer"), ("optimal", "LeadingOnesRLS")]
    return [_recording(*case) for case in cases]


def _recording(controller: str, env: str, runs: int = 2048) -> dict:
    task, names = dacenv.Player(controller, env).env.task, map("run-v{}".format, itertools.count())
    envs = gym.make_vec(task.env_id(), 256, autoreset_mode="SameStep", workers=1, **task.keywords())
    player = dacenv.Player(controller, envs)

    def loop() -> float:
        (seen, _), steps, episodes = envs.reset(), 0, 0
        while episodes < runs:
            seen, _, ended, _, _ = envs.step(player(seen))
            steps, episodes = steps + len(ended), episodes + ended.sum()
        return steps

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=folder),
    ):
        recorded = rate(
            lambda: dacenv.record(controller, next(names), env=env, runs=runs).total_steps
        )
    looped = rate(loop)
    return {
        "controller": f"`{controller}` on {env}",
        "vector env, µs a step": f"{1e6 / looped:.1f}",
        "`record`, µs a step": f"{1e6 / recorded:.1f}",
    }
