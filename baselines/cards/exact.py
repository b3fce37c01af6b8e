"""Generalisation, regret and training methods: `python -m baselines.leaderboard.evidence`."""

import statistics
import sys
from pathlib import Path

import numpy as np
import polars as pl

import dacenv
from baselines import tables
from baselines.leaderboard.ship import RECIPES, train, tuned
from baselines.tables import cell, interval
from dacenv.agents import load_agent, shipped
from dacenv.analysis.statistics import aggregate
from dacenv.baselines import PORTFOLIO, expected_run_time

HERE = Path(__file__).parent
SEED = 13
METHODS = sorted((RECIPES / "methods").glob("*.toml"))


def generalist() -> list[dict]:
    training = {"problem": list(shipped.TRAINING_PROBLEMS), "n": list(shipped.TRAINING_SIZES)}
    best = max(
        PORTFOLIO, key=lambda ga: dacenv.evaluate(ga, runs=240, seed=1, **training).auc.mean()
    )
    allowance = load_agent(shipped.FOLDER / shipped.GENERALIST).training["evaluations"]
    rivals = {
        "generalist": "the agent",
        best.name: "the best of the 80 on the training set",
        tuned("tuned-static-auc", "generalist", allowance, **training): "tuned on the training set",
    }
    sides = {
        "training": (shipped.TRAINING_PROBLEMS, shipped.TRAINING_SIZES),
        "held-out": (shipped.TEST_PROBLEMS, shipped.TEST_SIZES),
    }
    experiments = [{"problems": problems, "n": sizes} for problems, sizes in sides.values()]
    shared = {"controllers": list(rivals), "runs": 100, "seed": SEED, "log_improvements": False}
    rows = tables.run(
        tables.write_study(
            HERE / "generalist.toml", "One controller for all problems.", shared, experiments
        )
    )
    return [
        {
            "problems": side,
            "controller": f"`{row['controller']}`, {rivals[row['controller']]}",
            "mean AUC": interval(row, "auc", "auc"),
            "median ERT ratio": interval(row, "median_ratio"),
            "cases never solved": f"{row['unsolved']} of {row['cases']}",
        }
        for side, (problems, _) in sides.items()
        for row in aggregate(rows.filter(pl.col("problem").is_in(problems)), best.name).to_dicts()
    ]


def strengths_chosen(agent: dacenv.agents.Agent, n: int) -> np.ndarray:
    """How many bits an agent that sees only fitness flips at each fitness."""
    steps = dacenv.trace(agent, "F2", n=n, runs=40).with_columns(
        before=pl.col("best_fitness").shift().over("run")
    )
    chosen = steps.drop_nulls("before").select("before", "mean_flips").unique().sort("before")
    assert len(chosen) == n, "each fitness was met, and met with one strength"
    return chosen["mean_flips"].to_numpy().astype(int)


def regret() -> list[dict]:
    cases = [("LeadingOnesRLS", n, False) for n in (50, 100, 200, 500)] + [
        ("LeadingOnesRLS-n100-spread20", 100, True)
    ]
    rows = []
    for name, n, restricted in cases:
        agent = load_agent(shipped.FOLDER / name)
        own = expected_run_time(n, policy=strengths_chosen(agent, n))
        best = expected_run_time(n, agent.settings["strengths"] if restricted else None)
        rows.append(
            {
                "agent": f"[{name}](../../agents/cards/{name}.md)",
                "n": n,
                "exact run time": f"{own:,.1f}",
                "optimum": f"{best:,.1f}, {'over its strengths' if restricted else 'unrestricted'}",
                "regret": f"{own / best - 1:.2%}",
            }
        )
    return rows


def methods() -> list[dict]:
    rows = []
    for recipe in METHODS:
        agents = train(recipe)
        for problem in dict.fromkeys(agent.settings["problem"] for agent in agents):
            own = [agent for agent in agents if agent.settings["problem"] == problem]
            settings = {
                "problem": problem,
                "budget": tables.THESIS_BUDGET,
                "runs": 1000,
                "seed": SEED,
            }
            erts = sorted(dacenv.evaluate(agent, **settings).ert for agent in own)
            rows.append(
                {
                    "problem": problem,
                    "recipe": f"[{recipe.stem}](../../agents/recipes/methods/{recipe.name})",
                    "CPU s": round(statistics.mean(agent.training["cpu_seconds"] for agent in own)),
                    "ERT of each training seed": "; ".join(f"{ert:,.0f}" for ert in erts),
                    "`tuned-static`": cell(dacenv.evaluate("tuned-static", **settings), "ert"),
                }
            )
    return sorted(rows, key=lambda row: int(row["problem"][1:]))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("generalist", "regret", "methods"):
        tables.fill(HERE / "README.md", **{name: globals()[name]()})
