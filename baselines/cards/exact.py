"""The page of the agents with exact run times: `python -m baselines.cards.exact`."""

from typing import Any

import numpy as np

import dacenv
from baselines import tables
from baselines.cards.facts import facts
from baselines.leaderboard.ship import train
from baselines.leaderboard.tracks import grid
from baselines.oll.run import xdac
from dacenv.agents import Agent, load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.baselines import expected_run_time, oll_exact
from dacenv.baselines.optimal import oll_parameters
from dacenv.results.estimates import Estimate, estimate_text
from dacenv.tracks.track import find_track

SIZES = (100, 200, 500, 1000, 2000)
PUBLISHED_DDQN = (4.32, 4.48, 4.81, 5.40, 5.16)


def choices(agent: Agent, n: int) -> tuple[Any, np.ndarray]:
    """The task, and the action at each fitness of an agent that sees nothing else."""
    player = dacenv.Player(agent, n=n)
    task = player.env.task
    progress = [task.progress_at(fitness) for fitness in range(n)]
    seen = {
        "best_fitness": progress,
        "current_fitness": progress,
        "rarity": np.log10(n / (n - np.arange(n))) / 5,
    }
    return task, agent.predict(np.column_stack([seen[name] for name in agent.policy.inputs]))[0]


def parameters(agent: Agent, n: int) -> list[tuple[float, ...]]:
    task, actions = choices(agent, n)
    rows = [task.values_of(action, n) for action in actions]
    for row in rows:
        if "power" in row:
            row["lam_c"] = round(min(row["lam_m"] ** row["power"], 512))
    return [oll_parameters(n, **row) for row in rows]


def times(agent: Agent) -> np.ndarray:
    return np.array([oll_exact.expected_run_time(n, parameters(agent, n)) / n for n in SIZES])


def row(label: str, texts: Any, seconds: Any = "") -> dict[str, Any]:
    columns = {f"n = {n:,}": text for n, text in zip(SIZES, texts, strict=True)}
    return {"policy": label} | columns | {"CPU s": seconds}


def seeds(recipe: str, name: str, reference: np.ndarray | None = None) -> list[dict[str, Any]]:
    rows, shipped = [], load_agent(FOLDER / name).policy.digest()
    for agent in train(tables.RECIPES / f"{recipe}.toml"):
        label = f"PPO, seed {agent.training['seed']}"
        label += " (shipped)" * (agent.policy.digest() == shipped)
        texts = [f"{each:.3f}" for each in times(agent)]
        if reference is not None:
            gaps = times(agent) / reference - 1
            texts = [f"{text}, {gap:+.1%}" for text, gap in zip(texts, gaps, strict=True)]
        rows.append(row(label, texts, round(agent.training["cpu_seconds"])))
    return rows


def record() -> list[dict[str, Any]]:
    best = [oll_exact.expected_run_time(n, [xdac(n, f) for f in range(n)]) / n for n in SIZES]
    how = {"env": "OnePlusLambdaLambda", "published": True, "seed": find_track("exact").seed}
    runs = (dacenv.evaluate("agent", n=n, runs=5000, **how).estimates()["ert"] for n in SIZES)
    sampled = (Estimate(*np.divide(each, n)) for each, n in zip(runs, SIZES, strict=True))
    return [
        row("X-DAC", (f"{each:.3f}" for each in best)),
        *seeds("oll-agent", "OnePlusLambdaLambda", np.array(best)),
        row("The shipped one, in 5,000 runs", (estimate_text("ratio", each) for each in sampled)),
    ]


def learned(n: int = 1000) -> list[dict[str, Any]]:
    """The shipped policy, with a row for each stretch of levels that share an action."""
    actions, rows = parameters(load_agent(FOLDER / "OnePlusLambdaLambda"), n), []
    firsts = [f for f in range(n // 2, n) if f == n // 2 or actions[f] != actions[f - 1]]
    for first, stop in zip(firsts, [*firsts[1:], n], strict=True):
        lam_m, p, lam_c, c = actions[first]
        rows.append(
            {
                "zeros left": "–".join(map(str, dict.fromkeys((n - first, n - stop + 1)))),
                "λm": int(lam_m),
                "n·p": f"{n * p:.3g}",
                "λc": int(lam_c),
                "c·λc": f"{c * lam_c:.3g}",
            }
        )
    return rows


def on_the_grid() -> list[dict[str, Any]]:
    return [
        row(
            "The published DDQN", (f"{each:.2f}" for each in PUBLISHED_DDQN), "780–1,620 for each n"
        ),
        *seeds("tracks/exact-oll-ppo", "OnePlusLambdaLambda-grid"),
        row("`optimal`", (f"{oll_exact.optimal_actions(n, grid(n))[1] / n:.3f}" for n in SIZES)),
    ]


def regret() -> list[dict[str, Any]]:
    cases = [("LeadingOnesRLS", n, False) for n in (50, 100, 200, 500)]
    rows = []
    for name, n, restricted in [*cases, ("LeadingOnesRLS-n100-spread20", 100, True)]:
        task, actions = choices(load_agent(FOLDER / name), n)
        own = expected_run_time(n, policy=np.array(task.strengths)[actions])
        best = expected_run_time(n, task.strengths if restricted else None)
        rows.append(
            {
                "agent": f"`{name}`",
                "n": n,
                "exact run time": f"{own:,.1f}",
                "optimum": f"{best:,.1f}, {'over its strengths' if restricted else 'unrestricted'}",
                "regret": f"{own / best - 1:.2%}",
            }
        )
    return rows


if __name__ == "__main__":
    names = "OnePlusLambdaLambda", "OnePlusLambdaLambda-grid", "LeadingOnesRLS"
    tables.fill(
        tables.CARDS / "exact.md",
        facts=facts(*names, "LeadingOnesRLS-n100-spread20"),
        record=record(),
        learned=learned(),
        grid=on_the_grid(),
        regret=regret(),
    )
