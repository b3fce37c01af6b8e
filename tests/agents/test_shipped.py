"""What ships: the chosen reference controllers, and the agents against their cards."""

import re
from pathlib import Path

import numpy as np
import pytest

import dacenv
from dacenv.agents import load_agent, shipped
from dacenv.baselines import chosen
from dacenv.problems import PRESETS
from dacenv.tracks.track import find_track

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
    cards = "".join(each.read_text(encoding="utf-8") for each in (AGENTS / "cards").glob("*.md"))
    folders = list(shipped.FOLDER.iterdir())
    assert len(folders) >= 3 * len(PROBLEMS)
    for folder in folders:
        assert f"| `{re.sub(r'F[0-9]+$', 'F1', folder.name)}`" in cards
        assert not {"budget_left", "clock", "length"} & set(load_agent(folder).policy.inputs)


def test_the_generalist_trained_on_the_blind_track_and_is_blind_to_scale_and_target():
    assert load_agent(shipped.FOLDER / "GASteer-generalist").recipe["track"] == "blind-v2"
    f = dacenv.problem("maxcut:n=40")
    plain = dacenv.evaluate("generalist", f, budget=900, runs=3)
    other = dacenv.custom(lambda x: 7 - 4 * f(x), 40, minimise=True, target=-1e9, budget=900)
    found = dacenv.evaluate("generalist", other, runs=3)
    np.testing.assert_array_equal(found.best_strings, plain.best_strings)


def on_card(page, label, column):
    """The figure and interval in that column of the first row with this label."""
    card = (AGENTS / "cards" / f"{page}.md").read_text(encoding="utf-8")
    cells = [row.split(" | ") for row in card.splitlines() if row.startswith(f"| {label} |")]
    return [float(e.replace(",", "")) for e in re.findall(r"\d[\d,.]*", cells[0][column])]


@pytest.mark.parametrize("problem", ["F2", "F14", "F24"])
@pytest.mark.parametrize(("env", "column"), [("GASteer", 1), ("GAControl", 3)])
def test_specialists_score_as_their_card_says(problem, env, column):
    ert, low, high = on_card("specialists", problem, column)
    result = dacenv.evaluate("agent", problem, env=env, budget=500_000, runs=2000, seed=99)
    assert result.ert == pytest.approx(ert, abs=1.5 * (high - low))


def test_the_tracker_scores_as_its_card_says():
    auc, low, high = on_card("trackers", "`agent` on DSMRate", 1)
    result = dacenv.evaluate("agent", "DSM-tiny", runs=600, seed=99)
    assert result.auc.mean() == pytest.approx(auc, abs=1.5 * (high - low))


def test_the_generalist_scores_as_its_card_says():
    auc, low, high = on_card("generalist", "`generalist`", 1)
    cases = find_track("blind").divisions[0].cases[:25]
    found = [dacenv.evaluate("generalist", runs=20, seed=99, **e.keywords).auc for e in cases]
    assert np.mean(found) == pytest.approx(auc, abs=3 * (high - low))


@pytest.mark.parametrize("n", [100, 500, 2000])
def test_one_learned_policy_is_faster_than_the_best_published_one(n):
    settings = {"env": "OnePlusLambdaLambda", "published": True, "n": n, "runs": 600, "seed": 99}
    ours, theirs = (dacenv.evaluate(name, **settings) for name in ("agent", "oll-xdac"))
    assert ours.ert < theirs.ert


def test_explore_escapes_the_trap_that_the_thesis_rules_stay_in():
    def successes(rule):
        policy = f"1+1-EA then 100+1-two-point-fGA:growth={rule} at 15.7"
        return dacenv.evaluate(policy, "F24", budget=50_000, runs=20).success.sum()

    assert successes("explore") >= 18
    assert successes("mutate-once") <= 5
