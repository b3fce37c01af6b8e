"""From a Stable-Baselines3 model to a compiled policy."""

from dataclasses import replace
from typing import Any

from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

from dacenv.agents.carrying import Held
from dacenv.agents.model_home import ModelHome
from dacenv.agents.models import is_model
from dacenv.agents.saved import Agent
from dacenv.agents.stages import Normalise, normalising
from dacenv.baselines.controller import Request
from dacenv.envs.wrapping import Interface, interface
from dacenv.errors import InputError, show
from dacenv.runtime.policies import Policy, network
from dacenv.runtime.registry import task_type

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
_OTHERWISE = "dacenv.evaluate runs the model as it is."


def export_model(model: Any, env: str | None, normaliser: Any, settings: dict[str, Any]) -> Agent:
    if not is_model(model):
        raise InputError(f"export takes a Stable-Baselines3 model, not {show(model)}.")
    acting_modules(model.policy)  # No advice about its env would help such a model.
    wrappers, who = settings.pop("wrappers", None), type(model).__name__
    request = Request(None if env is None else task_type(env), settings, wrappers)
    home = ModelHome(model, request, who, normaliser)
    side, stages = home.side, home.actor.stages
    trained, _, carried, _ = home.held[0] if home.held else Held(None)
    if wrappers and not side.wrappers:
        raise InputError(f"{who} was not trained through these wrappers.", "wrappers")
    if carried and not wrappers:  # An agent holds no code, so it needs wrappers that can be named.
        if not carried.transforms and home.acts_alike(None):
            side = interface(side.task)
        elif home.given:
            side = interface(side.task, home.given)
        else:
            raise InputError(
                f"{who} sees or acts through {carried.__name__}. Give the Gymnasium wrappers of "
                f"its training as `wrappers`, here and when you evaluate the agent. {_OTHERWISE}"
            )
    if [type(each) for each in stages] not in ([], [Normalise]):
        raise InputError(
            "Of SB3's VecEnv wrappers an agent holds only one VecNormalize of a Box. To stack "
            f"frames, train with Gymnasium's FrameStackObservation among `wrappers`. {_OTHERWISE}"
        )
    agent = Agent.of(
        _network(model, side, stages),
        side,
        training={"algorithm": who.lower(), "steps": model.num_timesteps},
    )
    return replace(agent, settings=trained.settings()) if trained and not settings else agent


def compiled_policy(model: Any, side: Interface, normaliser: Any) -> Policy:
    """The model's greedy policy, behind the statistics of `normaliser` as they are now."""
    return _network(model, side, [] if normaliser is None else normalising(normaliser))


def _network(model: Any, side: Interface, stages: list[Normalise]) -> Policy:
    if is_image_space(side.observation_space):  # SB3 scales these before its network sees them.
        raise InputError(f"A policy that sees images cannot be exported. {_OTHERWISE}")
    modules = acting_modules(model.policy)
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
    seen = len(side.observations)  # Any further inputs are for an informed critic alone.
    for stage in stages:
        form["mean"] = tuple(stage.mean.ravel()[:seen].tolist())
        form["scale"] = tuple(stage.scale.ravel()[:seen].tolist())
        form["clip"] = min(stage.clip, Policy.clip)
    layers = [(each.weight.numpy(force=True), each.bias.numpy(force=True)) for each in linear]
    layers[0] = layers[0][0][:, :seen], layers[0][1]
    return network(side.observations, layers, **form)


def acting_modules(policy: Any) -> list[Any]:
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
