"""Train and ship the agents, then tune their static rivals: `python -m baselines.leaderboard.ship`.

It resumes where it was stopped.
"""

import sys
from collections import defaultdict
from pathlib import Path

import dacenv
from baselines import tables
from baselines.tables import PROBLEMS, RECIPES
from dacenv.agents import Agent, load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.baselines.chosen import store_choices
from dacenv.baselines.controller import Request
from dacenv.cli.output import progress_bar
from dacenv.envs.wrapping import Interface
from dacenv.evaluation.tuning import best_of
from dacenv.training.validation import merit, validate

# By recipe, the name under which its agents ship.
SHIPPED = {
    "cma-gacontrol": "GAControl-{problem}",
    "cma-gacontrol-f1": "GAControl-{problem}",
    "cma-gacontrol-f7": "GAControl-{problem}",
    "cma-generalist": "GAControl-generalist",
    "cma-gaswitch": "GASwitch-{problem}",
    "cma-leadingones": "LeadingOnesRLS",
    "cma-dsm": "DSMRate",
    "ppo-rls-spread20": "LeadingOnesRLS-n100-spread20",
    "generalist": "GASteer-generalist",
    "specialists": "GASteer-{problem}",
    "oll-agent": "OnePlusLambdaLambda",
    "tracks/exact-oll-ppo": "OnePlusLambdaLambda-grid",
    "tracks/tracking-ppo": "DSMSteer",
}
# Where one search can miss the best GA, tuned-static is the best of several: (seed, evaluations).
MORE_SEARCHES = {"F1": [(0, 44_472_521)], "F7": [(1, 2_503_421_872), (2, 2_503_421_872)]}


def train(recipe: Path) -> list[Agent]:
    with progress_bar(recipe.stem, 1) as advance:
        return dacenv.train(
            recipe, tables.RESULTS / "agents" / recipe.stem, workers=1, progress=advance
        )


def tuned(name: str, label: str, evaluations: int, **settings) -> str:
    """`dacenv.tune`, remembered under `label`."""
    path = tables.RESULTS / "tuned" / f"{name}-{label}-{evaluations}.json"
    return tables.remembered(
        path, lambda: dacenv.tune(name, evaluations=evaluations, workers=1, **settings)
    )


def validated(agent: Agent) -> tuple[float, ...]:
    """On its own training problems, with validation runs that all seeds share."""
    side = Interface(agent.prepare(Request()).task)
    runs = 5000 if len(side.task.problems) > 1 else 500
    scores, _ = validate(side, agent.policy, runs, tables.CHOOSING_SEED, None, "cpu")
    return merit(scores, agent.recipe["objective"])


def ship(step: str) -> None:
    if step in SHIPPED:
        rivals = defaultdict(list)
        for agent in train(RECIPES / f"{step}.toml"):
            rivals[SHIPPED[step].format(**agent.settings)].append(agent)
        for name, own in rivals.items():
            (max(own, key=validated) if own[1:] else own[0]).save(FOLDER / name, overwrite=True)
        return
    budget = None if step.endswith("auc") else tables.THESIS_BUDGET
    for problem in PROBLEMS:
        allowance = load_agent(FOLDER / f"GAControl-{problem}").training["evaluations"]
        settings = {"problem": problem, "budget": budget}
        found = [tuned(step, problem, allowance, **settings)]
        for seed, more in MORE_SEARCHES.get(problem, []) if step == "tuned-static" else []:
            found.append(tuned(step, f"{problem}-{seed}", more, seed=seed, **settings))
        if len(found) > 1:
            found = [best_of(dacenv.compare(*found, runs=300, seed=6, **settings)).controller]
        store_choices(step, {problem: found[0]})


if __name__ == "__main__":
    for step in sys.argv[1:] or [*SHIPPED, "tuned-static", "tuned-static-auc"]:
        ship(step)
