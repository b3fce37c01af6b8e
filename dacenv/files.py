"""Reading and writing users' files safely."""

import contextlib
import logging
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from dacenv import limits
from dacenv.errors import InputError


def read_bytes(path: Path, limit: int = limits.MAX_FILE_BYTES) -> bytes:
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MiB.")
    return content


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once written, so a failure spares the old file."""
    with scratch(path) as folder:
        yield (temporary := folder / "part")
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)


@contextlib.contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`, to make it in. After a kill, the next writer removes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _tidy(path.parent)
    try:
        with _owning(path.with_name(f".dacenv-{secrets.token_hex(8)}.lock"), wait=True) as folder:
            folder.mkdir()
            yield folder
    except OSError as error:  # It names no file, or one that the user never asked for.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def _tidy(folder: Path) -> None:
    for lock in folder.glob(".dacenv-*.lock"):
        # A live writer holds its lock, and another user's is not ours to open.
        with contextlib.suppress(OSError), _owning(lock, wait=False):
            pass


@contextlib.contextmanager
def _owning(lock: Path, wait: bool) -> Iterator[Path]:
    """Hold the lock of a scratch folder, and then remove both."""
    import filelock

    held = filelock.FileLock(lock).acquire(blocking=wait)
    try:
        with held:
            try:
                yield lock.with_suffix(".tmp")
            finally:
                shutil.rmtree(lock.with_suffix(".tmp"), ignore_errors=True)
    finally:
        lock.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path, doing: str, wait: bool) -> Iterator[None]:
    """Have the folder to this process alone. The system frees it when its holder is killed."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock, busy = (
        filelock.FileLock(path := folder / ".lock"),
        f"Another process is {doing} {folder}.",
    )
    held, patience = None, 0
    while held is None:
        try:
            held = lock.acquire(timeout=patience)
        except filelock.Timeout as error:
            # Without flock, the lock is the file itself, and only its holder's host sees a kill.
            if "cannot probe" in str(error):
                raise InputError(f"{busy} {error} If it has ended, delete {path}.") from error
            if not wait:
                raise InputError(busy) from error
            if not patience:
                logging.getLogger("dacenv").warning("%s Waiting for it to free %s…", busy, path)
            patience = 5
    with held:
        _tidy(folder)
        yield
