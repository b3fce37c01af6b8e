"""What the pages of the shipped agents share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines.leaderboard.ship import SHIPPED
from baselines.tables import PROBLEMS
from dacenv.agents import load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.analysis.cells import Cell
from dacenv.analysis.significance import significance
from dacenv.results.estimates import estimate_text, percentile_interval

PICTURE_SEED = 14


def facts(*patterns: str) -> list[dict[str, Any]]:
    """A row for each name under which agents ship. Costs are summed over the problems."""
    rows = []
    for pattern in patterns:
        names = dict.fromkeys(pattern.format(problem=each) for each in PROBLEMS)
        agents = [load_agent(FOLDER / name) for name in names]
        inputs = dict.fromkeys(name for each in agents for name in each.policy.inputs)
        recipes = (recipe for recipe, name in SHIPPED.items() if name == pattern)
        evaluations, seconds = (
            sum(each.training[key] for each in agents) for key in ("evaluations", "cpu_seconds")
        )
        rows.append(
            {
                "agent": f"`{pattern.format(problem='F1')}`" + " … `F25`" * (len(names) > 1),
                "sees": ", ".join(f"`{each}`" for each in inputs)
                if len(inputs) < 5
                else f"{len(inputs)} observations",
                "recipe": ", ".join(f"[{each}](../recipes/{each}.toml)" for each in recipes),
                "million evaluations": f"{evaluations / 1e6:,.0f}",
                "CPU s": f"{seconds:,.0f}",
            }
        )
    return rows


def lead(own: Sequence[Cell], other: Sequence[Cell]) -> str:
    """The difference in mean AUC, with its interval. Runs of one seed are resampled together."""
    first, second = (
        np.mean([np.r_[e.result.auc.mean(), e.resampled(e.result.auc)] for e in cells], axis=0)
        for cells in (own, other)
    )
    gaps, runs = first - second, min(len(each.run_seeds) for each in own)
    return estimate_text("auc", percentile_interval(gaps[0], gaps[1:], runs=runs))


def wins(own: Sequence[Cell], other: Sequence[Cell], measure: str) -> list[Cell]:
    """Those of `own` that are better than their match at the 5% level, each case by itself."""
    theirs = {each.case: each for each in other}
    renamed = (
        [Cell(e.case, e.case_name, str(k), e.rows) for k, e in enumerate((each, theirs[each.case]))]
        for each in own
    )
    tests = (significance(pair, "1").filter(measure=measure)["verdict"][0] for pair in renamed)
    return [each for each, verdict in zip(own, tests, strict=True) if verdict == "better"]
