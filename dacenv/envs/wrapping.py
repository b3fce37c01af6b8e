"""A task as its controller meets it: bare, or through users' Gymnasium wrappers."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from dacenv.engine.policy import act_for_each
from dacenv.engine.streams import CONTROLLER
from dacenv.envs.single import DACEnv
from dacenv.errors import InputError, about, as_list, show
from dacenv.references import import_reference, is_reference
from dacenv.runtime.actions import Actions, Component
from dacenv.runtime.batch import Batch
from dacenv.runtime.policies import Policy
from dacenv.runtime.rollout import Actor, Step
from dacenv.runtime.task import Task
from dacenv.runtime.threads import check_stop

_MOST_WRAPPERS, _TRIAL_STEPS = 100, 4


class EnvActor(Actor):
    """An actor that asks the wrappers of a run for more than observations, such as for masks."""

    envs: Sequence[gym.Env[Any, Any]] = ()  # One for each run of the block, if there are wrappers.


class Interface:
    """What a controller sees and does in `task`."""

    wrappers: tuple[str, ...] = ()  # By name, the innermost first.

    def __init__(self, task: Task) -> None:
        self.task, self.observations, self.actions = task, task.observations, task.actions
        self.RULES: Mapping[str, str] = task.RULES

    @functools.cached_property
    def observation_space(self) -> Any:
        return self.task.observation_space

    @functools.cached_property
    def action_space(self) -> Any:
        return self.task.action_space

    def acting(self, controller: Policy | Actor) -> Policy | Actor:
        """What plays the task for a controller on this side."""
        return controller

    def flat(self, observations: Any) -> NDArray[np.float32]:
        """A row of numbers for each of a batch of observations."""
        space = self.observation_space
        if isinstance(space, spaces.Box):
            return np.asarray(observations, np.float32).reshape(len(observations), -1)
        each = gym.vector.utils.iterate(gym.vector.utils.batch_space(space), observations)
        return np.array([spaces.flatten(space, one) for one in each], np.float32)


def interface(task: Task, wrappers: Any = None) -> Interface:
    if wrappers is None or (isinstance(wrappers, list | tuple) and not wrappers):
        return Interface(task)
    with about("wrappers"):
        return Wrapped(task, as_list("wrappers", wrappers, _MOST_WRAPPERS))


def _name(wrapper: Any) -> str:
    if isinstance(wrapper, functools.partial):
        plain = {key: each for key, each in wrapper.keywords.items() if np.isscalar(each)}
        return _name(wrapper.func) + "".join(f" {key}={each!s}" for key, each in plain.items())
    return str(getattr(wrapper, "__name__", type(wrapper).__name__))


def _actions_of(space: Any) -> Actions:
    if isinstance(space, spaces.Box):
        bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        return Actions(*(Component(str(k), 0, True, *own) for k, own in enumerate(bounds)))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete) or np.any(space.start):
        raise InputError(f"Wrapped actions are a Box, or discrete and from 0, unlike {space}.")
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    return Actions(*(Component(str(k), count) for k, count in enumerate(counts)))


class Wrapped(Interface):
    """Each run gets wrappers of its own, around an env that is one run of a batch."""

    def __init__(self, task: Task, wrappers: list[Any]) -> None:
        self.task, self.RULES = task, {}
        self.makers = [import_reference(each) if is_reference(each) else each for each in wrappers]
        self.wrappers = tuple(map(_name, self.makers))
        env = self.wrap(DACEnv.of_run(Batch(task, 1), 0))
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.actions, size = _actions_of(env.action_space), spaces.flatdim(env.observation_space)
        # A wrapper may name its observations. The env's own names hold only if nothing changes.
        names, trial = list(env.get_wrapper_attr("observation_names")), self._trial(env)
        unchanged = all(np.array_equal(outer, inner) for outer, inner in trial)
        named = len(names) == size and (unchanged or names != task.observations)
        self.observations = names if named else [str(column) for column in range(size)]
        if not data_equivalence(trial, self._trial(env), exact=True):
            raise InputError(
                f"Under the wrappers {', '.join(self.wrappers)}, one seed gave two different runs. "
                "A wrapper must start afresh at each reset, and draw only from self.np_random. "
                "In place of NormalizeObservation use a recipe, or SB3's VecNormalize."
            )

    def wrap(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        core = env
        for make in self.makers:
            env = make(env) if callable(make) else make
            if not isinstance(env, gym.Env) or env.unwrapped is not core:
                raise InputError(
                    "A wrapper is a function or class that takes an env and returns it wrapped, "
                    f"or its module:name. {show(make)} is none."
                )
        return env

    def _trial(self, env: Any) -> list[tuple[Any, Any]]:
        """The first observations of a fixed run, outside the wrappers and inside."""
        space, core = copy.deepcopy(env.action_space), env.unwrapped.batch.runs.observations
        space.seed(0)
        seen, ended, pairs = env.reset(seed=0)[0], False, []
        while True:
            pairs.append((spaces.flatten(self.observation_space, seen), core[0].astype(np.float32)))
            if ended or len(pairs) > _TRIAL_STEPS:
                return pairs
            seen, _, terminated, truncated, _ = env.step(space.sample())
            ended = terminated or truncated

    def acting(self, controller: Policy | Actor) -> Actor:
        inner = PolicyOutside(controller, self) if isinstance(controller, Policy) else controller
        return _ThroughWrappers(inner, self)


class PolicyOutside(Actor):
    """A compiled policy that gets its observations from Python."""

    def __init__(self, policy: Policy, outside: Interface) -> None:
        self.policy, self.outside, self._data = policy, outside, policy.compile(outside)
        if (
            policy.kind == "random"
            and not np.isfinite(outside.actions.high - outside.actions.low).all()
        ):
            raise InputError(f"There is no uniform action in {outside.action_space}.")

    def start(self, batch: Batch, count: int) -> None:
        self._runs = batch.runs

    def act(self, observations: Any, which: NDArray[np.intp]) -> Any:
        streams, variants = self._runs.streams[which, CONTROLLER], self._runs.episodes["variant"]
        chosen = self.choose(self.outside.flat(observations), variants[which], streams)
        self._runs.streams[which, CONTROLLER] = streams
        return chosen

    def choose(
        self, seen: NDArray[np.float32], variants: NDArray[np.int64], streams: NDArray[Any]
    ) -> NDArray[Any]:
        actions, layers = self.outside.actions, np.zeros((2, self.policy.widest_layer))
        chosen = np.zeros((len(seen), len(actions)), np.float32)
        arguments = self._data, variants, seen.astype(float, order="C"), streams, layers, chosen
        act_for_each.specialise(*arguments)(*arguments)
        return chosen if actions.continuous else chosen.astype(np.int64)


def compiled_part(acting: Policy | Actor) -> Policy | None:
    """The policy that acts, bare or through wrappers. None if Python code does."""
    if isinstance(acting, _ThroughWrappers) and isinstance(acting.actor, PolicyOutside):
        return acting.actor.policy
    return acting if isinstance(acting, Policy) else None


class _ThroughWrappers(Actor):
    def __init__(self, actor: Actor, outside: Wrapped) -> None:
        self.actor, self.side = actor, outside

    def steps(self, batch: Batch, count: int) -> Iterator[Step]:
        outside, actor = self.side, copy.copy(self.actor)
        seeds = batch.episodes["seed"][:count].copy()
        space, form = outside.observation_space, outside.action_space
        envs = [outside.wrap(DACEnv.of_run(batch, i)) for i in range(count)]
        latest = [env.reset(seed=seed)[0] for env, seed in zip(envs, seeds.tolist(), strict=True)]
        if isinstance(actor, EnvActor):
            actor.envs = envs
        actor.start(batch, count)
        which = np.arange(count)
        while len(which):
            check_stop()
            room: Any = create_empty_array(space, len(which))
            observations = concatenate(space, latest, room)
            seen = outside.flat(observations).copy()
            actions = outside.actions.checked(actor.act(observations, which), len(which))
            shaped = actions.astype(form.dtype).reshape(len(which), *form.shape)
            answers = [envs[i].step(action) for i, action in zip(which, shaped, strict=True)]
            if np.any(batch.episodes["seed"][:count] != seeds):
                raise InputError("A wrapper has reset its env to another seed, so the run is lost.")
            yield Step(which, seen, actions, np.array([answer[1] for answer in answers], float))
            going = np.array([not (answer[2] or answer[3]) for answer in answers])
            latest = [answer[0] for answer, goes in zip(answers, going, strict=True) if goes]
            which = which[going]
