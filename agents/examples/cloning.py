"""Behaviour cloning: learn from a teacher's recorded runs, and score both on the blind track.

python agents/examples/cloning.py [TEACHER]
"""

import argparse
import os
import tempfile
from unittest import mock

import numpy as np
import torch
from stable_baselines3 import PPO

import dacenv

ENV, TRACK = "GASteer", "blind"


def clone(data, updates, seed=0):
    """SB3 lends its network, so that the clone can be exported. Only the data trains it."""
    episodes = list(data)
    seen = torch.from_numpy(np.concatenate([each.observations[:-1] for each in episodes]))
    taken = torch.from_numpy(np.concatenate([each.actions for each in episodes]))
    # Each episode weighs the same, as in the score, however many steps it has.
    lengths, rng = np.array([len(each) for each in episodes]), np.random.default_rng(seed)
    drawn = rng.integers(len(episodes), size=(updates, 256))
    batches = (lengths.cumsum() - lengths)[drawn] + rng.integers(lengths[drawn])

    model = PPO("MlpPolicy", data.recover_environment(), seed=seed, device="cpu")
    network = torch.nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=updates)
    for rows in batches:
        outputs, wanted = network(seen[rows]), taken[rows]
        # An output beyond a bound is clipped, so it matches a teacher who acts on that bound.
        errors = torch.where(outputs * wanted.trunc() > 1, 0, outputs - wanted)
        optimiser.zero_grad()
        errors.abs().mean().backward()
        optimiser.step()
        schedule.step()
    return dacenv.agents.export(model)


def main(teacher="generalist", runs=2000, updates=8000):
    torch.set_num_threads(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=folder),
    ):
        data = dacenv.record(teacher, "dacenv/teacher-v0", env=ENV, track=TRACK, runs=runs)
        print(f"Recorded {data.total_steps:,} steps in {data.total_episodes:,} episodes.")
        players = {"teacher": teacher, "clone": clone(data, updates)}
        scores = {
            role: dacenv.score(player, TRACK, env=ENV, out=f"{folder}/{role}")
            for role, player in players.items()
        }
    for role, found in scores.items():
        print("{}: score {:.3f} [{:.3f}, {:.3f}]".format(role, *found.score))
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher", nargs="?", default="generalist", help="A name or saved agent.")
    main(parser.parse_args().teacher)
