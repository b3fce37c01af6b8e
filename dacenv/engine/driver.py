"""The one loop behind environments and evaluation: start a run, act, advance, report."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dacenv.engine import policy as policies
from dacenv.engine.compiler import Array, Kernel, Record, compiled_only, inlined
from dacenv.engine.episode import ANY_PROBLEM, FAILED, FINISHED, READY, STEPPING, UNSTARTED
from dacenv.engine.intrinsics import as_if_new
from dacenv.engine.policy import PolicyData
from dacenv.engine.streams import CONTROLLER, PROBLEM, following_seed, random_below, seed_stream

# RESET starts the unstarted runs. The STEP commands differ in when an ended run starts anew.
RESET, STEP, STEP_RESET_NEXT, STEP_RESET_SAME, FINISH = range(5)

_STEP_COST = 100


class Runs(NamedTuple):
    """The state of a batch. Each array has one row per run."""

    episodes: Array  # EPISODE
    streams: Array  # STREAM[purposes]
    states: Array  # The family's STATE
    configs: Array  # The family's CONFIG, as now in force
    hitting_times: Array  # int64[targets or phases]; 0 until hit
    scratch: Array  # The family's working space
    best_strings: Array  # uint64[rows, words]; the first is the best that was evaluated
    log: Array  # IMPROVEMENT[capacity]
    actions: Array  # float32[2, components]: the next action and the last
    observations: Array  # float64[observations]
    layers: Array  # float64[2, widest layer]
    final_episodes: Array  # Under STEP_RESET_SAME, the episode that just ended
    final_observations: Array
    own: Any  # A named tuple of the family's further arrays


class Program(NamedTuple):
    """What the driver asks of a family: functions of (task, runs, i), which it compiles."""

    start: Callable[..., None]  # Begin an episode.
    switch: Callable[..., None]  # Take up a new action.
    advance: Callable[..., None]  # Go on until the step or the run ends, or the fuel does.
    score: Callable[..., float]  # The sum of the episode's rewards so far.
    observe: Callable[..., None]
    follow_rule: Callable[..., None] = lambda task, runs, i, rule: None  # Write a rule's action.


# By the type of a family's constant data. That type picks the functions as a kernel compiles, so
# each family has a kernel of its own.
PROGRAMS: dict[type, Program] = {}


def _by_family(name: str) -> Callable[..., Any]:
    return compiled_only(lambda *types: getattr(PROGRAMS[types[0].instance_class], name))


start, switch, advance, score, observe, follow_rule = map(_by_family, Program._fields)


@inlined
def queue_next_episode(episode: Record) -> None:
    episode.seed = following_seed(episode.seed)
    episode.problem = ANY_PROBLEM
    episode.status = UNSTARTED


@inlined
def begin_episode(task: Any, runs: Runs, i: int) -> None:
    episode, streams = runs.episodes[i], runs.streams[i]
    seed_stream(streams[PROBLEM], episode.seed, -PROBLEM)
    seed_stream(streams[CONTROLLER], episode.seed, -CONTROLLER)
    drawn = random_below(streams[PROBLEM], len(task.problems))
    if episode.problem == ANY_PROBLEM:
        episode.problem = drawn
    episode.evaluations = episode.steps = episode.logged = 0
    episode.auc = episode.score = 0.0
    episode.success = False
    episode.switches_left = task.rules[0].max_switches
    episode.status = READY
    for target in range(runs.hitting_times.shape[1]):
        runs.hitting_times[i, target] = 0
    start(task, runs, i)


@inlined
def decide(task: Any, runs: Runs, policy: PolicyData, i: int) -> None:
    kind, episode = policy.form[0].kind, runs.episodes[i]
    if kind >= policies.FIRST_RULE:
        follow_rule(task, runs, i, kind - policies.FIRST_RULE)
    else:
        seen, stream = runs.observations[i], runs.streams[i, CONTROLLER]
        policies.act(policy, episode.variant, seen, stream, runs.layers[i], runs.actions[i, 0])
        episode.fuel -= policy.weights.shape[1] * (kind == policies.NETWORK)


@inlined
def begin_step(task: Any, runs: Runs, i: int) -> None:
    episode, action, last_action = runs.episodes[i], runs.actions[i, 0], runs.actions[i, 1]
    changed = False
    for component in range(len(action)):
        changed |= action[component] != last_action[component]
        last_action[component] = action[component]
    episode.step_began = episode.evaluations
    episode.status = STEPPING
    if changed or episode.steps == 0:
        episode.switches_left -= episode.steps > 0
        switch(task, runs, i)
    episode.steps += 1


@inlined
def drive(task: Any, runs: Runs, policy: PolicyData, i: int, command: int) -> bool:
    """Carry out `command` on run i. False means that it paused or failed: call again, or raise."""
    episode = runs.episodes[i]
    if episode.status == FINISHED and command == STEP_RESET_NEXT:
        queue_next_episode(episode)
    if episode.status == FINISHED or (command == RESET and episode.status != UNSTARTED):
        return True
    if episode.status == UNSTARTED:
        episode.reward, episode.terminated = 0.0, False
    while episode.fuel > 0 and episode.status != FAILED:
        i = as_if_new(i)  # Or else a short step would pay for the addresses of all rare paths.
        if episode.status == UNSTARTED:
            begin_episode(task, runs, i)
        else:
            if episode.status == READY:
                decide(task, runs, policy, i)
                begin_step(task, runs, i)
            advance(task, runs, i)
            if episode.status in (STEPPING, FAILED):
                return False
            total = score(task, runs, i)
            episode.reward, episode.score = total - episode.score, total
            episode.terminated = episode.status == FINISHED
        observe(task, runs, i)
        if episode.status == FAILED:
            return False
        episode.fuel -= _STEP_COST
        if episode.status == FINISHED and command == STEP_RESET_SAME:
            runs.final_episodes[i] = episode
            for feature in range(runs.observations.shape[1]):
                runs.final_observations[i, feature] = runs.observations[i, feature]
            queue_next_episode(episode)
            episode.fuel = max(episode.fuel, 1)  # The new episode belongs to this step.
        elif episode.status == FINISHED or command != FINISH:
            return True
    return False


@Kernel
def drive_range(
    task: Any, runs: Runs, policy: PolicyData, command: int, first: int, stop: int, fuel: int
) -> int:
    """Drive runs first…stop-1 until `fuel` is spent, and return the first that is not through."""
    for i in range(np.uint64(first), np.uint64(stop)):  # No row's index is tested for its sign.
        runs.episodes[i].fuel = fuel
        if not drive(task, runs, policy, i, command):
            return int(np.int64(i))
        fuel = runs.episodes[i].fuel
    return stop
