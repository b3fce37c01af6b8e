"""What the driver asks of a GA run. The driver compiles these functions."""

import math
from typing import Any

from dacenv.engine.compiler import Array, Record, inlined
from dacenv.engine.episode import AUC, AUC_GAP, PICK_CONFIG, SET_RATE
from dacenv.engine.ga.generation import run_generations
from dacenv.engine.ga.layout import BETWEEN_GENERATIONS, STANDARD, GAData, run_at
from dacenv.engine.ga.observation import write_observations
from dacenv.engine.ga.progress import budgets_from
from dacenv.engine.ga.variation import set_rate
from dacenv.engine.mutation import rate_of_action
from dacenv.engine.streams import seed_stream

MU, LAM, MUTATION, STRENGTH, CROSSOVER, P_CROSSOVER, GROWTH, PATIENCE = range(8)


def start(task: GAData, runs: Any, i: int) -> None:
    run = run_at(task, runs, i)
    state = run.state
    seed_stream(run.stream, run.episode.seed, run.problem.salt)
    state.stage = BETWEEN_GENERATIONS
    state.size = state.to_treat = state.targets_hit = state.area = state.improved_at = 0
    state.births, state.best = 0.0, -math.inf
    run.episode.best_fitness = run.problem.sign * state.best


@inlined
def pick_settings(config: Record, levels: Array, action: Array) -> None:
    """`levels[k]` holds the k-th value of each setting."""
    config.mu = levels[int(action[MU])].mu
    config.lam = levels[int(action[LAM])].lam
    config.mutation = int(action[MUTATION])
    strength = levels[int(action[STRENGTH])]
    config.rate, config.flips, config.power_law = strength.rate, strength.flips, strength.power_law
    config.crossover = int(action[CROSSOVER])
    config.p_crossover = levels[int(action[P_CROSSOVER])].p_crossover
    config.growth = int(action[GROWTH])
    config.patience = levels[int(action[PATIENCE])].patience


def switch(task: GAData, runs: Any, i: int) -> None:
    run, action, kind = run_at(task, runs, i), runs.actions[i, 0], task.rules[0].actions
    config, configs = run.config, task.configs[run.problem.size_index]
    runs.configs[i] = configs[int(action[0]) if kind == PICK_CONFIG else 0]
    if kind == SET_RATE:
        config.rate = rate_of_action(action[0], run.function.n)
    elif kind != PICK_CONFIG:
        pick_settings(config, configs, action)
    if config.mu == 1:
        config.p_crossover = 0.0
    if config.mutation == STANDARD:
        set_rate(run, config.rate)


def advance(task: GAData, runs: Any, i: int) -> None:
    run_generations(task, runs, i, run_at(task, runs, i))


def score(task: GAData, runs: Any, i: int) -> float:
    """The sum of the episode's rewards so far."""
    run, reward = run_at(task, runs, i), task.rules[0].reward
    episode, state, z = run.episode, run.state, task.targets.shape[1]
    pairs = budgets_from(task, run, 1) * z
    episode.auc = state.area / pairs
    if reward == AUC:
        return episode.auc
    if reward == AUC_GAP:
        within_reach = (z - state.targets_hit) * budgets_from(task, run, episode.evaluations + 1)
        return (state.area + within_reach - pairs) / pairs
    return -episode.evaluations / run.problem.budget


def observe(task: GAData, runs: Any, i: int) -> None:
    write_observations(task, run_at(task, runs, i), runs.hitting_times[i], runs.observations[i])


def follow_rule(task: GAData, runs: Any, i: int, rule: int) -> float:
    """The GA's own rules act in every generation, as configurations, so none comes here."""
    return 0.0
