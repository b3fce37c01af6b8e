"""What ships: the chosen reference controllers, and the agents against their cards."""

import re
import tomllib
from pathlib import Path

import pytest

import dacenv
from dacenv.agents import load_agent, shipped
from dacenv.baselines import chosen
from dacenv.problems import PRESETS

AGENTS = Path(__file__).parents[2] / "agents"
PROBLEMS = [f"F{number}" for number in range(1, 26)]


@pytest.mark.parametrize("name", [*chosen.NAMES, "agent", "generalist"])
def test_each_name_runs_on_all_25_problems(name):
    for problem in PROBLEMS:
        short = {} if name in chosen.NAMES else {"budget": 50}
        result = dacenv.evaluate(name, problem, runs=1, **short)
        assert result.success[0] or result.evaluations[0] == result.budgets[0]


def test_choices_carry_over_to_transformed_instances():
    plain, shifted = (dacenv.evaluate("one-shot-auc", "F2", instance=k, runs=400) for k in (1, 7))
    assert shifted.ert == pytest.approx(plain.ert, rel=0.05)


def test_each_preset_has_a_best_static_ea():
    assert all(chosen.choices("best-static")[name].startswith("static-ea") for name in PRESETS)


def test_agents_have_cards_and_see_nothing_of_budget_clock_or_length():
    folders = list(shipped.FOLDER.iterdir())
    assert len(folders) >= 2 * len(PROBLEMS)
    for folder in folders:
        assert (AGENTS / "cards" / f"{folder.name}.md").exists()
        assert not {"budget_left", "clock", "length"} & set(load_agent(folder).policy.inputs)


def test_the_generalist_trained_on_the_training_side_alone():
    settings = tomllib.loads((AGENTS / "recipes" / "cma-generalist.toml").read_text())["settings"]
    assert load_agent(shipped.FOLDER / shipped.GENERALIST).recipe["settings"] == settings
    assert (tuple(settings["problem"]), tuple(settings["n"])) == (
        shipped.TRAINING_PROBLEMS,
        shipped.TRAINING_SIZES,
    )
    assert sorted(shipped.TRAINING_PROBLEMS + shipped.TEST_PROBLEMS) == sorted(PROBLEMS)
    assert not set(shipped.TRAINING_SIZES) & set(shipped.TEST_SIZES)


@pytest.mark.parametrize(
    "name",
    [
        "GAControl-F2",
        "GAControl-F14",
        "GAControl-F24",
        "GASwitch-F8",
        "LeadingOnesRLS",
        "LeadingOnesRLS-n100-spread20",
        "DSMRate",
    ],
)
def test_agents_score_as_their_cards_say(name):
    card = (AGENTS / "cards" / f"{name}.md").read_text(encoding="utf-8")
    problem, budget, cells = re.search(
        r"^\| (F\d+|DSM-tiny) \| ([\d,]+) \| \d+ \| (.*)", card, re.MULTILINE
    ).groups()
    value, low, high = (
        float(each.replace(",", "")) for each in re.match(r"(\S+) \[(\S+), (\S+)\]", cells).groups()
    )
    settings = {} if name == "DSMRate" else {"budget": int(budget.replace(",", ""))}
    result = dacenv.evaluate(
        shipped.FOLDER / name, problem, runs=500 if name == "DSMRate" else 2000, seed=99, **settings
    )
    assert (result.auc.mean() if not result.measure.has_ert else result.ert) == pytest.approx(
        value, abs=1.5 * (high - low)
    )


def test_explore_escapes_the_trap_that_the_thesis_rules_stay_in():
    def successes(rule):
        policy = f"1+1-EA then 100+1-two-point-fGA:growth={rule} at 15.7"
        return dacenv.evaluate(policy, "F24", budget=50_000, runs=20).success.sum()

    assert successes("explore") >= 18
    assert successes("mutate-once") <= 5
