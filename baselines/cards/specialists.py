"""The specialists' page: `python -m baselines.cards.specialists`."""

from typing import Any

import dacenv
from baselines import tables
from baselines.cards.facts import PICTURE_SEED, facts, wins
from baselines.leaderboard.ladders import cells_of, named
from baselines.leaderboard.ship import train
from baselines.tables import PROBLEMS, cell, interval
from dacenv.analysis.cells import Cell, by_controller, split_cells
from dacenv.analysis.choice_plots import choices
from dacenv.analysis.statistics import aggregate, mean_over_cases
from dacenv.baselines import chosen
from dacenv.families.rivals import RIVALS
from dacenv.tracks.track import find_track

NEAR = 1.15
SLOW_FOR_P3 = ["F7", "F9", "F10", "F15", "F16", "F17"]
SEARCHED, CONSTANT = (f"results/agents/{each}" for each in ("specialists", "specialists-constant"))
LABELS = {
    "agent [GASteer]": "`agent` on GASteer",
    SEARCHED: "its three training seeds",
    CONSTANT: "GASteer's tuned constant, three seeds",
    "agent": "`agent` on GAControl",
    "agent [GASwitch]": "`agent` on GASwitch",
}
EXPERIMENTS = [
    {"controllers": "agent", "env": "GASteer", "label": "GASteer", "runs": 1000},
    {"controllers": [SEARCHED, CONSTANT], "runs": 300},
    {"controllers": ["agent", "best-static", "tuned-static"], "runs": 500},
    {"controllers": "agent", "env": "GASwitch", "label": "GASwitch", "runs": 200},
    {"controllers": ["one-shot-ert", "one-shot-auc"], "runs": 200},
]


def label(name: str) -> str:
    return LABELS.get(name, f"`{name}`")


def ert_cells() -> list[Cell]:
    for recipe in ("specialists", "specialists-constant"):
        train(tables.RECIPES / f"{recipe}.toml")
    quick = [each for each in PROBLEMS if each not in SLOW_FOR_P3]
    experiments = [each | {"problems": "all"} for each in EXPERIMENTS] + [
        {"controllers": "p3", "problems": problems, "runs": runs}
        for problems, runs in ((quick, 500), (SLOW_FOR_P3, 30))
    ]
    seed = find_track("specialist").seed
    shared = {"budget": tables.THESIS_BUDGET, "seed": seed, "log_improvements": False}
    (folder := tables.RESULTS / "cards").mkdir(parents=True, exist_ok=True)
    study = tables.write_study(folder / "specialists.toml", "ERT.", shared, experiments)
    return split_cells(tables.run(study))


def standings(cells: list[Cell], erts: dict[str, dict[str, Cell]]) -> list[dict[str, Any]]:
    to_constant = {row["controller"]: row for row in aggregate(cells, CONSTANT).to_dicts()}
    return [
        {
            "controller": label(name := row["controller"]),
            "to `best-static`": interval(row, "geomean_ratio"),
            "to the tuned constant": interval(to_constant[name], "geomean_ratio"),
            "within 15% of `p3`, or better": sum(
                erts[name][p].result.ert <= NEAR * erts["p3"][p].result.ert for p in PROBLEMS
            ),
        }
        for row in aggregate(cells, "best-static").sort("geomean_ratio").to_dicts()
        if row["controller"] != "p3"
    ]


def rivals() -> list[dict[str, Any]]:
    ours = {
        "`best-static`": cells_of("specialist", named("portfolio", "best-static")),
        "`agent` on GASteer": cells_of("specialist", named("agent", "agent", env="GASteer")),
    }
    rows = []
    for name in ("p3", "(1+1)sweep", *(each for each in RIVALS if each != "p3")):
        own = cells_of("specialist", named("rival", name))
        beaten = {
            f"beats {other} on": ", ".join(e.case.problem for e in wins(own, cells, "auc"))
            or "none"
            for other, cells in ours.items()
        }
        rows.append(
            {"rival": f"`{name}`", "mean AUC": f"{mean_over_cases(own).value:.3f}"} | beaten
        )
    return rows


def main() -> None:
    cells = ert_cells()
    erts = {name: {e.case.problem: e for e in own} for name, own in by_controller(cells).items()}
    shown = "agent [GASteer]", CONSTANT, "agent", "best-static", "p3"
    tables.fill(
        tables.CARDS / "specialists.md",
        facts=facts("GASteer-{problem}", "GAControl-{problem}", "GASwitch-{problem}"),
        standings=standings(cells, erts),
        erts=[
            {"problem": p} | {label(name): cell(erts[name][p].result, "ert") for name in shown}
            for p in PROBLEMS
        ],
        rivals=rivals(),
        tuned=[
            {"problem": p}
            | {f"`{e}`": f"`{chosen.choices(e)[p]}`" for e in ("tuned-static", "tuned-static-auc")}
            for p in PROBLEMS
        ],
    )
    steps = dacenv.trace("agent", "F8", env="GASteer", runs=20, seed=PICTURE_SEED)
    choices(steps).savefig(tables.CARDS / "specialists.png", dpi=60)


if __name__ == "__main__":
    main()
