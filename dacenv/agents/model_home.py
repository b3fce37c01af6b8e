"""The environment in which a Stable-Baselines3 model was trained, rebuilt for scoring it."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from dacenv.agents import clues
from dacenv.agents.carrying import (
    Carried,
    Held,
    acting_names,
    held_by_workers,
    layers,
    lone_env,
    sample,
)
from dacenv.agents.home import Home
from dacenv.agents.model_actor import LIBRARIES, ModelActor
from dacenv.agents.sb3_env import SB3VecEnv, WrappedVecEnv
from dacenv.agents.stages import normalising, stages_of
from dacenv.baselines.controller import Request
from dacenv.envs.wrapping import Interface, Wrapped, interface
from dacenv.errors import InputError, show
from dacenv.runtime.batch import Batch
from dacenv.runtime.rollout import steps
from dacenv.runtime.settings import Role
from dacenv.runtime.task import Task

_TRIAL_RUNS = 8
_AGAIN = (
    "Give the Gymnasium wrappers of its training as `wrappers`, or load it with the env of its "
    "training: load(path, env=envs)."
)
_STATISTICS = (
    "Load them with it: load(path, env=VecNormalize.load(statistics_path, envs)). "
    "If only rewards were normalised, that env is VecNormalize(envs, norm_obs=False)."
)


def _held(vector: Any) -> list[Held]:
    if vector is None or (type(vector) is SubprocVecEnv and vector.closed):
        return []
    if type(vector) is SB3VecEnv:
        return [Held(vector.task)]
    if type(vector) is SubprocVecEnv:
        return held_by_workers(vector)
    if type(vector) in (DummyVecEnv, WrappedVecEnv):
        return [Held.of(env) for env in vector.envs[: 1 if hasattr(vector, "side") else None]]
    return [Held(None, obstacle=f"dacenv cannot look into a {type(vector).__name__}")]


def _outermost(side: Interface) -> Any:
    env = lone_env(side.task)
    return side.wrap(env) if isinstance(side, Wrapped) else env


def _carried(task: Task, wrapper: Carried | None) -> Interface:
    if wrapper is None or not (names := acting_names(wrapper(lone_env(task)))):
        return Interface(task)
    side = Wrapped(task, [wrapper])
    side.wrappers = names
    return side


class ModelHome:
    """`side` is the task under the model's Gymnasium wrappers, and `actor` does all the rest."""

    def __init__(self, model: Any, request: Request, who: str, normaliser: Any = None) -> None:
        if "predict" in vars(model) or not type(model).predict.__module__.startswith(LIBRARIES):
            raise InputError(
                f"{who} has a predict of its own, whose state runs would share. Pass a function "
                "or class that calls it on one observation, with the env and wrappers of training."
            )
        self.model, self.who, vector = model, who, model.env
        around: list[Any] = []
        while isinstance(vector, VecEnvWrapper):
            around, vector = [vector, *around], vector.venv
        self.held = _held(vector)
        # SB3 forgets the last observation when it is handed another env.
        self._trained_there = bool(self.held) and (
            model._last_obs is not None or not model.num_timesteps
        )
        normalisers = [each for each in around if isinstance(each, VecNormalize)]
        stages = [stage for each in around for stage in stages_of(each, who)]
        if normaliser is not None:
            normalisers = [normaliser]
            others = (each for each in around if type(each) is not VecNormalize)
            stages = [s for each in others for s in stages_of(each, who)] + normalising(normaliser)
        self.actor = ModelActor(model.policy, stages)
        self._spaces = (vector or model).observation_space, (vector or model).action_space
        self.wrapping = self._sample()
        self.given = vector.side.makers if type(vector) is WrappedVecEnv else None
        self.side = self._side(self._task(request), request.wrappers)
        self._check_spaces(self.side)
        env = _outermost(self.side)
        if self.actor.masked and not env.has_wrapper_attr("action_masks"):
            raise InputError(f"{who} acts under action masks, and its env has none. {_AGAIN}")
        self._check_statistics(normalisers, env)
        if not self._trained_there:
            self._check_clues(env, raw=not normalisers and not stages)

    def _sample(self) -> str:
        """What the wrappers that the model holds do. All its envs must agree."""
        task = self.held[0].task if self.held else None
        found = {
            sample(each.wrapper(lone_env(task))) if each.wrapper and task else ""
            for each in self.held
        }
        if len(found) > 1:
            raise InputError(
                f"The envs of {self.who} differ in their wrappers, or in the statistics of those. "
                "Load it with the one env to score it in: load(path, env=env)."
            )
        return found.pop() if found else ""

    def _task(self, request: Request) -> Task:
        who, bare = self.who, replace(request, wrappers=None)
        trained = {
            repr((type(task), task.settings(), [each.content for each in task.problems])): task
            for task, *_ in self.held
            if task
        }
        if not trained:
            if request.env is None:
                raise InputError(
                    f"Say where {who} was trained, and so in which environment it acts: "
                    "such as env='GARate', with its settings."
                )
            label = clues.label(self.model)
            if label.get("env") != request.env.env_id():
                return request.env(**request.settings)
            return Home(request.env, label).task(bare, who)
        tasks = []
        for own in trained.values():
            home = Home(type(own), own.settings(), own.problem, self.held[0].names)
            tasks.append(home.task(bare, who))
            if tasks[-1].observations != own.observations:
                raise InputError(f"{who} was trained on the observations {own.observations}.")
        described = [
            task.settings() | {"env": task.env_id(), "problem": [p.content for p in task.problems]}
            for task in tasks
        ]
        for first, other in itertools.pairwise(described):
            if keys := [key for key in first if first[key] != other.get(key)]:
                raise InputError(
                    f"The envs of {who} differ in their settings. Say which {', '.join(keys)} "
                    "to score it on."
                )
        return tasks[0]

    def _side(self, task: Task, wrappers: Any) -> Interface:
        if obstacle := next((each.obstacle for each in self.held if each.obstacle), ""):
            if wrappers is None and not self.given:
                raise InputError(
                    f"The env of {self.who} cannot be carried over: {obstacle}. Give what it "
                    "does to observations and actions as `wrappers`, or wrappers=[] if nothing."
                )
            return interface(task, wrappers or self.given)
        if not self.held:
            return interface(task, wrappers)
        trained, names, wrapper, _ = self.held[0]
        assert trained is not None
        if wrappers:
            if self.acts_alike(wrappers):
                return interface(task, wrappers)
            # A model without wrappers passes by those that are meant for another controller.
            if names or not self._trained_there:
                raise InputError(
                    f"The env of {self.who} has the wrappers {show(list(names))}, and those given "
                    "act otherwise. Leave them out, or load the model without an env.",
                    "wrappers",
                )
        if wrapper and not wrapper.portable and _problems(task) != _problems(trained):
            if self.given:
                return _carried(task, Carried(_outermost(interface(task, self.given))))
            if not self.acts_alike(None):
                raise InputError(
                    f"The wrappers {', '.join(names)} of {self.who} were made for another problem "
                    "or budget. Give them as `wrappers`, so that they are made anew."
                )
        return _carried(task, wrapper)

    def acts_alike(self, wrappers: Any) -> bool:
        """Whether the model makes the same whole runs under `wrappers` as in the env it holds."""
        task, _, wrapper, _ = self.held[0]
        assert task is not None
        made = Carried(_outermost(interface(task, wrappers)))
        sides = _carried(task, wrapper), _carried(task, made)
        if (sides[1].observation_space, sides[1].action_space) != self._spaces:
            return False
        if len({sample(_outermost(side)) for side in sides}) > 1:
            return False
        return not any(side.wrappers for side in sides) or all(
            one == other for one, other in itertools.zip_longest(*map(self._play, sides))
        )

    def _play(self, side: Interface) -> Any:
        batch = Batch(side.task, _TRIAL_RUNS)
        batch.queue(slice(None), np.arange(_TRIAL_RUNS))
        for step in steps(batch, _TRIAL_RUNS, side.acting(self.actor)):
            yield step.seen.tobytes(), batch.actions.tobytes(), batch.episodes["auc"].tobytes()

    def _check_spaces(self, side: Interface) -> None:
        if self._spaces != (side.observation_space, side.action_space):
            seen, done = self._spaces
            raise InputError(
                f"{self.who} maps {seen} to {done}, but {side.task.env_id()} has "
                f"{side.observation_space} and {side.action_space}. {_AGAIN}"
            )

    def _check_statistics(self, normalisers: list[Any], env: Any) -> None:
        if not normalisers and clues.was_normalised(self.model, self._trained_there):
            raise InputError(
                f"{self.who} was trained behind VecNormalize, and lacks its statistics. "
                f"{_STATISTICS}"
            )
        if self._trained_there or not self.model.num_timesteps:
            return
        keepers = [each for each in normalisers if each.norm_obs]
        if keepers and self.model._last_original_obs is None:
            raise InputError(f"{self.who} was trained without VecNormalize, so leave that out.")
        for kept in (vars(each).get("obs_rms", {}) for each in (*keepers, *layers(env))):
            for each in kept.values() if isinstance(kept, dict) else [kept]:
                if not np.any(each.mean) and np.all(each.var == 1):
                    raise InputError(
                        f"The env of {self.who} normalises with new statistics, not with those of "
                        f"its training. {_STATISTICS}"
                    )

    def _check_clues(self, env: Any, raw: bool) -> None:
        """For a model that was not trained in an env that it holds."""
        task, last = self.side.task, self.model._last_obs
        now = clues.controls(task, acting_names(env))
        free = task.having(Role.STEPS, now).keys() - {"observations"}
        for key, then in clues.label(self.model).items():
            if key not in free and then != now.get(key):
                raise InputError(
                    f"{self.who} was trained with {key} = {show(then)}, "
                    f"not {show(now.get(key))}. {_AGAIN}"
                )
        plain = raw and not self.side.wrappers and last is not None
        if plain and not clues.within(self.model.observation_space, last):
            raise InputError(
                f"{self.who} has seen observations that {task.env_id()} never gives, so a wrapper "
                f"changed or normalised them. {_AGAIN}"
            )


def _problems(task: Task) -> Any:
    return [each.content for each in task.problems], task.sizes.tolist(), task.budgets.tolist()
