"""Other generalists, on a fifth of the budget: `python -m baselines.generalist.trials`.

Name trials by their numbers to train only those. It resumes.
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

import gymnasium as gym

import dacenv
from baselines import tables
from baselines.generalist import kinds, outside
from dacenv.envs.steering import GASteer
from dacenv.families.ga.observations import FEEDBACK
from dacenv.tracks.track import find_track

FOLDER = Path("results", "generalist", "trials")
GROUPS = {
    "the clocks": ("evaluations", "since_restart", "stagnation", "best_stagnation", "restarts"),
    "how offspring fare": tuple(
        name for name in FEEDBACK if name.startswith(("sweep_", "mutation_", "crossover_"))
    ),
    "`diversity` and `standing`": ("diversity", "standing"),
    "the settings in force": GASteer.SHOWN[GASteer.SHOWN.index("mu") :],
}


def stacked(env: gym.Env) -> gym.Env:
    return gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 4))


def ppo(top: Any = (), observations: Any = None, **options: Any) -> dict[str, Any]:
    recipe = tomllib.loads((tables.RECIPES / "generalist.toml").read_text(encoding="utf-8"))
    recipe["ppo"] |= {"steps": 2_000_000, "validations": 4, "validation_runs": 1000} | options
    recipe["settings"] |= {"observations": observations} if observations else {}
    return recipe | {"seeds": [0]} | dict(top)


def search(top: Any = (), **options: Any) -> dict[str, Any]:
    options |= {"evaluations": 1.5e9, "generations": 200, "population": 24, "log_loss": False}
    recipe = {key: ppo()[key] for key in ("env", "track")} | dict(top)
    return recipe | {"algorithm": "cma", "cma": options | {"validations": 0}}


def after(number: int) -> dict[str, str]:
    return {"start_from": (FOLDER / str(number)).as_posix()}


DESIGNS = {
    "PPO as shipped, with two layers of 64": ppo(),
    "One layer of 16": ppo(layers=[16]),
    "Two layers of 128": ppo(layers=[128, 128]),
    "Fresh noise at each step, without `use_sde`": ppo(use_sde=False, log_std_init=-1.2),
    "Without `informed_critic`": ppo(informed_critic=False),
    "The same, with a memory of four steps": ppo(
        {"wrappers": "baselines.generalist.trials:stacked"}, informed_critic=False
    ),
    "Separable CMA-ES, one layer of 16": search(layers=[16], warm_start=0.15),
    "Separable CMA-ES, two layers of 64": search(layers=[64, 64], warm_start=0.15),
    "PPO, starting from 7": ppo(after(7), layers=[16]),
    "Separable CMA-ES, starting from 1": search(after(1)),
}
ABLATIONS = {
    f"All but {group}": ppo(observations=[each for each in GASteer.SHOWN if each not in names])
    for group, names in GROUPS.items()
} | {"Only `evaluations`": ppo(observations=["evaluations"])}
TRIALS = dict(enumerate((DESIGNS | ABLATIONS).items(), 1))


def trained(number: int) -> dacenv.agents.Agent:
    _, recipe = TRIALS[number]
    lines = [
        f"{key}{f'.{inner}' * bool(inner)} = {json.dumps(value)}"
        for key, own in recipe.items()
        for inner, value in (own.items() if isinstance(own, dict) else [("", own)])
    ]
    FOLDER.mkdir(parents=True, exist_ok=True)
    (path := FOLDER / f"{number}.toml").write_text("\n".join(lines), encoding="utf-8")
    return dacenv.train(path, path.with_suffix(""), workers=1)[0]


def row(number: int) -> dict[str, Any]:
    agent, (label, recipe) = trained(number), TRIALS[number]
    how = {"seed": tables.CHOOSING_SEED, "wrappers": recipe.get("wrappers")}
    at_home = dacenv.evaluate(agent, runs=3000, **how, **find_track("blind").divisions[0].training)
    return {
        "": number,
        "trial": label,
        "weights": f"{agent.policy.weights.size:,}",
        "CPU s": round(agent.training["cpu_seconds"]),
        "training side": f"{at_home.auc.mean():.4f}",
        "other kinds": f"{outside.mean_auc(agent, kinds.CHOOSING, 2560, **how).value:.4f}",
    }


def main() -> None:
    rows = [tables.remembered(FOLDER / f"{k}.json", lambda k=k: row(k)) for k in TRIALS]
    designs, ablations = rows[: len(DESIGNS)], [rows[0] | {"trial": "All"}, *rows[len(DESIGNS) :]]
    shown = {"trial": "trained on", "training side": "training side", "other kinds": "other kinds"}
    ablations = [{heading: each[key] for key, heading in shown.items()} for each in ablations]
    tables.fill(tables.CARDS / "generalist.md", designs=designs, observations=ablations)


if __name__ == "__main__":
    for number in map(int, sys.argv[1:]):
        print(tables.remembered(FOLDER / f"{number}.json", lambda k=number: row(k)))
    if not sys.argv[1:]:
        main()
