"""Trains and scores every rung: `python -m baselines.leaderboard.ladders [TRACK ...]`.

It resumes. It writes the ladders that `dacenv score` prints, and the tables of the README here.
"""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import dacenv
from baselines import tables
from baselines.leaderboard.ship import train
from baselines.untuned import ga
from baselines.untuned.learning import trained_agent
from dacenv.analysis.cells import Cell, split_cells
from dacenv.families.rivals import RIVALS
from dacenv.results.estimates import estimate_text
from dacenv.runtime.registry import task_type
from dacenv.studies.scoring import Score
from dacenv.tracks.track import FOLDER, FORMAT_VERSION, Division, Track, find_track

RESULTS = tables.RESULTS / "tracks"
STATIC_RULES = ("one-fifth", "self-adaptive", "(1+1)sweep", "(1+1)EA>0", "(1+1)fastGA", *RIVALS)


class Rung(NamedTuple):
    rung: str
    label: str
    controller: Any
    settings: dict[str, Any] = {}  # noqa: RUF012


def trained(rung: str, recipe: str) -> Rung:
    (path,) = tables.RECIPES.rglob(f"{recipe}.toml")
    agents = train(path)
    return Rung(rung, f"{recipe}.toml", dacenv.Method(agents, recipe))


def named(rung: str, name: str, **settings: Any) -> Rung:
    return Rung(rung, name, name, settings)


def default_ppo(env: str, division: Division, steps: int) -> Rung:
    learnt = "PPO", task_type(env).env_id(), division.training, steps
    agents = [trained_agent(*learnt, seed, {"runs": 1}) for seed in ga.SEEDS]
    return Rung(
        "default PPO", f"{steps:,} steps", dacenv.Method(agents, "default PPO"), {"env": env}
    )


def best_rule(division: Division) -> Rung:
    """The one of highest mean AUC on the training side."""
    results = dacenv.compare(
        *STATIC_RULES, **division.training, runs=600, seed=tables.CHOOSING_SEED
    )
    return named("rule", max(results, key=lambda each: each.auc.mean()).controller)


def exact(division: Division) -> Iterator[Rung]:
    env, is_rls = str(division.env), division.env == "LeadingOnesRLS"
    recipe = "exact-rls" if is_rls else "exact-oll"
    yield named("random", "random", env=env)
    yield trained("constant", f"{recipe}-constant")
    yield trained("schedule", f"{recipe}-schedule")
    yield named("rule", "optimal" if is_rls else "oll-xdac", env=env)
    yield default_ppo(env, division, ga.PPO_STEPS)
    yield trained("tuned PPO", f"{recipe}-ppo")
    yield named("agent", "agent", env=env)


def specialist(division: Division) -> Iterator[Rung]:
    yield named("random", "random", env="GASteer")
    yield trained("constant", "specialist-constant")
    yield trained("schedule", "specialist-schedule")
    yield best_rule(division)
    agents = [trained_agent(*ga.arguments(each, ga.SEEDS[0])) for each in ga.SCORING]
    yield Rung("default PPO", f"{ga.PPO_STEPS:,} steps", dacenv.Method(agents, "default PPO"))
    yield trained("tuned PPO", "specialist-ppo")
    yield trained("search", "specialists")
    yield named("agent", "agent", env="GASteer")
    yield named("GAControl agent", "agent")
    yield named("GASwitch agent", "agent", env="GASwitch")
    yield named("portfolio", "best-static")
    yield named("rival", "p3")


def blind(division: Division) -> Iterator[Rung]:
    yield named("random", "random", env="GASteer")
    yield trained("constant", "blind-constant")
    yield trained("schedule", "blind-schedule")
    yield best_rule(division)
    yield default_ppo("GASteer", division, ga.PPO_STEPS)
    yield trained("tuned PPO", "generalist")
    yield named("agent", "generalist")
    yield named("rival", "p3")


def tracking(division: Division) -> Iterator[Rung]:
    yield named("random", "random", env="DSMSteer")
    yield trained("constant", "tracking-constant")
    yield trained("schedule", "tracking-schedule")
    yield named("rule", "survival-rule", env="DSMSteer")
    yield default_ppo("DSMSteer", division, 200_000)
    yield trained("tuned PPO", "tracking-ppo")
    yield named("agent", "agent", env="DSMSteer")
    yield named("DSMRate agent", "agent")
    yield named("rival", "self-adaptive")


RUNGS = {each.__name__: each for each in (exact, specialist, blind, tracking)} | {"transfer": blind}


def scored(track: Track, rung: Rung) -> Score:
    name = " ".join([rung.rung, rung.label, *map(str, rung.settings.values())])
    folder = RESULTS / track.id / "-".join(re.findall(r"[\w+]+", name))
    return dacenv.score(rung.controller, track.id, out=folder, **rung.settings)


def cells_of(track: str, rung: Rung) -> list[Cell]:
    return split_cells(dacenv.load_results(scored(find_track(track), rung).results))


def publish(track: Track) -> None:
    rungs = []
    for division in track.divisions:
        for rung in RUNGS[track.name](division):
            found = scored(track, rung)
            rungs.append(
                {
                    "env": division.env,
                    "rung": rung.rung,
                    "controller": rung.label,
                    "training_seeds": found.training_seeds,
                    "figure": np.round(found.figure, 6).tolist(),
                }
            )
            print(track.id, *rungs[-1].values(), flush=True)
    text = json.dumps({"format_version": FORMAT_VERSION, "rungs": rungs}, indent=1)
    (FOLDER / "ladders" / f"{track.id}.json").write_text(text + "\n", encoding="utf-8")


def table(track: Track) -> list[dict[str, Any]]:
    heading, kind = ("mean AUC", "auc") if track.figure == "auc" else (track.figure, "ratio")
    return [
        ({"environment": division.env} if division.env else {})
        | {
            "rung": rung["rung"],
            "controller": rung["controller"],
            "training seeds": rung["training_seeds"] or "",
            heading: estimate_text(kind, rung["figure"]),
            "score": estimate_text("ratio", track.scaled(division, rung["figure"])),
        }
        for division in track.divisions
        for rung in track.ladder(division)
    ]


def main(names: list[str]) -> None:
    for track in map(find_track, names or RUNGS):
        publish(track)
        tables.fill(tables.ROOT / "leaderboard" / "README.md", **{track.name: table(track)})


if __name__ == "__main__":
    main(sys.argv[1:])
