"""`train`: from a recipe to a folder of saved agents."""

import contextlib
import functools
import importlib.util
import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dacenv.agents.recipe import Job, checked_seeds, jobs_of, read_recipe
from dacenv.agents.saved import DESCRIPTION, Agent, load_agent
from dacenv.agents.search import search
from dacenv.engine import driver
from dacenv.envs.batch import Batch
from dacenv.envs.policies import Policy
from dacenv.envs.threads import in_parallel, worker_count
from dacenv.errors import InputError, import_extra, one_of, show
from dacenv.files import read_bytes, replacing

FORMAT_VERSION = 1
MANIFEST, CHECKPOINT, LOGS = "training.json", "checkpoint", "tensorboard"
_MAX_IN_FLIGHT = 200  # Agents on a cluster at once; each holds a few files open here.


class _StoppedError(Exception):
    """Another agent's training has failed or been interrupted, so this one ends too."""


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
    jobs = jobs_of(recipe, path, recipe.seeds if seeds is None else checked_seeds(seeds))
    worker_count(workers)
    trainer: Callable[..., Any] = functools.partial(
        _find_policy, workers=workers, device=one_of("device", device, ("cpu", "cuda"))
    )
    if client is not None:
        from dacenv.agents.remote import on_worker

        trainer = functools.partial(on_worker, client, trainer)
    elif recipe.algorithm != "cma":
        import_extra("stable_baselines3", "train")
    folder = Path("results", path.stem) if out is None else Path(out)
    _claim(folder, recipe.shared())
    waiting, shares = iter(jobs), dict.fromkeys((job.subfolder for job in jobs), 0.0)

    def advance(job: Job, stop: threading.Event, share: float) -> None:
        if stop.is_set():
            raise _StoppedError
        if progress and (gain := min(share, 1.0) - shares[job.subfolder]) > 0:
            shares[job.subfolder] += gain
            progress(gain / len(jobs))

    def work(stop: threading.Event) -> None:
        with contextlib.suppress(_StoppedError):
            for job in waiting:
                _make(job, folder / job.subfolder, trainer, functools.partial(advance, job, stop))

    in_parallel(work, 1 if client is None else min(len(jobs), _MAX_IN_FLIGHT))
    return [load_agent(folder / job.subfolder) for job in jobs]


def _find_policy(job: Job, **how: Any) -> tuple[Policy, dict[str, Any]]:
    Batch(job.task, 1).drive(driver.RESET, 0, 1)  # So that compiling counts as no training cost.
    recipe, how = job.recipe, how | {"seed": job.seed, "objective": job.recipe.objective}
    if recipe.algorithm == "cma":
        return search(job.task, recipe.options, **how)
    import_extra("stable_baselines3", "train")
    from dacenv.agents.learning import learn

    return learn(job.task, recipe.options, **how)


def _make(
    job: Job, folder: Path, trainer: Callable[..., Any], progress: Callable[[float], None]
) -> None:
    recipe = job.recipe.shared() | {"seeds": [job.seed]}
    with _exclusive(folder):
        if (folder / DESCRIPTION).exists():
            _check_same(folder, load_agent(folder).recipe, recipe)
        else:
            with _tensorboard(folder / LOGS) as log:
                policy, cost = trainer(
                    job, checkpoint=folder / CHECKPOINT, progress=progress, log=log
                )
            training = {"algorithm": job.recipe.algorithm, "seed": job.seed} | cost
            Agent.of(policy, job.task, recipe=recipe, training=training).save(folder)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    progress(1.0)


def _claim(folder: Path, recipe: dict[str, Any]) -> None:
    """Mark the folder as this recipe's, unless it is another's."""
    path, manifest = folder / MANIFEST, {"format_version": FORMAT_VERSION} | recipe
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
def _exclusive(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another process is training in {folder}.") from error
    with lock:
        yield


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
