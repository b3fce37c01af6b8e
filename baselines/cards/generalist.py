"""The generalist's page, but for its trials: `python -m baselines.cards.generalist`."""

from collections.abc import Callable
from typing import Any

import polars as pl
from matplotlib.figure import Figure

import dacenv
from baselines import tables
from baselines.cards.facts import PICTURE_SEED, facts, lead, wins
from baselines.generalist import kinds, outside
from baselines.leaderboard.ladders import STATIC_RULES, Rung, cells_of, named, trained
from dacenv.analysis.cells import Cell
from dacenv.analysis.drawing import COLOURS, log_scale
from dacenv.analysis.statistics import mean_over_cases
from dacenv.baselines import PORTFOLIO
from dacenv.results.estimates import estimate_text
from dacenv.tracks.track import find_track

SHOWN = {
    "F2": "LeadingOnes",
    "F9": "F9, where single flips stall",
    "F24": "F24, concatenated traps",
    "knapsack": "A knapsack, not met in training",
}
PANELS = {
    "gain": "share of the gain",
    "p_sweep": "share of sweeps",
    "mean_flips": "bits flipped",
    "mu": "μ",
    "restarts": "restarts so far",
}


def contestants() -> dict[str, Rung]:
    return {
        "`generalist`": named("agent", "generalist"),
        "its three training seeds": trained("tuned PPO", "generalist"),
        "the schedule": trained("schedule", "blind-schedule"),
        "the constant": trained("constant", "blind-constant"),
    } | {f"`{name}`": named("rule", name) for name in STATIC_RULES}


def duels(found: dict[str, list[Cell]], part_of: Callable[[Cell], str]) -> list[dict[str, Any]]:
    """Mean AUCs by part, and over all parts how far the first controller leads."""
    first, rows = next(iter(found.values())), []
    for name, cells in found.items():
        parts = {part: [e for e in cells if part_of(e) == part] for part in map(part_of, first)}
        # The generalist's own rows have intervals, and the others that of the difference.
        is_ours = len(rows) < 2
        figures = {part: mean_over_cases(own) for part, own in (parts | {"all": cells}).items()}
        rows.append(
            {"controller": name}
            | {
                part: estimate_text("auc", each)
                if is_ours and (len(parts) < 3 or part == "all")
                else f"{each.value:.3f}"
                for part, each in figures.items()
            }
            | {"`generalist` leads by": "" if is_ours else lead(first, cells)}
        )
    return rows[:2] + sorted(rows[2:], key=lambda row: row["all"], reverse=True)


def on_track(track: str) -> dict[str, list[Cell]]:
    return {name: cells_of(track, rung) for name, rung in contestants().items()}


def best_of_portfolio() -> dict[str, list[Cell]]:
    """Chosen on the test runs themselves, so that no GA of the 80 does better there."""
    found = {ga.name: cells_of("blind", named("rule", ga.name)) for ga in PORTFOLIO}
    best = max(found, key=lambda name: mean_over_cases(found[name]).value)
    return {f"the best of the 80 GAs, `{best}`": found[best]}


def on_fresh_kinds() -> dict[str, list[Cell]]:
    seed = find_track("transfer").seed
    return {
        name: outside.cells(rung.controller, kinds.FRESH, 6400, seed=seed)
        for name, rung in contestants().items()
    }


def kind_of(cell: Cell) -> str:
    return cell.case.problem.partition(":")[0]


def wins_of_p3(**found: dict[str, list[Cell]]) -> list[dict[str, Any]]:
    return [
        {
            "runs": name.replace("_", " "),
            "cases": len(own["`p3`"]),
            "`generalist` wins": len(wins(own["`generalist`"], own["`p3`"], "auc")),
            "`p3` wins on": ", ".join(
                f"{each.case.problem} at {each.case.n}"
                for each in wins(own["`p3`"], own["`generalist`"], "auc")
            )
            or "none",
        }
        for name, own in found.items()
    ]


def picture() -> Figure:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    grid = figure.subplots(len(PANELS), len(SHOWN), sharex="col", sharey="row")
    best = pl.col("best_fitness")
    for axes, (problem, title) in zip(grid.T, SHOWN.items(), strict=True):
        steps = dacenv.trace("generalist", problem, runs=60, seed=PICTURE_SEED).with_columns(
            gain=((best - best.min()) / (best.max() - best.min())).over("run"),
            restarts=(100 ** pl.col("obs_restarts") - 1).round(),
        )
        # A step that few runs reach says little.
        steps = steps.filter(pl.len().over("step") >= 10)
        low, middle, high = (
            steps.group_by("step").agg(pl.col("evaluations", *PANELS).quantile(q)).sort("step")
            for q in (0.1, 0.5, 0.9)
        )
        for ax, key in zip(axes, PANELS, strict=True):
            ax.plot(middle["evaluations"], middle[key], color=COLOURS[0])
            ax.fill_between(middle["evaluations"], low[key], high[key], alpha=0.2, linewidth=0)
            log_scale(ax, "x")
        axes[0].set_title(title)
        axes[-1].set_xlabel("evaluations")
    for ax, (key, label) in zip(grid[:, 0], PANELS.items(), strict=True):
        ax.set_ylabel(label)
        if key in ("mean_flips", "mu"):
            log_scale(ax, "y")
    return figure


def main() -> None:
    blind, transfer, fresh = on_track("blind"), on_track("transfer"), on_fresh_kinds()
    tables.fill(
        tables.CARDS / "generalist.md",
        facts=facts("GASteer-generalist", "GAControl-generalist"),
        blind=duels(blind | best_of_portfolio(), lambda e: f"n = {100 if e.case.n < 120 else 144}"),
        transfer=duels(transfer, kind_of),
        fresh=duels(fresh, kind_of),
        p3=wins_of_p3(blind=blind, transfer=transfer, other_kinds=fresh),
    )
    picture().savefig(tables.CARDS / "generalist.png", dpi=80)


if __name__ == "__main__":
    main()
