"""Records what a release does and stores: `python tests/release/record.py FOLDER`.

Run it once, with that release installed, and never again on its folder.
"""

import contextlib
import importlib
import json
import os
import shutil
import sys
import zlib
from pathlib import Path

import gymnasium as gym
import numpy as np

import dacenv

STRETCH = "DSM:n=64:l1=5:m=4:epsilon=0.5:k=6.0"
MIX = {"problem": ["F2", "F7", "F18", "F19", "F24"], "n": [20, 70], "instance": [1, 2, 52]}
ENVS = [
    *((name, {}) for name in ("GASwitch", "GARate", "GAControl", "LeadingOnesRLS")),
    *((name, {}) for name in ("DSMRate", "DSMSwitch")),
    ("GASwitch", MIX | {"budget": 3000, "interval": 30, "reward": "auc_gap"}),
    ("GASwitch", {"portfolio": ["one-fifth", "(4+3)-two-point-RLS-2:growth=explore"], "n": 30}),
    ("GASwitch", {"portfolio": ["self-adaptive"], "problem": "F1", "budget_set": "log"}),
    ("GARate", {"rates": [0.001, "1/n", "9/n"], "algorithm": "(5+2)-one-point-GA", "problem": 3}),
    ("GARate", {"problem": "F25", "step_on": "generation", "max_switches": 40, "budget": 2000}),
    ("GAControl", MIX | {"budget": 6000, "interval": "1n", "reward": "evaluations"}),
    ("GAControl", {"problem": ["F20", "F21", "F22", "F23"], "n": 49, "step_on": "interval"}),
    ("LeadingOnesRLS", {"n": 40, "strengths": [1, 3], "observations": ["mu", "best_fitness"]}),
    ("DSMRate", {"problem": STRETCH, "observations": ["clock", "budget_left", "length", "rate"]}),
    ("DSMRate", {"problem": STRETCH, "rates": [0.1, "2/n"], "elitist": True, "interval": 100}),
    ("DSMRate", {"problem": STRETCH, "selection": "tournament", "reward": "auc_gap"}),
    ("DSMSwitch", {"problem": [STRETCH, "DSM-tiny"], "stop_on_miss": True}),
]
CHOSEN = ("best-static", "tuned-static", "tuned-static-auc", "one-shot-ert", "one-shot-auc")
RULES = ("self-adaptive", "one-fifth", "random", "agent")
CONTROLLERS = [
    *((name, {"problem": "F8"}) for name in (*CHOSEN, *RULES, "generalist")),
    *((name, {"problem": "DSM-tiny"}) for name in (*RULES, "best-static", "oracle")),
    ("survival-rule", {"problem": STRETCH, "elitist": True}),
    ("optimal", {"n": 40}),
    ("agent", {"env": "GASwitch", "problem": "F19"}),
    ("agent", {"env": "LeadingOnesRLS", "n": 60}),
]

OWN_CODE = """
def ones(x):
    return x.sum()


def falling(observation):
    return 0.5 - 0.5 * max(observation[0], 0)
"""
STUDY = f"""
runs = 4

[[experiments]]
controllers = ["(1+1)EA>0", "agent", "random"]
problems = "F2"
n = 20
instances = [1, 52]

[[experiments]]
controllers = ["self-adaptive", "survival-rule"]
problems = "{STRETCH}"
stop_on_miss = true

[[experiments]]
controllers = ["own_code:falling", "(1+1)fastGA"]
problems = "own_code:ones"
env = "GARate"
n = 16
target = 16
budget_set = "log"
"""
_LEARNER = "steps = 2048\nn_envs = 16\nlayers = [4]\nvalidations = 4\nvalidation_runs = 10\n"
_REPLAY = _LEARNER + "learning_starts = 128\nbatch_size = 32\nbuffer_size = 512\ntrain_freq = 4\n"
RECIPES = {
    "ppo": ("ppo", "GARate", "n = 20", _LEARNER + "n_steps = 8\nbatch_size = 64"),
    "dqn": ("dqn", "LeadingOnesRLS", "n = 20", _REPLAY),
    "sac": ("sac", "GARate", "n = 20", _REPLAY),
    "cma-rate": ("cma", "GARate", "n = 20", "evaluations = 3e5"),
    "cma-control": ("cma", "GAControl", "n = 12", 'evaluations = 3e6\nstart = "(1+1)RLS-1"'),
    "cma-switch": ("cma", "GASwitch", "n = 12", "evaluations = 2e6"),
    "cma-dsm": (
        "cma",
        "DSMRate",
        f'problem = "{STRETCH}"',
        'evaluations = 3e6\nimitate = "oracle"',
    ),
}


