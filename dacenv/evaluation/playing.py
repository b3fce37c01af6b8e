"""`Player`: a built-in controller or saved agent in a user's own loop."""

import contextlib
from dataclasses import replace
from typing import Any

import gymnasium as gym

from dacenv.agents.predicting import Predictor
from dacenv.baselines.chosen import Chosen
from dacenv.baselines.controller import Controller, Plan, Request, Static
from dacenv.baselines.one_shot import OneShot
from dacenv.engine import driver
from dacenv.engine.compiler import Kernel
from dacenv.engine.streams import CONTROLLER
from dacenv.envs.single import DACEnv
from dacenv.envs.wrapping import Wrapped, compiled_part
from dacenv.errors import InputError, NotApplicableError, show
from dacenv.evaluation.controllers import find_controller
from dacenv.evaluation.evaluation import Evaluation, check_wrappers_used
from dacenv.runtime.policies import Policy, table
from dacenv.runtime.registry import task_type
from dacenv.runtime.task import Task


def acting_in(env: Any, controller: Any, wrappers: Any, settings: dict[str, Any]) -> Evaluation:
    """Like `Evaluation.of`, but the actions are those of `env`, if that is given."""
    controller = find_controller(controller)
    found = Evaluation.of(controller, env, wrappers, **settings)
    check_wrappers_used([found], wrappers)
    if env is None:
        return found
    kind = task_type(env)
    if isinstance(controller, Static | OneShot | Chosen) or found.task.actions.is_fixed:
        found = _translated(found, kind(**settings))
    if type(found.task) is not kind:
        raise NotApplicableError(
            f"{found.name} acts in {type(found.task).__name__}, not in {kind.__name__}."
        )
    return found


def _translated(found: Evaluation, task: Task) -> Evaluation:
    """A controller that brings its own algorithms, with their actions in `task`."""
    own, policy = found.task.settings(), found.acting
    if own == task.settings():
        return found
    offered = task.settings().get("portfolio", [])
    if "portfolio" in own and isinstance(policy, Policy):
        if policy.inputs and (task.step_on != own["step_on"] or task.max_switches == 0):
            raise NotApplicableError(f"{found.name} needs step_on={own['step_on']!r} and a switch.")
        with contextlib.suppress(InputError):
            actions = [
                [offered.index(name)] if name in offered else task.actions.named(name)
                for name in own["portfolio"]
            ]
            thresholds, choices = policy.weights.reshape(-1, 2).T
            taken = [actions[int(choice)] for choice in choices]
            acting = table(next(iter(policy.inputs), None), thresholds[1:], taken)
            return replace(found, task=task.observing(*policy.inputs), acting=acting)
    raise NotApplicableError(
        f"No actions of this {type(task).__name__} run {found.name}. "
        "Without env, it gets an environment of its own."
    )


@Kernel
def _follow_rule(task: Any, runs: driver.Runs, policy: Any, first: int, stop: int) -> None:
    for i in range(first, stop):
        driver.decide(task, runs, policy, i)


class Player(Controller):
    """`controller` in the environment `player.env`, where it makes the runs of `evaluate`.

    `env` is your own single, vector or SB3 env. Or else it and the other keywords are those of
    `evaluate`, and the player makes a single env.
    """

    def __init__(
        self, controller: Any, env: Any = None, *, wrappers: Any = None, **settings: Any
    ) -> None:
        self._controller = find_controller(controller)
        self.name = self._controller.name
        if is_made := hasattr(env, "unwrapped"):
            task = self._attach(env, wrappers, settings)
            env, settings = type(task), task.keywords()
        found = acting_in(env, self._controller, wrappers, settings)
        side, policy = found.side, compiled_part(found.acting)
        if policy is None:
            raise InputError(f"{self.name} is your own code or model, so call it yourself.")
        if is_made:
            _check_same(self.name, found.task, task)
        else:
            made = DACEnv(type(found.task), **found.task.keywords())
            self._attach(side.wrap(made) if isinstance(side, Wrapped) else made, wrappers, {})
        self._predictor = Predictor(policy, side)
        self._rule = policy.compile(side) if policy.kind in side.RULES else None
        self._reads_runs = policy.kind in ("random", *side.RULES)

    def _attach(self, env: Any, wrappers: Any, settings: dict[str, Any]) -> Task:
        core = getattr(env.unwrapped, "vector_env", env.unwrapped)
        if not hasattr(core, "batch"):
            raise InputError(
                "Player takes an env of a dacenv id, from gym.make, gym.make_vec or make_vec_env "
                f"without wrappers, not {show(env)}."
            )
        if settings:
            raise InputError(f"The env is made already, so leave out {min(settings)}.")
        if wrappers and not isinstance(env, gym.Env):
            raise InputError("wrappers are for a single env.", "wrappers")
        self.env, self._batch = env, core.batch
        self._runs = core.run_slice if isinstance(core, DACEnv) else slice(0, core.num_envs)
        return core.task

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """As in Stable-Baselines3. `random` and DSM's rules answer for the env as it is now."""
        if not self._reads_runs:
            return self._predictor(observation), None
        batch, which = self._batch, self._runs
        seen, is_batch = self._predictor.rows(observation)
        if len(seen) != which.stop - which.start:
            raise InputError(f"{self.name} follows its env, and needs the latest of each run.")
        if self._rule is None:
            streams = batch.runs.streams[which, CONTROLLER].copy()
            actions = self._predictor(observation, streams)
            batch.runs.streams[which, CONTROLLER] = streams
            return actions, None
        # The rule writes where `step` will put the next action anyway.
        arguments = batch.task.data, batch.runs, self._rule, which.start, which.stop
        _follow_rule.specialise(*arguments)(*arguments)
        return self._predictor.shaped(batch.actions[which], is_batch), None

    def __call__(self, observation: Any) -> Any:
        return self.predict(observation)[0]

    def prepare(self, request: Request) -> Plan:
        return self._controller.prepare(request)


def _check_same(name: str, needed: Task, given: Task) -> None:
    own = given.settings()
    for key, value in needed.settings().items():
        if value != own[key]:
            raise NotApplicableError(
                f"{name} needs {key}={value!r}, and this env has {show(own[key])}.", key
            )
