"""Results folders: adding runs without losing, repeating or mixing any, and reading them back."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from dacenv.errors import InputError, one_of
from dacenv.files import locked
from dacenv.results import files
from dacenv.results.inventory import ConflictError, Identity, Inventory, Place, is_known
from dacenv.results.result import Result
from dacenv.results.rows import SCHEMA, numbered_frame

RUN_KEY = ("problem", "n", "instance", "controller", "training_seed", "run")

FILE_BYTES = 2**24
_TEXT_BYTES = 400  # About what names and settings add to a row.
_SHORTEST_WAIT, _LONGEST_WAIT = 2, 30  # Seconds for which finished runs stay unwritten.
_SURVEYED = [name for name in SCHEMA if name not in ("hitting_times", "improved_to", "best_string")]
_log = logging.getLogger("dacenv")


class Store:
    """A locked results folder. It gathers runs, and writes them every few seconds."""

    def __init__(self, folder: Path, inventory: Inventory) -> None:
        self.folder, self.inventory = folder, inventory
        self._unwritten: list[tuple[Result, int]] = []
        self._bytes = 0
        self._opened = self._written = time.monotonic()

    def add(self, result: Result, first_run: int) -> None:
        self._unwritten.append((result, first_run))
        arrays = [*vars(result).values(), *(result.improvements or ())]
        self._bytes += sum(getattr(each, "nbytes", 0) for each in arrays)
        self._bytes += _TEXT_BYTES * len(result)

    def upgrade(self, confirmed: Sequence[Identity], contents: dict[Place, str]) -> None:
        """Rewrite the files of an earlier format, so that all have the same columns.

        Rows that lack digests get those of the controllers and problems that replays confirmed.
        """
        behaviours = {(e.controller, place): e.behaviour for e in confirmed for place, _ in e.cases}

        def completed(rows: pl.DataFrame) -> pl.DataFrame:
            first = rows.row(0, named=True)
            place = first["problem"], first["n"], first["instance"]
            own, new = (first["controller"], place), {}
            if place in contents and not is_known(first["content"]):
                new["content"] = contents[place] or None
            if own in behaviours and not is_known(first["behaviour"]):
                new["behaviour"] = behaviours[own]
            return rows.with_columns(**{key: pl.lit(each, pl.String) for key, each in new.items()})

        for path in self.inventory.incomplete:
            rows = files.read_rows(path)
            cells = rows.partition_by("controller", "problem", "n", "instance")
            if files.write_file(self.folder, pl.concat(map(completed, cells))) != path:
                path.unlink()

    def write_if_due(self) -> None:
        # A long study writes less often, so that it does not end in a million files.
        now = time.monotonic()
        wait = min(max((now - self._opened) / 100, _SHORTEST_WAIT), _LONGEST_WAIT)
        if self._bytes > FILE_BYTES or now - self._written > wait:
            self.write()

    def write(self) -> None:
        # Emptied first: an interruption may cost these runs, but never stores them twice.
        results, self._unwritten, self._bytes = self._unwritten, [], 0
        if not results:
            return
        try:
            files.write_file(self.folder, numbered_frame(results))
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror}. What it holds is safe, and the "
                "same command goes on from there."
            ) from error
        self._written = time.monotonic()


@contextlib.contextmanager
def open_store(folder: str | os.PathLike[str], wanted: Sequence[Identity]) -> Iterator[Store]:
    """Lock the folder for adding runs, once they are known to fit with what it holds."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Results go into a folder.")
    with locked(folder, "writing to", wait=True):
        inventory, damaged = _survey(folder)
        try:
            for identity in wanted:
                inventory.admit(identity)
        except ConflictError as error:
            raise InputError(f"{folder} already holds {error}. Choose another folder.") from error
        for path in folder.glob(f".{files.PATTERN}.*.tmp"):  # Left by a kill of release 0.1.0.
            path.unlink()
        for path, error_text in damaged.items():
            aside = path.replace(path.with_suffix(".damaged"))
            _log.warning("%s It is now %s, and its runs count as not made.", error_text, aside.name)
        store = Store(folder, inventory)
        try:
            yield store
        finally:
            store.write()


def _survey(folder: Path) -> tuple[Inventory, dict[Path, str]]:
    """What the folder's sound files hold, and what is wrong with each of the others."""
    inventory, damaged = Inventory(), {}
    for path in files.list_files(folder):
        try:
            rows = files.read_rows(
                path, _SURVEYED
            )  # First, lest a later format be taken for damage.
            files.check_sum(path)
            inventory.add(rows, path)
        except files.DamagedError as error:
            damaged[path] = str(error)
        except ConflictError as error:
            raise InputError(
                f"{path} does not belong with the files beside it, which hold {error}."
            ) from error
    return inventory, damaged


def is_results(path: str | os.PathLike[str]) -> bool:
    if os.path.isdir(path):
        return bool(files.list_files(Path(path)))
    return os.path.isfile(path) and Path(path).suffix.lower() == ".parquet"


def load_results(
    path: str | os.PathLike[str], columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """The runs in a results folder, or in one Parquet file of rows.

    They are sorted by problem, n, instance, controller, training seed and run. Naming `columns`
    saves memory.
    """
    path = Path(path)
    if not is_results(path):
        state = "holds no dacenv results" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}. `dacenv study` and `--out` make results folders.")
    names = [one_of("column", name, SCHEMA) for name in columns or SCHEMA]
    if path.is_file():
        return files.read_rows(path, names)
    for error_text in _survey(path)[1].values():
        raise InputError(
            f"{error_text} Repeat the command that made these results to restore its runs, or move "
            "the file away to read the others."
        )
    needed = list(dict.fromkeys([*names, *RUN_KEY, "seed", "auc"]))
    rows = pl.concat(files.read_rows(file, needed) for file in files.list_files(path))
    # Files copied together from two folders may hold the same run.
    rows = rows.filter(pl.struct(*RUN_KEY, "seed", "auc").is_first_distinct())
    for problem, *_, controller, _, run in (
        rows.select(RUN_KEY).filter(pl.struct(RUN_KEY).is_duplicated()).rows()[:1]
    ):
        raise InputError(
            f"A file in {path} does not belong with the others: they hold run {run} of "
            f"{controller} on {problem} twice, with another seed or outcome."
        )
    return rows.sort(RUN_KEY).select(names)
