"""Evaluating a string, and the books that follow from it: records, hitting times, AUC."""

import math
from typing import Any, NamedTuple

import numpy as np

from dacenv.engine import bits
from dacenv.engine.compiler import Array, Record, Word, apart, expanded, inlined, record_type
from dacenv.engine.episode import AUC, AUC_GAP, EVALUATIONS, FAILED, FINISHED
from dacenv.engine.intrinsics import rarely
from dacenv.engine.streams import ALGORITHM, seed_stream
from dacenv.problems.fitness import Tables, fitness_of, fitness_of_total
from dacenv.problems.static import TOLERANCE
from dacenv.problems.tallies import update_total

RECENT = 10  # The AUC derivative looks back this many times n evaluations.
BEST, CONTENDER = BEST_ROWS = range(2)

PROBLEM = record_type(
    budget=np.int64,
    interval=np.int64,
    origin=np.float64,  # Progress is 0 at this fitness,
    top=np.float64,  # and here it is 1, or ½ in a run without a target.
    sign=np.float64,  # -1 if the user's function is minimised.
    salt=np.int64,
    size_index=np.int64,
)

# Part of each family's state.
PROGRESS_FIELDS = {
    "best": np.float64,
    "current_best": np.float64,  # Since the last restart.
    "improved_at": np.int64,
    "targets_hit": np.int64,
    "area": np.int64,  # The (target, budget) pairs met so far.
    # Without a target: the level reached, the area under its curve, and its fading recent gain.
    "level": np.float64,
    "level_area": np.float64,
    "level_gain": np.float64,
    "level_at": np.int64,
}


class Goals(NamedTuple):
    """A part of each family's constant data, with a row per problem."""

    functions: Array  # FUNCTION
    tables: Tables
    targets: Array  # float64[z]; z = 0 without a target
    budget_sets: Array  # int64[m]; m = 0 stands for every budget from 1 to B


class Books(NamedTuple):
    """One run's problem, and the records of its progress."""

    episode: Record
    state: Record
    problem: Record
    function: Record
    tables: Tables
    targets: Array
    budget_set: Array
    hitting_times: Array
    log: Array
    scratch: Array
    best_strings: Array


@expanded
def books_at(task: Any, runs: Any, i: int) -> Books:
    episode, goals = runs.episodes[i], task.goals
    index = np.uint64(episode.problem)
    return Books(
        episode,
        runs.states[i],
        task.problems[index],
        goals.functions[index],
        goals.tables,
        goals.targets[index],
        goals.budget_sets[index],
        runs.hitting_times[i],
        runs.log[i],
        runs.scratch[i],
        runs.best_strings[i],
    )


@inlined
def open_books(books: Books, streams: Array) -> None:
    state = books.state
    seed_stream(streams[ALGORITHM], books.episode.seed, books.problem.salt)
    state.targets_hit = state.area = state.improved_at = state.level_at = 0
    state.level = state.level_area = state.level_gain = 0.0
    state.best = state.current_best = -math.inf
    for word in range(books.best_strings.shape[1]):  # In case no string has a finite fitness.
        books.best_strings[BEST, word] = 0
    books.episode.best_fitness = books.problem.sign * state.best


@apart
def count_from(budgets: Array, evaluation: int) -> int:
    count = 0
    for budget in budgets:
        count += budget >= evaluation
    return count


@inlined
def budgets_from(books: Books, evaluation: int) -> int:
    """How many members of the budget set are at least `evaluation`."""
    if len(books.budget_set) == 0:
        return books.problem.budget - evaluation + 1
    return count_from(books.budget_set, evaluation)


@inlined
def progress(fitness: float, origin: float, top: float, has_target: bool) -> float:
    """0 at the origin, and at most 1; anything lower is squeezed into [-1, 0)."""
    share = (fitness - origin) / (top - origin)
    if share >= 0:
        return min(share, 1.0) if has_target else 1 - 1 / (1 + share)
    return 1 / (1 + math.log1p(-share)) - 1


@inlined
def progress_of(books: Books, fitness: float) -> float:
    return progress(fitness, books.problem.origin, books.problem.top, len(books.targets) > 0)


@inlined
def recent_level_gain(books: Books) -> float:
    age = books.episode.evaluations - books.state.level_at
    return books.state.level_gain * math.exp(-age / (RECENT * books.function.n))


@inlined
def raise_level(books: Books, fitness: float) -> None:
    state, level = books.state, max(progress_of(books, fitness), 0.0)
    state.level_area += (level - state.level) * budgets_from(books, books.episode.evaluations)
    state.level_gain = recent_level_gain(books) + level - state.level
    state.level, state.level_at = level, books.episode.evaluations


@inlined
def record_best(books: Books, fitness: float, string: Array) -> None:
    episode, state, targets = books.episode, books.state, books.targets
    state.best = fitness
    episode.best_fitness = books.problem.sign * fitness
    bits.copy(books.best_strings[BEST], string, books.function.n)
    while state.targets_hit < len(targets) and fitness >= targets[state.targets_hit] - TOLERANCE:
        books.hitting_times[state.targets_hit] = episode.evaluations
        state.area += budgets_from(books, episode.evaluations)
        state.targets_hit += 1
    if len(targets) == 0:
        raise_level(books, fitness)
    elif state.targets_hit == len(targets):
        episode.success, episode.status = True, FINISHED
    if episode.logged < len(books.log):
        entry = books.log[episode.logged]
        entry.evaluation, entry.fitness = episode.evaluations, episode.best_fitness
        episode.logged += 1
        if episode.logged == len(books.log):
            episode.fuel = 0  # Python empties it.


@inlined
def pay_for(books: Books, strings: Array, row: int, relative: int, stripes: Word) -> float:
    """The fitness of a row, at the cost of an evaluation. `update_total` explains the others."""
    function, tables = books.function, books.tables
    if function.tallied:
        total, flips = update_total(
            strings, row, relative, stripes, function, tables, books.scratch
        )
        books.episode.fuel -= flips * function.tallied
        fitness = fitness_of_total(total, function, tables)
    else:
        fitness = fitness_of(strings[np.uint64(row)], function, tables, books.scratch)
    books.episode.evaluations += 1
    if rarely(books.episode.evaluations >= books.problem.budget):
        books.episode.status = FINISHED
    return fitness


@inlined
def credit(books: Books, fitness: float, string: Array) -> bool:
    """Count `string` as found at the latest evaluation. True if it is this restart's best."""
    state = books.state
    if rarely(not fitness <= state.current_best):
        if math.isnan(fitness):
            books.episode.status = FAILED
            return False
        state.current_best, state.improved_at = fitness, books.episode.evaluations
        if fitness > state.best:
            record_best(books, fitness, string)
        return True
    return False


def score(task: Any, runs: Any, i: int) -> float:
    books, reward = books_at(task, runs, i), task.rules[0].reward
    episode, state, z = books.episode, books.state, len(books.targets)
    area, missing = float(state.area), float(z - state.targets_hit)
    if z == 0:
        area, missing, z = state.level_area, 1 - state.level, 1
    pairs = budgets_from(books, 1) * z
    episode.auc = area / pairs
    if reward == AUC:
        return episode.auc
    if reward == EVALUATIONS:
        return -episode.evaluations / books.problem.budget
    within_reach = area + missing * budgets_from(books, episode.evaluations + 1)
    return (within_reach - pairs * (reward == AUC_GAP)) / pairs
