"""Offspring, score first.

The chance of each score follows from the parent's distance to the two targets. So an offspring
draws its score, and only a survivor gets a string, drawn given that score. This is exact.
"""

import math

import numpy as np

from dacenv.engine import bits
from dacenv.engine.compiler import Record, inlined
from dacenv.engine.mutation import flip_each, self_adapted
from dacenv.engine.selection import own_rate
from dacenv.engine.streams import random_below, random_unit
from dacenv.families.dsm.layout import BUILT, SELF_ADAPTIVE, Run
from dacenv.families.dsm.target import fitness_of, live_bits

_NEVER = -40.0  # e⁻⁴⁰ is below the resolution of a uniform draw.
_ROUNDING = 1e-14


@inlined
def chance_to_match(wrong: int, length: int, log_flip: float, log_keep: float) -> float:
    log_chance = wrong * log_flip + (length - wrong) * log_keep
    return math.exp(log_chance) if log_chance > _NEVER else 0.0


@inlined
def compute_odds(run: Run) -> bool:
    """Fill `run.odds`, and tell whether all parents score 0, as all offspring will."""
    state, config, lost = run.state, run.config, True
    adaptive = config.selection == SELF_ADAPTIVE
    last_case, last_rate, log_flip, log_keep = (-1, -1, 0.0), 0.0, 0.0, 0.0
    for slot in range(config.mu):
        parent = run.members[slot]
        wrong = bits.distance(run.strings[parent.row], run.target, state.length)
        stale = bits.distance(run.strings[parent.row], run.previous, state.previous_length)
        case = (wrong, stale, own_rate(parent) if adaptive else config.rate)
        for increase in range(1 + adaptive):
            if case == last_case:  # Parents are mostly alike.
                run.odds[2 * slot + increase] = run.odds[2 * slot - 2 + increase]
                continue
            odds = run.odds[2 * slot + increase]
            odds.rate = self_adapted(config, case[2], increase > 0) if adaptive else config.rate
            if odds.rate != last_rate:
                last_rate = odds.rate
                log_flip, log_keep = math.log(odds.rate), math.log1p(-odds.rate)
            odds.current = chance_to_match(wrong, state.length, log_flip, log_keep)
            odds.either = odds.current
            odds.either += chance_to_match(stale, state.previous_length, log_flip, log_keep)
            if odds.either > 1 - _ROUNDING:  # With one-bit targets no string scores 0.
                odds.either = 1.0
            lost &= odds.either == 0
        lost &= parent.fitness == 0
        last_case = case
    return lost


@inlined
def draw_offspring(run: Run, count: int) -> int:
    """Score `count` offspring; return the number, from 1, of the first to score 2, or else 0."""
    state, mu, p_increase = run.state, run.config.mu, run.config.p_increase
    adaptive, first_slot = run.config.selection == SELF_ADAPTIVE, mu + state.brood
    first_hit, at_risk, kept, improved = count, 0, 0, 0
    for k in range(count):
        slot = np.uint64(random_below(run.stream, mu))
        increase = adaptive and random_unit(run.stream) < p_increase
        odds, parent = run.odds[slot + slot + np.uint64(increase)], run.members[slot]
        luck = random_unit(run.stream)
        fitness = int(luck < odds.current) + int(luck < odds.either)
        first_hit = min(first_hit, k if fitness == 2 else count)
        at_risk += parent.fitness > 0
        kept += (parent.fitness > 0) & (fitness > 0)
        improved += fitness > parent.fitness
        child = run.members[np.uint64(first_slot + k)]
        child.fitness, child.tiebreak, child.source = fitness, odds.rate, parent.row
    state.brood += count
    state.at_risk += at_risk
    state.kept += kept
    state.improved += improved
    return first_hit + 1 if first_hit < count else 0


@inlined
def build_string(run: Run, child: Record) -> None:
    if child.source == BUILT:
        return
    string, parent, rate = run.strings[child.row], run.strings[child.source], own_rate(child)
    live = live_bits(run)
    settled = run.state.length if child.fitness == 2 else run.state.previous_length
    bits.copy(string, parent, live)
    if child.fitness > 0:
        bits.copy_prefix(string, run.target if child.fitness == 2 else run.previous, settled)
    else:
        # Rejection. A score of 0 is drawn as rarely as it is found, so this costs O(1) on average.
        while True:
            flip_each(run.stream, string, parent, 0, settled, rate)
            if fitness_of(run, string) == 0:
                break
            bits.copy(string, parent, settled)
    flip_each(run.stream, string, parent, settled, live, rate)
    child.source = BUILT
