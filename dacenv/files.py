"""Reading and writing users' files safely."""

import contextlib
import logging
import os
import secrets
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
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path, doing: str, wait: bool) -> Iterator[None]:
    """Have the folder to this process alone. The system frees it when its holder is killed."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout as error:
        busy = f"Another process is {doing} {folder}."
        if not wait:
            raise InputError(busy) from error
        logging.getLogger("dacenv").warning("%s Waiting for it to end…", busy)
        held = lock.acquire()
    with held:
        yield
