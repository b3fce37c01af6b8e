"""Finding IOHprofiler's files in folders and zips. Nothing is extracted."""

import contextlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from dacenv.errors import InputError

MAX_UNPACKED_BYTES = 2**32  # The indexes, logs and zips within one zip.
MAX_INNER_ZIP_BYTES = 2**28  # It is held in memory.
INDEX_SUFFIXES = (".json", ".info")

# zipfile raises RuntimeError for a password or an unknown compression.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Source(NamedTuple):
    """The files of a folder or zip. A zip's are named as if it were a folder."""

    indexes: list[Path]
    logs: list[Path]  # Those that are not empty.
    open: Callable[[Path], IO[bytes]]
    archive: Path | None = None

    @contextlib.contextmanager
    def text(self, path: Path) -> Iterator[IO[str]]:
        with _reading(path), io.TextIOWrapper(self.open(path), "utf-8-sig") as file:
            yield file


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _is_litter(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))


def _is_wanted(name: str) -> bool:
    name = name.lower()
    is_ours = name.startswith("iohprofiler") and name.endswith((*INDEX_SUFFIXES, ".dat"))
    return is_ours or (name.endswith(".zip") and not _is_litter(name))


def _ending(sizes: dict[Path, int], *suffixes: str) -> list[Path]:
    return sorted(path for path in sizes if path.suffix.lower() in suffixes)


def _source(
    sizes: dict[Path, int], opener: Callable[[Path], IO[bytes]], archive: Path | None = None
) -> Source:
    logs = [path for path in _ending(sizes, ".dat") if sizes[path]]
    return Source(_ending(sizes, *INDEX_SUFFIXES), logs, opener, archive)


def _open_file(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise FileNotFoundError("there is no such file.")
    return path.open("rb")


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, since a job that is left out would change the figures."""
    if (folder := folder.resolve()) not in seen:
        seen.add(folder)
        for entry in list(os.scandir(folder)):
            if entry.is_dir():
                yield from () if _is_litter(entry.name) else _files_below(Path(entry), seen)
            elif _is_wanted(entry.name):
                yield Path(entry)


def _in_zip(path: Path, file: IO[bytes], is_inner: bool = False) -> Iterator[Source]:
    with _reading(path), zipfile.ZipFile(file) as archive:
        members = {}
        for member in archive.infolist():
            parts = member.filename.replace("\\", "/").split("/")
            if _is_wanted(parts[-1]) and not any(map(_is_litter, parts)):
                members[path.joinpath(*parts)] = member
        sizes = {name: member.file_size for name, member in members.items()}
        if sum(sizes.values()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. Unzip it.")

        def open_member(name: Path) -> IO[bytes]:
            if name not in members:
                raise FileNotFoundError("there is no such file.")
            return archive.open(members[name])

        yield _source(sizes, open_member, path)
        for inner in _ending(sizes, ".zip"):
            if is_inner or sizes[inner] > MAX_INNER_ZIP_BYTES:
                raise InputError(
                    f"{inner}: a zip in a zip may have {MAX_INNER_ZIP_BYTES >> 20} MiB, and no zip "
                    "in it. Unzip the outer one."
                )
            yield from _in_zip(inner, io.BytesIO(archive.read(members[inner])), True)


def sources(path: Path) -> Iterator[Source]:
    """What a folder, zip or index holds. Each source can be read until the next is asked for."""
    with _reading(path):
        found = _files_below(path, set()) if path.is_dir() else [path.parent.resolve() / path.name]
        sizes = {each: each.stat().st_size for each in found}
    yield _source(sizes, _open_file)
    for archive in _ending(sizes, ".zip"):
        with _reading(archive), _open_file(archive) as file:
            yield from _in_zip(archive.resolve(), file)
