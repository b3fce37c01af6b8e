"""Tiny recipes for the tests of training."""

import json
from pathlib import Path

AGENTS = Path(__file__).parents[1] / "agents"
SETTINGS = {"n": 20, "observations": ["best_fitness"], "reward": "evaluations"}
_LEARNER = {"steps": 4096, "n_envs": 32, "layers": [8], "validations": 4, "validation_runs": 20}
_REPLAY = _LEARNER | {"learning_starts": 256, "batch_size": 64, "train_freq": 4}
TINY = {
    "ppo": ("GARate", _LEARNER | {"n_steps": 8, "batch_size": 128}),
    "dqn": ("LeadingOnesRLS", _REPLAY),
    "sac": ("GARate", _REPLAY),
    "cma": ("GARate", {"evaluations": 200_000}),
}


def write_recipe(algorithm="ppo", top="", env=None, settings=SETTINGS, **options):
    """Writes `recipe.toml` into the working folder; `top` holds further top-level lines."""
    usual_env, usual = TINY[algorithm]
    lines = [f'algorithm = "{algorithm}"', f'env = "{env or usual_env}"', top]
    for name, table in {"settings": settings, algorithm: usual | options}.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    path = Path("recipe.toml")
    path.write_text("\n".join(lines) + "\n")
    return path


def logged(folder, tag):
    """The (evaluations, value) pairs of a tag, as TensorBoard itself reads them."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    events = EventAccumulator(str(Path(folder, "tensorboard")), {"tensors": 0}).Reload()
    in_order = sorted(events.Tensors(tag), key=lambda each: each.wall_time)
    return [(each.step, make_ndarray(each.tensor_proto).item()) for each in in_order]


def interrupt_at(share):
    """A `progress` function that acts like Ctrl-C once this share is done."""
    done = 0.0

    def progress(gain):
        nonlocal done
        if (done := done + gain) >= share:
            raise KeyboardInterrupt

    return progress
