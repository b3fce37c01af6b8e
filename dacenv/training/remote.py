"""Training one policy on Dask workers that share no disk with the caller, and may die."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import distributed

from dacenv.cluster import ONE_AT_A_TIME, Cluster, WorkersDiedError, connected
from dacenv.files import replacing

_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1.0
# A worker gives up once its messages have waited this long in a full queue: the caller is gone.
_BACKLOG, _PATIENCE_SECONDS = 16, 60


def on_worker(
    client: Any,
    trainer: Callable[..., Any],
    *arguments: Any,
    checkpoint: Path,
    progress: Callable[[float], object],
    log: Callable[[int, dict[str, float]], object],
    **keywords: Any,
) -> Any:
    """Call `trainer` on a worker. Its checkpoints, progress and logs arrive here as it runs.

    Each worker that takes the task up asks for the latest checkpoint, and from then on only that
    worker is heard: one that was given up for dead may still be running.
    """
    with contextlib.closing(Cluster(client)) as cluster, _queue(client) as queue:
        share, worker = 0.0, None
        while True:
            future = cluster.submit(_work, trainer, arguments, keywords, queue)
            done = advanced = False
            while not done:
                time.sleep(_POLL_SECONDS)
                done = future.done()
                with connected():
                    messages = queue.get(batch=True)
                for message in messages:
                    if "share" not in message:
                        _hand_over(checkpoint, worker := message["from"], client)
                    elif message["from"] == worker:
                        share = message["share"]
                        if "checkpoint" in message:
                            with replacing(checkpoint) as temporary:
                                temporary.write_bytes(message["checkpoint"])
                            advanced = True
                        if "scalars" in message:
                            log(message["evaluations"], message["scalars"])
                progress(share)
            if not (advanced and isinstance(future.exception(), WorkersDiedError)):
                return future.result()


def _queue(client: Any) -> contextlib.closing[Any]:
    with connected():
        return contextlib.closing(distributed.Queue(client=client, maxsize=_BACKLOG))


def _hand_over(checkpoint: Path, worker: str, client: Any) -> None:
    saved = checkpoint.read_bytes() if checkpoint.exists() else None
    with connected(), contextlib.closing(distributed.Queue(worker, client)) as inbox:
        inbox.put(saved)


def _version(checkpoint: Path) -> tuple[int, int] | None:
    return ((about := checkpoint.stat()).st_ino, about.st_mtime_ns) if checkpoint.exists() else None


def _work(
    trainer: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any], queue: Any
) -> Any:
    # Dask clears the folder of a killed worker when the next one starts.
    room = distributed.get_worker().local_directory
    with ONE_AT_A_TIME, contextlib.closing(queue), tempfile.TemporaryDirectory(dir=room) as folder:
        checkpoint = Path(folder, "checkpoint")
        with contextlib.closing(distributed.Queue()) as inbox:
            queue.put({"from": inbox.name}, timeout=_PATIENCE_SECONDS)
            if (saved := inbox.get(timeout=_PATIENCE_SECONDS)) is not None:
                checkpoint.write_bytes(saved)
        share, sent_at, sent_version = 0.0, 0.0, _version(checkpoint)

        def send(**message: Any) -> None:
            nonlocal sent_at, sent_version
            if (version := _version(checkpoint)) != sent_version:
                message["checkpoint"], sent_version = checkpoint.read_bytes(), version
            queue.put(message | {"from": inbox.name, "share": share}, timeout=_PATIENCE_SECONDS)
            sent_at = time.monotonic()

        def progress(done: float) -> None:
            nonlocal share
            share = float(done)
            if time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                send()

        def log(evaluations: int, scalars: dict[str, float]) -> None:
            send(evaluations=int(evaluations), scalars={k: float(v) for k, v in scalars.items()})

        return trainer(*arguments, checkpoint=checkpoint, progress=progress, log=log, **keywords)
