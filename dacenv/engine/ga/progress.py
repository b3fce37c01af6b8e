"""Evaluating a string, and the books that follow from it: records, hitting times, AUC."""

import math
from typing import Any

from dacenv.engine.compiler import Record, inlined
from dacenv.engine.episode import FAILED, FINISHED
from dacenv.engine.fitness import fitness_of
from dacenv.engine.ga.layout import TOLERANCE, GAData, Run


@inlined
def budgets_from(task: GAData, run: Run, evaluation: int) -> int:
    """How many members of the budget set are at least `evaluation`."""
    if task.budget_sets.shape[1] == 0:
        return run.problem.budget - evaluation + 1
    count = 0
    for budget in task.budget_sets[run.episode.problem]:
        count += budget >= evaluation
    return count


@inlined
def record_best(task: GAData, runs: Any, i: int, run: Run, fitness: float) -> None:
    episode, state, targets = run.episode, run.state, task.targets[run.episode.problem]
    state.best = fitness
    episode.best_fitness = run.problem.sign * fitness
    while state.targets_hit < len(targets) and fitness >= targets[state.targets_hit] - TOLERANCE:
        runs.hitting_times[i, state.targets_hit] = episode.evaluations
        state.area += budgets_from(task, run, episode.evaluations)
        state.targets_hit += 1
    if state.targets_hit == len(targets):
        episode.success, episode.status = True, FINISHED
    if episode.logged < runs.log.shape[1]:
        entry = runs.log[i, episode.logged]
        entry.evaluation, entry.fitness = episode.evaluations, episode.best_fitness
        episode.logged += 1
        if episode.logged == runs.log.shape[1]:
            episode.fuel = 0  # Python makes room.


@inlined
def evaluate(task: GAData, runs: Any, i: int, run: Run, member: Record) -> None:
    episode, state = run.episode, run.state
    fitness = fitness_of(run.strings[member.row], run.function, task.tables, runs.scratch[i])
    member.fitness = fitness
    episode.evaluations += 1
    if episode.evaluations >= run.problem.budget:
        episode.status = FINISHED
    if not fitness <= state.current_best:
        if math.isnan(fitness):
            episode.status = FAILED
        else:
            state.current_best, state.improved_at = fitness, episode.evaluations
            if fitness > state.best:
                record_best(task, runs, i, run, fitness)
