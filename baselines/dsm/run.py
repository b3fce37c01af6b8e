"""Self-adaptation against every static rate: `python -m baselines.dsm.run`. It can resume."""

from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from baselines import tables
from baselines.tables import cell
from dacenv.analysis.dsm_plots import success_against_rate
from dacenv.baselines import StaticEA
from dacenv.baselines.chosen import store_choices
from dacenv.families.dsm.configurations import STATIC_VARIANTS, rate_grid
from dacenv.problems import PRESETS
from dacenv.studies.pictures import tracking_picture

HERE = Path(__file__).parent
VARIANTS = dict(
    zip(
        ("elitist", "comma", "elitist, offspring first", "tournament"), STATIC_VARIANTS, strict=True
    )
)
RULES = ["self-adaptive", "survival-rule", "oracle", "one-fifth"]
# Per preset: the measure that separates, the runs per grid cell by variant, and per fresh cell.
PLAN = {
    "DSM-tiny": ("success", (40, 40, 40, 40), 500),
    "DSM-small": ("all_phases", (30, 30, 30, 30), 300),
    "DSM-medium": ("success", (20, 20, 10, 10), 60),
    "DSM-large": ("success", (10, 10, 0, 0), 20),
}
PEAK = (
    2,
    10,
)  # On the long presets the grid is fine only here, in rate·l2, and for the elitist EA.


def grid(preset: str, variant: str) -> list[str]:
    problem = PRESETS[preset]
    fine = (0, problem.l2) if problem.budget < 1e7 else PEAK if variant == "elitist" else (0, 0)
    return [StaticEA(rate=rate, **VARIANTS[variant]).name for rate in rate_grid(problem, fine)]


def outcome(result, measure: str) -> float:
    return (result.phases_solved == 1 if measure == "all_phases" else result.success).mean()


def row(preset: str, label: str, result) -> dict:
    measures = {
        "tracks": "success",
        "all phases solved": "all_phases",
        "share solved": "phases_solved",
        "AUC": "auc",
    }
    return {"preset": preset, "controller": label, "runs": len(result)} | {
        heading: cell(result, measure) for heading, measure in measures.items()
    }


def main() -> None:
    screened = {
        (preset, variant): runs
        for preset, (_, counts, _) in PLAN.items()
        for variant, runs in zip(VARIANTS, counts, strict=True)
        if runs
    }
    experiments = [
        {"problem": key[0], "runs": runs, "controllers": grid(*key)}
        for key, runs in screened.items()
    ]
    rows = tables.run(
        tables.write_study(HERE / "grid.toml", "Every static rate.", {"seed": 1}, experiments)
    )
    results = tables.by_problem(rows)

    def merit(preset: str, name: str) -> tuple[float, float]:
        return outcome(results[preset][name], PLAN[preset][0]), results[preset][name].auc.mean()

    peaks = {key: max(grid(*key), key=lambda name: merit(key[0], name)) for key in screened}
    best = {
        preset: max(results[preset], key=lambda name: merit(preset, name)[1]) for preset in PLAN
    }
    store_choices("best-static", best)

    statics = {
        p: list(dict.fromkeys([best[p], *(peaks[key] for key in peaks if key[0] == p)]))
        for p in PLAN
    }
    experiments = [
        {"problem": p, "runs": PLAN[p][2], "controllers": RULES + statics[p]} for p in PLAN
    ]
    purpose = "The rules, and the best static rates, on seeds that chose nothing."
    fresh_rows = tables.run(
        tables.write_study(HERE / "fresh.toml", purpose, {"seed": 2}, experiments)
    )
    fresh = tables.by_problem(fresh_rows)
    tables.fill(
        HERE / "README.md",
        fresh=[
            row(p, f"`{name}`" + " (`best-static`)" * (name == best[p]), fresh[p][name])
            for p in PLAN
            for name in RULES + statics[p]
        ],
        grid=[
            {
                "preset": preset,
                "static EA": variant,
                "rates": len(grid(preset, variant)),
                "runs of each": runs,
                **{
                    f"{heading}, at best": cell(
                        max(own, key=lambda each: outcome(each, measure)), measure
                    )
                    for heading, measure in (
                        ("tracks", "success"),
                        ("all phases solved", "all_phases"),
                    )
                },
                "tracks, in all": f"{sum(r.success.sum() for r in own)} of {runs * len(own)}",
            }
            for (preset, variant), runs in screened.items()
            if (own := [results[preset][name] for name in grid(preset, variant)])
        ],
    )

    figure = Figure(figsize=(15, 4.6), layout="constrained")
    shown = pl.concat([rows, fresh_rows.filter(controller="self-adaptive")])
    for ax, preset in zip(figure.subplots(1, 3), list(PLAN)[1:], strict=True):
        success_against_rate(
            shown.filter(problem=preset), ax, "all" if PLAN[preset][0] == "all_phases" else "final"
        )
        ax.set_title(preset)
    figure.savefig(HERE / "success.png", dpi=100)
    tracking_picture("self-adaptive", "DSM-medium", seed=0).savefig(HERE / "tracking.png", dpi=100)


if __name__ == "__main__":
    main()
