"""The tracks' data, their rules, and scores against figures worked out by hand."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from recipes import interrupt_at
from studying import contents

import dacenv
from dacenv.agents.saved import Agent
from dacenv.baselines import oll_exact
from dacenv.envs.steering import GASteer
from dacenv.envs.wrapping import Interface
from dacenv.results import files
from dacenv.runtime import policies
from dacenv.studies.entries import enter
from dacenv.tracks import track as track_data
from dacenv.training.recipe import read_recipe, trainees_of

NAMES = ("exact", "specialist", "blind", "transfer", "tracking")
# The digest of each track's data, and the figures at which its scores are 0.
PINNED = {
    "exact-v2": ("bcce20b119d3d99d", [1.289385, 1.460487]),
    "specialist-v2": ("278c3b7c1d416b7b", [0.96415]),
    "blind-v2": ("63c4f8e5fe8c0bad", [0.893042]),
    "tracking-v3": ("011dbe8d63decb82", [0.364316]),
    "transfer-v2": ("53a285b80edc2fab", [0.906941]),
}

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.fixture
def short(monkeypatch):
    """Each track with its first three cases, and six runs of each."""

    def cut(track):
        divisions = [
            replace(each, cases=[replace(case, runs=6) for case in each.cases[:3]])
            for each in track.divisions
        ]
        return replace(track, divisions=divisions)

    cuts = {name: cut(track) for name, track in track_data.tracks().items()}
    monkeypatch.setattr(track_data, "tracks", lambda: cuts)
    return cuts


@pytest.mark.parametrize("name", PINNED)
def test_a_published_track_never_changes(name):
    data = json.loads((track_data.FOLDER / f"{name}.json").read_text())
    track = track_data.find_track(name)
    zeros = [
        e["figure"].value
        for d in track.divisions
        for e in track.ladder(d)
        if e["rung"] == "constant"
    ]
    assert (hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16], zeros) == PINNED[name]


@pytest.mark.parametrize("name", ["blind", "transfer", "tracking"])
def test_feedback_beats_the_schedule_on_the_published_ladder(name):
    track = track_data.find_track(name)
    rungs = {each["rung"]: each["figure"] for each in track.ladder(track.divisions[0])}
    assert rungs["agent"].low > max(rungs["schedule"].high, rungs["constant"].high)


def test_transfer_tests_no_kind_of_problem_that_it_trains_on():
    (division,) = track_data.find_track("transfer").divisions
    trained = {name.partition(":")[0] for name in division.training["problem"]}
    tested = {case.settings["problem"].partition(":")[0] for case in division.cases}
    assert tested == {"maxcut", "maxsat", "knapsack", "jump"}
    assert not trained & tested
    assert len({track_data.find_track(name).seed for name in NAMES}) == len(NAMES)


@pytest.mark.parametrize(
    ("name", "controller"),
    [
        ("specialist", "best-static"),
        ("blind", "p3"),
        ("transfer", "1+1-EA"),
        ("tracking", "one-fifth"),
    ],
)
def test_the_figure_is_the_mean_of_plain_evaluations(name, controller, short):
    track = short[name]
    cases = track.divisions[0].cases[:2] if name == "tracking" else track.divisions[0].cases
    track.divisions[0].cases[:] = cases
    aucs = [dacenv.evaluate(controller, runs=6, seed=track.seed, **e.keywords).auc for e in cases]
    found = dacenv.score(controller, name.upper())
    zero = next(each["figure"].value for each in found.ladder if each["rung"] == "constant")
    assert found.figure.value == pytest.approx(np.mean(aucs))
    assert found.score == pytest.approx([(each - zero) / (1 - zero) for each in found.figure])
    assert found.score.low < found.score.value < found.score.high


def test_scores_on_the_exact_track_agree_with_exact_run_times():
    found = dacenv.score("optimal", "exact", env="OnePlusLambdaLambda")
    assert found.score.low < 1 < found.score.high < found.score.low + 0.1
    theory = dacenv.score("oll-theory", "exact-v2")

    def policy(n):
        sizes = [np.ceil(np.sqrt(n / (n - f)) - 0.5 - 1e-9) for f in range(n)]
        return [(lam, lam / n, lam, 1 / lam) for lam in sizes]

    cases = theory.division.cases
    ratios = [
        oll_exact.expected_run_time(n := e.settings["n"], policy(n)) / e.optimum for e in cases
    ]
    assert theory.figure.value == pytest.approx(np.mean(ratios), rel=0.004)


def test_giving_up_early_does_not_count_as_fast(short):
    found = dacenv.score(lambda fitness, n, seed: fitness(np.zeros(n)), "exact")
    assert found.division.env == "LeadingOnesRLS"
    assert found.figure.value == pytest.approx(1 / 0.3883, rel=0.002)


def steering(bias, **training):
    layer = np.zeros((9, 1)), np.full(9, bias)
    policy = policies.network(["stagnation"], [layer], head="clip")
    return Agent.of(policy, Interface(GASteer()), **training)


class Peeking(gym.ObservationWrapper):
    def observation(self, seen):
        return np.full_like(seen, self.unwrapped.batch.episodes["auc"][0])


class Halving(gym.ObservationWrapper):
    def observation(self, seen):
        return seen / 2


def follower(seen):
    return np.r_[0, 0, 0, np.sin(50 * seen[0]), np.zeros(5)]


@pytest.mark.parametrize(
    ("name", "controller", "settings", "message"),
    [
        ("blind", "generalist", {"env": "GAControl"}, "observes current_fitness"),
        ("transfer", "1+1-EA then 1+1-fastGA at 9", {}, "observes best_fitness"),
        ("blind", lambda seen: 0, {"env": "GARate"}, "observes best_fitness, current_fitness"),
        ("blind", follower, {"env": "GASteer", "observations": "budget_left"}, "budget_left"),
        ("blind", follower, {"env": "GASteer", "wrappers": [Peeking]}, "Through its wrappers"),
        ("blind", "best-static", {}, "differs from problem to problem"),
        ("blind", "1+1-EA", {"budget": 10**6}, "settles budget"),
        ("tracking", "oracle", {}, "is told what the tracking track hides"),
        ("tracking", lambda seen: 0, {"env": "DSMRate", "observations": "clock"}, "observes clock"),
        ("tracking", "p3", {}, "for static problems"),
        ("blnid", "p3", {}, "Did you mean 'blind'"),
    ],
)
def test_what_a_track_forbids_is_refused_before_any_run(name, controller, settings, message, short):
    short["blind"].divisions[0].cases[2] = replace(
        short["blind"].divisions[0].cases[2], settings={"problem": "F8"}
    )
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.score(controller, name, **settings)
    assert not Path("results").exists()


def test_an_honest_wrapper_may_enter(short):
    _, cells = enter(short["blind"], follower, env="GASteer", wrappers=[Halving])
    assert [cell.wrappers for cell in cells] == [("Halving",)] * 3


def test_a_method_has_one_score_whose_interval_covers_its_training_seeds(short):
    agents = [steering(bias) for bias in (-0.1, 0.1, 0.4)]
    alone = [dacenv.score(each, "blind").figure for each in agents]
    found = dacenv.score(dacenv.Method(agents), "blind")
    assert (found.training_seeds, found.runs) == (3, 54)
    assert found.figure.value == pytest.approx(np.mean([each.value for each in alone]))
    assert found.figure.high - found.figure.low > 2 * max(each.high - each.low for each in alone)


def test_the_command_resumes_and_anyone_can_verify_its_folder(short, command):
    with pytest.raises(KeyboardInterrupt):
        dacenv.score("1+1-EA", "blind", out="r", workers=1, progress=interrupt_at(0.3))
    arguments = "score", "1+1-EA", "--track", "blind", "--out", "r"
    assert "runs to verify" in command(*arguments, "--verify").stderr
    printed = json.loads(command(*arguments, "--json").stdout)
    assert printed["score"] == dacenv.score("1+1-EA", "blind").score.value
    assert {"random", "constant", "schedule"} < {each["rung"] for each in printed["ladder"]}
    before = contents("r")
    assert "came out as stored" in (table := command(*arguments, "--verify").stdout)
    assert "-> yours" in table
    assert contents("r") == before
    rows = dacenv.load_results("r")
    for path in files.list_files(Path("r")):
        path.unlink()
    forged = pl.when(pl.col("run") == 5, pl.col("problem") == "F3").then(1.0).otherwise("auc")
    files.write_file(Path("r"), rows.with_columns(auc=forged))
    assert (
        "on F3 (n = 100) in r do not come out as stored" in command(*arguments, "--verify").stderr
    )


def trainees(text):
    (path := Path("recipe.toml")).write_text(f'algorithm = "cma"\n{text}')
    return trainees_of(read_recipe(path), path, [0])


def test_a_recipe_takes_the_training_side():
    (blind,) = trainees('env = "GAControl"\ntrack = "transfer"')
    task = blind.side.task
    assert (len(task.problems), task.sizes.max(), blind.recipe.shared()["track"]) == (
        178,
        400,
        "transfer-v2",
    )
    assert {"stagnation", "mu"} < set(task.observations)
    assert not {"best_fitness", "budget_left"} & set(task.observations)
    assert len(trainees('env = "GASteer"\ntrack = "specialist"')) == 25
    assert (
        len(trainees('env = "GASteer"\ntrack = "specialist"\nfor_each.problem = ["OneMax"]')) == 1
    )
    assert trainees('env = "OnePlusLambdaLambda"\ntrack = "exact"')[0].side.task.terms() == {
        "published": True
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('track = "blind"\n[settings]\nn = 144', "line 5: The blind track settles n"),
        ('track = "blind"\n[settings]\nobservations = ["Best fitness"]', "line 5: .* best_fitness"),
        ('track = "tracking"', "line 3: GASteer cannot run"),
        ('track = "exact"', "line 3: GASteer cannot run"),
        ('track = "specialist"\nfor_each.problem = ["nk"]', "no problem of the specialist track"),
    ],
)
def test_a_recipe_that_leaves_the_training_side_is_refused(text, message):
    with pytest.raises(dacenv.InputError, match=message):
        trainees(f'env = "GASteer"\n{text}')


def test_a_network_search_beats_its_fixed_start_on_two_unlike_problems():
    Path("net.toml").write_text(
        'algorithm = "cma"\nenv = "GASteer"\n[settings]\nproblem = ["F1", "F14:n=40"]\n'
        "[cma]\nevaluations = 1.2e7\nlayers = [4]\nlog_loss = false\nwarm_start = 0.1\n"
    )
    (agent,) = dacenv.train("net.toml")
    assert agent.policy.widths == (4, 9)
    problem = agent.settings["problem"]
    name = dacenv.tune("tuned-static-auc", problem, env="GASteer", evaluations=1.2e7)
    learnt, constant = dacenv.compare(agent, name, problem=problem, runs=4000)
    assert learnt.auc_interval()[0] > constant.auc_interval()[1]


def test_a_problem_may_bring_its_own_target_and_budget():
    names = ["nk:n=20:instance=2:Budget=300:target=0.6", "F1:target=15:n=20"]
    result = dacenv.evaluate("1+1-EA", names, runs=12)
    assert {*zip(result.problems, result.budgets, result.targets[:, -1], strict=True)} == {
        ("nk", 300, 0.6),
        ("F1", dacenv.pbo(1, 20).budget, 15),
    }
    dacenv.replay(result.to_frame().row(3, named=True))
    with pytest.raises(dacenv.InputError, match="takes no budget in its name"):
        dacenv.problem("DSM-tiny:budget=5")
