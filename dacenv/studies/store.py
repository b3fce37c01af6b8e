"""Results folders: adding runs without losing, repeating or mixing any, and reading them back."""

import contextlib
import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import filelock
import polars as pl

from dacenv.analysis.result import Result
from dacenv.analysis.rows import SCHEMA, to_frame
from dacenv.errors import InputError, one_of
from dacenv.studies import parts
from dacenv.studies.cells import Cell
from dacenv.studies.jobs import some_runs
from dacenv.studies.ledger import ConflictError, Ledger

RUN_KEY = ("problem", "n", "instance", "controller", "run")

_PART_BYTES = 2**24
_SHORTEST_WAIT, _LONGEST_WAIT = 2, 30  # Seconds for which finished runs stay unwritten.
_log = logging.getLogger("dacenv")


class Store:
    """A locked results folder. It gathers runs, and writes them every few seconds."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self._ledger = folder, ledger
        self._frames: list[pl.DataFrame] = []
        self._entries: list[parts.Entry] = []
        self._bytes = 0
        self._opened = self._written = time.monotonic()

    def missing(self, cell: Cell) -> list[range]:
        """The runs of `cell` that the folder lacked when it was opened."""
        return self._ledger.missing(cell.identity, cell.runs)

    def add(self, cell: Cell, runs: range, result: Result) -> None:
        """Take the cell's `runs`, which `result` holds."""
        self._frames.append(to_frame(result, runs.start))
        self._entries.append((cell.identity, runs.start, runs.stop))
        self._bytes += len(runs) * cell.row_bytes

    def complete(self, cell: Cell, result: Result) -> None:
        """Write those runs of the cell's whole `result` that the folder lacks."""
        size = max(1, _PART_BYTES // cell.row_bytes)
        for gap in self.missing(cell):
            for start in gap[::size]:
                runs = range(start, min(start + size, gap.stop))
                self.add(cell, runs, some_runs(result, runs))
                self.write()

    def write_if_due(self) -> None:
        # A long study writes less often, so that it does not end in a million files.
        now = time.monotonic()
        wait = min(max((now - self._opened) / 100, _SHORTEST_WAIT), _LONGEST_WAIT)
        if self._bytes > _PART_BYTES or now - self._written > wait:
            self.write()

    def write(self) -> None:
        # Emptied first: an interruption may cost these runs, but never stores them twice.
        frames, entries = self._frames[: len(self._entries)], self._entries
        self._entries, self._frames, self._bytes = [], [], 0
        if not entries:
            return
        try:
            parts.write_part(self.folder, pl.concat(frames), entries)
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror}. What it holds is safe, and the "
                "same command goes on from there."
            ) from error
        self._written = time.monotonic()


@contextlib.contextmanager
def open_store(folder: str | os.PathLike[str], cells: Iterable[Cell]) -> Iterator[Store]:
    """Lock the folder for adding runs of `cells`, once they are known to fit with what it holds."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Results go into a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        ledger, damaged = _survey(folder)
        try:
            for cell in cells:
                ledger.admit(cell.identity)
        except ConflictError as error:
            raise InputError(f"{folder} already holds {error}. Choose another folder.") from error
        parts.remove_unfinished(folder)
        for path, error_text in damaged.items():
            aside = path.replace(path.with_suffix(".damaged"))
            _log.warning("%s It is now %s, and its runs count as not made.", error_text, aside.name)
        store = Store(folder, ledger)
        try:
            yield store
        finally:
            store.write()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / ".lock")  # The system frees it when its holder is killed.
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        _log.warning("Another process is writing to %s. Waiting for it to end…", folder)
        held = lock.acquire()
    with held:
        yield


def _survey(folder: Path) -> tuple[Ledger, dict[Path, str]]:
    """What the folder's sound files hold, and what is wrong with each of the others."""
    ledger, damaged = Ledger(), {}
    for path in parts.list_parts(folder):
        try:
            for identity, start, stop in parts.read_entries(path):
                ledger.admit(identity)
                ledger.record(identity, range(start, stop))
        except parts.DamagedError as error:
            damaged[path] = str(error)
        except ConflictError as error:
            raise InputError(
                f"{path} does not belong with the files beside it, which hold {error}."
            ) from error
    return ledger, damaged


def is_results(path: str | os.PathLike[str]) -> bool:
    if os.path.isdir(path):
        return bool(parts.list_parts(Path(path)))
    return os.path.isfile(path) and Path(path).suffix.lower() == ".parquet"


def load_results(
    path: str | os.PathLike[str], columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """The runs in a results folder, or in one Parquet file of rows.

    They are sorted by problem, n, instance, controller and run. Naming `columns` saves memory.
    """
    path = Path(path)
    if not is_results(path):
        state = "holds no dacenv results" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}. `dacenv study` and `--out` make results folders.")
    names = [one_of("column", name, SCHEMA) for name in columns or SCHEMA]
    if path.is_file():
        return parts.read_rows(path, names)
    files = parts.list_parts(path)
    for error_text in _survey(path)[1].values():
        raise InputError(
            f"{error_text} Repeat the command that made these results to restore its runs, or move "
            "the file away to read the others."
        )
    needed = list(dict.fromkeys([*names, *RUN_KEY]))
    rows = pl.concat(parts.read_rows(file, needed) for file in files)
    # Files copied together from two folders may hold the same run.
    return rows.filter(pl.struct(RUN_KEY).is_first_distinct()).sort(RUN_KEY).select(names)
