"""What the runs of all families have in common: the records that the driver and Python read."""

import numpy as np

from dacenv.engine.compiler import Record, inlined, record_type

UNSTARTED, READY, STEPPING, FINISHED, FAILED = range(5)
ON_IMPROVEMENT, ON_INTERVAL, ON_GENERATION = range(3)
AUC, AUC_GAP, EVALUATIONS, AUC_UPFRONT = range(4)

ANY_PROBLEM = -1
UNLIMITED = np.iinfo(np.int64).max

EPISODE = record_type(
    reward=np.float64,
    terminated=np.bool_,
    evaluations=np.int64,
    best_fitness=np.float64,
    auc=np.float64,
    success=np.bool_,
    problem=np.int64,
    seed=np.int64,
    steps=np.int64,
    score=np.float64,  # The sum of the rewards so far.
    status=np.int64,
    step_began=np.int64,
    switches_left=np.int64,
    variant=np.int64,  # Which of the policy's weight vectors controls this run.
    logged=np.int64,
    fuel=np.int64,  # Rough nanoseconds of work left before the kernel must return.
)

RULES = record_type(
    decoder=np.int64,  # Which of the family's functions reads an action.
    step_on=np.int64,
    reward=np.int64,
    max_switches=np.int64,
    observed=np.int64,  # A bit for each observation that is wanted.
)

# Per column of an observation: which of the family's functions gives it, and its value after reset.
OBSERVED = record_type(code=np.int64, initial=np.float64)

IMPROVEMENT = record_type(evaluation=np.int64, fitness=np.float64)


@inlined
def can_go_on(episode: Record) -> bool:
    return (episode.status == STEPPING) & (episode.fuel > 0)


@inlined
def step_ends_at(episode: Record, rules: Record, interval: int, improved: bool) -> int:
    """With the generation that reaches so many evaluations. With no switch left, it never does."""
    if episode.switches_left <= 0:
        return UNLIMITED
    if rules.step_on == ON_GENERATION or (improved and rules.step_on == ON_IMPROVEMENT):
        return 0
    return episode.step_began + min(interval, UNLIMITED - episode.step_began)


@inlined
def end_step_if_due(episode: Record, rules: Record, interval: int, improved: bool) -> None:
    """Called between generations."""
    if episode.evaluations >= step_ends_at(episode, rules, interval, improved):
        episode.status = READY
