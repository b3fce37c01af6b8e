"""A Stable-Baselines3 model is scored as a plain loop in its own env scores it, or refused."""

import functools
import pickle
import sys
import threading
import types

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium import wrappers as gw
from own_algorithms import CommaEA
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common import vec_env as sb3
from stable_baselines3.common.monitor import Monitor

import dacenv
from dacenv import InputError
from dacenv.agents import export, make_vec_env
from dacenv.envs.single import DACEnv
from dacenv.evaluation.evaluation import Evaluation

torch.set_num_threads(1)
TASK, SEEDS = {"problem": "F1", "n": 12}, [0, 1, 2, 3]
RATES = {"rates": [0.03, 0.08, 0.15, 0.3]}


def made(*wrappers, **settings):
    env = gym.make("dacenv/GARate-v0", **TASK | settings)
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, env)


def vector(*wrappers, **settings):
    return sb3.DummyVecEnv([lambda: made(*wrappers, **settings)])


def trained(env, kind=PPO, policy="MlpPolicy", **options):
    """A few steps give it statistics, and large weights make its actions vary."""
    if kind in (DQN, SAC):
        options |= {"buffer_size": 64, "learning_starts": 60, "batch_size": 4}
    else:
        options |= {"n_steps": 32, "batch_size": 32, "n_epochs": 1}
    model = kind(policy, env, seed=0, policy_kwargs={"net_arch": [8]}, **options).learn(64)
    torch.manual_seed(0)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return model


def by_hand(model, envs=None):
    """The loop of SB3's documentation, on a vector of one env."""
    envs, found = envs or model.env, []
    layer = envs
    while isinstance(layer, sb3.VecEnvWrapper):
        layer.training, layer = False, layer.venv
    for seed in SEEDS:
        envs.seed(seed)
        seen, state, done, more = envs.reset(), None, [False], {}
        while not done[0]:
            if isinstance(model, MaskablePPO):
                more["action_masks"] = np.stack(envs.env_method("action_masks"))
            action, state = model.predict(seen, state, deterministic=True, **more)
            seen, _, done, infos = envs.step(action)
        found.append((infos[0]["evaluations"], infos[0]["auc"]))
    return found


def figures(result):
    return list(zip(result.evaluations, result.auc, strict=True))


def scored(controller, **how):
    return figures(dacenv.evaluate(controller, seeds=SEEDS, **how))


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, **how):
        model.save(tmp_path / "model")
        return type(model).load(tmp_path / "model", **how)

    return reload


def flipped(env):
    return gw.TransformObservation(env, lambda seen: -3 * seen, env.observation_space)


def mirrored(env):
    return gw.TransformAction(env, lambda action: -action, env.action_space)


def rescaled(env):
    return gw.RescaleAction(env, np.float32(-3), np.float32(1))


def as_dict(env):
    space = spaces.Dict({"all": env.observation_space, "first": spaces.Box(-9, 9, (1,))})
    return gw.TransformObservation(env, lambda seen: {"all": seen, "first": -seen[:1]}, space)


def peeking(env):
    core = env.unwrapped
    return gw.TransformObservation(
        env, lambda seen: seen + np.float32(core.fitness.sum() % 3), env.observation_space
    )


def masked(env):
    return ActionMasker(env, lambda env: np.arange(4) % 2 == env.unwrapped.fitness.sum() % 2)


