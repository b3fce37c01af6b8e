"""Saved agents, and seeded fuzzing of what dacenv parses for a controller."""

import contextlib
import json
import random
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_same_runs

import dacenv
from dacenv.agents import Agent, load_agent
from dacenv.envs.wrapping import Interface
from dacenv.evaluation.evaluation import Evaluation
from dacenv.runtime import policies

SAMPLE = Path(__file__).parents[1] / "samples" / "agent-v1"
SAMPLE_LAYERS = [([[1, 0.5], [-2, 0]], [0, 0.25]), ([[-0.25, 0.125]], [0.25])]


def sample_action(observation):
    """What the sample agent computes from best_fitness and stagnation."""
    (first, first_bias), (second, second_bias) = SAMPLE_LAYERS
    seen = np.clip((observation[[0, 5]] - [0.5, 0]) / [0.25, 1], -5, 5)
    return np.clip(second @ np.tanh(first @ seen + first_bias) + second_bias, -1, 1)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "my agent")


def edit(folder, change):
    description = json.loads((SAMPLE / "agent.json").read_text())
    change(description)
    (folder / "agent.json").write_text(json.dumps(description))


def test_format_version_1_opens_and_acts_as_it_did():
    steps = dacenv.trace(SAMPLE)
    assert steps["n"][0] == 20
    expected = [sample_action(row)[0] for row in steps.select("^obs_.*$").to_numpy()]
    assert steps["action"].to_list() == pytest.approx(expected, abs=1e-6)


def test_an_agent_survives_saving_and_is_not_overwritten(tmp_path):
    task = gym.make("dacenv/LeadingOnesRLS-v0", n=30, strengths=[1, 4], target=25).task
    agent = Agent.of(policies.table("best_fitness", [0.3], [1, 0]), Interface(task))
    folder = agent.save(tmp_path / "new" / "agent")
    expected = dacenv.evaluate(agent, runs=5)
    assert np.all(expected.targets[:, -1] == 25)
    for path in (folder, str(folder), folder / "agent.json"):
        assert_same_runs(dacenv.evaluate(path, runs=5), expected)
    assert dacenv.evaluate(folder, n=10, runs=5).success.all()
    with pytest.raises(dacenv.InputError, match="already holds"):
        agent.save(folder)
    with pytest.raises(dacenv.InputError, match="trained with portfolio"):
        dacenv.evaluate(folder, strengths=[1, 2])
    with pytest.raises(dacenv.InputError, match="does not fit dacenv/GARate-v0"):
        dacenv.evaluate(folder, env="GARate")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_on_windows_reads_the_same(folder, encoding):
    text = (SAMPLE / "agent.json").read_text()
    (folder / "agent.json").write_text(text, encoding, newline="\r\n")
    assert_same_runs(dacenv.evaluate(folder, runs=3), dacenv.evaluate(SAMPLE, runs=3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "version 3; this release reads up to 2"),
        ({"env": "dacenv/GARate-v9"}, "GARate-v9"),
        ({"weights_sha256": "0"}, "damaged"),
        ({"observations": ["best_fitness", "luck"]}, "luck"),
        ({"policy": {}}, "policy.kind"),
    ],
)
def test_an_unusable_agent_says_why(folder, changes, message):
    edit(folder, lambda description: description.update(changes))
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.evaluate(folder)


@pytest.mark.parametrize("problem", ["planted:f", ["F1", " planted:f"], [["planted:f"]]])
def test_loading_never_imports_what_an_agent_names(folder, working_folder, problem):
    (working_folder / "planted.py").write_text("open('imported', 'w').close()\nf = sum\n")
    edit(folder, lambda description: description["settings"].update(problem=problem))
    with pytest.raises(dacenv.InputError):
        dacenv.evaluate(folder)
    assert dacenv.evaluate(folder, "F1", runs=1).problems[0] == "F1"
    assert not (working_folder / "imported").exists()


ODD_VALUES = [None, True, -1, 0, 2, 0.5, 1e308, 10**30, float("nan"), "", "x", "2/n", "table"]
ODD_VALUES += [[], [0], [[1], 2], [10**30], ["x", None], [0.0, 0.0], {}, {"a": 1}]


def test_fuzzed_descriptions_run_or_are_refused(folder):
    rng, ran = random.Random(0), 0

    def damage(description):
        part = rng.choice([description, *(v for v in description.values() if isinstance(v, dict))])
        key = rng.choice([*part, "cls", "self"])
        part[key] = rng.choice(ODD_VALUES)
        if rng.random() < 0.1:
            del part[key]

    for _ in range(800):
        edit(folder, damage)
        with contextlib.suppress(dacenv.InputError):
            ran += len(dacenv.evaluate(folder, runs=1, budget=20))
    assert 50 < ran < 750


@pytest.mark.parametrize("name", ["agent.json", "weights.safetensors"])
def test_cut_or_garbled_files_are_refused(folder, name):
    content, rng = (SAMPLE / name).read_bytes().rstrip(), random.Random(0)
    cuts = [content[: rng.randrange(len(content))] for _ in range(50)]
    for damaged in (*cuts, rng.randbytes(500), b"[" * 10**5, b"[]", b"9" * 10**4):
        (folder / name).write_bytes(damaged)
        with pytest.raises(dacenv.InputError, match=name):
            load_agent(folder)


NAMES = [
    "(10+5)-two-point-fGA:beta=1.5:p_crossover=0.2:growth=mutate-some",
    "1+1-RLS-3:restart=4n",
    "(1+1)EA>0:rate=2/n then (1+1)fastGA at 21",
    "self-adaptive:mu=2:lam=20:increase=2:min_rate=1/n:strict=false",
    "static-ea:rate=0.1:elitist=false:selection=tournament:tournament_size=3",
    "one-fifth",
    "./" + "a" * 300,
]
PIECES = [*"()+-:=/._ 019neμ٣²\0\n\udc80", "", "", "1e999", "nan", "true", "9" * 30, "then", ":mu="]


def test_fuzzed_names_are_understood_or_refused(working_folder):
    rng, understood = random.Random(0), 0
    for _ in range(1500):
        name = rng.choice(NAMES)
        problem = "DSM-tiny" if name.startswith("s") else "F1"
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(name))
            name = name[:at] + rng.choice(PIECES) + name[at + rng.choice([0, 1, 3]) :]
        with contextlib.suppress(dacenv.InputError):
            understood += bool(Evaluation.of(name, problem=problem))
    assert 20 < understood < 1400
