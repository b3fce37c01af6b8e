"""Direct search over compiled policies: racing finds a fixed action, and CMA-ES bends it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from dacenv import limits
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError
from dacenv.runtime import policies
from dacenv.runtime.policies import Policy
from dacenv.training import curve
from dacenv.training.search.curves import Curves
from dacenv.training.search.evolution import Evolution, Family
from dacenv.training.search.journal import Journal
from dacenv.training.search.networks import Networks
from dacenv.training.search.racing import race, tune_action, tune_table
from dacenv.training.search.scoring import Scorer
from dacenv.training.validation import validate

_WATCHED_RUNS = 20
_PILOT_SHARE, _FINAL_SHARE = 0.1, 0.08


class SearchOptions(BaseModel):
    """The `[cma]` table of a recipe."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # Since release 0.1.0.
    ADDED: ClassVar[tuple[str, ...]] = ("validations", "validation_runs", "layers", "log_loss")

    evaluations: float = Field(2e8, ge=1)
    runs: int | None = Field(None, ge=1)
    auc_weight: float = Field(0, ge=0, le=1)
    warm_start: float = Field(0.25, gt=0, le=0.7)
    knots: int | list[float] = 7
    layers: list[Annotated[int, Field(ge=1, le=256)]] | None = Field(None, max_length=4)
    log_loss: bool = True
    population: int = Field(32, ge=4, le=10_000)
    generations: int = Field(60, ge=1, le=100_000)
    spread: float = Field(0.1, gt=0, le=10)
    start: str | None = None
    imitate: Literal["survival-rule", "one-fifth", "oracle"] | None = None
    validations: int = Field(10, ge=0, le=curve.MAX_POINTS)
    validation_runs: int = Field(100, ge=1, le=limits.MAX_RUNS)

    def check_start(self, start: Policy) -> None:
        for key in ("layers", "start", "imitate"):
            if getattr(self, key) is not None:
                raise InputError(f"{key} does not go with start_from, whose network is searched.")


class _Favourites:
    """The policy that led after each of the equal parts of a search, and its cost by then."""

    def __init__(self, scorer: Scorer, parts: int) -> None:
        self.scorer, self.parts, self.passed = scorer, parts, 0
        self.kept: dict[int, tuple[float | None, Policy]] = {}

    def offer(self, policy: Policy) -> None:
        if self.passed < (passed := int(self.scorer.share * self.parts)) < self.parts:
            self.passed = passed
            self.keep(policy)

    def keep(self, policy: Policy) -> None:
        seconds = self.scorer.journal.stamps[-1]
        self.kept[self.scorer.evaluations] = None if math.isnan(seconds) else seconds, policy


def search(
    side: Interface,
    options: SearchOptions,
    *,
    seed: int,
    objective: str,
    held_out: Interface | None = None,
    start: Policy | None = None,
    workers: int | None = None,
    device: str = "cpu",
    checkpoint: Path | None = None,
    progress: Callable[[float], object] | None = None,
    log: Callable[[int, dict[str, float]], object] | None = None,
) -> tuple[Policy, dict[str, Any]]:
    """The best policy found, and what finding it cost. Its inputs are all that `side` observes.

    The last race, among the search's finalists, takes place in `held_out` if that is given.
    """
    journal, how = Journal(checkpoint), {"workers": workers, "device": device}
    auc_weight, runs = 1 if objective == "auc" else options.auc_weight, options.runs or math.inf
    scorer = Scorer(side, auc_weight, seed, options.evaluations, runs, journal, progress, how)
    favourites = _Favourites(scorer, options.validations)
    scorer.log_loss = options.log_loss
    scorer.held_out, scorer.leading = held_out, favourites.offer
    if start is not None:
        family = Networks.near(start, [options.spread] * len(start.widths))
        method, policy = "separable CMA-ES from an agent", _evolve(scorer, [family], options, log)
    elif options.layers is not None:
        method, policy = (
            "separable CMA-ES from a raced fixed action",
            _network(scorer, options, log),
        )
    elif side.actions.echo in side.observations:
        method, policy = "CMA-ES", _evolve(scorer, [_changes(scorer, options)], options, log)
    elif options.imitate:
        raise InputError("imitate needs DSMRate with continuous rates and the observation 'rate'.")
    else:
        method, policy = _from_fixed_action(scorer, options, log)
    cost = {
        "evaluations": scorer.evaluations,
        "runs": scorer.runs,
        "cpu_seconds": round(journal.cpu_seconds, 1),
    }
    if options.validations:
        favourites.keep(policy)
    # Scored only now, so that the curve neither steers the search nor counts as its cost.
    points: list[dict[str, Any]] = []
    for evaluations, (seconds, favourite) in favourites.kept.items():
        scores, _ = validate(
            held_out or side, favourite, options.validation_runs, seed, workers, device
        )
        curve.extend(points, evaluations, seconds, scores)
        if progress:
            progress(scorer.share)
    kept = curve.stored(points, options.validation_runs, held_out is not None)
    return policy, {"method": method} | cost | kept


