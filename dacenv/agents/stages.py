"""What SB3's `VecEnv` wrappers do to observations, for runs that end at different times."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from stable_baselines3.common import vec_env as sb3

from dacenv.errors import InputError

_WATCHING = (sb3.VecMonitor, sb3.VecCheckNan, sb3.VecVideoRecorder)
_PROBE_STEPS = 50


@dataclass
class Normalise:
    mean: NDArray[Any]
    scale: NDArray[Any]
    clip: float

    def __call__(self, seen: Any, which: NDArray[np.intp]) -> Any:
        return np.clip((seen - self.mean) / self.scale, -self.clip, self.clip).astype(np.float32)


@dataclass
class Stack:
    depth: int
    axis: int
    frames: Any = field(default=None, repr=False)

    def __call__(self, seen: Any, which: NDArray[np.intp]) -> Any:
        if self.frames is None:  # All runs take part in the first step.
            self.frames = np.zeros((self.depth, *seen.shape), seen.dtype)
        self.frames[:, which] = latest = np.concatenate([self.frames[1:, which], seen[None]])
        return np.concatenate(latest, self.axis)


@dataclass
class ByKey:
    parts: dict[str, Any]

    def __call__(self, seen: Any, which: NDArray[np.intp]) -> Any:
        return {**seen, **{key: part(seen[key], which) for key, part in self.parts.items()}}


@dataclass
class Extract:
    key: str

    def __call__(self, seen: Any, which: NDArray[np.intp]) -> Any:
        return seen[self.key]


def normalising(wrapper: Any) -> list[Any]:
    """The stage of a `VecNormalize`, with its statistics as they are now."""

    def stage(statistics: Any) -> Any:
        if isinstance(statistics, dict):
            return ByKey({key: stage(each) for key, each in statistics.items()})
        scale = np.sqrt(statistics.var + wrapper.epsilon)
        return Normalise(statistics.mean.copy(), scale, float(wrapper.clip_obs))

    return [stage(wrapper.obs_rms)] if wrapper.norm_obs else []


def _stacking(frames: Any) -> Any:
    if parts := getattr(frames, "sub_stacked_observations", None):
        return ByKey({key: _stacking(each) for key, each in parts.items()})
    return Stack(frames.n_stack, frames.stack_dimension)


def stages_of(wrapper: Any, who: str) -> list[Any]:
    # Exact types only: a subclass may compute anything.
    if type(wrapper) is sb3.VecNormalize:
        return normalising(wrapper)
    if type(wrapper) is sb3.VecFrameStack:
        return [_stacking(wrapper.stacked_obs)]
    if type(wrapper) is sb3.VecExtractDictObs:
        return [Extract(wrapper.key)]
    if type(wrapper) in _WATCHING or _hands_on(wrapper):
        return []
    raise InputError(
        f"{who} was trained behind {type(wrapper).__name__}, which cannot be carried over to "
        "single runs. Write it as a Gymnasium wrapper, and load the model with an env that has it: "
        "load(path, env=dacenv.agents.make_vec_env(..., wrappers=[...]))."
    )


class _Echo:
    """Stands in for the envs under a wrapper, and notes what passes."""

    def __init__(self, vector: Any) -> None:
        self.count = vector.num_envs
        self.space = batch_space(vector.observation_space, self.count)
        self.space.seed(0)

    def reset(self) -> Any:
        self.seen = self.space.sample()
        self.original = copy.deepcopy(self.seen)
        return self.seen

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        infos: list[Any] = [{} for _ in range(self.count)]
        return self.reset(), np.ones(self.count), np.zeros(self.count, bool), infos

    def gave(self, seen: Any) -> bool:
        return seen is self.seen and data_equivalence(seen, self.original, exact=True)


def _hands_on(wrapper: Any) -> bool:
    """Whether the very same observations and actions pass, as where only rewards are shaped."""
    if hasattr(type(wrapper), "action_masks") or "env_method" in vars(type(wrapper)):
        return False
    try:
        echo, twin = _Echo(wrapper.venv), object.__new__(type(wrapper))
        memo = {id(wrapper.venv): echo, id(wrapper): twin, id(wrapper.class_attributes): {}}
        vars(twin).update(copy.deepcopy(vars(wrapper), memo))
        space = batch_space(wrapper.action_space, echo.count)
        space.seed(0)
        same = echo.gave(twin.reset())
        for _ in range(_PROBE_STEPS):
            original = copy.deepcopy(actions := space.sample())
            same &= echo.gave(twin.step(actions)[0]) and echo.actions is actions
            same &= np.array_equal(actions, original)
    except Exception:  # It needs more of its envs than this, so it cannot be told.
        return False
    return same
