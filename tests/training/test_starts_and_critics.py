"""Training that goes on from a saved agent, and PPO's informed critic."""

from pathlib import Path

import numpy as np
import pytest
import torch
from recipes import SETTINGS, interrupt_at, write_recipe

import dacenv
from dacenv.evaluation.comparison import contenders
from dacenv.runtime import policies
from dacenv.training.learning import build_model
from dacenv.training.recipe import read_recipe, trainees_of

pytestmark = pytest.mark.usefixtures("working_folder")

MIXED = {"problem": ["F1", "F2"], "n": 20, "observations": ["stagnation", "evaluations"]}
START = 'start_from = "first"'


def test_layers_give_back_what_a_network_was_made_of():
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=shape), rng.normal(size=shape[0])) for shape in ((3, 2), (1, 3))]
    np.testing.assert_equal(policies.network(["a", "b"], layers).layers, layers)


@pytest.mark.parametrize("use_sde", [False, True])
def test_only_the_critic_is_informed(use_sde):
    path = write_recipe(settings=MIXED, informed_critic=True, use_sde=use_sde)
    (job,) = trainees_of(read_recipe(path), path, [0])
    model = build_model(job.side, job.recipe.options, 0, 1).learn(2048)
    seen = torch.tensor(model.env.reset())
    problems = model.env.unwrapped.vector_env.batch.episodes["problem"]
    codes = seen[:, -32:].numpy()
    assert np.array_equal((codes == codes[0]).all(axis=1), problems == problems[0])
    told = seen + (torch.arange(seen.shape[1]) >= 2)
    acts = [model.policy.predict(each.numpy(), deterministic=True)[0] for each in (seen, told)]
    np.testing.assert_array_equal(*acts)
    assert not torch.equal(*map(model.policy.predict_values, (seen, told)))


def test_an_informed_training_resumes_and_its_agent_sees_only_its_own_observations():
    path = write_recipe(settings=MIXED, informed_critic=True, use_sde=True)
    with pytest.raises(KeyboardInterrupt):
        dacenv.train(path, progress=interrupt_at(0.6))
    (agent,) = dacenv.train(path)
    assert list(agent.policy.inputs) == agent.settings["observations"] == MIXED["observations"]
    assert dacenv.evaluate(agent, runs=5).success.any()


@pytest.mark.parametrize("informed", [False, True])
@pytest.mark.parametrize("first", ["ppo", "cma"])
def test_ppo_that_hardly_learns_stays_the_agent_that_it_started_from(first, informed):
    top = "seeds = [0, 1]"
    starts = dacenv.train(write_recipe(first, top, layers=[8]), "first")
    path = write_recipe("ppo", f"{top}\n{START}", learning_rate=1e-12, informed_critic=informed)
    for start, agent in zip(starts, dacenv.train(path), strict=True):
        np.testing.assert_allclose(agent.policy.weights, start.policy.weights, atol=1e-6)
        np.testing.assert_allclose(agent.policy.mean, start.policy.mean, atol=1e-6)
        np.testing.assert_allclose(agent.policy.scale, start.policy.scale, atol=1e-6)
        assert agent.training["start"]["evaluations"] == start.training["evaluations"]


def poor_agent(bias):
    layers = [(np.ones((2, 1)), np.zeros(2)), (np.zeros((1, 2)), [bias])]
    network = policies.network(["best_fitness"], layers, head="clip")
    (job,) = trainees_of(read_recipe(path := write_recipe()), path, [0])
    return dacenv.agents.Agent.of(network, job.side).save("first", overwrite=True)


def test_a_search_improves_on_its_start_and_belongs_to_it():
    poor = poor_agent(0.6)
    (agent,) = dacenv.train(write_recipe("cma", START, evaluations=2e6, spread=0.2))
    before, after = dacenv.compare(poor, agent, runs=300)
    assert after.auc_interval()[0] > before.auc_interval()[1]
    poor_agent(0.5)
    with pytest.raises(dacenv.InputError, match="another recipe, with start_from"):
        dacenv.train(write_recipe("cma", START, evaluations=2e6, spread=0.2))


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [
        ("ppo", {}, r"line 3: .* set layers = \[2\]"),
        ("ppo", {"layers": [2]}, "set normalise_observations = false"),
        ("sac", {}, "SAC cannot start from an agent"),
        ("cma", {"layers": [2]}, "layers does not go with start_from"),
        ("cma", {"env": "GASteer", "settings": {}}, "does not fit dacenv/GASteer"),
        ("cma", {"settings": {"n": 20}}, "Set observations"),
        ("cma", {"settings": SETTINGS | {"rates": [0.1, 0.2]}}, "does not fit rates"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(algorithm, changes, message):
    poor_agent(0)
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.train(write_recipe(algorithm, START, **changes))
    assert not Path("results").exists()


def test_a_start_that_is_missing_is_named():
    with pytest.raises(dacenv.InputError, match=r"line 3: .*first"):
        dacenv.train(write_recipe("cma", START))


def test_a_folder_of_agents_and_a_controller_of_one_name_are_not_confused():
    poor_agent(0).rename("generalist")
    with pytest.raises(dacenv.InputError, match=r"Write \./generalist for the folder"):
        dacenv.evaluate("generalist")
    assert dacenv.evaluate("./generalist", runs=2).env == "dacenv/GARate-v0"
    references = {each.name: each[0].task.env_id() for each in contenders(["1+1-EA"])}
    assert references["generalist"] == "dacenv/GASteer-v0"