def any_action(space, bits):
    """NumPy keeps its raw streams stable, which it does not promise of `space.sample`."""
    if isinstance(space, gym.spaces.Box):
        return (bits.random_raw(space.shape) / 2**63 - 1).astype(np.float32)
    counts = space.n if isinstance(space, gym.spaces.Discrete) else space.nvec
    return (bits.random_raw(space.shape) >> np.uint64(1)).astype(np.int64) % counts


def episodes(name, settings):
    """An environment's spaces, and four episodes under fixed seeds and actions."""
    env, runs = gym.make(f"dacenv/{name}-v0", **settings), []
    for seed in (0, None, 7, 2**70):
        bits = np.random.PCG64(len(runs))
        seen, spent, rewards, ended = [env.reset(seed=seed)[0]], [], [], False
        while not ended:
            observation, reward, ended, _, info = env.step(any_action(env.action_space, bits))
            seen.append(observation)
            spent.append(info["evaluations"])
            rewards.append(reward)
        weights = np.arange(1, len(seen) + 1)
        exact = {"info": info, "steps": zlib.crc32(np.array(spent).tobytes())}
        exact["hitting_times"] = zlib.crc32(env.hitting_times.tobytes())
        sums = [*(weights @ np.array(seen, float)), weights[1:] @ rewards]
        runs.append({"exact": exact, "sums": [float(f"{each:.9g}") for each in sums]})
    spaces = {"actions": repr(env.action_space), "observations": env.observation_names}
    spaces["bounds"] = [env.observation_space.low.tolist(), env.observation_space.high.tolist()]
    return {"spaces": spaces, "runs": runs}


def scores(name, settings):
    result = dacenv.evaluate(name, runs=3, **settings)
    figures = {key: getattr(result, key).tolist() for key in ("seeds", "evaluations", "auc")}
    return figures | {"env": result.env, "settings": result.settings}


def stop_at(share):
    done = 0.0

    def progress(gain):
        nonlocal done
        if (done := done + gain) >= share:
            raise KeyboardInterrupt

    return progress


def record():
    for file, measure, cases in (("envs", episodes, ENVS), ("scores", scores, CONTROLLERS)):
        lines = [json.dumps([*case, measure(*case)]) for case in cases]
        Path(f"{file}.jsonl").write_text("\n".join(lines) + "\n")
    Path("own_code.py").write_text(OWN_CODE.lstrip())
    Path("study.toml").write_text(STUDY.lstrip())
    dacenv.run_study("study.toml", "results")
    # A journal is saved every few seconds, which these searches do not last.
    search = importlib.import_module(dacenv.train.__module__).search
    sys.modules[f"{search.__module__}.journal"]._SAVE_EVERY_SECONDS = 0
    for name, (algorithm, env, settings, options) in RECIPES.items():
        objective = "auc" if "DSM" in env else "ert"
        Path(f"{name}.toml").write_text(
            f'algorithm = "{algorithm}"\nenv = "{env}"\nobjective = "{objective}"\n'
            f"[settings]\n{settings}\n[{algorithm}]\n{options}\n"
        )
        dacenv.train(f"{name}.toml", f"finished/{name}")
        with contextlib.suppress(KeyboardInterrupt):
            dacenv.train(f"{name}.toml", f"interrupted/{name}", progress=stop_at(0.6))
    for pattern in ("tensorboard", "__pycache__"):
        for folder in list(Path().rglob(pattern)):
            shutil.rmtree(folder)
    for lock in list(Path().rglob(".lock")):
        lock.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    record()
