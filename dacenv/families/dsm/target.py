"""The moving target."""

from dacenv.engine import bits
from dacenv.engine.compiler import Array, Record, inlined
from dacenv.engine.streams import random_below
from dacenv.families.dsm.layout import Run

APPENDING, SHORTENING = 1, 3  # The other two stages only flip.


@inlined
def begin_phase(run: Run, stream: Record) -> None:
    state = run.state
    state.phase += 1
    stage = state.phase // run.problem.m
    bits.copy(run.previous, run.target, state.length + (stage == APPENDING))
    if stage == APPENDING:
        bits.flip(run.target if random_below(stream, 2) else run.previous, state.length)
        state.length += 1
        state.previous_length = state.length
    else:
        state.previous_length = state.length
        state.length -= stage == SHORTENING
        bits.flip(run.target, random_below(stream, state.length))
    state.phase_began = state.phase_ends
    state.phase_ends += (int(2 * run.problem.evaluations_per_bit * state.length) + 1) >> 1


@inlined
def is_last_phase(run: Run) -> bool:
    return run.state.phase == 4 * run.problem.m - 1


@inlined
def live_bits(run: Run) -> int:
    """How many bits can still matter. The rest are not simulated."""
    growing = run.state.phase < 2 * run.problem.m
    return run.problem.l1 + run.problem.m if growing else run.state.previous_length


@inlined
def fitness_of(run: Run, string: Array) -> float:
    if bits.distance(string, run.target, run.state.length) == 0:
        return 2.0
    return 1.0 if bits.distance(string, run.previous, run.state.previous_length) == 0 else 0.0
