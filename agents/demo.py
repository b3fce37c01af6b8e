"""Train PPO to set the mutation rate on LeadingOnes, and compare it with the usual controllers."""

import shutil
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import dacenv
from dacenv.analysis import drawing, plots
from dacenv.cli.output import print_results, progress_bar

RECIPE = Path(__file__).parent / "recipes" / "ppo-garate-f2.toml"
OUT = Path("results", "demo")
RUNS = 2000


def train(recipe, out):
    shutil.rmtree(out, ignore_errors=True)  # Otherwise the last demo's agent would serve again.
    print("Training PPO on GARate, LeadingOnes; this takes under a minute.", flush=True)
    with progress_bar("Training", 1) as progress:
        (agent,) = dacenv.train(recipe, out, progress=progress)
    cost = agent.training
    print(
        f"Saved {agent.name} after {cost['steps']:,} steps, {cost['evaluations']:,} fitness "
        f"evaluations and {cost['cpu_seconds']:.0f} CPU seconds.\n"
    )
    agent.name = "PPO agent"
    return agent


def compare(agent, runs):
    """Evaluation seeds are hashed apart from those of training and of validation."""
    case = {"problem": "F2", "n": agent.settings["n"], "runs": runs}
    results = dacenv.compare(agent, "(1+1)EA>0", "(1+1)fastGA", "(1+1)RLS-1", **case)
    return [*results, dacenv.evaluate("random", env="GARate", **case)]


def plot_rates(agent, ax):
    n = agent.settings["n"]
    rates = (
        dacenv.trace(agent, runs=200)
        .with_columns(fitness=pl.col("best_fitness").shift().over("run"))  # When it was chosen.
        .drop_nulls("fitness")
        .group_by("fitness")
        .agg(pl.col("rate").mean())
        .sort("fitness")
    )
    ax = drawing.own_axes(ax)
    ax.plot(rates["fitness"], rates["rate"], label="PPO agent", **drawing.style(0))
    ax.plot([0, n], [1 / n, 1 / n], label="(1+1)EA>0", **drawing.style(1))
    drawing.log_scale(ax, "y")
    ax.set(xlabel="fitness", ylabel="mutation rate", title="The learned rate")
    ax.legend(frameon=False)


def main(recipe=RECIPE, out=OUT, runs=RUNS):
    agent = train(recipe, out / "training")
    results = compare(agent, runs)
    print_results(results)
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.ecdf(dacenv.to_frame(results), left).set(title=f"ECDF over {runs:,} fresh runs")
    left.set_xlim(left=agent.settings["n"] / 10)  # Hardly a target is hit earlier.
    plot_rates(agent, right)
    figure.savefig(out / "demo.png", dpi=130)
    print(f"Plot: {out / 'demo.png'}")


if __name__ == "__main__":
    main()
