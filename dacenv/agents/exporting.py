"""From a Stable-Baselines3 model to a compiled policy."""

from typing import Any

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

from dacenv.agents.saved import Agent
from dacenv.envs.wrapping import Interface, interface
from dacenv.errors import InputError, show
from dacenv.runtime.policies import Policy, network
from dacenv.runtime.registry import task_type

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
_OTHERWISE = "dacenv.evaluate runs the model as it is."


def export_model(model: Any, env: str | None, normaliser: Any, settings: dict[str, Any]) -> Agent:
    if not hasattr(model, "get_vec_normalize_env"):
        raise InputError(f"export takes a Stable-Baselines3 model, not {show(model)}.")
    wrappers = settings.pop("wrappers", None)
    if env is not None:
        task = task_type(env)(**settings)
    elif settings or model.env is None or not model.env.has_attr("task"):
        raise InputError(
            "Say where the model was trained, such as env='dacenv/GARate-v0', with its settings."
        )
    else:
        (task,) = model.env.get_attr("task", 0)
    side = interface(task, wrappers)
    if (model.observation_space, model.action_space) != (side.observation_space, side.action_space):
        raise InputError(
            f"The model maps {model.observation_space} to {model.action_space}, but "
            f"{task.env_id()} has {side.observation_space} and {side.action_space}. "
            "Give the Gymnasium wrappers of its training as `wrappers`."
        )
    return Agent.of(
        compiled_policy(model, side, normaliser or model.get_vec_normalize_env()),
        side,
        training={"algorithm": type(model).__name__.lower(), "steps": model.num_timesteps},
    )


def compiled_policy(model: Any, side: Interface, normaliser: Any) -> Policy:
    """The model's greedy policy, behind the statistics of `normaliser` as they are now."""
    modules = _acting_modules(model.policy)
    linear, between = modules[::2], {type(module) for module in modules[1::2]}
    fitting = [name for name, kind in ACTIVATIONS.items() if between <= {kind}]
    if not fitting or len(modules) % 2 == 0 or any(type(each) is not nn.Linear for each in linear):
        raise InputError(
            "Only linear layers with Tanh or ReLU between them can be exported, not "
            f"{', '.join(type(module).__name__ for module in modules)}. {_OTHERWISE}"
        )
    form: dict[str, Any] = {"activation": fitting[0]}
    if side.actions.continuous:
        form["head"] = "squash" if model.policy.squash_output else "clip"
    if normaliser is not None and normaliser.norm_obs:
        form["mean"] = tuple(normaliser.obs_rms.mean.ravel().tolist())
        form["scale"] = tuple(np.sqrt(normaliser.obs_rms.var + normaliser.epsilon).ravel().tolist())
        form["clip"] = min(float(normaliser.clip_obs), Policy.clip)
    layers = [(each.weight.numpy(force=True), each.bias.numpy(force=True)) for each in linear]
    return network(side.observations, layers, **form)


def _acting_modules(policy: Any) -> list[Any]:
    # Exact types only: a subclass may compute anything.
    if type(policy) is ActorCriticPolicy:
        extractor = policy.pi_features_extractor
        parts = [policy.mlp_extractor.policy_net, policy.action_net]
    elif type(policy) is DQNPolicy:
        extractor, parts = policy.q_net.features_extractor, [policy.q_net.q_net]
    elif type(policy) is SACPolicy:
        actor = policy.actor
        extractor, parts = actor.features_extractor, [actor.latent_pi, actor.mu]
    else:
        raise InputError(
            "Only the MlpPolicy of PPO, A2C, DQN and SAC can be exported, "
            f"not {type(policy).__name__}. {_OTHERWISE}"
        )
    if type(extractor) is not FlattenExtractor:
        raise InputError(
            f"The features extractor {type(extractor).__name__} cannot be exported. {_OTHERWISE}"
        )
    return [each for part in parts for each in part.modules() if type(each) is not nn.Sequential]
