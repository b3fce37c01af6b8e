"""Records of how a run fares, which only observations read. None depends on the fitness's units."""

import math

from dacenv.engine.compiler import Record, inlined
from dacenv.families.ga.layout import BETTER, BY_SWEEP, EQUAL, MADE, WORSE, Run

_SHORTEST_MEMORY = 32


@inlined
def is_watched(run: Run) -> bool:
    return len(run.outcomes) > 0


@inlined
def clear_feedback(run: Run) -> None:
    run.state.restarts, run.state.swept, run.state.best_at = -1, 0, 0
    run.state.first_fitness = math.nan
    for maker in range(len(run.outcomes)):
        for outcome in range(MADE + 1):
            run.outcomes[maker, outcome] = 0.0


@inlined
def note_offspring(run: Run, child: Record, is_new: bool, rose: bool) -> None:
    """The counts are halved whenever they reach n, so they speak of the last n or so."""
    state, counts = run.state, run.outcomes[run.state.maker]
    state.swept += state.maker == BY_SWEEP
    if is_new:
        outcome = BETTER if child.fitness > state.to_beat else EQUAL
        counts[WORSE if child.fitness < state.to_beat else outcome] += 1
    counts[MADE] += 1
    if counts[MADE] >= max(run.n, _SHORTEST_MEMORY):
        for outcome in range(MADE + 1):
            counts[outcome] /= 2
    if rose:
        note_rise(run, child.fitness)


@inlined
def note_rise(run: Run, fitness: float) -> None:
    """The best fitness since the last restart has risen to this."""
    state = run.state
    state.swept = 0
    if fitness > state.earlier_best:
        state.best_at = run.episode.evaluations
    if math.isnan(state.first_fitness):
        state.first_fitness = fitness
