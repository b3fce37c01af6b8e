"""`dacenv evaluate` and `dacenv compare`."""

import itertools
import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from dacenv.cli import output
from dacenv.cli.options import (
    Device,
    EnvId,
    ResultsOut,
    Runs,
    Seed,
    Workers,
    Wrappers,
    with_settings,
)
from dacenv.evaluation.comparison import contenders
from dacenv.evaluation.evaluation import Evaluation, check_wrappers_used, evaluation_seeds
from dacenv.results.result import Result, standing


def _run(
    evaluations: list[Evaluation], runs: int, seed: int, out: Path | None, **how: Any
) -> list[Result]:
    seeds = evaluation_seeds(runs, seed)
    if out is None:
        with output.progress_bar("Evaluating", runs * len(evaluations)) as advance:
            return [each.run(seeds, progress=advance, **how) for each in evaluations]
    from dacenv.studies.cells import PlannedCell
    from dacenv.studies.resuming import complete, open_for

    cells, results = [PlannedCell.of(each, runs, seed) for each in evaluations], []
    with (
        open_for(out, cells) as store,
        output.progress_bar("Evaluating", runs * len(evaluations)) as advance,
    ):
        for each, cell in zip(evaluations, cells, strict=True):
            results.append(each.run(seeds, progress=advance, log_improvements=cell.log, **how))
            complete(store, cell, results[-1])
    return results


@with_settings
def evaluate(
    controller: Annotated[str, typer.Argument(help="A name, a saved agent or module:name.")],
    env: EnvId = None,
    wrappers: Wrappers = None,
    runs: Runs = 100,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    out: ResultsOut = None,
    json: output.JsonOption = False,
    **settings: Any,
) -> None:
    """Run one controller, and print its ERT and AUC."""
    evaluation = Evaluation.of(controller, env, wrappers, **settings)
    check_wrappers_used([evaluation], wrappers)
    (result,) = _run([evaluation], runs, seed, out, workers=workers, device=device)
    if json:
        summaries = list(map(output.summary, result.by_problem()))
        output.print_json(summaries if len(summaries) > 1 else summaries[0])
    else:
        output.print_results(result.by_problem())


def _contests(
    names: list[str], env: str | None, references: bool | None, settings: dict[str, Any]
) -> list[Any]:
    """Per table to print: the evaluations to run, and the results that are already there."""
    if paths := [name for name in names if os.path.exists(name)]:
        from dacenv.iohprofiler.importing import is_ioh_data
        from dacenv.results.store import is_results
        from dacenv.studies.stored_comparison import contests

        folders = list(filter(is_results, paths))
        foreign = [path for path in paths if path not in folders and is_ioh_data(path)]
        if data := folders + foreign:
            controllers = [name for name in names if name not in data]
            return contests(controllers, folders, foreign, env, references, **settings)
    return [(contenders(names, env, references, **settings), [])]


@with_settings
def compare(
    controllers: Annotated[
        list[str] | None,
        typer.Argument(help="Names, saved agents, module:name, results or IOHprofiler data."),
    ] = None,
    references: Annotated[
        bool | None,
        typer.Option(help="Add the reference controllers; by default only to a lone one."),
    ] = None,
    tune: Annotated[
        bool, typer.Option(help="Find the references that were chosen for other problems or goals.")
    ] = False,
    env: EnvId = None,
    wrappers: Wrappers = None,
    runs: Runs = 100,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    out: ResultsOut = None,
    json: output.JsonOption = False,
    **settings: Any,
) -> None:
    """Run controllers on the same seeds, and print them best first, beside any stored results."""
    settings |= {"wrappers": wrappers} if wrappers else {}
    settings |= {"tune": {"workers": workers, "device": device}} if tune else {}
    contests = _contests(controllers or [], env, references, settings)
    evaluations = [each for own, _ in contests for each in own]
    fresh = iter(_run(evaluations, runs, seed, out, workers=workers, device=device))
    tables: dict[Any, list[Result]] = defaultdict(list)
    for own, stored in contests:
        for result in (*itertools.islice(fresh, len(own)), *stored):
            for part in result.by_problem():
                tables[part.problems[0], part.sizes[0]].append(part)
    for table in tables.values():
        table.sort(key=standing)
    if json:
        output.print_json([output.summary(result) for table in tables.values() for result in table])
    else:
        for table in tables.values():
            output.print_results(table)
