"""`dacenv evaluate` and `dacenv compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dacenv.analysis.result import Result
from dacenv.cli import output
from dacenv.cli.options import Device, EnvId, ResultsOut, Runs, Seed, Workers, with_settings
from dacenv.studies.comparison import contenders
from dacenv.studies.evaluation import Evaluation, evaluation_seeds


def _run(
    evaluations: list[Evaluation], runs: int, seed: int, out: Path | None, **how: Any
) -> list[Result]:
    seeds = evaluation_seeds(runs, seed)
    with output.progress_bar("Evaluating", runs * len(evaluations)) as advance:
        return [each.run(seeds, progress=advance, **how) for each in evaluations]


@with_settings
def evaluate(
    controller: Annotated[str, typer.Argument(help="A name, a saved agent or module:name.")],
    env: EnvId = None,
    runs: Runs = 100,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    out: ResultsOut = None,
    json: output.JsonOption = False,
    **settings: Any,
) -> None:
    """Run one controller, and print its ERT and AUC."""
    (result,) = _run(
        [Evaluation.of(controller, env, **settings)],
        runs,
        seed,
        out,
        workers=workers,
        device=device,
    )
    if json:
        output.print_json(output.summary(result))
    else:
        output.print_results([result])


@with_settings
def compare(
    controllers: Annotated[
        list[str] | None, typer.Argument(help="Names, saved agents or module:name.")
    ] = None,
    references: Annotated[
        bool | None,
        typer.Option(help="Add the reference controllers; by default only to a lone one."),
    ] = None,
    env: EnvId = None,
    runs: Runs = 100,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    out: ResultsOut = None,
    json: output.JsonOption = False,
    **settings: Any,
) -> None:
    """Run controllers on the same seeds, and print them best first."""
    evaluations = contenders(controllers or [], env, references, **settings)
    results = _run(evaluations, runs, seed, out, workers=workers, device=device)
    results.sort(key=lambda result: (0 if result.is_dsm else result.ert, -result.auc.mean()))
    if json:
        output.print_json([output.summary(result) for result in results])
    else:
        output.print_results(results)
