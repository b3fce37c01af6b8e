"""Evaluating a string, and the books that follow from it: records, hitting times, AUC."""

import math
from typing import Any, NamedTuple

import numpy as np

from dacenv.engine.compiler import Array, Record, expanded, inlined, record_type
from dacenv.engine.episode import AUC, AUC_GAP, FAILED, FINISHED
from dacenv.engine.streams import ALGORITHM, seed_stream
from dacenv.problems.fitness import Tables, fitness_of
from dacenv.problems.static import TOLERANCE

PROBLEM = record_type(
    budget=np.int64,
    interval=np.int64,
    origin=np.float64,  # Progress is 0 at this fitness and 1 at the final target.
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
}


class Goals(NamedTuple):
    """A part of each family's constant data, with a row per problem."""

    functions: Array  # FUNCTION
    tables: Tables
    targets: Array  # float64[z]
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
    )


@inlined
def open_books(books: Books, streams: Array) -> None:
    state = books.state
    seed_stream(streams[ALGORITHM], books.episode.seed, books.problem.salt)
    state.targets_hit = state.area = state.improved_at = 0
    state.best = state.current_best = -math.inf
    books.episode.best_fitness = books.problem.sign * state.best


@inlined
def budgets_from(books: Books, evaluation: int) -> int:
    """How many members of the budget set are at least `evaluation`."""
    if len(books.budget_set) == 0:
        return books.problem.budget - evaluation + 1
    count = 0
    for budget in books.budget_set:
        count += budget >= evaluation
    return count


@inlined
def record_best(books: Books, fitness: float) -> None:
    episode, state, targets = books.episode, books.state, books.targets
    state.best = fitness
    episode.best_fitness = books.problem.sign * fitness
    while state.targets_hit < len(targets) and fitness >= targets[state.targets_hit] - TOLERANCE:
        books.hitting_times[state.targets_hit] = episode.evaluations
        state.area += budgets_from(books, episode.evaluations)
        state.targets_hit += 1
    if state.targets_hit == len(targets):
        episode.success, episode.status = True, FINISHED
    if episode.logged < len(books.log):
        entry = books.log[episode.logged]
        entry.evaluation, entry.fitness = episode.evaluations, episode.best_fitness
        episode.logged += 1
        if episode.logged == len(books.log):
            episode.fuel = 0  # Python empties it.


@inlined
def pay_for(books: Books, string: Array) -> float:
    """The fitness of `string`, at the cost of an evaluation."""
    fitness = fitness_of(string, books.function, books.tables, books.scratch)
    books.episode.evaluations += 1
    if books.episode.evaluations >= books.problem.budget:
        books.episode.status = FINISHED
    return fitness


@inlined
def credit(books: Books, fitness: float) -> None:
    """Count `fitness` as found at the latest evaluation."""
    state = books.state
    if not fitness <= state.current_best:
        if math.isnan(fitness):
            books.episode.status = FAILED
        else:
            state.current_best, state.improved_at = fitness, books.episode.evaluations
            if fitness > state.best:
                record_best(books, fitness)


def score(task: Any, runs: Any, i: int) -> float:
    books, reward = books_at(task, runs, i), task.rules[0].reward
    episode, state, z = books.episode, books.state, len(books.targets)
    pairs = budgets_from(books, 1) * z
    episode.auc = state.area / pairs
    if reward == AUC:
        return episode.auc
    if reward == AUC_GAP:
        within_reach = (z - state.targets_hit) * budgets_from(books, episode.evaluations + 1)
        return (state.area + within_reach - pairs) / pairs
    return -episode.evaluations / books.problem.budget
