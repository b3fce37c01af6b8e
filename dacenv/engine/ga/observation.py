"""What a controller sees of a GA run."""

import math
from typing import Any

from dacenv.engine import bits
from dacenv.engine.compiler import Array, inlined
from dacenv.engine.episode import UNLIMITED
from dacenv.engine.ga.layout import EXACT, EXPLORE, FAST, SAMPLING, TWO_POINT, GAData, Run
from dacenv.engine.selection import worst

# Each observation lies between this bound and 1. The constants below follow the same order.
FEATURES = {
    "best_fitness": -1,
    "current_fitness": -1,
    "worst_fitness": -1,
    "evaluations": 0,
    "since_restart": 0,
    "stagnation": 0,
    "auc_derivative": 0,
    "diversity": 0,
    "mu": 0,
    "lam": 0,
    "mutation": 0,
    "strength": 0,
    "crossover": 0,
    "p_crossover": 0,
    "growth": 0,
    "patience": 0,
    "budget_left": 0,
}
(
    BEST_FITNESS,
    CURRENT_FITNESS,
    WORST_FITNESS,
    EVALUATIONS,
    SINCE_RESTART,
    STAGNATION,
    AUC_DERIVATIVE,
    DIVERSITY,
    MU,
    LAM,
    MUTATION,
    STRENGTH,
    CROSSOVER,
    P_CROSSOVER,
    GROWTH,
    PATIENCE,
    BUDGET_LEFT,
) = range(len(FEATURES))

_RECENT = 10  # The AUC derivative looks back this many times n evaluations.
_DIVERSITY_PAIRS = 32
_PER_DECADE = 1 / math.log(10)


@inlined
def progress(fitness: float, origin: float, target: float) -> float:
    """0 at the foot of the ladder and 1 at its top; anything lower is squeezed into [-1, 0)."""
    share = (fitness - origin) / (target - origin)
    return min(share, 1.0) if share >= 0 else 1 / (1 + math.log1p(-share)) - 1


@inlined
def log_scale(value: float, decades: int) -> float:
    """0 at 1 and below; 1 at 10^decades and above."""
    return min(math.log(value) * (_PER_DECADE / decades), 1.0) if value > 1 else 0.0


@inlined
def duration(evaluations: int, n: int) -> float:
    return log_scale(1 + evaluations / n, 5)


@inlined
def auc_derivative(run: Run, hitting_times: Array) -> float:
    first = run.state.targets_hit
    while first and hitting_times[first - 1] > run.episode.evaluations - _RECENT * run.function.n:
        first -= 1
    return (run.state.targets_hit - first) / len(hitting_times)


@inlined
def diversity(run: Run) -> float:
    mu, n = run.state.size, run.function.n
    pairs, total = min(mu >> 1, _DIVERSITY_PAIRS), 0
    if pairs == 0:
        return 0.0
    for pair in range(pairs):
        first, second = run.members[pair], run.members[mu - 1 - pair]
        total += bits.distance(run.strings[first.row], run.strings[second.row], n)
    return min(math.log1p(total / pairs) / math.log1p(n), 1.0)


@inlined
def typical_flips(task: GAData, run: Run) -> float:
    config, n = run.config, run.function.n
    if config.mutation == FAST:
        return task.power_laws[config.power_law, max(1, n >> 1)]
    return config.flips if config.mutation == EXACT else n * config.rate


@inlined
def feature(task: GAData, runs: Any, i: int, run: Run, code: int) -> float:
    state, config, n, now = run.state, run.config, run.function.n, run.episode.evaluations
    if code == BUDGET_LEFT:
        return 1 - now / run.problem.budget
    if now == 0:  # Before the first step, fitness is as low as it can be.
        return -1.0 if code <= WORST_FITNESS else 0.0
    origin, target = run.problem.origin, task.targets[run.episode.problem, -1]
    # A run that ends while it samples or grows leaves stale members behind.
    whole = state.stage != SAMPLING and state.to_treat == 0
    if code == BEST_FITNESS:
        return progress(state.best, origin, target)
    if code == CURRENT_FITNESS:
        return progress(state.current_best, origin, target)
    if code == WORST_FITNESS:
        return progress(worst(run.members, run.tree).fitness, origin, target) if whole else 0.0
    if code == EVALUATIONS:
        return duration(now, n)
    if code == SINCE_RESTART:
        return duration(now - state.restarted_at, n)
    if code == STAGNATION:
        return duration(now - state.improved_at, n)
    if code == AUC_DERIVATIVE:
        return auc_derivative(run, runs.hitting_times[i])
    if code == DIVERSITY:
        return diversity(run) if whole else 0.0
    if code == MU:
        return log_scale(config.mu, 3)
    if code == LAM:
        return log_scale(config.lam, 3)
    if code == MUTATION:
        return config.mutation / EXACT
    if code == STRENGTH:
        return log_scale(100 * typical_flips(task, run), 5)
    if code == CROSSOVER:
        return config.crossover / TWO_POINT
    if code == P_CROSSOVER:
        return config.p_crossover
    if code == GROWTH:
        return config.growth / EXPLORE
    return 1.0 if config.patience == UNLIMITED else duration(config.patience, n)
