"""What a controller sees of a DSM run."""

import math

from dacenv.engine.compiler import inlined
from dacenv.engine.mutation import MAX_RATE, action_of_rate
from dacenv.engine.selection import own_rate
from dacenv.families.dsm.layout import SELF_ADAPTIVE, Run
from dacenv.runtime.observations import Observations

OBSERVATIONS = Observations()


@inlined
def population_rate(run: Run) -> float:
    """The rate in force; under self-adaptation, the parents' geometric mean."""
    if run.config.selection != SELF_ADAPTIVE:
        return run.config.rate
    total = 0.0
    for slot in range(run.config.mu):
        total += math.log(own_rate(run.members[slot]))
    return min(math.exp(total / run.config.mu), MAX_RATE)


@inlined
def share_with(run: Run, fitness: int) -> float:
    count = 0
    for slot in range(run.config.mu):
        count += run.members[slot].fitness == fitness
    return count / run.config.mu


@OBSERVATIONS.add(low=-1)
def rate(run: Run) -> float:
    return action_of_rate(population_rate(run), run.problem.n)


@OBSERVATIONS.add()
def share_current(run: Run) -> float:
    return share_with(run, 2)


@OBSERVATIONS.add()
def share_previous(run: Run) -> float:
    return share_with(run, 1)


@OBSERVATIONS.add()
def survival(run: Run) -> float:
    return run.state.kept / max(run.state.at_risk, 1)


@OBSERVATIONS.add()
def improved(run: Run) -> float:
    return run.state.improved / max(run.state.offspring, 1)


@OBSERVATIONS.add()
def clock(run: Run) -> float:
    began = run.state.phase_began
    return min((run.episode.evaluations - began) / (run.state.phase_ends - began), 1.0)


@OBSERVATIONS.add()
def budget_left(run: Run) -> float:
    return max(1 - run.episode.evaluations / run.problem.budget, 0.0)


@OBSERVATIONS.add()
def length(run: Run) -> float:
    return math.log(run.state.length) / math.log(run.problem.n)
