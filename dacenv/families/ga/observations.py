"""What a controller sees of a GA run, besides what it sees of any run on a static problem."""

import math
from collections.abc import Callable

from dacenv.engine import bits
from dacenv.engine.compiler import inlined
from dacenv.engine.episode import UNLIMITED
from dacenv.engine.selection import worst
from dacenv.families.ga import layout
from dacenv.families.ga.layout import MADE, SAMPLING, Run
from dacenv.families.ga.variation import typical_flips
from dacenv.families.static import observations as static
from dacenv.families.static.observations import duration, log_scale
from dacenv.families.static.progress import progress_of
from dacenv.runtime.observations import Observations

OBSERVATIONS = Observations(static.OBSERVATIONS)

_DIVERSITY_PAIRS = 32


@inlined
def is_whole(run: Run) -> bool:
    """A run that ends while it samples or grows leaves stale members behind."""
    return run.state.stage != SAMPLING and run.state.to_treat == 0


@OBSERVATIONS.add(low=-1)
def current_fitness(run: Run) -> float:
    return progress_of(run.books, run.state.current_best)


@OBSERVATIONS.add(low=-1)
def worst_fitness(run: Run) -> float:
    origin = run.books.problem.origin
    lowest = worst(run.members, run.tree, run.state.size).fitness if is_whole(run) else origin
    return progress_of(run.books, lowest)


@OBSERVATIONS.add()
def since_restart(run: Run) -> float:
    return duration(run.episode.evaluations - run.state.restarted_at, run.n)


@OBSERVATIONS.add()
def diversity(run: Run) -> float:
    size = run.state.size
    pairs, total = min(size >> 1, _DIVERSITY_PAIRS), 0
    if pairs == 0 or not is_whole(run):
        return 0.0
    for pair in range(pairs):
        first, second = run.members[pair], run.members[size - 1 - pair]
        total += bits.distance(run.strings[first.row], run.strings[second.row], run.n)
    return min(math.log1p(total / pairs) / math.log1p(run.n), 1.0)


@OBSERVATIONS.add()
def mu(run: Run) -> float:
    return log_scale(run.config.mu, 3)


@OBSERVATIONS.add()
def lam(run: Run) -> float:
    return log_scale(run.config.lam, 3)


@OBSERVATIONS.add()
def strength(run: Run) -> float:
    return log_scale(100 * typical_flips(run), 5)


@OBSERVATIONS.add()
def p_crossover(run: Run) -> float:
    return run.config.p_crossover


@OBSERVATIONS.add()
def patience(run: Run) -> float:
    return 1.0 if run.config.patience == UNLIMITED else duration(run.config.patience, run.n)


# The scales of these three are released, so any operator added later shows as 1.


@OBSERVATIONS.add()
def mutation(run: Run) -> float:
    return min(run.config.mutation / 2, 1.0)


@OBSERVATIONS.add()
def crossover(run: Run) -> float:
    return min(run.config.crossover / 2, 1.0)


@OBSERVATIONS.add()
def growth(run: Run) -> float:
    return min(run.config.growth * (1 / 3), 1.0)


@OBSERVATIONS.add()
def p_sweep(run: Run) -> float:
    return run.config.p_sweep


@OBSERVATIONS.add()
def restarts(run: Run) -> float:
    return log_scale(1 + run.state.restarts, 2)


# From here on they need the records of `feedback.py`.
_FIRST_FEEDBACK = len(OBSERVATIONS)


@OBSERVATIONS.add()
def sweep_stagnation(run: Run) -> float:
    return min(run.state.swept / run.n, 1.0)


@OBSERVATIONS.add()
def best_stagnation(run: Run) -> float:
    return duration(run.episode.evaluations - run.state.best_at, run.n)


@OBSERVATIONS.add(low=-1, initial=0)
def standing(run: Run) -> float:
    """Against the best earlier restart, in units of how far that rose above the first string."""
    state = run.state
    lead, unit = state.current_best - state.earlier_best, state.earlier_best - state.first_fitness
    if state.restarts == 0 or state.current_best == state.earlier_best:
        return 0.0
    share = 1 / (1 + unit / abs(lead)) if unit > 0 and abs(lead) < math.inf else 1.0
    return math.copysign(math.sqrt(share), lead)


def _share(maker: int, outcome: int) -> Callable[[Run], float]:
    def share(run: Run) -> float:
        """Its root, since the telling shares are small."""
        return math.sqrt(run.outcomes[maker, outcome] / max(run.outcomes[maker, MADE], 1.0))

    return share


for _maker, _name in zip(layout.MAKERS, ("sweep", "mutation", "crossover"), strict=True):
    for _outcome, _word in zip(layout.OUTCOMES, ("better", "equal", "worse"), strict=False):
        _function = _share(_maker, _outcome)
        _function.__name__ = _function.__qualname__ = f"{_name}_{_word}"
        OBSERVATIONS.add()(_function)

FEEDBACK = tuple(OBSERVATIONS)[_FIRST_FEEDBACK:]
