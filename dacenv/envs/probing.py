"""Knowing an environment with users' code in it by what happens in some fixed runs."""

import hashlib
from typing import Any

import numpy as np
from gymnasium.spaces import flatten

from dacenv.envs.single import DACEnv
from dacenv.envs.wrapping import Interface, Wrapped, interface
from dacenv.runtime.batch import Batch

_STEPS = 25


def sample(side: Interface, runs: int, with_observations: bool = True) -> list[float]:
    """Sums over the first steps of each run."""
    core = DACEnv.of_run(Batch(side.task, 1), 0)
    env: Any = side.wrap(core) if isinstance(side, Wrapped) else core
    space, actions, rng, sums = env.action_space, side.actions, np.random.default_rng(0), []
    low, high = (np.nan_to_num(each, neginf=-1, posinf=1) for each in (actions.low, actions.high))
    for seed in range(runs):
        env.reset(seed=seed)
        steps: list[Any] = []
        while len(steps) < _STEPS and not (steps and any(steps[-1][2:4])):
            action = low + rng.random(len(actions)) * (high - low + (not actions.continuous))
            steps.append(env.step(action.astype(space.dtype).reshape(space.shape)))
        if with_observations:
            seen = [flatten(env.observation_space, step[0]) for step in steps]
            sums += np.abs(np.array(seen, float)).sum(axis=0).tolist()
        sums += [sum(step[1] for step in steps), core.batch.episodes["evaluations"][0]]
    return list(map(float, sums))


def digest(side: Interface) -> str:
    """The same for all instances of a problem, whose runs may then be pooled."""
    is_watched = not side.actions.is_fixed  # Else no observation can change a run.
    try:
        makers = side.makers if isinstance(side, Wrapped) else None
        sums = sample(interface(side.task.trial(), makers), 2, is_watched)
    except Exception:  # The user's code may serve only its own problem.
        sums = sample(side, 2, is_watched)
    text = " ".join(f"{each:.5g}" for each in sums)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
