"""What a controller sees of a GA run."""

import math

import numpy as np

from dacenv.engine import bits
from dacenv.engine.compiler import Array, inlined
from dacenv.engine.episode import UNLIMITED
from dacenv.engine.ga.layout import EXACT, EXPLORE, FAST, SAMPLING, TWO_POINT, GAData, Run
from dacenv.engine.intrinsics import on_stack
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
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN_2 = math.log(2)
_PER_DECADE = 1 / math.log(10)


@inlined
def progress(fitness: float, origin: float, target: float) -> float:
    """0 at the foot of the ladder and 1 at its top; anything lower is squeezed into [-1, 0)."""
    share = (fitness - origin) / (target - origin)
    return min(share, 1.0) if share >= 0 else 1 / (1 + math.log1p(-share)) - 1


@inlined
def quick_log(value: float) -> float:
    """ln to nine digits, more than an observation keeps, at half the cost of a library call."""
    pattern = np.float64(value).view(np.int64)
    exponent = (pattern - _ROOT_HALF) >> 52
    mantissa = np.int64(pattern - (exponent << 52)).view(np.float64)  # Between √½ and √2.
    s = (mantissa - 1) / (mantissa + 1)
    t = s * s
    return exponent * _LN_2 + s * (2 + t * (2 / 3 + t * (2 / 5 + t * (2 / 7 + t * (2 / 9)))))


@inlined
def log_scale(value: float, decades: int) -> float:
    """0 at 1 and below; 1 at 10^decades and above."""
    return min(quick_log(value) * (_PER_DECADE / decades), 1.0) if value > 1 else 0.0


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
def write_observations(task: GAData, run: Run, hitting_times: Array, row: Array) -> None:
    state, config, n, now = run.state, run.config, run.function.n, run.episode.evaluations
    origin, target = run.problem.origin, task.targets[run.episode.problem, -1]
    # Cheap values are computed whether they are wanted or not, which beats deciding.
    seen, wanted = on_stack(0.0), task.rules[0].observed
    if now == 0:  # Before the first step, fitness is as low as it can be.
        for code in range(BUDGET_LEFT):
            seen[code] = -1.0 if code <= WORST_FITNESS else 0.0
    else:
        # A run that ends while it samples or grows leaves stale members behind.
        whole = state.stage != SAMPLING and state.to_treat == 0
        seen[BEST_FITNESS] = progress(state.best, origin, target)
        seen[CURRENT_FITNESS] = progress(state.current_best, origin, target)
        seen[MUTATION] = config.mutation / EXACT
        seen[CROSSOVER] = config.crossover / TWO_POINT
        seen[P_CROSSOVER] = config.p_crossover
        seen[GROWTH] = config.growth * (1 / EXPLORE)
        if wanted >> WORST_FITNESS & 1:
            lowest = worst(run.members, run.tree).fitness if whole else origin
            seen[WORST_FITNESS] = progress(lowest, origin, target)
        if wanted >> EVALUATIONS & 1:
            seen[EVALUATIONS] = duration(now, n)
        if wanted >> SINCE_RESTART & 1:
            seen[SINCE_RESTART] = duration(now - state.restarted_at, n)
        if wanted >> STAGNATION & 1:
            seen[STAGNATION] = duration(now - state.improved_at, n)
        if wanted >> AUC_DERIVATIVE & 1:
            seen[AUC_DERIVATIVE] = auc_derivative(run, hitting_times)
        if wanted >> DIVERSITY & 1:
            seen[DIVERSITY] = diversity(run) if whole else 0.0
        if wanted >> MU & 1:
            seen[MU] = log_scale(config.mu, 3)
        if wanted >> LAM & 1:
            seen[LAM] = log_scale(config.lam, 3)
        if wanted >> STRENGTH & 1:
            seen[STRENGTH] = log_scale(100 * typical_flips(task, run), 5)
        if wanted >> PATIENCE & 1:
            seen[PATIENCE] = 1.0 if config.patience == UNLIMITED else duration(config.patience, n)
    seen[BUDGET_LEFT] = 1 - now / run.problem.budget
    for column in range(len(row)):
        row[column] = seen[task.features[column]]
