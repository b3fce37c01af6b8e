"""Connecting to a Dask cluster, and making calls there that outlive its workers."""

import contextlib
import functools
import hashlib
import pickle
import re
import secrets
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from dacenv.errors import InputError, import_extra, show
from dacenv.version import RELEASE

_CONNECT_SECONDS, _CENSUS_SECONDS = 10, 2
_MOST_DEATHS = 4  # Of workers while they run one call.
_SMALL_BYTES = 2**16  # Up to this, sending an object again is cheaper than fetching it.
_LOST = "The connection to the Dask scheduler is lost."
_PACKING = threading.Lock()  # What goes by value is a setting of the whole process.
# On a worker, users' Python code and learners share the global generators and the CPU clock.
ONE_AT_A_TIME = threading.Lock()


class WorkersDiedError(InputError):
    """A call has not ended on any of the workers that began it."""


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


class Cluster:
    """The calls of one evaluation, study or training. Closing it cancels those that are left."""

    def __init__(self, client: Any) -> None:
        self._client, self._dask = client, import_extra("distributed", "cluster")
        if not isinstance(client, self._dask.Client):
            raise InputError(f"client is a distributed.Client, not {show(client)}.", "client")
        self._name, self._closed = f"dacenv-{secrets.token_hex(8)}", False
        self._running: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        self._starts = Counter[str]()
        self._threads, self._counted_at = 1, -float("inf")
        with connected():
            self._started = self._dask.Queue(self._name, client)

    def threads(self) -> int:
        """The workers' threads, which come and go, or 1 while a batch system has started none."""
        if time.monotonic() - self._counted_at > _CENSUS_SECONDS:
            with connected():
                self._threads = max(1, sum(self._client.nthreads().values()))
            self._counted_at = time.monotonic()
        return self._threads

    def shared(self, value: Any) -> Any:
        """Stands for `value` in calls. It goes to the scheduler once, and each call gets a copy."""
        if len(packed := _pack(value)) <= _SMALL_BYTES:
            return value
        name = f"{self._name}-{hashlib.sha256(packed).hexdigest()}"
        if name not in self._variables:
            with connected():
                self._variables[name] = self._dask.Variable(name, self._client)
                self._variables[name].set(packed)
        return _Shared(name)

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Future[Any]:
        """A future of the call. Its value is fetched at once, lest it die with its worker."""
        key, future = secrets.token_hex(8), Future[Any]()
        packed = _pack(functools.partial(function, *arguments, **keywords))
        call = pickle.dumps(functools.partial(_announce_and_call, self._name, key, packed))

        def send() -> None:
            with connected():
                task = self._client.submit(_dacenv_call, _version(), call, pure=False)
            self._running[key] = task
            task.add_done_callback(settle)

        def settle(task: Any) -> None:
            if self._closed:
                return
            try:
                with connected():
                    self._starts.update(self._started.get(batch=True))
                    failure = task.exception()
                # Dask also blames a task for the workers on which it only waited, and a batch
                # system ends many at once.
                if (
                    isinstance(failure, self._dask.KilledWorker)
                    and self._starts[key] < _MOST_DEATHS
                ):
                    return send()
                future.set_result(_value(task))
            except BaseException as error:
                future.set_exception(error)
            del self._running[key], self._starts[key]

        send()
        return future

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(Exception):  # The cluster may be gone.
            self._client.cancel(list(self._running.values()))
            for variable in self._variables.values():
                variable.delete()
            self._started.close()


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Around talk with the scheduler, which fails in many ways once either side has closed."""
    try:
        yield
    except Exception as error:
        raise InputError(_LOST) from error


def _value(task: Any) -> Any:
    try:
        return task.result()
    except import_extra("distributed", "cluster").KilledWorker as error:
        raise WorkersDiedError(
            f"{_MOST_DEATHS} workers in a row died in one task before it got any further. It may "
            "crash them, or need more memory or wall time than they have. See their logs."
        ) from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"A worker lacks the module {error.name!r}. Install it there. If it is your own, "
            "import it at the top of a file, and it travels with the code that uses it."
        ) from error
    except CancelledError as error:
        raise InputError(_LOST) from error


def _version() -> str:
    """Users' code travels as bytecode, which only this Python can run."""
    return f"{RELEASE} on Python {sys.version_info.major}.{sys.version_info.minor}"


def _dacenv_call(version: str, call: bytes) -> Any:
    if version != _version():
        raise InputError(f"A worker has dacenv {_version()}, and this machine has {version}.")
    return pickle.loads(call)()


def _announce_and_call(queue: str, key: str, call: bytes) -> Any:
    with contextlib.closing(import_extra("distributed", "cluster").Queue(queue)) as started:
        started.put(key)
    return pickle.loads(call)()


@dataclass(frozen=True)
class _Shared:
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy_of, (self.name,)


def _copy_of(name: str) -> Any:
    return pickle.loads(_fetched(name))


@functools.lru_cache(8)
def _fetched(name: str) -> bytes:
    return import_extra("distributed", "cluster").Variable(name).get(timeout=_CONNECT_SECONDS)


def _pack(value: Any) -> bytes:
    """A pickle that holds the code from the user's own modules, which a worker may lack."""
    cloudpickle = import_extra("cloudpickle", "cluster")
    with _PACKING:
        registered = cloudpickle.list_registry_pickle_by_value()
        own = [each for each in _own_modules() if each.__name__ not in registered]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(value)
        except (TypeError, ValueError, pickle.PicklingError) as error:
            raise InputError(f"Your objects cannot be sent to the cluster: {error}.") from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)


def _own_modules() -> Iterator[ModuleType]:
    """The imported top-level modules and packages that no installer has put in place."""
    for name, module in sys.modules.copy().items():
        if "." in name or name == "dacenv" or name in sys.stdlib_module_names:
            continue
        about = vars(module) if isinstance(module, ModuleType) else {}
        places = about.get("__path__") or filter(None, [about.get("__file__")])
        if about.get("__name__") == name and set(map(_is_installed, places)) == {False}:
            yield module


@functools.cache
def _is_installed(place: str) -> bool:
    """`pip install --target` uses any folder, and leaves a record there of what it brought."""
    path = Path(place)
    # A package with machine code in it could not travel anyway.
    compiled = (each for each in path.rglob("*") if each.suffix in (".so", ".pyd"))
    return (
        bool({"site-packages", "dist-packages"} & set(path.parts))
        or any(compiled)
        or any(
            re.search(rf"^{re.escape(path.name)}[/,]", record.read_text("utf-8"), re.MULTILINE)
            for record in path.parent.glob("*.dist-info/RECORD")
        )
    )