def _fixed_actions(scorer: Scorer, options: SearchOptions) -> list[NDArray[np.float64]]:
    known = [] if options.start is None else [scorer.side.actions.named(options.start)]
    return tune_action(scorer, options.warm_start, known)


def _around(scorer: Scorer, options: SearchOptions, start: NDArray[Any]) -> dict[str, Any]:
    """What a family of policies needs to know of the actions."""
    actions = scorer.side.actions
    spread = options.spread * (actions.high - actions.low + (not actions.continuous))
    return {"start": start, "spread": spread, "head": "clip" if actions.continuous else "round"}


def _network(scorer: Scorer, options: SearchOptions, log: Any) -> Policy:
    if options.imitate or not any(each.ordered for each in scorer.side.actions.components):
        raise InputError("layers needs ordered actions, and does not go with imitate.")
    start = _fixed_actions(scorer, options)[0]
    seen, _ = scorer.watch(policies.constant(start), max(_WATCHED_RUNS, len(scorer.task.problems)))
    around = _around(scorer, options, start)
    family = Networks.around(seen, options.layers or [], scorer.rng, **around)
    return _evolve(scorer, [family], options, log)


def _from_fixed_action(scorer: Scorer, options: SearchOptions, log: Any) -> tuple[str, Policy]:
    actions, main = scorer.side.actions, _main_observation(scorer.side)
    starts = _fixed_actions(scorer, options)
    seen, _ = scorer.watch(policies.constant(starts[0]), _WATCHED_RUNS)
    knots = _knots(options, seen.pop(main))
    if not any(component.ordered for component in actions.components):  # No curve could follow.
        share = 1 - scorer.share - _FINAL_SHARE * bool(scorer.held_out)
        tables = tune_table(scorer, main, knots, starts, share)
        return "iterated racing", _winner(scorer, tables) if scorer.held_out else tables[0]
    spans = {name: max(float(np.quantile(values, 0.95)), 0.05) for name, values in seen.items()}
    centres = starts[:1]
    if rivals := actions.rivals(starts[0]):
        centres.append(rivals[race(scorer, list(map(policies.constant, rivals)), 0.02)[0]])
    families = [Curves(main, knots, spans, **_around(scorer, options, each)) for each in centres]
    return "CMA-ES from a raced fixed action", _evolve(scorer, families, options, log)


def _main_observation(side: Interface) -> str:
    usual = side.task.MAIN_OBSERVATION
    return usual if usual in side.observations else side.observations[0]


def _knots(options: SearchOptions, values: NDArray[Any]) -> NDArray[np.float64]:
    """The given knots, or so many quantiles of `values`, which puts them where the run lingers."""
    count = options.knots if isinstance(options.knots, int) else len(options.knots)
    if not 1 <= count <= 200:
        raise InputError(f"A search takes from 1 to 200 knots, not {count}.")
    if isinstance(options.knots, list):
        return np.unique(options.knots)
    return np.unique(np.quantile(values.astype(float), np.linspace(0, 1, count)).round(4) - 1e-4)


def _changes(scorer: Scorer, options: SearchOptions) -> Curves:
    """Where the action in force is observed, as on DSM, the curves say how to change it."""
    side, main = scorer.side, _main_observation(scorer.side)
    others = {name: 1.0 for name in side.observations if name not in (main, side.actions.echo)}
    knots, spread = _knots(options, np.array([0, 1])), np.array([options.spread])
    curves = Curves(main, knots, others, np.zeros(1), spread, "clip", carried=side.actions.echo)
    if options.imitate is None:
        return curves
    return curves.imitating(*scorer.watch(Policy(options.imitate), 10 * _WATCHED_RUNS))


def _evolve(scorer: Scorer, families: Sequence[Family], options: SearchOptions, log: Any) -> Policy:
    rivals = [Evolution(scorer, curves, options.population, log) for curves in families]
    leader = rivals[0]
    if len(rivals) > 1:
        for rival in rivals:
            rival.advance(_PILOT_SHARE, max(1, options.generations // 3))
        leader = rivals[
            race(scorer, [rival.smoothed(3) for rival in rivals], 0.02, screen=False)[0]
        ]
    leader.advance(1 - _FINAL_SHARE - scorer.share, options.generations)
    finalists = [
        leader.smoothed(span, ago)
        for span, ago in ((1, 0), (4, 0), (12, 0), (30, 0), (4, 6), (6, 15))
    ]
    # The start stands too, so that a search that found nothing loses nothing.
    finalists += [rivals[0].smoothed(3), families[0].policy(np.zeros(families[0].dimension))]
    return _winner(scorer, finalists)


def _winner(scorer: Scorer, finalists: list[Policy]) -> Policy:
    if scorer.held_out:
        scorer.move_to(scorer.held_out)
    return finalists[race(scorer, finalists, _FINAL_SHARE, screen=False)[0]]
