"""PPO and SAC on GASteer: `python -m baselines.untuned.ga` fills the env's page."""

from typing import Any

import numpy as np

import dacenv
from baselines import tables
from baselines.untuned.learning import Attempt, attempt, auc_text, recipe_rows, sac_row
from dacenv.results.estimates import mean_estimate
from dacenv.tracks.track import find_track

ENV = "dacenv/GASteer-v0"
SEEDS = (101, 102, 103)  # The environment was designed on other seeds, and other runs.
REPEATED = ("F2", "F8", "F17", "F21", "F22")
PPO_STEPS, SAC_STEPS = 100_000, 75_000
SCORING_SEED = 4_198_374_337
SCORING = {
    case.settings["problem"]: case.keywords | {"runs": case.runs, "seed": SCORING_SEED}
    for case in find_track("specialist").divisions[0].cases
}


def arguments(problem: str, seed: int) -> tuple[Any, ...]:
    return "PPO", ENV, {"problem": problem}, PPO_STEPS, seed, SCORING[problem]


def verdict(found: Attempt, static: Any) -> str:
    """Clearly above means that the interval of the paired differences lies above 0, for both."""
    gains = [mean_estimate(np.subtract(found.after, each)) for each in (found.before, static)]
    if all(each.value > 0 for each in gains):
        return "clearly" if all(each.low > 0 for each in gains) else "yes"
    return "no"


def main() -> None:
    static = {
        name: {key: dacenv.evaluate(name, **own).auc for key, own in SCORING.items()}
        for name in ("tuned-static-auc", "best-static")
    }
    tuned, first = static["tuned-static-auc"], {}
    for problem in SCORING:
        first[problem] = attempt(*arguments(problem, SEEDS[0]))
    rows = [
        {
            "problem": problem,
            "untrained": f"{np.mean(found.before):.3f}",
            "trained": auc_text(found.after),
            "`tuned-static-auc`": f"{tuned[problem].mean():.3f}",
            "above both": verdict(found, tuned[problem]),
        }
        for problem, found in first.items()
    ]
    means = {
        "untrained": [found.before for found in first.values()],
        "trained": [found.after for found in first.values()],
        **{f"`{name}`": own.values() for name, own in static.items()},
    }
    summary = {key: f"{np.mean(list(map(np.mean, own))):.4f}" for key, own in means.items()}
    verdicts = [row["above both"] for row in rows]
    summary["above both"] = (
        f"{len(rows) - verdicts.count('no')}, clearly {verdicts.count('clearly')}"
    )
    summary["median CPU s"] = f"{np.median([each.cpu_seconds for each in first.values()]):.0f}"
    seeds = []
    for problem in REPEATED:
        found = [attempt(*arguments(problem, seed)) for seed in SEEDS]
        seeds.append(
            {
                "problem": problem,
                "untrained": "; ".join(f"{np.mean(each.before):.3f}" for each in found),
                "trained": "; ".join(f"{np.mean(each.after):.3f}" for each in found),
                "above both": "; ".join(verdict(each, tuned[problem]) for each in found),
            }
        )
    sac = recipe_rows("sac-gasteer-f2", **SCORING["F2"])
    plain = attempt("SAC", ENV, {"problem": "F2"}, SAC_STEPS, SEEDS[0], SCORING["F2"])
    sac.insert(0, sac_row(f"SB3's defaults, {SAC_STEPS:,} steps", SEEDS[0], plain))
    page = tables.ROOT.parent / "docs" / "envs" / "GASteer.md"
    tables.fill(page, summary=[summary], seeds=seeds, problems=rows, sac=sac)


if __name__ == "__main__":
    main()
