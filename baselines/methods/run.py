"""Ways to train on one problem: `python -m baselines.methods.run`. It resumes."""

import statistics

import dacenv
from baselines import tables
from baselines.leaderboard.ship import train
from baselines.tables import cell

SEED = 13
METHODS = sorted((tables.RECIPES / "methods").glob("*.toml"))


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
    tables.fill(tables.ROOT / "methods" / "README.md", methods=methods())
