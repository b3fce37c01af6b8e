"""What the scripts in this folder share: a Stable-Baselines3 model with all its defaults."""

import hashlib
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch

import dacenv
from baselines import tables
from baselines.leaderboard.ship import train
from dacenv.agents.saved import Agent, load_agent
from dacenv.files import replacing
from dacenv.results.estimates import estimate_text, mean_estimate

FOLDER = tables.RESULTS / "untuned"


class Attempt(NamedTuple):
    before: list[float]  # The AUC of each run of the untrained model.
    after: list[float]  # Of the trained model, on the same seeds.
    cpu_seconds: float  # Of training alone.


def _path(*asked: Any) -> Path:
    text = json.dumps(asked, sort_keys=True)
    return FOLDER / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"


def trained_agent(algorithm: str, env: str, settings: dict[str, Any], *others: Any) -> Agent:
    """The agent of the `attempt` with these arguments."""
    attempt(algorithm, env, settings, *others)
    return load_agent(_path(algorithm, env, settings, *others).with_suffix(""))


def attempt(
    algorithm: str,
    env: str,
    settings: dict[str, Any],
    steps: int,
    seed: int,
    scoring: dict[str, Any],
) -> Attempt:
    """Train "PPO" or "SAC" on `gym.make(env, **settings)`, and score it before and after.

    `scoring` holds keywords of `evaluate`. A finished attempt is stored in FOLDER and not repeated.
    """
    path = _path(algorithm, env, settings, steps, seed, scoring)
    if not path.exists():
        torch.set_num_threads(1)
        learner = getattr(stable_baselines3, algorithm)
        model = learner("MlpPolicy", gym.make(env, **settings), seed=seed, device="cpu")
        before = dacenv.evaluate(model, workers=1, **scoring).auc.tolist()
        began = time.process_time()
        model.learn(steps)
        seconds = time.process_time() - began
        after = dacenv.evaluate(model, workers=1, **scoring).auc.tolist()
        about = {"recipe": {"settings": settings}, "training": {"seed": seed}}
        replace(dacenv.agents.export(model), **about).save(path.with_suffix(""), overwrite=True)
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(Attempt(before, after, seconds)), encoding="utf-8")
    return Attempt(*json.loads(path.read_text(encoding="utf-8")))


def sac_row(options: str, seed: int, found: Attempt) -> dict[str, Any]:
    scores = {"untrained": f"{np.mean(found.before):.3f}", "trained": auc_text(found.after)}
    return {"options": options, "seed": seed} | scores | {"CPU s": round(found.cpu_seconds)}


def recipe_rows(recipe: str, **scoring: Any) -> list[dict[str, Any]]:
    """A row for each seed of a recipe. Zero weights stand for its untrained network."""
    agents, rows = train(tables.RECIPES / f"{recipe}.toml"), []
    for agent in agents:
        blank = replace(agent, policy=replace(agent.policy, weights=0 * agent.policy.weights))
        before, after = (dacenv.evaluate(each, **scoring).auc.tolist() for each in (blank, agent))
        found = Attempt(before, after, agent.training["cpu_seconds"])
        rows.append(sac_row(f"`{recipe}.toml`", agent.training["seed"], found))
    return rows


def auc_text(aucs: Any) -> str:
    """The mean of these runs, with its 95% interval."""
    return estimate_text("auc", mean_estimate(aucs))
