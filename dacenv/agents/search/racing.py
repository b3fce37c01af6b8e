"""Iterated racing over fixed actions, and over tables with an action per stage of progress."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.agents.search.judge import CAP, Judge
from dacenv.algorithms import GA, PORTFOLIO
from dacenv.envs import levels, policies
from dacenv.envs.ga import GAControl
from dacenv.envs.policies import Policy

Actions = NDArray[np.float64]  # [stage, component]

_CANDIDATES, _ELITES = 48, 4
_SCREENING_CAP = 4
_GRID = np.linspace(-1, 1, 41)  # Stands for a continuous action.


def race(
    judge: Judge, candidates: Sequence[Policy], share: float, screen: bool = True
) -> list[int]:
    """Successive halving. Returns the candidates' indices, best first; they must be of one form."""
    weights = np.concatenate([each.weights for each in candidates])
    alive, dropped, total = np.arange(len(weights)), list[int](), None
    rounds = max(1, math.ceil(math.log2(len(weights))))
    for _ in range(rounds):
        policy = replace(candidates[0], weights=weights[alive])
        tally = judge.sample(policy, share / rounds, _SCREENING_CAP if screen else CAP)
        tally = tally if total is None else total + tally
        order = np.argsort(judge.losses(tally), kind="stable")
        kept, lost = np.split(order, [-(-len(order) // 2)])
        alive, dropped = alive[kept], [*alive[lost], *dropped]
        # Screening stops poor candidates early, which is too harsh to count for later rounds.
        total, screen = None if screen else tally[kept], False
    judge.adopt(tally[kept[0]])
    return [*alive, *dropped]


def _iterate(
    judge: Judge,
    build: Callable[[Actions], Policy],
    candidates: list[Actions],
    vary: Callable[[Actions], Actions],
    share: float,
    iterations: int,
) -> list[Actions]:
    """Race `candidates`, then the winners against their variations, again and again."""
    goal = judge.share + share
    for left in range(iterations, 0, -1):
        distinct = list({each.tobytes(): each for each in candidates}.values())
        # The last race gets a triple share, since its verdict stands.
        portion = (goal - judge.share) * (3 if left == 1 else 1) / (left + 2)
        ranked = [distinct[i] for i in race(judge, list(map(build, distinct)), portion)]
        if judge.share >= goal:
            break
        elites = ranked[:_ELITES]
        parents = np.minimum(judge.rng.geometric(0.5, _CANDIDATES - _ELITES), len(elites)) - 1
        candidates = elites + [vary(elites[i]) for i in parents]
    return ranked


def _vary_action(judge: Judge, action: NDArray[Any]) -> NDArray[np.float64]:
    choices, rng = judge.task.choices, judge.rng
    if choices == (0,):
        return np.clip(action + rng.normal(0, 0.1), -1, 1)
    varied = action.astype(float)
    for i in rng.permutation(len(choices))[: rng.geometric(0.5)]:
        near = varied[i] + rng.choice([-2, -1, -1, 1, 1, 2])
        varied[i] = (
            near if 0 <= near < choices[i] and rng.random() < 0.8 else rng.integers(choices[i])
        )
    return varied


def _canonical(judge: Judge, action: NDArray[Any]) -> Actions:
    """One spelling per static GA, so that no race is spent on twins."""
    if isinstance(judge.task, GAControl):
        ga = levels.ga_of_action(action.tolist(), max(levels.FLIPS))
        action = np.array(levels.action_of_ga(replace(ga, growth=GA.growth)))
    return action.astype(float).reshape(1, -1)


def _first_actions(judge: Judge) -> list[Any]:
    task = judge.task
    if not isinstance(task, GAControl):
        return list(range(task.choices[0]) if task.choices[0] else _GRID)
    climbers = [
        GA(mu, mutation="exact", restart=patience)
        for mu in (1, 10)
        for patience in levels.LEVELS["restart"][::2]
    ]
    drawn = judge.rng.integers(task.choices, size=(2 * _CANDIDATES, len(task.choices)))
    return [*map(levels.action_of_ga, (*PORTFOLIO, *climbers)), *drawn]


def tune_action(judge: Judge, share: float, known: Sequence[Any] = ()) -> list[NDArray[np.float64]]:
    """The best fixed actions, best first. The `known` ones enter the first race too."""
    first = [_canonical(judge, np.array(action)) for action in (*_first_actions(judge), *known)]
    all_listed = len(judge.task.choices) == 1
    ranked = _iterate(
        judge,
        policies.constant,
        first,
        lambda actions: _canonical(judge, _vary_action(judge, actions[0])),
        share,
        iterations=1 if all_listed else 12,
    )
    return [actions[0] for actions in ranked]


def tune_table(
    judge: Judge,
    observation: str,
    thresholds: NDArray[Any],
    starts: Sequence[NDArray[Any]],
    share: float,
) -> Policy:
    """The best table over `thresholds`. `starts` are good fixed actions, best first."""
    rng, stages = judge.rng, len(thresholds) + 1

    def vary(actions: Actions) -> Actions:
        first, last = np.sort(
            np.clip(rng.integers(-stages // 2, stages * 3 // 2, 2), 0, stages - 1)
        )
        varied, kind = actions.copy(), rng.integers(3)
        if kind == 0:
            varied[first : last + 1] = _vary_action(judge, actions[first])
        elif kind == 1:
            varied[first : last + 1] = starts[min(rng.geometric(0.12), len(starts)) - 1]
        else:  # Move a switch, by spreading a neighbour's action.
            varied[first : last + 1] = actions[
                max(first - 1, 0) if rng.random() < 0.5 else min(last + 1, stages - 1)
            ]
        return varied

    def build(actions: Actions) -> Policy:
        return policies.table(observation, thresholds, actions)

    constants = [np.tile(action, (stages, 1)) for action in starts[:_ELITES]]
    first = constants + [vary(constants[0]) for _ in range(_CANDIDATES - _ELITES)]
    return build(_iterate(judge, build, first, vary, share, iterations=12)[0])
