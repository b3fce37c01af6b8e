"""`dacenv record`."""

from typing import Annotated, Any

import typer

from dacenv.cli import output
from dacenv.cli.options import EnvId, Seed, Wrappers, with_settings


@with_settings
def record(
    controller: Annotated[str, typer.Argument(help="A name, a saved agent or module:name.")],
    dataset: Annotated[str, typer.Argument(help="A new Minari id, such as dacenv/agent-v0.")],
    env: EnvId = None,
    wrappers: Wrappers = None,
    track: Annotated[str | None, typer.Option(help="Run this track's training problems.")] = None,
    runs: Annotated[int, typer.Option(help="Episodes to record.")] = 100,
    seed: Seed = 0,
    **settings: Any,
) -> None:
    """Record a controller's runs as a Minari data set, for offline RL."""
    from dacenv.evaluation import recording

    settings |= {"env": env, "wrappers": wrappers, "track": track, "runs": runs, "seed": seed}
    with output.progress_bar("Recording", runs) as advance:
        data = recording.record(controller, dataset, progress=advance, **settings)
    print(f"{data.total_episodes:,} episodes of {data.total_steps:,} steps in all are in", end=" ")
    print(f"{data.storage.data_path.parent}.")
