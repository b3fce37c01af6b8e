"""`dacenv list`."""

import inspect
import math
from typing import Annotated, Any

import typer

from dacenv.agents.shipped import FOLDER
from dacenv.algorithms import PORTFOLIO
from dacenv.cli import output
from dacenv.envs.registry import TASKS
from dacenv.errors import one_of
from dacenv.problems import PRESETS, pbo
from dacenv.problems.catalogue import CATALOGUE

_CONTROLLERS = {
    "(10+5)-uniform-GA": "Any GA; unquoted, 10+5-uniform-GA. With options: 1+1-EA:rate=2/n",
    "A then B at 21": "A one-shot policy: GA A up to this fitness, then GA B",
    "best-static": "The best of the 80 GAs; on DSM, the best static EA",
    "tuned-static": "The fixed setting of GAControl tuned for ERT",
    "tuned-static-auc": "The fixed setting of GAControl tuned for AUC",
    "one-shot-ert": "The one-shot policy chosen by predicted ERT",
    "one-shot-auc": "The one-shot policy chosen by predicted AUC",
    "self-adaptive": "The (μ,λ) EA with a rate per individual",
    "static-ea": "DSM: a static EA, as in static-ea:rate=0.01:elitist=false",
    "one-fifth": "The success-based rate rule",
    "survival-rule": "DSM: steers the share of offspring that keep their fitness",
    "oracle": "DSM: rate 1/length, told the target's length",
    "optimal": "LeadingOnesRLS: the optimal policy",
    "random": "Uniformly random actions",
    "agent": "The shipped agent for the problem",
    "generalist": "The shipped agent for all static problems",
}


def _sections() -> dict[str, list[dict[str, Any]]]:
    return {
        "envs": [
            {"id": env_id, "action": (inspect.getdoc(task) or "").splitlines()[0].replace("`", "")}
            for env_id, task in TASKS.items()
        ],
        "problems": [
            {"id": each.name, "name": each.title}
            | {key: getattr(each, key) for key in ("n", "target", "optimum", "budget")}
            for each in map(pbo, CATALOGUE)
        ],
        "presets": [
            {"id": name}
            | {key: getattr(each, key) for key in ("n", "l1", "m", "epsilon", "k", "budget")}
            for name, each in PRESETS.items()
        ],
        "controllers": [{"name": name, "what": what} for name, what in _CONTROLLERS.items()],
        "portfolio": [{"action": index, "name": ga.name} for index, ga in enumerate(PORTFOLIO)],
        "agents": [{"name": folder.name} for folder in sorted(FOLDER.glob("*/"))],
    }


def _cell(value: Any) -> Any:
    return ("unknown" if math.isinf(value) else f"{value:g}") if isinstance(value, float) else value


def list_all(
    what: Annotated[
        str | None,
        typer.Argument(help="envs, problems, presets, controllers, portfolio or agents."),
    ] = None,
    json: output.JsonOption = False,
) -> None:
    """Show the environments, problems and controllers."""
    sections = _sections()
    if what is not None:
        name = one_of("list", what, sections)
        sections = {name: sections[name]}
    if json:
        output.print_json(sections)
        return
    for title, rows in sections.items():
        if rows:
            output.print_table(
                list(rows[0]), [list(map(_cell, row.values())) for row in rows], title
            )
