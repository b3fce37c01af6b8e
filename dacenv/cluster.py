"""Connecting to a Dask cluster, and sending it calls that bring the user's own code along."""

import concurrent.futures
import contextlib
import functools
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from dacenv.errors import InputError, import_extra, show
from dacenv.version import RELEASE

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


def thread_count(client: Any) -> int:
    """The workers' threads, or 1 while a batch system has yet to start any."""
    with _explained():
        return max(1, sum(client.nthreads().values()))


def submit(client: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A future of the call. Code from modules that are not installed is sent with it."""
    cloudpickle = import_extra("cloudpickle", "cluster")
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in set(filter(_is_own, list(sys.modules))) - registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        call = cloudpickle.dumps(functools.partial(function, *arguments, **keywords))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"Your objects cannot be sent to the cluster: {error}.") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    with _explained():
        return client.submit(_dacenv_call, _version(), call, pure=False)


def outcome(future: Any) -> Any:
    """The value of a submitted call. If a worker dies, Dask repeats the call on another."""
    with _explained():
        return future.result()


def _dacenv_call(version: str, call: bytes) -> Any:
    if version != _version():
        raise InputError(f"A worker has dacenv {_version()}, and this machine has {version}.")
    return pickle.loads(call)()


def _version() -> str:
    return RELEASE


@functools.cache
def _is_own(name: str) -> bool:
    """Whether a module is the user's own, which a worker may lack."""
    module = sys.modules[name]
    about = vars(module) if isinstance(module, ModuleType) else {}
    return (
        name.partition(".")[0] not in ("dacenv", *sys.stdlib_module_names)
        and about.get("__name__") == name
        and bool(about.get("__file__"))
        and not {"site-packages", "dist-packages"} & set(Path(about["__file__"]).parts)
    )


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    distributed = import_extra("distributed", "cluster")
    closed = distributed.comm.CommClosedError, distributed.client.ClosedClientError
    try:
        yield
    except distributed.KilledWorker as error:
        raise InputError(
            "Every worker that took one task died, perhaps for lack of memory. See their logs."
        ) from error
    except (concurrent.futures.CancelledError, *closed) as error:
        raise InputError("The connection to the Dask scheduler is lost.") from error
