"""Recorded data sets, as Minari itself reads and replays them."""

import runpy

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, TimeLimit
from recipes import AGENTS

import dacenv
from dacenv import InputError, limits
from dacenv.evaluation import recording
from dacenv.tracks.track import find_track

NAME = "dacenv/test-v0"
MIXED, TINY = {"problem": ["F1", "F2"], "n": [10, 16]}, {"problem": "DSM-tiny"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return tmp_path / "minari"


def described(data):
    return list(data.storage.get_episode_metadata(range(len(data))))


def assert_replays(data, env):
    assert data.total_steps == sum(map(len, data))
    for episode, about in zip(data, described(data), strict=True):
        first, _ = env.reset(seed=about["seed"])
        seen, *columns, infos = zip(*map(env.step, episode.actions), strict=True)
        assert np.array_equal(episode.observations, [np.ravel(each) for each in (first, *seen)])
        stored = episode.rewards, episode.terminations, episode.truncations
        assert all(map(np.array_equal, stored, columns))
        assert episode.terminations[-1] or episode.truncations[-1]
        assert about == infos[-1] | {"id": episode.id, "total_steps": len(episode)}
        assert episode.observations[-1] in data.observation_space
        assert episode.actions[-1] in data.action_space


@pytest.mark.parametrize(
    ("controller", "env", "settings"),
    [
        ("agent", "GASteer", MIXED),
        ("random", "GAControl", MIXED | {"reward": "evaluations"}),
        ("(1+10)fastGA", "GASwitch", MIXED),
        ("optimal", "OnePlusLambdaLambda", {"n": 12}),
        ("oracle", "DSMRate", TINY),
        ("p3", None, MIXED),
        (lambda seen: seen[0] / 2, "GARate", MIXED),
    ],
)
def test_every_episode_replays_in_the_recovered_env(controller, env, settings):
    runs = 3 if settings is TINY else 20  # More than one block.
    data = dacenv.record(controller, NAME, env=env, runs=runs, **settings)
    recovered = data.recover_environment()
    assert len(data) == runs
    assert env in (None, type(recovered.unwrapped.task).__name__)
    assert data.storage.metadata["observation_names"] == recovered.unwrapped.observation_names
    assert_replays(data, recovered)
    seeds = [about["seed"] for about in described(data)]
    result = dacenv.evaluate(controller, env=env, seeds=seeds, **settings)
    assert result.auc.tolist() == [about["auc"] for about in described(data)]
    assert (
        len({*seeds, *dacenv.evaluate(controller, env=env, runs=runs, **settings).seeds})
        == 2 * runs
    )


@pytest.mark.parametrize("controller", ["random", lambda seen: seen[0, 0] / 2])
def test_wrappers_are_recorded_from_outside(controller):
    wrappers = [lambda env: TimeLimit(FrameStackObservation(env, 2), 6)]
    data = dacenv.record(controller, NAME, env="GARate", wrappers=wrappers, runs=20, n=10)
    assert 0 < sum(episode.truncations[-1] for episode in data) < 20
    assert data.env_spec is None
    assert_replays(data, wrappers[0](gym.make("dacenv/GARate-v0", n=10)))


def test_a_model_is_recorded_in_its_own_env():
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", gym.make("dacenv/GARate-v0", n=10), seed=0)
    data = dacenv.record(model, NAME, runs=3)
    assert_replays(data, data.recover_environment())
    actions = model.predict(data[0].observations[:-1], deterministic=True)[0]
    np.testing.assert_allclose(data[0].actions, actions, atol=1e-6)


def test_the_size_of_blocks_changes_nothing_and_minari_can_combine_them(monkeypatch):
    whole = dacenv.record("random", "whole-v0", env="GARate", n=10, runs=20)
    monkeypatch.setattr(recording, "_BLOCK_BYTES", 1)
    single = dacenv.record("random", "a/b/single-v0", env="GARate", n=10, runs=20)
    assert described(whole) == described(single)
    assert list(minari.list_local_datasets()) == ["whole-v0", "a/b/single-v0"]
    both = minari.combine_datasets([whole, single], "both-v0")
    assert both.total_steps == 2 * whole.total_steps
    assert np.array_equal(both[39].observations, whole[19].observations)


def test_the_command_records_the_training_side_of_a_track(command):
    done = command("record", "random", NAME, "--env", "GAControl", "--track", "blind", "--runs", 5)
    assert done.stdout.startswith("5 episodes of")
    task, track = (
        minari.load_dataset(NAME).recover_environment().unwrapped.task,
        find_track("blind"),
    )
    assert len(task.problems) == len(track.divisions[0].training["problem"])
    assert set(task.observations) == set(task.SHOWN) & set(track.may_observe)
    assert "exists already" in command("record", "random", NAME).stderr


def test_a_refusal_or_failure_leaves_no_data_set(folder, monkeypatch):
    refusals = {
        "id is like": ("random", "no-version", {}),
        "unlike '../out-v0'": ("random", "../out-v0", {}),
        "no actions to record": (lambda fitness, n, seed: None, NAME, {}),
        "No actions of this GASteer": ("p3", NAME, {"env": "GASteer"}),
        "observes .*, which the blind track forbids": ("optimal", NAME, {"track": "blind"}),
        "track settles n": ("random", NAME, {"track": "blind", "n": 16}),
        "runs must be": ("random", NAME, {"runs": 0}),
        "lies outside": (lambda seen: 2.0, NAME, {"env": "GARate"}),
    }
    for message, (controller, name, keywords) in refusals.items():
        with pytest.raises(InputError, match=message):
            dacenv.record(controller, name, **keywords)
    monkeypatch.setattr(limits, "MAX_BATCH_BYTES", 10**6)
    with pytest.raises(InputError, match="too long"):
        dacenv.record("random", NAME, env="GARate", step_on="generation")
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_the_cloning_example_learns_its_teacher():
    clone = runpy.run_path(str(AGENTS / "examples" / "cloning.py"))["clone"]
    data = dacenv.record("generalist", NAME, problem=["F1", "F2", "F19"], n=25, runs=200)
    held_out = dacenv.record("generalist", "other-v0", n=25, runs=20, seed=1)
    seen = np.concatenate([each.observations[:-1] for each in held_out])
    taken = np.concatenate([each.actions for each in held_out])
    error = np.abs(clone(data, 500).predict(seen)[0] - taken).mean()
    assert error < np.abs(taken - np.median(taken, axis=0)).mean() / 3
