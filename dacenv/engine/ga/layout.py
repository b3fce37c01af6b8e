"""The data of GA runs."""

from typing import Any, NamedTuple

import numpy as np

from dacenv.engine.compiler import Array, Record, expanded, record_type
from dacenv.engine.fitness import Tables
from dacenv.engine.streams import ALGORITHM

STANDARD, FAST, EXACT = range(3)
UNIFORM, ONE_POINT, TWO_POINT = range(3)
MUTATE_ONCE, MUTATE_SOME, REINITIALISE, EXPLORE = range(4)
FIXED, ONE_FIFTH, SELF_ADAPTIVE = range(3)
# What the run is in the middle of. It can pause after any evaluation.
BETWEEN_GENERATIONS, SAMPLING, GROWING, BREEDING = range(4)

CONFIG = record_type(
    mu=np.int64,
    lam=np.int64,
    mutation=np.int64,
    rate=np.float64,
    flips=np.int64,  # Of exact mutation.
    power_law=np.int64,  # Of fast mutation: a row of GAData.power_laws.
    crossover=np.int64,
    p_crossover=np.float64,
    growth=np.int64,
    patience=np.int64,
    adaptation=np.int64,
    increase=np.float64,
    decrease=np.float64,
    p_increase=np.float64,
    min_rate=np.float64,
)

STATE = record_type(
    stage=np.int64,
    size=np.int64,  # Parents alive; it differs from μ only until a switch takes effect.
    cursor=np.int64,  # The next slot to sample or grow, or the number of offspring made.
    brood=np.int64,  # Offspring of this generation that may survive.
    to_treat=np.int64,  # Slots that the growth rule has yet to change.
    stalled=np.int64,  # Evaluations since an exploring slot last rose; -1 before it starts.
    births=np.float64,
    one_flip=np.float64,
    odds=np.float64,
    best=np.float64,
    current_best=np.float64,  # Since the last restart.
    improved_at=np.int64,
    restarted_at=np.int64,
    targets_hit=np.int64,
    area=np.int64,  # The (target, budget) pairs met so far.
)

PROBLEM = record_type(
    budget=np.int64,
    interval=np.int64,
    origin=np.float64,  # Progress is 0 at this fitness and 1 at the final target.
    sign=np.float64,  # -1 if the user's function is minimised.
    salt=np.int64,
    size_index=np.int64,
)

IMPROVEMENT = record_type(evaluation=np.int64, fitness=np.float64)

TOLERANCE = 1e-9


class GAData(NamedTuple):
    """All that is constant in a GA environment."""

    rules: Array  # RULES[1]
    problems: Array  # PROBLEM[problems]
    functions: Array  # FUNCTION[problems]
    tables: Tables
    targets: Array  # float64[problems, z]
    budget_sets: Array  # int64[problems, m]; m = 0 stands for every budget from 1 to B
    configs: Array  # CONFIG[sizes, actions]
    power_laws: Array  # float64[exponents, n // 2 + 1], cumulative
    features: Array  # The observations, as indices into FEATURES


class Run(NamedTuple):
    """One run's rows of the batch, and its problem."""

    episode: Record
    state: Record
    config: Record
    stream: Record
    problem: Record
    function: Record
    strings: Array
    members: Array
    tree: Array


@expanded
def run_at(task: GAData, runs: Any, i: int) -> Run:
    episode = runs.episodes[i]
    return Run(
        episode,
        runs.states[i],
        runs.configs[i],
        runs.streams[i, ALGORITHM],
        task.problems[episode.problem],
        task.functions[episode.problem],
        runs.strings[i],
        runs.members[i],
        runs.tree[i],
    )
