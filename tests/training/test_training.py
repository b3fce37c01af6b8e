"""`dacenv.train`: learning, choosing, counting, and sharing no seeds."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from agreement import built_in_envs
from recipes import SETTINGS, logged, write_recipe

import dacenv
from dacenv.envs.wrapping import Interface
from dacenv.runtime.policies import constant
from dacenv.runtime.registry import TASKS
from dacenv.runtime.seeds import derive_seeds
from dacenv.training import sameness
from dacenv.training.validation import merit, validate

pytestmark = pytest.mark.usefixtures("working_folder")

WITHOUT_EXTRA = """
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, ("torch", "stable_baselines3", "tensorboard")
PathFinder.find_spec = lambda name, *where: None if name in absent else find(name, *where)
from dacenv.cli import main
main()
"""


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ppo", {"steps": 150_000, "n_steps": 16, "batch_size": 1024, "learning_rate": 0.01}),
        ("dqn", {"steps": 100_000, "batch_size": 512, "train_freq": 1, "learning_rate": 0.01}),
        ("sac", {"steps": 80_000, "batch_size": 512, "train_freq": 1, "ent_coef": 0.005}),
    ],
)
def test_it_learns_to_beat_every_constant_action(algorithm, options):
    shared = {"n_envs": 256, "layers": [16, 16], "gamma": 0, "validation_runs": 300}
    options = shared | {"learning_rate": 0.01} | options
    (agent,) = dacenv.train(write_recipe(algorithm, 'objective = "ert"', **options), workers=1)
    # Every fixed rate or strength takes about n²/2 evaluations or more.
    assert dacenv.evaluate(agent, runs=3000).ert_interval()[1] < 0.93 * 20**2 / 2


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [("ppo", env, {}) for env in built_in_envs()]
    + [("dqn", env, {}) for env in ("GASwitch", "LeadingOnesRLS", "DSMSwitch")]
    + [("dqn", env, {"rates": [0.01, 0.1]}) for env in ("GARate", "DSMRate")]
    + [("sac", env, {}) for env in ("GARate", "DSMRate")],
)
def test_each_algorithm_trains_wherever_the_actions_suit_it(algorithm, env, settings):
    settings = settings | ({} if "DSM" in env else {"n": 10})
    brief = {"steps": 512, "validations": 1, "validation_runs": 2}
    (agent,) = dacenv.train(write_recipe(algorithm, env=env, settings=settings, **brief))
    replayed = dacenv.evaluate(agent.name, seeds=derive_seeds(0, "validation", 2))
    assert replayed.auc.mean() == agent.training["validation"]["auc"]
    assert replayed.evaluations.sum() == agent.training["validation_evaluations"]


@pytest.mark.parametrize(("objective", "best"), [("ert", min), ("auc", max)])
def test_the_best_policy_is_kept(objective, best):
    erratic = {"learning_rate": 0.02, "final_learning_rate": 0.02, "validations": 16}
    (agent,) = dacenv.train(write_recipe(top=f'objective = "{objective}"', **erratic))
    scores = [value for _, value in logged(agent.name, f"validation/{objective}")]
    assert len(set(scores)) > 3
    replayed = dacenv.evaluate(agent, seeds=derive_seeds(0, "validation", 20))
    score = replayed.ert if objective == "ert" else replayed.auc.mean()
    assert score == pytest.approx(best(scores))


def test_ert_over_several_problems_is_their_geometric_mean():
    side = Interface(TASKS["dacenv/GASwitch-v0"](portfolio="(1+1)RLS-1", n=[10, 40]))
    scores, _ = validate(side, constant(0), 2000, 0, 1, "cpu")
    assert scores["ert"] == pytest.approx(math.sqrt(51 * 801), rel=0.03)  # Each is 1 + n²/2.


def test_auc_decides_between_policies_that_never_succeed():
    side = Interface(
        TASKS["dacenv/GASwitch-v0"](portfolio=["(1+1)RLS-2", "(1+1)RLS-50"], budget=500)
    )
    better, worse = (validate(side, constant(k), 20, 0, 1, "cpu")[0] for k in (0, 1))
    assert better["success"] == worse["success"] == 0
    assert merit(better, "ert") > merit(worse, "ert")


def test_the_recorded_evaluations_are_the_calls_of_the_fitness_function(monkeypatch):
    monkeypatch.setattr(sameness, "claim", lambda *_: None)  # Its few steps teach nothing.
    Path("counting.py").write_text(
        "calls = 0\ndef ones(bits):\n    global calls\n    calls += 1\n    return bits.sum()\n"
    )
    settings = {"problem": "counting:ones", "n": 10, "target": 10}
    settings["portfolio"] = ["(1+1)RLS-1", "(1+1)RLS-2"]
    (agent,) = dacenv.train(write_recipe(env="GASwitch", settings=settings, steps=1024))
    import counting

    samples = 101  # The random strings that find the foot of the ladder.
    assert counting.calls - samples == agent.training["evaluations"]
    assert logged(agent.name, "cost/steps")[-1] == (agent.training["evaluations"], 1024)


def test_the_command_makes_an_agent_for_each_problem_and_seed(command):
    write_recipe(top='seeds = [7]\nfor_each = {problem = ["F1", "F2"]}', steps=512)
    rows = json.loads(command("train", "recipe.toml", "--seeds", "1,2", "--json").stdout)
    wanted = [(problem, seed) for problem in ("F1", "F2") for seed in (1, 2)]
    for row, (problem, seed) in zip(rows, wanted, strict=True):
        assert Path(row["agent"]) == Path("results/recipe", f"problem-{problem}", f"seed-{seed}")
        agent = dacenv.agents.load_agent(row["agent"])
        assert agent.settings["problem"] == agent.recipe["settings"]["problem"] == problem
        assert (row["seed"], row["steps"], agent.recipe["seeds"]) == (seed, 512, [seed])
        assert row["cpu_seconds"] > 0
    assert len({row["evaluations"] for row in rows}) == 4
    table = command("train", "recipe.toml", "--seed", "2").stdout
    assert f"{rows[1]['evaluations']:,}" in table


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "sac"])
def test_a_seed_gives_the_same_agent_again(algorithm):
    path, gains = write_recipe(algorithm, steps=1024), []
    first, other = dacenv.train(path, "a", seeds=[2**40, 1], progress=gains.append)
    (again,) = dacenv.train(path, "b", seeds=2**40, workers=1)
    assert np.array_equal(first.policy.weights, again.policy.weights)
    assert not np.array_equal(first.policy.weights, other.policy.weights)
    assert len(gains) > 4
    assert sum(gains) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "sac"])
def test_divergence_is_named_and_saves_no_agent(algorithm, monkeypatch):
    def overflow(optimiser):
        for weights in optimiser.param_groups[0]["params"]:
            weights.data.fill_(math.nan)

    monkeypatch.setattr("torch.optim.Adam.step", overflow)
    with pytest.raises(dacenv.InputError, match="diverged"):
        dacenv.train(write_recipe(algorithm), "out")
    assert not Path("out/seed-0/agent.json").exists()


def test_without_the_extra_search_works_and_ppo_names_it(python):
    write_recipe("cma", 'objective = "ert"')
    done = python("-c", WITHOUT_EXTRA, "train", "recipe.toml", "--out", "searched")
    assert done.returncode == 0, done.stderr
    random = dacenv.evaluate("random", env="GARate", **SETTINGS)
    assert dacenv.evaluate("searched/seed-0").ert < 0.7 * random.ert
    write_recipe("ppo")
    done = python("-c", WITHOUT_EXTRA, "train", "recipe.toml")
    assert done.returncode == 1
    assert 'pip install ".[train]"' in done.stderr
