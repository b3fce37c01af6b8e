"""One generation of a tracker, in as many parts as it meets targets."""

from dacenv.engine import bits
from dacenv.engine.compiler import Record, inlined
from dacenv.engine.episode import FINISHED, can_go_on, end_step_if_due
from dacenv.engine.mutation import MAX_RATE
from dacenv.engine.selection import build_tree, select_survivors, swap
from dacenv.engine.streams import random_below, random_unit
from dacenv.families.dsm.layout import COMMA, PARENTS_FIRST, TOURNAMENT, Run
from dacenv.families.dsm.offspring import build_string, compute_odds, draw_offspring
from dacenv.families.dsm.target import begin_phase, fitness_of, is_last_phase, live_bits


@inlined
def build_strings(run: Run, first: int, stop: int) -> None:
    for slot in range(first, stop):
        build_string(run, run.members[slot])
    run.episode.fuel -= (stop - first) * (30 + (live_bits(run) >> 2))


@inlined
def evaluate_in_phase(run: Run) -> None:
    """Make the generation's remaining offspring, or as many as this phase has room for."""
    episode, state = run.episode, run.state
    count, room = run.config.lam - state.bred, state.phase_ends - episode.evaluations
    if not is_last_phase(run):
        count = min(count, room)
    drawn, selection = count, run.config.selection
    if compute_odds(run) and count == run.config.lam and selection <= COMMA:
        # All score 0, so only those that win ties matter.
        drawn = 0 if selection == PARENTS_FIRST else min(count, run.config.mu)
    first_hit = draw_offspring(run, drawn)
    state.bred += count
    state.offspring += count
    if 0 < first_hit <= room and run.hitting_times[state.phase] == 0:
        run.hitting_times[state.phase] = episode.evaluations + first_hit - state.phase_began
        state.area += room - first_hit + 1
    episode.evaluations += count
    episode.fuel -= 10 * drawn + run.config.mu * (20 + bits.word_count(state.length))


@inlined
def hold_tournaments(run: Run) -> None:
    """Each parent slot goes to the best of some offspring, drawn with replacement."""
    mu, lam, members, winners = run.config.mu, run.config.lam, run.members, run.tree
    for slot in range(mu):
        winner = mu + random_below(run.stream, lam)
        for _ in range(run.config.tournament_size - 1):
            rival = mu + random_below(run.stream, lam)
            winner = rival if members[rival].fitness > members[winner].fitness else winner
        build_strings(run, winner, winner + 1)
        winners[slot] = winner
    for slot in range(mu):
        parent, child = members[slot], members[winners[slot]]
        bits.copy(run.strings[parent.row], run.strings[child.row], live_bits(run))
        parent.fitness = child.fitness


@inlined
def select(run: Run) -> None:
    mu, selection = run.config.mu, run.config.selection
    brood, members = run.state.brood, run.members
    if selection == TOURNAMENT:
        hold_tournaments(run)
        return
    # Offspring scored on one target are exchangeable, so their order breaks ties at random.
    if run.state.straddles:
        for k in range(1, brood):
            swap(members[mu + k], members[mu + random_below(run.stream, k + 1)])
    elitist = selection < COMMA
    if elitist:
        for slot in range(mu):
            members[slot].fitness = fitness_of(run, run.strings[members[slot].row])
        if brood == 0:
            return
        # An offspring's tiebreak is its rate, which lies between these two ranges.
        lowest, span = (1.0, 1.0) if selection == PARENTS_FIRST else (0.0, 2.0**-100)
        for slot in range(mu):
            members[slot].tiebreak = lowest + span * random_unit(run.stream)
        build_tree(members, run.tree, mu)
    select_survivors(members, run.tree, mu, brood, elitist)
    build_strings(run, 0, mu)


@inlined
def end_generation(run: Run, rules: Record) -> None:
    episode = run.episode
    select(run)
    run.state.bred, run.state.brood, run.state.straddles = 0, 0, False
    best = 0.0
    for slot in range(run.config.mu):
        best = max(best, run.members[slot].fitness)
    improved, episode.best_fitness = best > episode.best_fitness, best
    end_step_if_due(episode, rules, run.problem.interval, improved)
    if episode.evaluations >= run.problem.budget:
        episode.status = FINISHED
        for slot in range(run.config.mu):
            episode.success |= fitness_of(run, run.strings[run.members[slot].row]) == 2


@inlined
def run_generations(run: Run, rules: Record, target_stream: Record) -> None:
    """Go on until the step or the run ends, or the fuel does."""
    episode, state, config = run.episode, run.state, run.config
    while can_go_on(episode):
        if episode.evaluations == state.phase_ends:
            # The offspring so far need their strings while their target lasts.
            build_strings(run, run.config.mu, run.config.mu + state.bred)
            state.straddles = state.bred > 0
            begin_phase(run, target_stream)
        if state.bred == 0 and config.factor > 0:
            config.rate = min(max(config.rate * config.factor, config.min_rate), MAX_RATE)
        evaluate_in_phase(run)
        missed = episode.evaluations >= state.phase_ends and run.hitting_times[state.phase] == 0
        if missed and run.problem.stop_on_miss:
            episode.status = FINISHED
        elif state.bred == run.config.lam:
            end_generation(run, rules)
