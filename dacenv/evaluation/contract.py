"""The rules that every environment keeps, as checks that users can run on their own algorithms."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import env_checker
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from dacenv.envs.single import DACEnv
from dacenv.envs.vector import DACVectorEnv
from dacenv.errors import InputError
from dacenv.evaluation.evaluation import evaluate
from dacenv.runtime.registry import task_type
from dacenv.runtime.settings import Role

Steps = list[tuple[Any, ...]]


@dataclass
class Subject:
    env: Any
    settings: dict[str, Any]

    def single(self, **changes: Any) -> DACEnv:
        return DACEnv(self.env, **self.settings | changes)

    def vector(self, count: int, **changes: Any) -> DACVectorEnv:
        return DACVectorEnv(self.env, count, **self.settings | changes)


def controller(space: Any) -> Callable[[Any], Any]:
    """A function of the observation that uses all of the action space."""

    def act(observation: Any) -> Any:
        rng = np.random.default_rng(observation.view(np.uint32))
        if isinstance(space, gym.spaces.Box):
            return rng.uniform(-1, 1, space.shape).astype(np.float32)
        return rng.integers(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec)

    return act


def finish(env: Any, observation: Any) -> Steps:
    """The remaining steps of an episode."""
    act, steps = controller(env.action_space), Steps()
    while not steps or not steps[-1][2]:
        steps.append(env.step(act(observation)))
        observation = steps[-1][0]
    return steps


def play(env: Any, seed: int | None = None) -> Steps:
    return finish(env, env.reset(seed=seed)[0])


def _expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _same(first: Any, second: Any, otherwise: str) -> None:
    _expect(data_equivalence(first, second, exact=True), otherwise)


def gymnasium_accepts_it(subject: Subject) -> None:
    env_checker.check_env(gym.make(subject.env.env_id(), **subject.settings).unwrapped)


def rewards_add_up_to_the_measure(subject: Subject) -> None:
    for reward in subject.env.REWARDS:
        env = subject.single(reward=reward)
        for seed in range(4):
            observations, rewards, _, truncations, infos = zip(*play(env, seed), strict=True)
            auc, budget = infos[-1]["auc"], env.task.budgets[env.batch.episodes["problem"][0]]
            total = {
                "auc": auc,
                "auc_upfront": auc,
                "auc_gap": auc - 1,
                "evaluations": -infos[-1]["evaluations"] / budget,
            }
            _expect(abs(sum(rewards) - total[reward]) < 1e-11, f"The return is not {reward}.")
            sign = 1 if reward == "auc" else -1
            signed = rewards[reward == "auc_upfront" :]
            _expect(all(sign * each >= 0 for each in signed), "A reward has the wrong sign.")
            _expect(all(map(env.observation_space.contains, observations)), "Out of bounds.")
            _expect(not any(truncations), "An episode was truncated.")


def a_seed_is_a_run(subject: Subject) -> None:
    env = subject.single()
    result = evaluate(controller(env.action_space), env=subject.env, runs=4, **subject.settings)
    for i, seed in enumerate(result.seeds.tolist()):
        info = play(env, seed)[-1][4]
        for key in ("evaluations", "auc", "success", "best_fitness"):
            _expect(info[key] == getattr(result, key)[i], "The env and evaluate differ.")
        same = np.array_equal(env.hitting_times, result.hitting_times[i], equal_nan=True)
        _expect(same, "The env and evaluate differ in their hitting times.")


def runs_depend_on_neither_workers_nor_their_number(subject: Subject) -> None:
    def auc(**how: Any) -> Any:
        return evaluate("random", env=subject.env, **subject.settings, **how).auc

    alone = auc(runs=24, workers=1)
    _same(alone, auc(runs=24, workers=3), "Runs change with the number of threads.")
    _same(alone[:5], auc(runs=5), "Runs change with their number.")


def the_vector_env_equals_single_envs(subject: Subject) -> None:
    for mode in AutoresetMode:
        native = subject.vector(3, autoreset_mode=mode)
        singles = gym.vector.SyncVectorEnv([subject.single] * 3, autoreset_mode=mode)
        native.action_space.seed(0)
        answers, episodes = [each.reset(seed=7) for each in (native, singles)], 0
        while episodes < 6:
            (*ours, our_info), (*theirs, their_info) = answers
            _same(ours, theirs, f"Under {mode} the vector env differs from single envs.")
            _same_info(our_info, their_info)
            episodes += (ended := ours[2] if len(ours) > 2 else np.zeros(3, bool)).sum()
            if mode == AutoresetMode.DISABLED and ended.any():
                answers = [each.reset(options={"reset_mask": ended}) for each in (native, singles)]
            else:
                actions = native.action_space.sample()
                answers = [each.step(actions) for each in (native, singles)]  # type: ignore[misc]


def _same_info(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    keys = {key.removesuffix("_index") for key in ours}  # It lists the problem by its index.
    _expect(keys == theirs.keys(), "The vector env's info has other keys.")
    for key in (key for key in theirs if not key.startswith("_")):
        _same(ours[f"_{key}"], mask := theirs[f"_{key}"], f"The masks of {key} differ.")
        if key == "final_info":
            _same_info(ours[key], theirs[key])
        else:
            _expect(
                np.array_equal(list(ours[key][mask]), list(theirs[key][mask])), f"{key} differs."
            )


def a_copy_goes_on_identically(subject: Subject) -> None:
    for clone in (copy.deepcopy, lambda env: pickle.loads(cloudpickle.dumps(env))):
        env = subject.single()
        seed = max(range(8), key=lambda seed: len(play(env, seed)))
        observation, act = env.reset(seed=seed)[0], controller(env.action_space)
        for _ in range(min(2, len(play(copy.deepcopy(env), seed)) - 1)):
            observation = env.step(act(observation))[0]
        twin = clone(env)
        _same(finish(env, observation), finish(twin, observation), "A copy goes on otherwise.")
        _same(play(env), play(twin), "A copy starts another episode.")


def _wrong_actions(space: Any) -> list[Any]:
    zeros = np.zeros(space.shape, space.dtype)
    wrong = [zeros - 2, zeros + np.nan, np.r_[zeros, zeros], [], None, "0", [[0], []], zeros + 1j]
    if isinstance(space, gym.spaces.Box):
        return [*wrong, zeros + 1.001, zeros + np.inf]
    return [
        *wrong,
        zeros + 0.5,
        getattr(space, "nvec", None if zeros.ndim else space.n),
        2**70,
        True,
    ]


def mistakes_raise_and_change_nothing(subject: Subject) -> None:
    def refused(
        error: type[Exception], call: Callable[..., Any], *given: Any, **keywords: Any
    ) -> None:
        try:
            call(*given, **keywords)
        except error:
            return
        raise AssertionError(f"{call.__name__} accepted {given or keywords}.")

    env, untouched = subject.single(), subject.single()
    refused(ResetNeeded, env.step, env.action_space.sample())
    observation, _ = env.reset(seed=1)
    for action in _wrong_actions(env.action_space):
        refused(InputError, env.step, action)
    refused(InputError, env.reset, seed=-1)
    refused(InputError, env.reset, options={"problm": "F2"})
    _same(finish(env, observation), play(untouched, 1), "A refused call changed the run.")
    refused(ResetNeeded, env.step, env.action_space.sample())
    _same(play(env), play(untouched), "A refused call changed the next run.")


def the_population_is_readable(subject: Subject) -> None:
    env, envs = subject.single(), subject.vector(2)
    env.action_space.seed(0)
    env.reset(seed=1), envs.reset(seed=0)
    action = env.action_space.sample()
    env.step(action), envs.step(np.array([action, action]))
    members, bits = env.population.shape
    _same(env.population, envs.population[1, :members, :bits], "The populations differ.")
    _same(env.fitness, envs.fitness[1, :members], "The populations' fitness differs.")


def plain_python_gives_the_same_runs(subject: Subject) -> None:
    for method in subject.env.having(Role.METHOD, subject.env.SETTINGS):
        on, off = (play(subject.single(**{method: flag}), 3) for flag in (True, False))
        _same(on, off, f"The runs with {method}=True and {method}=False differ.")


RULES = (
    gymnasium_accepts_it,
    rewards_add_up_to_the_measure,
    a_seed_is_a_run,
    runs_depend_on_neither_workers_nor_their_number,
    the_vector_env_equals_single_envs,
    a_copy_goes_on_identically,
    mistakes_raise_and_change_nothing,
    the_population_is_readable,
    plain_python_gives_the_same_runs,
)


def check_contract(env: Any, **settings: Any) -> None:
    """Raise `AssertionError`, naming the rule, if the env breaks one under these settings."""
    subject = Subject(task_type(env), settings)
    for rule in RULES:
        try:
            rule(subject)
        except AssertionError as error:
            broken = rule.__name__.replace("_", " ")
            raise AssertionError(
                f"{subject.env.env_id()} breaks the rule that {broken}: {error}"
            ) from error
