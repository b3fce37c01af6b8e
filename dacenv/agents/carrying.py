"""Taking Gymnasium wrappers off a training env, to put copies of them around other runs."""

import copy
import inspect
import io
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
from gymnasium import wrappers as known
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv
from stable_baselines3.common.vec_env.base_vec_env import CloudpickleWrapper

from dacenv.envs.single import DACEnv
from dacenv.runtime.batch import Batch
from dacenv.runtime.task import Task

# These watch, check or cut short the episodes of training. A score is of whole runs.
_BOOKKEEPING = (
    Monitor,
    known.Autoreset,
    known.HumanRendering,
    known.OrderEnforcing,
    known.PassiveEnvChecker,
    known.RecordEpisodeStatistics,
    known.RecordVideo,
    known.RenderCollection,
    known.TimeLimit,
)
_SAMPLE_STEPS = 30


def layers(env: Any) -> Iterator[Any]:
    """The wrappers of `env`, the outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _only_rewards(layer: Any) -> bool:
    kind = type(layer)
    plain = (kind.step, kind.reset) == (gym.RewardWrapper.step, gym.RewardWrapper.reset)
    return (plain or kind is known.NormalizeReward) and not hasattr(layer, "action_masks")


def acting_layers(env: Any) -> list[Any]:
    """Those that can matter to a model. A reward can, if a wrapper further out shows it."""
    found = [each for each in layers(env) if type(each) not in _BOOKKEEPING]
    while found and _only_rewards(found[0]):
        del found[0]
    return found


def acting_names(env: Any) -> tuple[str, ...]:
    return tuple(type(each).__name__ for each in reversed(acting_layers(env)))


class Carried:
    """A wrapper that gives each env its own copy of the acting layers of `env`, as they are now.

    Unlike a deep copy, a pickle also reaches closures, so that those see the new env too.
    """

    def __init__(self, env: Any) -> None:
        acting, core = acting_layers(env), env.unwrapped
        self.__name__ = ", ".join(acting_names(env))
        # A library's wrapper is the same on every problem. A user's may have noted n, say.
        self.portable = all(
            type(each).__module__.startswith(("gymnasium.", "sb3_contrib.")) for each in acting
        )
        self.transforms = any(
            isinstance(each, gym.ObservationWrapper | gym.ActionWrapper) for each in acting
        )
        self.classes: list[type] = []
        own = {id(core): "unwrapped", id(core.batch): "batch", id(core.task): "task"}
        kept, classes, inner, standing_in = set(map(id, acting)), self.classes, core, {}
        for layer in reversed(list(layers(env))):
            if id(layer) in kept:
                inner = layer
            else:
                standing_in[id(layer)] = inner

        class Packer(cloudpickle.Pickler):
            def persistent_id(self, each: Any) -> Any:
                if isinstance(each, type):  # Unpickling a script's class would overwrite it.
                    classes.append(each)
                    return len(classes) - 1
                return [standing_in[id(each)]] if id(each) in standing_in else own.get(id(each))

        Packer(file := io.BytesIO()).dump(inner)
        self.content = file.getvalue()

    def __call__(self, core: Any) -> Any:
        classes = self.classes

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                if isinstance(key, list):
                    return key[0]
                return classes[key] if isinstance(key, int) else getattr(core, key)

        env = Unpacker(io.BytesIO(self.content)).load()
        for layer in layers(env):
            if hasattr(layer, "update_running_mean"):
                layer.update_running_mean = False
        return env


def lone_env(task: Task) -> DACEnv:
    return DACEnv.of_run(Batch(task, 1), 0)


def masks(env: Any) -> Any:
    return env.get_wrapper_attr("action_masks")() if env.has_wrapper_attr("action_masks") else None


def sample(env: Any) -> str:
    """How a fixed run begins, by which wrappers of one name are told apart."""
    space, seen, steps = copy.deepcopy(env.action_space), env.reset(seed=0)[0], []
    space.seed(0)
    for _ in range(_SAMPLE_STEPS):
        flat: Any = gym.spaces.flatten(env.observation_space, seen)
        steps.append((flat.tolist(), str(masks(env)), env.unwrapped.batch.actions.tolist()))
        seen, _, terminated, truncated, _ = env.step(space.sample())
        if terminated or truncated:
            break
    return repr(steps)


class Held(NamedTuple):
    """One env of a model's vector."""

    task: Task | None
    names: tuple[str, ...] = ()
    wrapper: Carried | None = None
    obstacle: str = ""  # Why it cannot be carried over.

    @classmethod
    def of(cls, env: Any) -> "Held":
        core, names = env.unwrapped, acting_names(env)
        if type(core) is not DACEnv or any(map(callable, vars(core).values())):
            task = core.task if isinstance(core, DACEnv) else None
            return cls(task, obstacle=f"its {type(core).__name__} runs code that is not dacenv's")
        try:
            return cls(core.task, names, Carried(env) if names else None)
        except Exception as error:  # Users' objects fail to pickle in any way they like.
            return cls(core.task, names, obstacle=f"{', '.join(names)} cannot be copied ({error})")


def _in_worker() -> CloudpickleWrapper:
    # A worker calls methods of its env, but never hands it over: so take it from the caller.
    env = inspect.currentframe().f_back.f_locals["env"]  # type: ignore[union-attr]
    del env.dacenv_held
    return CloudpickleWrapper(Held.of(env))


def held_by_workers(vector: SubprocVecEnv) -> list[Held]:
    """Asking for attributes instead would kill a worker whose env holds a lambda."""
    vector.set_attr("dacenv_held", _in_worker)
    return [each.var for each in vector.env_method("dacenv_held")]
