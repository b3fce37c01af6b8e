"""Training, saving and running agents. Only what needs Stable-Baselines3 imports it."""

from typing import Any

from dacenv.agents.actors import batched
from dacenv.agents.saved import Agent, load_agent
from dacenv.errors import import_extra

__all__ = ["Agent", "batched", "load_agent", "make_vec_env"]


def make_vec_env(env_id: str, n_envs: int = 1, seed: int | None = None, **settings: Any) -> Any:
    """A Stable-Baselines3 `VecEnv` over the native vector environment."""
    import_extra("stable_baselines3", "train")
    from dacenv.agents.sb3_env import SB3VecEnv

    return SB3VecEnv(env_id, n_envs, seed, **settings)