def upper_halves(env):
    return ActionMasker(
        env, lambda env: np.concatenate([np.arange(k) >= k // 2 for k in env.action_space.nvec])
    )


def doubled_reward(env):
    return gw.TransformReward(env, lambda reward: 2 * reward)


class ShowsReward(gw.TimeAwareObservation):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return np.append(seen[:-1], np.float32(reward)), reward, *rest


class Bonus(gym.Wrapper):
    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        return seen, reward + 1, *rest


class BySize(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.factor = np.float32(env.unwrapped.task.sizes[0] - 14)

    def observation(self, seen):
        return seen * self.factor


class VecBonus(sb3.VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        seen, rewards, *rest = self.venv.step_wait()
        return seen, rewards + 1, *rest


class VecMirror(VecBonus):
    def step_async(self, actions):
        self.venv.step_async(-actions)


def stack(envs):
    return sb3.VecFrameStack(envs, 3)


MODELS = {
    "observations": lambda: trained(made(flipped)),
    "actions": lambda: trained(
        made(gw.ClipAction, lambda env: gw.TransformAction(env, np.sinh, spaces.Box(-3, 1, (1,))))
    ),
    "rescaled actions": lambda: trained(made(rescaled)),
    "a closure": lambda: trained(made(Monitor, peeking, Monitor)),
    "frames": lambda: trained(made(lambda env: gw.FrameStackObservation(env, 2))),
    "sticky actions": lambda: trained(made(lambda env: gw.StickyAction(env, 0.5))),
    "shown rewards": lambda: trained(
        made(lambda env: ShowsReward(gw.TimeLimit(doubled_reward(env), 999)), reward="evaluations")
    ),
    "statistics under a stack": lambda: trained(stack(sb3.VecNormalize(vector(flipped)))),
    "statistics over a stack": lambda: trained(sb3.VecNormalize(stack(vector()))),
    "statistics twice": lambda: trained(sb3.VecNormalize(sb3.VecNormalize(vector()))),
    "a dict": lambda: trained(
        stack(sb3.VecNormalize(vector(as_dict), norm_obs_keys=["all"])), PPO, "MultiInputPolicy"
    ),
    "part of a dict": lambda: trained(sb3.VecExtractDictObs(vector(as_dict), "first")),
    "recurrent": lambda: trained(stack(vector(flipped)), RecurrentPPO, "MlpLstmPolicy"),
    "masks": lambda: trained(sb3.VecNormalize(vector(masked, **RATES)), MaskablePPO),
    "masks of several choices": lambda: trained(
        upper_halves(gym.make("dacenv/GAControl-v0", **TASK)), MaskablePPO
    ),
    "DQN": lambda: trained(made(flipped, **RATES), DQN),
    "SAC": lambda: trained(made(mirrored), SAC, use_sde=True),
    "an own algorithm": lambda: trained(flipped(DACEnv(CommaEA, **TASK))),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_scored_in_the_env_that_it_holds(name):
    model = MODELS[name]()
    got, sent = scored(model), pickle.loads(cloudpickle.dumps(Evaluation.of(model)))
    assert figures(sent.run(np.array(SEEDS))) == got == by_hand(model)


def test_normalize_observation_stands_still_while_scoring_and_goes_on_in_training():
    model = trained(env := made(gw.NormalizeObservation))
    count, got = env.obs_rms.count, scored(model)
    assert (env.obs_rms.count, env.update_running_mean) == (count, True)
    env.update_running_mean = False
    assert got == by_hand(model)


def test_what_only_watches_or_rewards_changes_nothing(tmp_path):
    limit, log = functools.partial(gw.TimeLimit, max_episode_steps=2), str(tmp_path / "log")
    envs = vector(limit, lambda env: Monitor(env, log), Bonus, gw.NormalizeReward, doubled_reward)
    model = trained(VecBonus(sb3.VecCheckNan(sb3.VecNormalize(envs, norm_obs=False))))
    assert scored(model) == scored(export(model)) == by_hand(model, vector())
    assert scored(model, n=16) == by_hand(model, vector(n=16))
    envs.close()


def test_workers_hand_over_their_settings_and_wrappers():
    def make():
        env = gym.make("dacenv:dacenv/GARate-v0", problem="F1", n=12)
        return gw.TransformObservation(env, lambda seen: -3 * seen, env.observation_space)

    envs = sb3.SubprocVecEnv([make])
    try:
        model = trained(envs)
        assert scored(model) == (wanted := by_hand(model))
    finally:
        envs.close()
    with pytest.raises(InputError, match="Say where"):
        scored(model)
    assert scored(model, env="GARate", wrappers=[flipped], **TASK) == wanted


def test_envs_that_differ_leave_the_choice_to_the_user():
    model = trained(sb3.DummyVecEnv([made, lambda: made(n=16)]))
    for run in (scored, export):
        with pytest.raises(InputError, match="Say which"):
            run(model)
    assert scored(model, n=16) == by_hand(model, vector(n=16))
    for others in ([made, lambda: made(mirrored)], [lambda: made(gw.NormalizeObservation)] * 2):
        with pytest.raises(InputError, match="differ in their wrappers"):
            scored(trained(sb3.DummyVecEnv(others)))


@pytest.mark.parametrize("native", [False, True])
def test_wrappers_may_be_given_again_and_apply_once(native, reloaded):
    both = [flipped, mirrored]
    model = trained(make_vec_env("GARate", wrappers=both, **TASK) if native else made(*both))
    wanted, how = by_hand(model, vector(*both)), {"env": "GARate", "wrappers": both, **TASK}
    for each in (model, reloaded(model)):
        assert scored(each, **how) == scored(export(each, **how), wrappers=both) == wanted
    for run in (scored, export):
        with pytest.raises(InputError, match="act otherwise"):
            run(model, wrappers=[flipped])
        with pytest.raises(InputError, match="wrappers of its training"):
            run(reloaded(model), env="GARate", **TASK)
    if native:
        assert scored(export(model), wrappers=both) == wanted
    else:
        with pytest.raises(InputError, match="wrappers of its training"):
            export(model)


def test_a_wrapper_that_knows_its_problem_is_made_anew_for_another():
    model = trained(made(BySize))
    with pytest.raises(InputError, match="made anew"):
        scored(model, n=16)
    assert scored(model, n=16, wrappers=[BySize]) == by_hand(model, vector(BySize, n=16))
    model = trained(make_vec_env("GARate", wrappers=[BySize], **TASK))
    assert scored(model, n=16) == by_hand(model, vector(BySize, n=16))


def test_compare_and_trace_give_each_model_its_own_env():
    models = [trained(made(flipped)), trained(stack(vector(mirrored))), trained(made())]
    for model, result in zip(models, dacenv.compare(*models, runs=4), strict=True):
        assert figures(result) == figures(dacenv.evaluate(model, runs=4))
        ends = dacenv.trace(model, seeds=SEEDS).group_by("run", maintain_order=True).last()
        assert ends.select("evaluations", "auc").rows() == by_hand(model)


def test_what_cannot_be_carried_over_is_refused():
    def locked(env):
        env = flipped(env)
        env.lock = threading.Lock()
        return env

    class Noisy(PPO):
        def predict(self, *_, **__): ...

    model = trained(made(locked))
    for controller, message in (
        (model, "cannot be copied"),
        (model.policy, "model itself"),
        (model.policy.predict, "model itself"),
        (trained(VecMirror(vector())), "behind VecMirror"),
        (Noisy("MlpPolicy", made()), "predict of its own"),
    ):
        with pytest.raises(InputError, match=message):
            scored(controller, env="GARate")
    assert scored(model.predict, wrappers=[locked]) == by_hand(model)
    with pytest.raises(InputError, match="stack frames"):
        export(trained(stack(vector())))


@pytest.mark.parametrize("kind", [PPO, DQN])
@pytest.mark.parametrize("seen", [{}, {"observations": ["best_fitness"]}])
def test_a_loaded_model_needs_its_statistics_if_it_had_any(kind, seen, reloaded):
    settings = TASK | RATES | seen
    plain = trained(vector(**settings), kind)
    assert scored(reloaded(plain), env="GARate", **settings) == by_hand(plain)
    model = trained(sb3.VecNormalize(vector(**settings)), kind)
    for run in (scored, export):
        with pytest.raises(InputError, match="lacks its statistics"):
            run(reloaded(model), env="GARate", **settings)
        with pytest.raises(InputError, match="new statistics"):
            run(reloaded(model, env=sb3.VecNormalize(vector(**settings))))
    if kind is PPO:
        with pytest.raises(InputError, match="without VecNormalize"):
            scored(reloaded(plain, env=model.env))
    agent = export(reloaded(model), "GARate", normaliser=model.env, **settings)
    assert scored(reloaded(model, env=model.env)) == scored(agent) == by_hand(model)


def test_a_loaded_model_needs_its_masks_and_frames(reloaded):
    model = trained(made(masked, **RATES), MaskablePPO)
    with pytest.raises(InputError, match="action masks"):
        scored(reloaded(model), env="GARate", **TASK | RATES)
    assert scored(reloaded(model), env="GARate", wrappers=[masked], **TASK | RATES) == by_hand(
        model
    )
    model = trained(stack(vector()))
    with pytest.raises(InputError, match=r"load\(path, env="):
        scored(reloaded(model), env="GARate", **TASK)
    assert scored(reloaded(model, env=stack(vector()))) == by_hand(model)


def test_the_file_of_a_model_from_make_vec_env_knows_its_controls(reloaded):
    model = trained(make_vec_env("GARate", step_on="generation", **TASK | RATES))
    assert scored(reloaded(model), env="GARate", **TASK) == scored(model)
    with pytest.raises(InputError, match="trained with rates"):
        scored(reloaded(model, env=made(rates=[0.1, 0.2, 0.3, 0.4])))
    model = trained(make_vec_env("GARate", wrappers=[mirrored], **TASK))
    with pytest.raises(InputError, match="TransformAction"):
        scored(reloaded(model, env=made()))


def test_a_hand_written_predict_has_its_own_state_in_each_run():
    class Cooling:
        rate = 0.6

        def predict(self, seen, state=None, deterministic=False):
            self.rate *= 0.9
            return np.full((len(seen), 1), self.rate), None

    def alone():
        envs = vector()
        for seed in SEEDS:
            envs.seed(seed)
            rule, seen, done = Cooling(), envs.reset(), [False]
            while not done[0]:
                seen, _, done, (info,) = envs.step(rule.predict(seen)[0])
            yield info["evaluations"], info["auc"]

    for given in (Cooling, Cooling(), Cooling().predict):
        assert scored(given, env="GARate", **TASK) == list(alone())


@pytest.mark.parametrize("name", ["statistics over a stack", "recurrent"])
def test_a_seed_is_a_run_whatever_runs_beside_it(name):
    model = MODELS[name]()
    together = dacenv.trace(model, seeds=range(131))
    for seed in (0, 77, 130):
        alone = dacenv.trace(model, seeds=[seed])
        assert alone["action"].equals(together.filter(seed=seed)["action"])


def test_behaviour_tells_weights_statistics_and_wrappers_apart(reloaded):
    def behaviour(model):
        return Evaluation.of(model).behaviour

    model = trained(sb3.VecNormalize(vector()))
    found = [behaviour(model)]
    assert behaviour(reloaded(model, env=model.env)) == found[0]
    model.env.obs_rms.mean[0] += 1e-9
    found.append(behaviour(model))
    model.policy.action_net.bias.data += 0.1
    found.append(behaviour(model))
    found += [behaviour(PPO("MlpPolicy", made(each), seed=0)) for each in (flipped, peeking)]
    assert len(set(found)) == 5


def test_only_what_acts_is_sent_to_a_cluster(tmp_path):
    envs = sb3.VecNormalize(make_vec_env("GARate", 64, wrappers=[flipped], **TASK))
    model = SAC("MlpPolicy", envs, learning_starts=0, tensorboard_log=tmp_path, seed=0).learn(128)
    weights = 8 * sum(each.numel() for each in model.actor.parameters())
    assert len(cloudpickle.dumps(Evaluation.of(model))) < weights + 100_000
    model.logger.close()


def test_a_study_scores_a_model_in_its_own_env(working_folder, monkeypatch):
    model, module = trained(stack(vector(flipped))), types.ModuleType("my_models")
    module.model = model
    monkeypatch.setitem(sys.modules, "my_models", module)
    study = working_folder / "study.toml"
    study.write_text('controllers = ["my_models:model"]\nproblems = ["F1"]\nn = 12\nruns = 4\n')
    rows = dacenv.load_results(dacenv.run_study(study, workers=1))
    wanted = dacenv.evaluate(model, seeds=rows["seed"].to_list())
    assert rows.select("evaluations", "auc").rows() == figures(wanted)
    assert set(rows["behaviour"]) == {wanted.behaviour}
