"""Reading recipes, and refusing bad ones before anything is trained or written."""

import re
from pathlib import Path

import pytest
from recipes import AGENTS, SETTINGS, write_recipe

import dacenv
from dacenv.training.recipe import read_recipe, trainees_of

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.mark.parametrize("path", sorted(AGENTS.glob("recipes/*.toml")), ids=lambda path: path.stem)
def test_the_projects_recipes_are_valid(path):
    recipe = read_recipe(path)
    assert {job.side.task.env_id() for job in trainees_of(recipe, path, [0])} == {recipe.env}


def test_a_loosely_typed_recipe_reads_as_the_clean_one():
    clean = read_recipe(path := write_recipe(top='objective = "ert"\nseeds = [3]'))
    text = path.read_text().replace("ppo", "PPO").replace("n_envs", "N-Envs").replace("[3]", "3")
    text = text.replace("ert", "ERT").replace("GARate", "garate").replace("4096", "4.096e3")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(path) == clean


@pytest.mark.parametrize(
    ("recipe", "line", "message"),
    [
        ({"algorithm": "dqn", "env": "GARate"}, "algorithm", "DQN needs Discrete actions.*rates"),
        ({"algorithm": "dqn", "env": "GAControl"}, "algorithm", "DQN needs Discrete.*Multi"),
        ({"algorithm": "sac", "env": "GASwitch"}, "algorithm", "SAC needs Box actions"),
        ({"env": "GARat"}, "env", "Did you mean 'dacenv/GARate-v0'"),
        ({"n_env": 4}, "n_env =", "Did you mean 'n_envs'"),
        ({"gamma": 1.5}, "gamma", "less than or equal to 1"),
        ({"steps": True}, "steps", "steps"),
        ({"batch_size": 100}, "[ppo]", "must divide"),
        ({"n_envs": 2**18, "layers": [1024]}, "algorithm", "activations"),
        ({"n_steps": 10**6}, "[ppo]", "above the limit"),
        ({"algorithm": "sac", "learning_starts": 5000}, "[sac]", "must be below steps"),
        ({"top": "seeds = [-1]"}, "seeds", "at least 0"),
        ({"top": "seeds = []"}, "seeds", "from 1 to"),
        ({"top": "[dqn]"}, "[dqn]", "does not apply"),
        ({"top": 'objective = "ert"', "env": "DSMRate", "settings": {}}, "objective", "no ERT"),
        ({"settings": SETTINGS | {"budgte": 5}}, "budgte", "Did you mean 'budget'"),
        ({"settings": SETTINGS | {"n": 0}}, "n = 0", "whole number"),
        ({"top": "for_each = {n = [10]}"}, "n = 20", "for_each too"),
        ({"top": 'for_each = {problem = ["F1", "F99"]}'}, "for_each", "F99"),
        ({"top": 'for_each = {problem = ["F1", "f1"]}'}, "for_each", "share the folder"),
    ],
)
def test_a_mistake_names_its_line(recipe, line, message):
    path = write_recipe(**recipe)
    with pytest.raises(dacenv.InputError, match=message) as refusal:
        dacenv.train(path, "out")
    number = int(re.search(r"recipe.toml, line (\d+)", str(refusal.value))[1])
    assert path.read_text().splitlines()[number - 1].startswith(line)
    assert not Path("out").exists()


def test_too_many_agents_are_refused():
    path = write_recipe(top=f"for_each = {{instance = {list(range(1, 201))}}}")
    with pytest.raises(dacenv.InputError, match="20,000 agents"):
        dacenv.train(path, seeds=range(100))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.toml"], "missing.toml"),
        (["recipe.toml", "--seeds", "one"], "whole numbers"),
        (["recipe.toml", "--device", "tpu"], "Unknown device"),
        (["recipe.toml", "--workers", "0"], "workers"),
    ],
)
def test_the_command_refuses_without_a_traceback(command, arguments, message):
    write_recipe()
    done = command("train", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert not Path("results").exists()
