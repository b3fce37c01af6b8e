"""Keeping a training folder to one environment, which a recipe's names alone do not settle."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dacenv.agents.saved import DESCRIPTION, load_agent
from dacenv.envs.single import DACEnv
from dacenv.envs.wrapping import Interface, Wrapped
from dacenv.errors import InputError
from dacenv.files import read_bytes, replacing
from dacenv.runtime.batch import Batch
from dacenv.runtime.policies import Policy
from dacenv.training.validation import validate

FORMAT_VERSION = 1
FILE = "environment.json"

_RUNS, _STEPS = 4, 25


def changed(what: object) -> InputError:
    return InputError(
        f"{what} was trained where runs came out otherwise. The fitness function, the algorithm, "
        "a wrapper or dacenv has changed since. Choose another folder."
    )


def _sample(side: Interface) -> list[float]:
    """Sums over the first steps of some fixed runs."""
    core = DACEnv.of_run(Batch(side.task, 1), 0)
    env: Any = side.wrap(core) if isinstance(side, Wrapped) else core
    space, actions, rng, sums = env.action_space, side.actions, np.random.default_rng(0), []
    low, high = (np.nan_to_num(each, neginf=-1, posinf=1) for each in (actions.low, actions.high))
    for seed in range(_RUNS):
        env.reset(seed=seed)
        steps: list[Any] = []
        while len(steps) < _STEPS and not (steps and any(steps[-1][2:4])):
            action = low + rng.random(len(actions)) * (high - low + (not actions.continuous))
            steps.append(env.step(action.astype(space.dtype).reshape(space.shape)))
        seen = np.array([np.ravel(step[0]) for step in steps], float)
        spent = core.batch.episodes["evaluations"][0]
        sums += [*np.abs(seen).sum(axis=0), sum(step[1] for step in steps), spent]
    return list(map(float, sums))


def check_validation(side: Interface, policy: Policy, about: dict[str, Any], what: Path) -> None:
    """`about` holds a policy's `validation` scores, and their `validation_runs` and `seed`."""
    scores, _ = validate(side, policy, about["validation_runs"], about["seed"], None, "cpu")
    if not np.allclose([*scores.values()], [about["validation"][key] for key in scores], 1e-9):
        raise changed(what)


def claim(folder: Path, side: Interface) -> None:
    """Mark the folder of some seeds as this environment's, unless it is another's."""
    contents, sample = [each.content for each in side.task.problems], _sample(side)
    if (path := folder / FILE).exists():
        try:
            stored = json.loads(read_bytes(path))
            if stored["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format is {stored['format_version']}")
            same = stored["contents"] == contents and len(stored["sample"]) == len(sample)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read {path}: {error}. Choose another folder.") from error
        if not same or not np.allclose(stored["sample"], sample, 1e-6, 1e-12, equal_nan=True):
            raise changed(f"What {folder} holds")
        return
    # A folder from before this file has only its agents' validations to replay.
    for agent in map(load_agent, sorted(folder.glob(f"seed-*/{DESCRIPTION}"))[:1]):
        if "validation" in agent.training:
            about = agent.training | agent.recipe[agent.recipe["algorithm"]]
            check_validation(side, agent.policy, about, Path(agent.name).parent)
    if not any(folder.glob("seed-*/checkpoint")):  # Those are replayed as they resume.
        record = {"format_version": FORMAT_VERSION, "contents": contents, "sample": sample}
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(record) + "\n", encoding="utf-8")
