"""Training steps per CPU second, on one thread: a recipe against default PPO on DACBench."""

import tempfile
import time
from pathlib import Path

import torch
from stable_baselines3 import PPO

import dacenv
from benchmarks.engine import times
from benchmarks.peers import dacbench_env
from dacenv.training.recipe import read_recipe

RECIPE = Path(__file__).parents[1] / "agents" / "recipes" / "ppo-rls-spread20.toml"
DACBENCH_STEPS = 10 * 2048  # Ten of default PPO's rollouts.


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


def training():
    torch.set_num_threads(1)
    timings = {
        "default PPO on DACBench": time_dacbench(read_recipe(RECIPE).settings),
        f"dacenv train {RECIPE.name}": time_dacenv(),
    }
    rates = [(steps / seconds, spent / seconds) for steps, spent, seconds in timings.values()]
    return [
        {
            "training": name,
            "steps/s": f"{steps:,.0f}",
            "evaluations/s": f"{spent:,.0f}",
            "ratio of steps": times(steps / rates[0][0]),
        }
        for name, (steps, spent) in zip(timings, rates, strict=True)
    ]
