"""`dacenv tune`."""

from typing import Annotated, Any

import typer

from dacenv.baselines.chosen import NAMES
from dacenv.cli import output
from dacenv.cli.options import Device, EnvId, Seed, Workers, with_settings


@with_settings
def tune(
    controller: Annotated[str, typer.Argument(help=f"One of {', '.join(NAMES)}.")],
    env: EnvId = None,
    runs: Annotated[int, typer.Option(help="Runs of each member of the portfolio.")] = 100,
    evaluations: Annotated[float, typer.Option(help="What tuned-static may spend.")] = 5e8,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    json: output.JsonOption = False,
    **settings: Any,
) -> None:
    """Find a reference controller for any problem and size, and print its full name."""
    from dacenv.evaluation import tuning

    shown = 0.0
    with output.progress_bar("Tuning", 1) as advance:

        def progress(share: float) -> None:
            nonlocal shown
            advance(share - shown)
            shown = share

        how: dict[str, Any] = {"workers": workers, "device": device, "progress": progress}
        found = tuning.tune(
            controller, env=env, runs=runs, evaluations=evaluations, seed=seed, **how, **settings
        )
    if json:
        output.print_json({"controller": found})
    else:
        print(found)
