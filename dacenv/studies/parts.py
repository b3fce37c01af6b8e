"""The files of a results folder. Each is written once, and named by its checksum."""

import hashlib
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from dacenv.analysis.rows import FORMAT_VERSION, SCHEMA
from dacenv.errors import InputError
from dacenv.files import replacing
from dacenv.studies.cells import Identity

Entry = tuple[Identity, int, int]  # The runs start…stop-1 of one cell.

_PATTERN = "runs-" + "[0-9a-f]" * 16 + ".parquet"
_ENTRIES = TypeAdapter(list[Entry])
_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class DamagedError(InputError):
    """A file that is not as it was written."""


def list_parts(folder: Path) -> list[Path]:
    return sorted(folder.glob(_PATTERN))


def remove_unfinished(folder: Path) -> None:
    """Delete what a killed process was writing. Only the holder of the folder's lock may."""
    for path in folder.glob(f".{_PATTERN}.*.tmp"):
        path.unlink()


def write_part(folder: Path, rows: pl.DataFrame, entries: Sequence[Entry]) -> None:
    """The entries go into the same file as the rows, so the two cannot fall out of step."""
    content = io.BytesIO()
    rows.write_parquet(content, metadata={"dacenv": json.dumps(entries)}, statistics=False)
    with replacing(folder / _name(content.getvalue())) as path:
        path.write_bytes(content.getbuffer())


def read_entries(path: Path) -> list[Entry]:
    read_rows(path, ["format_version"])  # First, lest a later format be taken for damage.
    if path.name != _name(content := path.read_bytes()):
        raise DamagedError(f"{path} is damaged: its checksum is wrong.")
    try:
        entries = _ENTRIES.validate_json(pl.read_parquet_metadata(io.BytesIO(content))["dacenv"])
    except (KeyError, ValueError) as error:
        raise DamagedError(f"{path} is damaged: it does not say which runs it holds.") from error
    return [
        (identity._replace(definition=sys.intern(identity.definition)), start, stop)
        for identity, start, stop in entries
    ]


def read_rows(path: Path, columns: Sequence[str] = SCHEMA.names()) -> pl.DataFrame:
    """Rows from any Parquet file in the results format."""
    rows = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    try:
        version = rows.select(pl.col("format_version").cast(pl.Int64).max()).collect().item()
        if version and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release of dacenv reads up to "
                f"{FORMAT_VERSION}. Upgrade dacenv."
            )
        return rows.select(pl.col(name).cast(SCHEMA[name]) for name in columns).collect()
    except _UNREADABLE as error:
        reason = str(error).partition("\n")[0][:200]
        raise DamagedError(f"{path} is damaged or holds no dacenv results ({reason}).") from error


def _name(content: bytes) -> str:
    return f"runs-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
