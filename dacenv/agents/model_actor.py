"""The part of a Stable-Baselines3 model that acts. It is small enough to send to a cluster."""

import copy
import hashlib
import inspect
import sys
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.distributions import Distribution
from torch.optim import Optimizer

from dacenv.agents.carrying import masks
from dacenv.envs.wrapping import EnvActor
from dacenv.runtime.batch import Batch

LIBRARIES = ("stable_baselines3.", "sb3_contrib.")
_FOR_TRAINING = ("critic", "critic_target", "actor_target", "q_net_target")


class _Absent(torch.nn.Module):
    def set_training_mode(self, mode: bool) -> None:
        return


def _lean_copy(policy: Any) -> Any:
    """Without critics, optimisers, and the graph of the last update, which cannot be copied."""
    unused = _FOR_TRAINING if type(policy).__module__.startswith(LIBRARIES) else ()
    memo: dict[int, Any] = {
        id(each): _Absent() for name, each in policy.named_children() if name in unused
    }
    owners = list(policy.modules())
    for owner in owners:
        for name, each in vars(owner).items():
            if isinstance(each, Optimizer | Distribution) or name in (
                "distribution",
                "distributions",
            ):
                memo[id(each)] = None
            elif isinstance(each, torch.Tensor) and not each.is_leaf:
                memo[id(each)] = each.detach()
            elif name == "action_dist" and not isinstance(each, torch.nn.Module):
                owners.append(each)
    return copy.deepcopy(policy, memo).cpu()


def _doubles(module: Any, given: Any) -> Any:
    if type(given) is tuple:
        return tuple(_doubles(module, each) for each in given)
    return given.double() if torch.is_tensor(given) and given.is_floating_point() else given


def _steady_copy(policy: Any) -> Any:
    """In single precision, a run's actions would depend on how many runs are beside it."""
    steady = _lean_copy(policy).double()
    for module in steady.modules():
        module.register_forward_pre_hook(_doubles)
    try:
        steady.predict(copy.deepcopy(policy.observation_space).sample(), deterministic=True)
    except RuntimeError:  # A user's layer insists on its precision.
        return _lean_copy(policy)
    return steady


class ModelActor(EnvActor):
    """Greedy actions behind the `stages`, with a run's own masks and recurrent state."""

    def __init__(self, policy: Any, stages: list[Any]) -> None:
        self.policy, self.stages = _steady_copy(policy), stages
        self.masked = "action_masks" in inspect.signature(policy.predict).parameters

    def start(self, batch: Batch, count: int) -> None:
        self._stages = copy.deepcopy(self.stages)
        self._memory: Any = None

    def act(self, observations: Any, which: NDArray[np.intp]) -> Any:
        for stage in self._stages:
            observations = stage(observations, which)
        more: dict[str, Any] = {}
        if self._memory:
            more["state"] = tuple(part[:, which] for part in self._memory)
        if self.masked and self.envs and self.envs[0].has_wrapper_attr("action_masks"):
            more["action_masks"] = np.array([masks(self.envs[i]) for i in which])
        actions, memory = self.policy.predict(observations, deterministic=True, **more)
        if self._memory:
            for part, update in zip(self._memory, memory, strict=True):
                part[:, which] = update
        else:
            self._memory = memory
        return actions.astype(self.policy.action_space.dtype)

    def digest(self, wrapping: str) -> str:
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            form = repr((self.policy, self.policy.squash_output, self.stages, wrapping))
        digest = hashlib.sha256(form.encode())
        for weights in self.policy.state_dict().values():
            digest.update(weights.numpy(force=True).tobytes())
        return digest.hexdigest()[:16]
