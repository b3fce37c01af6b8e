"""The loop in which a GA spends its time: vary, evaluate, select."""

import numpy as np

from dacenv.engine.bits import ZERO, word_count
from dacenv.engine.compiler import Record, Word, inlined
from dacenv.engine.episode import UNLIMITED, can_go_on, step_ends_at
from dacenv.engine.intrinsics import on_a_card, popcount, rarely
from dacenv.engine.mutation import one_fifth_rule
from dacenv.engine.selection import select_survivors, swap, swap_if, worst
from dacenv.families.ga.feedback import is_watched, note_offspring
from dacenv.families.ga.growth import mark_youngest
from dacenv.families.ga.layout import (
    BETWEEN_GENERATIONS,
    FIXED,
    ONE_FIFTH,
    SELF_ADAPTIVE,
    Run,
)
from dacenv.families.ga.variation import make_offspring, set_rate
from dacenv.families.static.progress import credit, pay_for

_OFTEN = 15


@inlined
def restarts_at(run: Run) -> int:
    return run.state.improved_at + min(run.config.patience, UNLIMITED - run.state.improved_at)


@inlined
def evaluate(run: Run, member: Record, changed: Word) -> bool:
    """True if it is the best since the last restart. `changed` is as in `make_offspring`."""
    member.fitness = pay_for(run.books, run.strings, member.row, member.source, changed)
    return credit(run.books, member.fitness, run.strings[member.row])


@inlined
def quiet_until(run: Run, rules: Record, interval: int) -> int:
    """Up to so many evaluations, one generation follows another, unless the fitness rises."""
    improved = run.state.improved_at > run.episode.step_began
    return min(step_ends_at(run.episode, rules, interval, improved), restarts_at(run))


@inlined
def is_one_plus_one(run: Run) -> bool:
    return (run.config.mu == 1) & (run.config.lam == 1) & (run.config.adaptation == FIXED)


@inlined
def keep_the_better(parent: Record, child: Record, kept: Word) -> Word:
    """`kept` has a bit for each of the last 64 children that took over, and is returned updated."""
    takes_over, child.tiebreak = child.fitness >= parent.fitness, parent.tiebreak
    if popcount(kept) >= _OFTEN:  # On a plateau, a jump would often go the wrong way.
        swap_if(takes_over, parent, child)
    elif takes_over:
        swap(parent, child)
    return kept << 1 | np.uint64(takes_over)


@inlined
def breed(run: Run, rules: Record, interval: int) -> None:
    """Make generations of offspring, until a restart or the step's end is due."""
    episode, state, config, members = run.episode, run.state, run.config, run.members
    elitist = config.adaptation != SELF_ADAPTIVE
    made, brood = (state.cursor, state.brood) if config.lam > 1 else (0, 0)
    due, kept = quiet_until(run, rules, interval), ZERO
    while True:
        child = members[np.uint64(config.mu + brood)]
        changed = make_offspring(run, child)
        episode.fuel -= run.books.function.cost
        rose = changed != 0 and evaluate(run, child, changed)
        if is_watched(run):
            note_offspring(run, child, changed != 0, rose)
        if rarely(rose):
            due = quiet_until(run, rules, interval)

        if is_one_plus_one(run):
            kept = keep_the_better(members[0], child, kept)
        elif not elitist:
            brood += 1
        elif changed and child.fitness >= worst(members, run.tree, config.mu).fitness:
            mark_youngest(run, child)
            brood += 1
        made += 1
        if made == config.lam:
            if brood > 0:
                select_survivors(members, run.tree, config.mu, brood, elitist)
            if config.adaptation == ONE_FIFTH:
                set_rate(run, one_fifth_rule(config.rate, brood > 0, config.min_rate))
            made = brood = 0
            if rarely(episode.evaluations >= due):
                state.stage = BETWEEN_GENERATIONS
                break
        if rarely(not can_go_on(episode)):
            break
    state.cursor, state.brood = made, brood


# Below, equal calls stand in different branches on purpose. Each is compiled to a loop of its own,
# which leaves out every decision that the conditions above it have settled.


@inlined
def breed_on_words(run: Run, rules: Record, interval: int, words: int) -> None:
    # The same n, written so that the compiler sees how many words it takes.
    n = run.books.function.n = 64 * words - 63 + ((run.n - 1) & 63)
    breed(Run(n, *run[1:]), rules, interval)


@inlined
def breed_by_length(run: Run, rules: Record, interval: int) -> None:
    if word_count(run.n) == 1:
        breed_on_words(run, rules, interval, 1)
    elif word_count(run.n) == 2:
        breed_on_words(run, rules, interval, 2)
    else:
        breed(run, rules, interval)


@inlined
def breed_by_sizes(run: Run, rules: Record, interval: int) -> None:
    if is_one_plus_one(run):
        run.config.p_crossover = 0.0
        breed_by_length(run, rules, interval)
    else:
        breed_by_length(run, rules, interval)


@inlined
def breed_in_own_loop(run: Run, rules: Record, interval: int) -> None:
    # Threads that were in different loops would wait for each other.
    if on_a_card() or run.config.adaptation != FIXED:
        breed(run, rules, interval)
    elif not is_watched(run) and run.config.p_sweep == 0 and run.books.function.tallied == 0:
        breed_by_sizes(run, rules, interval)
    else:
        breed_by_sizes(run, rules, interval)
