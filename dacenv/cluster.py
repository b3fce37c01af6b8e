"""Connecting to a Dask cluster."""

import contextlib
from collections.abc import Iterator
from typing import Any

from dacenv.errors import InputError, import_extra, show

_CONNECT_SECONDS = 10


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, such as `tcp://host:8786`; None without one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    try:
        if not address.strip():  # Dask would fall back on a cluster of its own choosing.
            raise ValueError("the address is empty")
        client = distributed.Client(address.strip(), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {show(address)}: {error}.") from error
    with client:
        yield client
