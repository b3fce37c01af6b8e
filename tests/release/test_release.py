"""Release 0.1.0 holds: its runs come out the same, and what it stored opens and goes on."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from release import record

import dacenv
from dacenv.agents import load_agent

RELEASE = Path(__file__).parent / "0.1.0"
KEY = ["problem", "n", "instance", "controller", "run"]
SEARCHES = [name for name in record.RECIPES if name.startswith("cma")]


def recorded(file):
    cases = map(json.loads, (RELEASE / file).read_text().splitlines())
    return [pytest.param(*case, id=f"{index}-{case[0]}") for index, case in enumerate(cases)]


@pytest.fixture
def stored(working_folder):
    shutil.copytree(RELEASE, working_folder, dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "settings", "expected"), recorded("envs.jsonl"))
def test_an_env_keeps_its_spaces_and_runs(name, settings, expected):
    found = record.episodes(name, settings)
    assert found["spaces"] == expected["spaces"]
    for run, pinned in zip(found["runs"], expected["runs"], strict=True):
        assert run["exact"] == pinned["exact"]
        assert run["sums"] == pytest.approx(pinned["sums"], rel=1e-7, abs=1e-12)


@pytest.mark.parametrize(("name", "settings", "expected"), recorded("scores.jsonl"))
def test_a_controller_keeps_its_runs_and_settings(name, settings, expected):
    upgrade = {"env": "GAControl"} if name == "generalist" else {}  # As the changelog says.
    assert record.scores(name, settings | upgrade) == expected


@pytest.mark.usefixtures("stored")
def test_results_open_whole_replay_and_grow():
    written = pl.read_parquet("results/runs-*.parquet").drop("format_version")
    rows = dacenv.load_results("results")
    assert rows.select(written.columns).equals(written.sort(KEY))
    for row in rows.filter(run=3).iter_rows(named=True):
        own = {key: row[key] for key in ("controller", "problem") if "own_code" in row[key]}
        assert dacenv.replay(row, **own).auc[0] == row["auc"]

    study = Path("study.toml")
    study.write_text(study.read_text().replace("runs = 4", "runs = 6"))
    made = []
    grown = dacenv.load_results(dacenv.run_study(study, "results", progress=made.append))
    assert sum(made) == len(rows) // 2
    fresh = dacenv.load_results(dacenv.run_study(study, "fresh"))
    assert grown.select(written.columns).equals(fresh.select(written.columns))
    assert len(pl.scan_parquet("results/runs-*.parquet").collect()) == len(fresh)
    cells = dacenv.write_report(grown, "report").tables["cells"]
    assert cells["runs"].to_list() == [12, 12, 12, 6, 6, 6, 6]


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("name", record.RECIPES)
def test_a_finished_training_folder_keeps_its_agent_and_takes_another(name):
    before = Path(f"finished/{name}/seed-0/agent.json").read_bytes()
    old, new = dacenv.train(f"{name}.toml", f"finished/{name}", seeds=[0, 1])
    assert Path(old.name, "agent.json").read_bytes() == before
    assert (old.env, old.settings) == (new.env, new.settings)
    assert dacenv.evaluate(old, runs=2).evaluations.min() > 0


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_a_checkpoint_resumes(name):
    gains = []
    (agent,) = dacenv.train(f"{name}.toml", f"interrupted/{name}", progress=gains.append)
    assert gains[0] == 0.5  # The last validation before the interruption.
    assert agent.training["steps"] == 2048


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_journal_resumes_to_the_same_agent(name, monkeypatch):
    from dacenv.training.search.scoring import Scorer

    measured, measure = [], Scorer._measure
    monkeypatch.setattr(Scorer, "_measure", lambda *given: measured.append(1) or measure(*given))
    expected, calls = load_agent(f"finished/{name}/seed-0").policy.weights, []
    for folder in (f"interrupted/{name}", "fresh"):
        (agent,) = dacenv.train(f"{name}.toml", folder)
        # The last digits of the linear algebra depend on its number of threads.
        np.testing.assert_allclose(agent.policy.weights, expected, rtol=1e-6, atol=1e-9)
        calls.append(len(measured) - sum(calls))
    assert calls[0] < calls[1]


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("name", ["knapsack", "jump", "OneMax"])
def test_a_users_function_is_not_taken_for_a_built_in_problem_of_its_name(name):
    rows = pl.read_parquet("results/runs-*.parquet")
    rows.with_columns(pl.col("problem").replace("own_code:ones", name)).write_parquet("old.parquet")
    contents = dacenv.load_results("old.parquet").filter(problem=name)["content"]
    assert contents.is_not_null().all()
    assert len(contents)

    path = Path("finished/cma-rate/seed-0/agent.json")
    agent = json.loads(path.read_text())
    path.write_text(json.dumps(agent | {"settings": agent["settings"] | {"problem": name}}))
    with pytest.raises(dacenv.InputError, match="Name the problem"):
        dacenv.evaluate(path)


@pytest.mark.usefixtures("stored")
def test_a_users_module_may_have_the_name_of_a_kind_of_problem():
    Path("own_code.py").rename("knapsack.py")
    result = dacenv.evaluate("1+1-EA", "knapsack:ones", n=12, target=12, runs=3)
    assert result.best_fitness.tolist() == [12] * 3
