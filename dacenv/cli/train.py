"""`dacenv train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dacenv.cli.options import Workers
from dacenv.cli.output import JsonOption, print_json, print_table, progress_bar
from dacenv.cluster import connect
from dacenv.errors import InputError, show

_COSTS = {"steps": "steps", "evaluations": "evaluations", "cpu_seconds": "CPU seconds"}


def _seeds(texts: list[str]) -> list[int]:
    try:
        return [int(part) for text in texts for part in text.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(
            f"Seeds are whole numbers such as 0,1,2, not {show(','.join(texts))}."
        ) from error


def _cost(training: dict[str, Any], key: str) -> str:
    return f"{training[key]:,.0f}" if key in training else ""


def train(
    recipe: Annotated[Path, typer.Argument(help="A TOML recipe.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to train in; results/<recipe> by default.")
    ] = None,
    seeds: Annotated[
        list[str] | None,
        typer.Option("--seeds", "--seed", help="Seeds instead of the recipe's, such as 0,1,2."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address, to train side by side.")
    ] = None,
    workers: Workers = None,
    device: Annotated[str, typer.Option(help="cpu or cuda: where compiled policies run.")] = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Train the agents of a recipe. The same command resumes an interrupted training."""
    from dacenv.training import training

    chosen = _seeds(seeds) if seeds else None
    with connect(scheduler) as client, progress_bar(f"Training {recipe.stem}", 1) as progress:
        agents = training.train(
            recipe,
            out,
            seeds=chosen,
            workers=workers,
            device=device,
            client=client,
            progress=progress,
        )
    if as_json:
        print_json([{"agent": agent.name, "env": agent.env} | agent.training for agent in agents])
    else:
        rows = [[agent.name, *(_cost(agent.training, key) for key in _COSTS)] for agent in agents]
        title = "To score one on fresh seeds: dacenv compare AGENT"
        print_table(["agent", *_COSTS.values()], rows, title)
