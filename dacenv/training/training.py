"""`train`: from a recipe to a folder of saved agents."""

import contextlib
import functools
import importlib.util
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dacenv.agents.saved import DESCRIPTION, Agent, load_agent
from dacenv.engine import driver
from dacenv.errors import InputError, import_extra, one_of, show
from dacenv.files import locked, read_bytes, replacing
from dacenv.runtime.batch import Batch
from dacenv.runtime.policies import Policy
from dacenv.runtime.threads import check_stop, in_parallel, worker_count
from dacenv.training import sameness
from dacenv.training.recipe import Trainee, checked_seeds, read_recipe, trainees_of
from dacenv.training.search import search
from dacenv.training.starting import cost_of

FORMAT_VERSION = 1
MANIFEST, START, CHECKPOINT, LOGS = "training.json", "start.json", "checkpoint", "tensorboard"
_MAX_IN_FLIGHT = 200  # Agents on a cluster at once; each holds a few files open here.


def train(
    recipe_path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: Any = None,
    workers: int | None = None,
    device: str = "cpu",
    client: Any = None,
    progress: Callable[[float], object] | None = None,
) -> list[Agent]:
    """Train the recipe's agents into `out`, by default `results/<its name>`, and return them.

    Each agent's `name` is its folder. Finished agents are kept and interrupted ones resume. `seeds`
    replaces the recipe's own, a Dask `client` trains side by side, and `progress` is called with
    each further share of the whole that is done.
    """
    path = Path(recipe_path)
    recipe = read_recipe(path)
    trainees = trainees_of(recipe, path, recipe.seeds if seeds is None else checked_seeds(seeds))
    worker_count(workers)
    workers = workers if client is None else workers or 1  # A cluster counts its own threads.
    trainer: Callable[..., Any] = functools.partial(
        _find_policy, workers=workers, device=one_of("device", device, ("cpu", "cuda"))
    )
    if client is not None:
        from dacenv.training.remote import on_worker

        trainer = functools.partial(on_worker, client, trainer)
    elif recipe.algorithm != "cma":
        import_extra("stable_baselines3", "train")
    folder = Path("results", path.stem) if out is None else Path(out)
    _claim(folder / MANIFEST, recipe.shared())
    for subfolder, first in {each.subfolder.parent: each for each in trainees}.items():
        sameness.claim(folder / subfolder, first.side, first.held_out)
    waiting, shares = (
        iter(trainees),
        dict.fromkeys((trainee.subfolder for trainee in trainees), 0.0),
    )

    def advance(trainee: Trainee, share: float) -> None:
        check_stop()
        if progress and (gain := min(share, 1.0) - shares[trainee.subfolder]) > 0:
            shares[trainee.subfolder] += gain
            progress(gain / len(trainees))

    def work() -> None:
        for trainee in waiting:
            _make(trainee, folder / trainee.subfolder, trainer, functools.partial(advance, trainee))

    in_parallel(work, 1 if client is None else min(len(trainees), _MAX_IN_FLIGHT))
    return [load_agent(folder / trainee.subfolder) for trainee in trainees]


def _find_policy(trainee: Trainee, **how: Any) -> tuple[Policy, dict[str, Any]]:
    # So that compiling counts as no training cost.
    Batch(trainee.side.task, 1).drive(driver.RESET, 0, 1)
    recipe = trainee.recipe
    how |= {"seed": trainee.seed, "objective": recipe.objective, "held_out": trainee.held_out}
    how["start"] = trainee.start and trainee.start.policy
    if recipe.algorithm == "cma":
        return search(trainee.side, recipe.options, **how)
    import_extra("stable_baselines3", "train")
    from dacenv.training.learning import learn

    return learn(trainee.side, recipe.options, **how)


def _make(
    trainee: Trainee, folder: Path, trainer: Callable[..., Any], progress: Callable[[float], None]
) -> None:
    recipe = trainee.recipe.shared() | {"seeds": [trainee.seed]}
    start = {"start": cost_of(trainee.start)} if trainee.start else {}
    with locked(folder, "training in", wait=False):
        if trainee.start:  # Its path alone does not settle which agent that is.
            _claim(folder / START, {"start_from": trainee.start.policy.digest()})
        if (folder / DESCRIPTION).exists():
            _check_same(folder, load_agent(folder).recipe, recipe)
        else:
            with _tensorboard(folder / LOGS) as log:
                policy, cost = trainer(
                    trainee, checkpoint=folder / CHECKPOINT, progress=progress, log=log
                )
            training = {"algorithm": trainee.recipe.algorithm, "seed": trainee.seed}
            training |= cost | start
            Agent.of(policy, trainee.side, recipe=recipe, training=training).save(folder)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    progress(1.0)


def _claim(path: Path, recipe: dict[str, Any]) -> None:
    """Mark the file's folder as this recipe's, unless it is another's."""
    folder, manifest = path.parent, {"format_version": FORMAT_VERSION} | recipe
    if path.exists():
        content = read_bytes(path)
        try:
            stored = dict(json.loads(content))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error}. Choose another folder.") from error
        _check_same(folder, stored, manifest)
    else:
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def _check_same(folder: Path, stored: Any, wanted: Any, *keys: str) -> None:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in wanted | stored:
            _check_same(folder, stored.get(key), wanted.get(key), *keys, key)
    elif stored != wanted:
        raise InputError(
            f"{folder} holds the training of another recipe, with {'.'.join(keys)} = "
            f"{show(stored)} instead of {show(wanted)}. Choose another folder."
        )


@contextlib.contextmanager
def _tensorboard(folder: Path) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Yields a function that logs scalars against fitness evaluations, if TensorBoard is there."""
    if importlib.util.find_spec("tensorboard") is None:
        yield lambda evaluations, scalars: None
        return
    from tensorboard.summary import Writer

    def log(evaluations: int, scalars: dict[str, float]) -> None:
        for tag, value in scalars.items():
            writer.add_scalar(tag, value, evaluations)
        writer.flush()

    with contextlib.closing(Writer(str(folder))) as writer:
        yield log
