"""A compiled policy that answers in a user's own loop."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dacenv.engine.streams import STREAM
from dacenv.envs.wrapping import Interface, PolicyOutside
from dacenv.errors import InputError, show
from dacenv.runtime.policies import Policy


class Predictor:
    """Takes one observation or a batch, and gives actions in the form that `step` takes."""

    def __init__(self, policy: Policy, side: Interface) -> None:
        if policy.kind == "table":
            # An env rounds its observations, and one that has reached a threshold must stay there.
            policy = replace(policy, weights=policy.weights.astype(np.float32).astype(float))
        self.side, self._acting = side, PolicyOutside(policy, side)

    def rows(self, observation: Any) -> tuple[NDArray[np.float32], bool]:
        """A row of numbers for each observation, and whether they came as a batch."""
        space = self.side.observation_space
        if not isinstance(space, spaces.Box):
            if observation not in space:
                raise InputError(f"Expected one observation of {space}, not {show(observation)}.")
            return np.array([spaces.flatten(space, observation)], np.float32), False
        try:
            seen = np.asarray(observation, np.float32)
        except (TypeError, ValueError):
            seen = np.empty(0, np.float32)
        if space.shape not in (seen.shape, seen.shape[1:]) or np.isnan(seen).any():
            raise InputError(
                f"Expected an observation of shape {space.shape}, or a batch of them, not "
                f"{show(observation)}. Its numbers are: {', '.join(self.side.observations)}."
            )
        return seen.reshape(-1, len(self.side.observations)), seen.shape != space.shape

    def shaped(self, actions: NDArray[Any], is_batch: bool) -> Any:
        space = self.side.action_space
        actions = actions.astype(space.dtype).reshape(len(actions), *space.shape)
        return actions if is_batch else actions[0]

    def __call__(self, observation: Any, streams: NDArray[Any] | None = None) -> Any:
        """Only `random` needs `streams`, one for each observation."""
        seen, is_batch = self.rows(observation)
        streams = np.zeros(len(seen), STREAM) if streams is None else streams
        actions = self._acting.choose(seen, np.zeros(len(seen), np.int64), streams)
        return self.shaped(actions, is_batch)
