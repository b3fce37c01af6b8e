"""The stages of the (μ+λ) GA: sampling, growing and breeding. It can pause after any evaluation."""

import math

import numpy as np

from dacenv.engine.bits import ALL
from dacenv.engine.compiler import Record, inlined
from dacenv.engine.episode import STEPPING, can_go_on, end_step_if_due
from dacenv.engine.selection import build_tree, swap
from dacenv.engine.streams import random_string
from dacenv.families.ga.breeding import breed_in_own_loop, evaluate, restarts_at
from dacenv.families.ga.feedback import is_watched, note_rise
from dacenv.families.ga.growth import mark_youngest, place_growth, propose_growth, resize
from dacenv.families.ga.layout import (
    BETWEEN_GENERATIONS,
    BREEDING,
    GROWING,
    SAMPLING,
    SELF_ADAPTIVE,
    Run,
)
from dacenv.problems.tallies import NO_RELATIVE


@inlined
def begin_generation(run: Run) -> None:
    state, evaluations = run.state, run.episode.evaluations
    state.stage, state.cursor, state.brood = BREEDING, 0, 0
    if state.size == 0 or evaluations >= restarts_at(run):
        state.stage, state.size = SAMPLING, run.config.mu
        state.current_best, state.restarted_at = -math.inf, evaluations
        state.restarts, state.earlier_best = state.restarts + 1, state.best
        state.sweep_at, state.ordered = 0, min(state.ordered, 0)
    elif state.size != run.config.mu:
        resize(run)


@inlined
def place_sample(run: Run, sample: Record) -> None:
    state, config = run.state, run.config
    mark_youngest(run, sample)
    if config.adaptation == SELF_ADAPTIVE:
        sample.tiebreak = config.min_rate
    swap(run.members[state.cursor], sample)
    state.cursor += 1
    if state.cursor == config.mu:
        build_tree(run.members, run.tree, config.mu)
        state.stage = BETWEEN_GENERATIONS


@inlined
def add_parent(run: Run) -> None:
    """One string of a new or growing population."""
    candidate, is_sample = run.members[np.uint64(run.config.mu)], run.state.stage == SAMPLING
    if is_sample:
        random_string(run.stream, run.strings[candidate.row], run.n)
        candidate.source = NO_RELATIVE
    else:
        propose_growth(run, candidate)
    run.episode.fuel -= run.books.function.cost
    if evaluate(run, candidate, ALL) and is_watched(run):
        note_rise(run, candidate.fitness)
    if is_sample:
        place_sample(run, candidate)
    else:
        place_growth(run, candidate)


@inlined
def run_stage(run: Run, rules: Record) -> None:
    """Go on until the stage, the step or the run ends, or the fuel does."""
    episode, state = run.episode, run.state
    interval = max(run.books.problem.interval, int(run.config.stretch * episode.step_began))
    if state.stage == BETWEEN_GENERATIONS:
        begin_generation(run)
    if state.stage == BREEDING:
        breed_in_own_loop(run, rules, interval)
    else:
        while state.stage in (SAMPLING, GROWING) and can_go_on(episode):
            add_parent(run)
    if state.stage == BETWEEN_GENERATIONS and episode.status == STEPPING:
        end_step_if_due(episode, rules, interval, state.improved_at > episode.step_began)
