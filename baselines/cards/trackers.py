"""The trackers' page: `python -m baselines.cards.trackers`."""

import dacenv
from baselines import tables
from baselines.cards.facts import PICTURE_SEED, facts
from baselines.leaderboard.ship import train
from baselines.tables import cell
from dacenv.agents import load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.analysis.choice_plots import choices
from dacenv.tracks.track import find_track

RUNS = {"DSM-tiny": 600, "DSM-small": 200, "DSM-medium": 20, "DSM-large": 20}


def main() -> None:
    agents = train(tables.RECIPES / "tracks" / "tracking-ppo.toml")
    numbers = (each.training["seed"] for each in agents)
    shipped = load_agent(FOLDER / "DSMSteer").training["seed"]
    seeds = {
        f"PPO, seed {k}" + " (shipped)" * (k == shipped): f"results/agents/tracking-ppo/seed-{k}"
        for k in numbers
    }
    names = seeds | {"`agent` on DSMRate": "agent", "`survival-rule` on DSMSteer": "survival-rule"}
    experiments = [
        {"problem": preset, "runs": runs, "controllers": name}
        | ({} if name == "agent" else {"env": "DSMSteer"})
        for preset, runs in RUNS.items()
        for name in names.values()
    ]
    (folder := tables.RESULTS / "cards").mkdir(parents=True, exist_ok=True)
    shared = {"seed": find_track("tracking").seed}
    study = tables.write_study(folder / "trackers.toml", "The presets.", shared, experiments)
    results = tables.by_problem(tables.run(study))
    tables.fill(
        tables.CARDS / "trackers.md",
        facts=facts("DSMSteer", "DSMRate"),
        aucs=[
            {"controller": label} | {p: cell(results[p][name], "auc") for p in RUNS}
            for label, name in names.items()
        ],
        tracks=[
            {"controller": label}
            | {p: f"{results[p][name].success.sum()} of {runs}" for p, runs in RUNS.items()}
            for label, name in names.items()
        ],
    )
    steps = dacenv.trace("agent", "DSM-tiny", env="DSMSteer", runs=3, seed=PICTURE_SEED)
    choices(steps).savefig(tables.CARDS / "trackers.png", dpi=60)


if __name__ == "__main__":
    main()
