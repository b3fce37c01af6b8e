"""Users' controllers, the SB3 adapter, and saved agents. Only what needs SB3 imports it."""

from typing import Any

from dacenv import limits
from dacenv.agents.actors import batched
from dacenv.agents.saved import Agent, load_agent
from dacenv.envs.wrapping import interface
from dacenv.errors import import_extra, whole_number
from dacenv.runtime.registry import task_type

__all__ = ["Agent", "batched", "export", "load_agent", "make_vec_env"]


def make_vec_env(
    env_id: Any,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    step_infos: bool = True,
    wrappers: Any = None,
    **settings: Any,
) -> Any:
    """A Stable-Baselines3 `VecEnv` over the native vector environment.

    With `step_infos=False` only the last step of an episode fills its `info`, which is faster.
    With `wrappers` it steps single envs, each wrapped by itself.
    """
    import_extra("stable_baselines3", "train")
    from dacenv.agents.sb3_env import SB3VecEnv, WrappedVecEnv

    if wrappers:
        side: Any = interface(task_type(env_id)(**settings), wrappers)
        return WrappedVecEnv(side, whole_number("n_envs", n_envs, 1, limits.MAX_ENVS), seed)
    return SB3VecEnv(env_id, n_envs, seed, step_infos, **settings)


def export(model: Any, env: str | None = None, *, normaliser: Any = None, **settings: Any) -> Agent:
    """The greedy policy of an SB3 model, as an agent that runs in the engine and needs no torch.

    A model that holds its env brings its settings and `VecNormalize`. For any other, name the `env`
    and `settings` of its training, and pass its `VecNormalize` as `normaliser`. Gymnasium wrappers
    that did not come from `make_vec_env` are passed as `wrappers`.
    """
    import_extra("stable_baselines3", "train")
    from dacenv.agents.exporting import export_model

    return export_model(model, env, normaliser, settings)
