"""A card per shipped agent, in agents/cards: `python -m baselines.leaderboard.cards`."""

from pathlib import Path

import dacenv
from baselines import tables
from baselines.leaderboard.run import HERE, SWITCHING
from baselines.leaderboard.ship import SHIPPED
from baselines.tables import cell
from dacenv.agents import Agent, load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.analysis.choice_plots import choices

CARDS = tables.ROOT.parent / "agents" / "cards"
SEED = 14


def recipe_of(name: str, agent: Agent) -> str:
    problem = agent.settings["problem"]
    fitting = [key for key, pattern in SHIPPED.items() if pattern.format(problem=problem) == name]
    return next((key for key in fitting if key.endswith(str(problem).lower())), fitting[0])


def results_of(name: str, agent: Agent, stored: list[tables.Results]) -> list[dacenv.Result]:
    env, _, problem = name.partition("-")
    if env == "DSMRate":
        return [results["agent"] for results in stored[2].values()]
    if env == "LeadingOnesRLS":
        return [dacenv.evaluate(agent, runs=2000, seed=SEED)]
    if problem == "generalist":
        return [stored[1][each]["generalist"] for each in tables.PROBLEMS]
    return [
        results[problem]["agent" if env == "GAControl" else SWITCHING] for results in stored[:2]
    ]


def score(result: dacenv.Result) -> dict:
    return (
        {"problem": result.problems[0], "budget": f"{result.budgets[0]:,}", "runs": len(result)}
        | ({} if not result.measure.has_ert else {"ERT": cell(result, "ert")})
        | {"AUC": cell(result, "auc"), "success": cell(result, "success")}
    )


def write_card(folder: Path, stored: list[tables.Results]) -> None:
    name, agent = folder.name, load_agent(folder)
    recipe, cost = recipe_of(name, agent), agent.training
    shown = {"DSMRate": "DSM-tiny", "GAControl-generalist": "F2"}.get(name)
    steps = dacenv.trace(agent, shown, runs=3 if name == "DSMRate" else 20, seed=SEED)
    choices(steps).savefig(CARDS / f"{name}.png", dpi=60)
    facts = {
        "environment": f"`{agent.env}`",
        "sees": ", ".join(f"`{each}`" for each in agent.policy.inputs),
        "method": cost.get("method", cost["algorithm"].upper()),
        "recipe": f"[{recipe}](../recipes/{recipe}.toml), seed {cost['seed']}",
        "training cost": "{evaluations:,} evaluations, {cpu_seconds:.0f} CPU s".format(**cost),
    }
    (CARDS / f"{name}.md").write_text(
        f"# {name}\n\n{tables.markdown([facts])}\n"
        "Scores on seeds that trained and chose nothing, with 95% intervals:\n\n"
        f"{tables.markdown(list(map(score, results_of(name, agent, stored))))}\n"
        f"What it chooses on {steps['problem'][0]}, a dot per step:\n\n![Choices]({name}.png)\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    CARDS.mkdir(exist_ok=True)
    studies = HERE / "ert.toml", HERE / "auc.toml", tables.ROOT / "dsm" / "fresh.toml"
    stored = [tables.by_problem(tables.run(study)) for study in studies]
    for folder in sorted(FOLDER.iterdir()):
        write_card(folder, stored)
