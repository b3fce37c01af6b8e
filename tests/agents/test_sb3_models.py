"""Stable-Baselines3's own tools on the adapter, and the export of its models."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

import dacenv
from dacenv.agents import export, make_vec_env

SCORE_WITHOUT_TORCH = """
import sys
import dacenv
print(dacenv.evaluate("saved", runs=30).evaluations.tolist())
assert "torch" not in sys.modules
"""
RELU, LINEAR = {"activation_fn": torch.nn.ReLU}, {"net_arch": []}


def scrambled(kind, env, normalised=True, policy="MlpPolicy", network=None, **options):
    """A model with large random weights, so that its actions vary with what it sees."""
    envs = make_vec_env(env, 8, 0, **({} if "DSM" in env else {"n": 16}))
    if normalised:
        envs = VecNormalize(envs, clip_obs=1.5)
        envs.reset()
        for _ in range(20):
            envs.step(np.array([envs.action_space.sample() for _ in range(8)]))
    if kind in (DQN, SAC):
        options["buffer_size"] = 8
    model = kind(
        policy, envs, seed=0, policy_kwargs={"net_arch": [9, 7]} | (network or {}), **options
    )
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return model


def play(model, env, seed):
    """One run in a single env, as SB3's documentation has it."""
    normaliser, state, done = model.get_vec_normalize_env(), None, False
    seen, _ = env.reset(seed=int(seed))
    while not done:
        action, state = model.predict(normaliser.normalize_obs(seen), state, deterministic=True)
        seen, _, done, _, info = env.step(action)
    return info["evaluations"], info["auc"]


@pytest.mark.parametrize(
    ("kind", "env", "how"),
    [
        (PPO, "GARate", {}),
        (PPO, "GARate", {"normalised": False, "network": LINEAR}),
        (PPO, "GARate", {"use_sde": True, "network": {"squash_output": True}}),
        (PPO, "GAControl", {"network": RELU}),
        (PPO, "DSMSwitch", {}),
        (A2C, "GASwitch", {}),
        (DQN, "GASwitch", {}),
        (DQN, "LeadingOnesRLS", {"network": {"activation_fn": torch.nn.Tanh}}),
        (SAC, "GARate", {}),
        (SAC, "DSMRate", {"normalised": False}),
    ],
)
def test_an_exported_policy_takes_the_models_actions(kind, env, how):
    model = scrambled(kind, env, **how)
    steps = dacenv.trace(export(model), runs=2 if "DSM" in env else 30)
    seen = steps.select("^obs_.*$").to_numpy()
    if normaliser := model.get_vec_normalize_env():
        seen = normaliser.normalize_obs(seen)
    wanted, _ = model.predict(seen, deterministic=True)
    assert len(np.unique(wanted, axis=0)) > 1
    np.testing.assert_allclose(steps["action"].to_numpy(), wanted.squeeze(), atol=1e-5)


def test_a_saved_export_scores_the_same_without_torch(python, tmp_path):
    model = scrambled(PPO, "GASwitch")
    export(model).save(tmp_path / "saved")
    done = python("-c", SCORE_WITHOUT_TORCH)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(dacenv.evaluate(model, runs=30).evaluations.tolist())


def test_a_model_without_its_env_is_told_where_it_was_trained(tmp_path):
    model = scrambled(PPO, "GARate")
    model.save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model")
    with pytest.raises(dacenv.InputError, match="Say where"):
        export(loaded)
    with pytest.raises(dacenv.InputError, match="Discrete"):
        export(loaded, "GASwitch")
    agent, wanted = export(loaded, "GARate", normaliser=model.env, n=16), export(model)
    assert (agent.settings, agent.policy.mean) == (wanted.settings, wanted.policy.mean)


def test_a_single_gymnasium_env_serves_unless_a_wrapper_changes_what_is_seen():
    env = gym.make("dacenv/GARate-v0", problem="F1", n=16)
    assert export(PPO("MlpPolicy", env)).settings["problem"] == "F1"
    with pytest.raises(dacenv.InputError, match="wrappers of its training"):
        export(PPO("MlpPolicy", gym.wrappers.NormalizeObservation(env)))


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


@pytest.mark.parametrize(
    ("kind", "how", "message"),
    [
        (PPO, {"network": {"activation_fn": torch.nn.GELU}}, "GELU"),
        (PPO, {"network": {"features_extractor_class": Doubling}}, "Doubling"),
        (SAC, {"use_sde": True}, "Hardtanh"),
        (RecurrentPPO, {"policy": "MlpLstmPolicy"}, "RecurrentActorCriticPolicy"),
    ],
)
def test_other_networks_are_refused(kind, how, message):
    with pytest.raises(dacenv.InputError, match=message):
        export(scrambled(kind, "GARate", **how))


@pytest.mark.parametrize(
    ("kind", "how"),
    [(PPO, {}), (RecurrentPPO, {"policy": "MlpLstmPolicy", "network": {"lstm_hidden_size": 8}})],
)
def test_evaluate_runs_normalised_and_recurrent_models_as_a_plain_loop_does(kind, how):
    model = scrambled(kind, "GASwitch", n_steps=8, batch_size=64, n_epochs=1, **how).learn(128)
    result, env = dacenv.evaluate(model, runs=8), gym.make("dacenv/GASwitch-v0", n=16)
    assert len(set(result.auc)) > 1
    assert [play(model, env, seed) for seed in result.seeds] == list(
        zip(result.evaluations, result.auc, strict=True)
    )


def test_evaluate_policy_reports_the_auc_behind_vec_normalize():
    model = scrambled(PPO, "GASwitch")
    model.env.training = False
    seeds = model.env.seed(3)
    returns, _ = evaluate_policy(model, model.env, 8, return_episode_rewards=True)
    assert sorted(returns) == pytest.approx(sorted(dacenv.evaluate(model, seeds=seeds).auc))


def test_eval_callback_records_returns_and_successes(tmp_path):
    model = scrambled(PPO, "GARate", n_steps=8, batch_size=64, n_epochs=1)
    held_out = VecNormalize(make_vec_env("GARate", 4, 1, n=16), training=False)
    model.learn(128, EvalCallback(held_out, n_eval_episodes=4, eval_freq=8, log_path=tmp_path))
    with np.load(tmp_path / "evaluations.npz") as log:
        assert log["results"].shape == log["successes"].shape == (2, 4)
        assert np.all((log["results"] > 0) & (log["results"] < 1))
    assert np.array_equal(held_out.obs_rms.mean != 0, model.env.obs_rms.mean != 0)


def test_without_step_infos_only_the_ends_of_episodes_are_described():
    full, lean = (make_vec_env("GARate", 8, 0, n=8, step_infos=each) for each in (True, False))
    assert np.array_equal(full.reset(), lean.reset())
    ends = 0
    for actions in np.zeros((30, 8, 1), np.float32):
        (*wanted, infos), (*got, lean_infos) = full.step(actions), lean.step(actions)
        np.testing.assert_equal(got, wanted)
        for done, info, lean_info in zip(got[2], infos, lean_infos, strict=True):
            assert lean_info.keys() == (info.keys() if done else set())
            ends += done
    assert ends > 8
