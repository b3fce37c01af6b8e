"""What actions, steps and observations mean in the GA environments."""

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_frequencies, assert_same_runs

import dacenv
from dacenv.baselines import PORTFOLIO
from dacenv.envs.levels import LEVELS, action_of_ga, ga_of_action

SETTINGS = {"problem": ["F1", "F24"], "n": 30, "instance": 55, "budget": 1500, "runs": 5}


def repeating(action):
    return dacenv.agents.batched(lambda seen: [action] * len(seen))


@pytest.mark.parametrize("step_on", ["improvement", "interval", "generation"])
def test_a_constant_action_is_exactly_the_static_ga(step_on):
    for action in (0, 5, 13, 47, 79):
        stepped = dacenv.evaluate(repeating(action), env="GASwitch", step_on=step_on, **SETTINGS)
        assert_same_runs(stepped, dacenv.evaluate(PORTFOLIO[action].name, **SETTINGS))


def test_every_action_of_gacontrol_is_a_named_ga():
    space = gym.make("dacenv/GAControl-v0").action_space
    assert space.nvec.tolist() == [len(values) for values in LEVELS.values()]
    space.seed(0)
    for action in (space.sample() for _ in range(25)):
        stepped = dacenv.evaluate(repeating(action), env="GAControl", **SETTINGS)
        assert_same_runs(stepped, dacenv.evaluate(ga_of_action(action, 30).name, **SETTINGS))
    assert all(ga_of_action(action_of_ga(ga), 100) == ga for ga in PORTFOLIO)


def test_rates_lie_on_a_log_scale_or_in_the_given_list():
    for action, rate in ((-1, 0.01 / 50), (0, (0.01 / 50 * 0.5) ** 0.5), (1, 0.5)):
        steps = dacenv.trace(repeating([action]), env="GARate", n=50, budget=10)
        assert steps["rate"][0] == pytest.approx(rate)
    settings = {"env": "GARate", "rates": [0.3, "2/n"], "algorithm": "(4+3)-uniform-GA"}
    stepped = dacenv.evaluate(repeating(1), **settings, **SETTINGS)
    assert_same_runs(stepped, dacenv.evaluate("(4+3)-uniform-GA:rate=2/n", **SETTINGS))


def test_rls_offers_the_powers_of_two():
    assert gym.make("dacenv/LeadingOnesRLS-v0", n=64).task.strengths == [1, 2, 4, 8, 16, 32, 64]


def test_reset_evaluates_nothing_and_the_first_action_pays_for_its_strings():
    env = gym.make("dacenv/GASwitch-v0", portfolio=["(1+1)EA>0", "(50+25)EA>0"])
    assert env.reset(seed=0)[1]["evaluations"] == 0
    assert env.step(1)[4]["evaluations"] == 50


def test_a_step_is_whole_generations_up_to_an_improvement_or_the_interval():
    def lengths_and_rises(**settings):
        steps = dacenv.trace("(1+7)EA>0", "F2", n=60, interval=50, **settings)[:-1]
        return np.diff(steps["evaluations"]), np.diff(steps["best_fitness"]) > 0

    lengths, rises = lengths_and_rises()
    assert np.all(lengths % 7 == 0)
    assert set(lengths[~rises]) == {56}
    assert lengths[rises].min() < lengths[rises].max() <= 56
    assert set(lengths_and_rises(step_on="interval")[0]) == {56}
    assert set(lengths_and_rises(step_on="generation")[0]) == {7}


def test_default_episodes_take_tens_to_hundreds_of_steps():
    for env in ("GASwitch", "GARate", "GAControl", "LeadingOnesRLS"):
        assert 10 < len(dacenv.trace("random", env=env, runs=10)) / 10 < 1000


def test_only_budget_left_depends_on_the_budget():
    short, long = (dacenv.trace("random", env="GAControl", budget=b) for b in (3000, 9000))
    short, long = (each[: len(short) - 1].select("^obs_.*$") for each in (short, long))
    assert short.drop("obs_budget_left").equals(long.drop("obs_budget_left"))
    assert not short.equals(long)


def test_observations_follow_their_definitions():
    ga, settings = "(1+3)EA>0:rate=2/n", {"problem": "F1", "n": 50, "budget": 2000, "interval": 30}
    steps = dacenv.trace(ga, **settings)
    result = dacenv.evaluate(ga, runs=1, log_improvements=True, **settings)
    now, best = (steps[key].to_numpy()[:-1] for key in ("evaluations", "best_fitness"))
    rises, hits = result.improvements[0]["evaluation"], result.hitting_times[0]
    last_rise = rises[np.searchsorted(rises, now, side="right") - 1]
    share = (best - 25) / 25
    progress = np.where(share >= 0, share, 1 / (1 + np.log1p(np.abs(share))) - 1)
    expected = {
        **dict.fromkeys(("best_fitness", "current_fitness", "worst_fitness"), progress),
        **dict.fromkeys(("evaluations", "since_restart"), np.log10(1 + now / 50) / 5),
        "stagnation": np.log10(1 + (now - last_rise) / 50) / 5,
        "auc_derivative": [np.mean((t - 500 < hits) & (hits <= t)) for t in now],
        "diversity": 0,
        "mu": 0,
        "lam": np.log10(3) / 3,
        "strength": np.log10(200) / 5,
        "patience": 1,
        "budget_left": 1 - now / 2000,
    }
    for name, values in expected.items():
        assert steps[f"obs_{name}"].to_numpy()[1:] == pytest.approx(values, abs=1e-6), name


def test_diversity_falls_as_a_population_converges():
    diversity = dacenv.trace("(20+20)-uniform-GA", "F1")["obs_diversity"]
    assert diversity[1] == pytest.approx(np.log(51) / np.log(101), abs=0.04)
    assert diversity[-1] < 0.5


def test_observations_can_be_chosen():
    chosen = gym.make("dacenv/GARate-v0", observations=["stagnation", "Best_Fitness"])
    whole = gym.make("dacenv/GARate-v0")
    for env in (chosen, whole):
        env.reset(seed=0)
    columns = [whole.observation_names.index(name) for name in ("stagnation", "best_fitness")]
    for _ in range(5):
        assert np.array_equal(chosen.step([0.0])[0], whole.step([0.0])[0][columns])


def test_lists_draw_a_problem_per_episode_and_options_pick_one():
    settings = {"problem": ["F1", "LeadingOnes"], "n": (10, 20), "instance": range(1, 4)}
    envs = gym.make_vec("dacenv/GARate-v0", 1200, **settings)

    def drawn(**options):
        info = envs.reset(seed=0, options=options)[1]
        return np.unique(
            info["problem"] + (info["n"] + info["instance"]).astype(str), False, False, True
        )

    assert_frequencies(drawn()[1], np.ones(12))
    assert drawn(problem=2, n=20)[0].tolist() == ["F221", "F222", "F223"]
    assert drawn(problem=dacenv.pbo(1, 10, 2))[0].tolist() == ["F112"]
    with pytest.raises(dacenv.InputError, match="match no problem"):
        drawn(n=30)


def test_settings_rebuild_problem_objects_of_different_sizes():
    problems = [dacenv.pbo("F1", 10), dacenv.pbo("F2", 20, 3), dacenv.pbo("F1", 10)]
    result = dacenv.evaluate("(1+1)EA>0", problems, runs=30)
    assert_same_runs(result, dacenv.evaluate("(1+1)EA>0", runs=30, **result.settings))
