"""Training steps per CPU second: dacenv's recipe against default PPO on DACBench.

Both train RLS's strength on LeadingOnes at n = 100, in this process and on one thread. DACBench
is no dependency of dacenv; put it beside the environment instead of into it:

    pip install --no-deps --target build/dacbench dacbench==0.5.6 configspace more-itertools imageio
    PYTHONPATH=build/dacbench python benchmarks/training.py
"""

import importlib.util
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import torch
from stable_baselines3 import PPO

import dacenv
from dacenv.agents.recipe import read_recipe
from dacenv.cli.output import print_table

RECIPE = Path(__file__).parents[1] / "agents" / "recipes" / "ppo-rls-spread20.toml"
DACBENCH_STEPS = 10 * 2048  # Ten of default PPO's rollouts.


def dacbench_env(n, strengths):
    # Seeing torch, DACBench 0.5.6 imports its SGD benchmark, which fails without torchvision.
    find = importlib.util.find_spec
    with (
        mock.patch(
            "importlib.util.find_spec", lambda name: None if name == "torch" else find(name)
        ),
        warnings.catch_warnings(action="ignore"),
    ):
        from dacbench.benchmarks import TheoryBenchmark
    config = {"instance_set_path": f"lo_rls_{n}_random.csv", "action_choices": strengths}
    return TheoryBenchmark(config).get_environment()


def time_dacbench(settings):
    """Steps, fitness evaluations and CPU seconds. A step of DACBench is one evaluation."""
    model = PPO("MlpPolicy", dacbench_env(settings["n"], settings["strengths"]), device="cpu")
    began = time.process_time()
    model.learn(DACBENCH_STEPS)
    return model.num_timesteps, model.num_timesteps, time.process_time() - began


def time_dacenv():
    """The whole recipe, with its validation, checkpoints and logs."""
    dacenv.evaluate("(1+1)EA>0", runs=1)  # Compiling the engine is no part of training.
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        (agent,) = dacenv.train(RECIPE, folder, workers=1)
        seconds = time.process_time() - began
    cost = agent.training
    return cost["steps"], cost["evaluations"] - cost["validation_evaluations"], seconds


def main():
    torch.set_num_threads(1)
    timings = {
        "default PPO on DACBench": time_dacbench(read_recipe(RECIPE).settings),
        f"dacenv train {RECIPE.name}": time_dacenv(),
    }
    rates = [(steps / seconds, spent / seconds) for steps, spent, seconds in timings.values()]
    print_table(
        ["training", "steps/s", "evaluations/s"],
        [[name, *(f"{x:,.0f}" for x in rate)] for name, rate in zip(timings, rates, strict=True)],
    )
    print(f"dacenv takes {rates[1][0] / rates[0][0]:.1f} times the steps per second.")


if __name__ == "__main__":
    main()
