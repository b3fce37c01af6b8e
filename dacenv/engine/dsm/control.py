"""What the driver asks of a DSM run. The driver compiles the undecorated functions."""

import math
from typing import Any

from dacenv.engine import bits
from dacenv.engine.compiler import inlined
from dacenv.engine.dsm.generation import run_generations
from dacenv.engine.dsm.layout import BUILT, SELF_ADAPTIVE, DSMData, Run, run_at
from dacenv.engine.dsm.target import begin_phase
from dacenv.engine.episode import AUC, FINISHED, SET_RATE
from dacenv.engine.mutation import MAX_RATE, action_of_rate, one_fifth_rule, rate_of_action
from dacenv.engine.policy import ORACLE, SURVIVAL_RULE
from dacenv.engine.streams import PROBLEM, random_string, seed_stream

# Each observation lies between this bound and 1. The constants below follow the same order.
FEATURES = {
    "rate": -1,
    "share_current": 0,
    "share_previous": 0,
    "survival": 0,
    "improved": 0,
    "clock": 0,
    "budget_left": 0,
    "length": 0,
}
RATE, SHARE_CURRENT, SHARE_PREVIOUS, SURVIVAL, IMPROVED, CLOCK, BUDGET_LEFT, LENGTH = range(8)

SURVIVAL_GAIN, SURVIVAL_AIM = 2.0, 0.37


def start(task: DSMData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    state, problem, first_target = run.state, run.problem, task.starts[run.episode.problem]
    runs.configs[i] = task.configs[run.episode.problem, 0]
    run.config.rate = run.config.min_rate
    seed_stream(run.stream, run.episode.seed, 0)
    bits.copy(run.target, first_target, problem.l1 + problem.m)
    bits.copy(run.previous, first_target, problem.l1 + problem.m)
    for slot in range(run.config.mu):
        member = run.members[slot]
        random_string(run.stream, run.strings[member.row], problem.l1 + problem.m)
        bits.copy_prefix(run.strings[member.row], first_target, problem.l1)
        member.fitness, member.priority, member.source = 1.0, run.config.min_rate, BUILT
    state.phase, state.length, state.straddles = -1, problem.l1, False
    state.phase_ends = state.bred = state.brood = state.area = 0
    state.offspring = state.at_risk = state.kept = state.improved = 0
    run.episode.best_fitness = 1.0
    run.episode.fuel -= run.config.mu * len(first_target)
    begin_phase(run, runs.streams[i, PROBLEM])


@inlined
def population_rate(run: Run) -> float:
    """The rate in force; under self-adaptation, the parents' geometric mean."""
    if run.config.selection != SELF_ADAPTIVE:
        return run.config.rate
    total = 0.0
    for slot in range(run.config.mu):
        total += math.log(run.members[slot].priority)
    return min(math.exp(total / run.config.mu), MAX_RATE)


def switch(task: DSMData, runs: Any, i: int) -> None:
    run, action = run_at(task, runs, i), runs.actions[i, 0, 0]
    configs = task.configs[run.episode.problem]
    if task.rules[0].actions == SET_RATE:
        run.config.rate = rate_of_action(action, run.problem.n)
        return
    was_adaptive = run.config.selection == SELF_ADAPTIVE
    last_rate = run.config.rate if run.episode.steps else 0.0
    runs.configs[i] = configs[int(action)]
    if run.config.selection == SELF_ADAPTIVE:
        for slot in range(run.config.mu):
            member = run.members[slot]
            carried = member.priority if was_adaptive and run.episode.steps else last_rate
            member.priority = max(carried, run.config.min_rate)


def advance(task: DSMData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    if run.episode.evaluations == run.episode.step_began:
        run.state.offspring = run.state.at_risk = run.state.kept = run.state.improved = 0
    run_generations(run, task.rules[0], runs.streams[i, PROBLEM])


def score(task: DSMData, runs: Any, i: int) -> float:
    """The sum of the episode's rewards so far."""
    run = run_at(task, runs, i)
    episode, state, budget = run.episode, run.state, run.problem.budget
    episode.auc = state.area / budget
    if task.rules[0].reward == AUC:
        return episode.auc
    # The evaluations whose worth is already known.
    decided = state.phase_ends if run.hitting_times[state.phase] else episode.evaluations
    return (state.area - (budget if episode.status == FINISHED else decided)) / budget


@inlined
def share_with(run: Run, fitness: int) -> float:
    count = 0
    for slot in range(run.config.mu):
        count += run.members[slot].fitness == fitness
    return count / run.config.mu


@inlined
def feature(run: Run, code: int) -> float:
    state, now = run.state, run.episode.evaluations
    if code == RATE:
        return action_of_rate(population_rate(run), run.problem.n)
    if code == SHARE_CURRENT:
        return share_with(run, 2)
    if code == SHARE_PREVIOUS:
        return share_with(run, 1)
    if code == SURVIVAL:
        return state.kept / max(state.at_risk, 1)
    if code == IMPROVED:
        return state.improved / max(state.offspring, 1)
    if code == CLOCK:
        return min((now - state.phase_began) / (state.phase_ends - state.phase_began), 1.0)
    if code == BUDGET_LEFT:
        return max(1 - now / run.problem.budget, 0.0)
    return math.log(state.length) / math.log(run.problem.n)


def observe(task: DSMData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    for column in range(len(task.features)):
        runs.observations[i, column] = feature(run, task.features[column])


def follow_rule(task: DSMData, runs: Any, i: int, rule: int) -> float:
    """The action of a hand-made rule, from the step just ended."""
    run = run_at(task, runs, i)
    state, rate, floor = run.state, run.config.rate, run.config.min_rate
    if rule == ORACLE:
        rate = 1 / state.length
    elif rule == SURVIVAL_RULE:
        if state.at_risk > 0:
            surplus = state.kept / state.at_risk - SURVIVAL_AIM
            rate = max(rate * math.exp(SURVIVAL_GAIN * surplus), floor)
    elif run.episode.steps > 0:
        rate = one_fifth_rule(rate, state.improved > 0, floor)
    return action_of_rate(min(rate, MAX_RATE), run.problem.n)
