"""What the driver asks of a GA run, and the ways to read an action."""

from typing import Any

from dacenv.engine import driver
from dacenv.engine.compiler import Array, Branches, inlined
from dacenv.engine.episode import UNLIMITED, can_go_on
from dacenv.engine.intrinsics import as_if_new, local_copy, write_back
from dacenv.engine.mutation import rate_of_action
from dacenv.families.ga.feedback import clear_feedback
from dacenv.families.ga.generation import run_stage
from dacenv.families.ga.layout import BETWEEN_GENERATIONS, GAData, Run, run_at
from dacenv.families.ga.observations import OBSERVATIONS
from dacenv.families.ga.variation import STANDARD, set_rate
from dacenv.families.static.observations import observe_nothing
from dacenv.families.static.progress import Books, open_books, score

MU, LAM, MUTATION, STRENGTH, CROSSOVER, P_CROSSOVER, GROWTH, PATIENCE, SWEEP = range(9)

# Each changes the run's copy of the first configuration, and returns the one to take instead.
DECODERS = Branches()
_decode, _observe = DECODERS.call, OBSERVATIONS.write


@DECODERS.add
def pick_configuration(run: Run, configs: Array, action: Array) -> int:
    return int(action[0])


@DECODERS.add
def pick_rate(run: Run, configs: Array, action: Array) -> int:
    run.config.rate = rate_of_action(action[0], run.n)
    return 0


@DECODERS.add
def pick_levels(run: Run, levels: Array, action: Array) -> int:
    """`levels[k]` holds the k-th value of each setting."""
    config, strength = run.config, levels[int(action[STRENGTH])]
    config.mu = levels[int(action[MU])].mu
    config.lam = levels[int(action[LAM])].lam
    config.mutation = int(action[MUTATION])
    config.rate, config.flips, config.power_law = strength.rate, strength.flips, strength.power_law
    config.crossover = int(action[CROSSOVER])
    config.p_crossover = levels[int(action[P_CROSSOVER])].p_crossover
    config.growth = int(action[GROWTH])
    config.patience = levels[int(action[PATIENCE])].patience
    return 0


@inlined
def _place(count: int, component: float) -> tuple[int, float]:
    """The knot below a component of an action, and how far it lies towards the next."""
    at = (component + 1.0) / 2 * (count - 1)
    below = min(int(at), count - 2)
    return below, at - below


@inlined
def _nearest(count: int, component: float) -> int:
    return int((component + 1.0) / 2 * (count - 1) + 0.5)


@inlined
def _geometric(low: float, high: float, share: float) -> float:
    return 1.0 * low if low == high else low * (high / low) ** share


@DECODERS.add
def steer(run: Run, knots: Array, action: Array) -> int:
    """`knots` holds each setting at evenly spaced points of [-1, 1]."""
    config, count = run.config, len(knots)
    k, share = _place(count, action[MU])
    config.mu = int(_geometric(knots[k].mu, knots[k + 1].mu, share) + 0.5)
    k, share = _place(count, action[LAM])
    config.lam = int(_geometric(knots[k].lam, knots[k + 1].lam, share) + 0.5)
    k, share = _place(count, action[STRENGTH])
    config.rate = _geometric(knots[k].rate, knots[k + 1].rate, share)
    config.flips = max(1, int(config.rate * run.n + 0.5))
    config.power_law = knots[_nearest(count, action[STRENGTH])].power_law
    k, share = _place(count, action[PATIENCE])
    config.patience = UNLIMITED
    if knots[k + 1].patience != UNLIMITED:
        config.patience = int(_geometric(knots[k].patience, knots[k + 1].patience, share) + 0.5)
    k, share = _place(count, action[P_CROSSOVER])
    low, high = knots[k].p_crossover, knots[k + 1].p_crossover
    config.p_crossover = min(low + share * (high - low), high)
    k, share = _place(count, action[SWEEP])
    config.p_sweep = knots[k].p_sweep + share * (knots[k + 1].p_sweep - knots[k].p_sweep)
    config.mutation = knots[_nearest(count, action[MUTATION])].mutation
    config.crossover = knots[_nearest(count, action[CROSSOVER])].crossover
    config.growth = knots[_nearest(count, action[GROWTH])].growth
    return 0


def start(task: GAData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    open_books(run.books, runs.streams[i])
    run.state.stage, run.state.births = BETWEEN_GENERATIONS, 0.0
    run.state.size = run.state.to_treat = 0
    run.state.ordered = -1
    clear_feedback(run)


def switch(task: GAData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    config, configs = run.config, task.configs[run.books.problem.size_index]
    runs.configs[i] = configs[0]
    picked = _decode(task.rules[0].decoder, run, configs, runs.actions[i, 0])
    if picked > 0:
        runs.configs[i] = configs[picked]
    if config.mu == 1:
        config.p_crossover = 0.0
    if config.mutation == STANDARD:
        set_rate(run, config.rate)


@inlined
def _run_stage_on_copies(task: GAData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    # No other store can change a copy, so its fields stay in registers, and what is known holds.
    episode, stream = local_copy(run.episode), local_copy(run.stream)
    config, problem = local_copy(run.config), local_copy(run.books.problem)
    function = local_copy(run.books.function)
    books = Books(episode, run.state, problem, function, *run.books[4:])
    run_stage(Run(function.n, episode, run.state, config, stream, *run[5:-1], books), task.rules[0])
    write_back(run.episode, episode)
    write_back(run.stream, stream)
    run.config.rate = config.rate


def advance(task: GAData, runs: Any, i: int) -> None:
    while can_go_on(runs.episodes[i]):
        _run_stage_on_copies(task, runs, as_if_new(i))


def observe(task: GAData, runs: Any, i: int) -> None:
    run, row = run_at(task, runs, i), runs.observations[i]
    if run.episode.evaluations:
        _observe(run, task, row)
    else:
        observe_nothing(task, row)


driver.PROGRAMS[GAData] = driver.Program(start, switch, advance, score, observe)
