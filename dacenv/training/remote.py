"""Training one policy on a Dask worker that shares no disk with the caller."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import distributed

from dacenv.cluster import outcome, submit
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
    """Call `trainer` on a worker. Its checkpoints, progress and logs arrive here as it runs."""
    queue = distributed.Queue(client=client, maxsize=_BACKLOG)
    saved = checkpoint.read_bytes() if checkpoint.exists() else None
    future = submit(client, _work, trainer, arguments, keywords, saved, queue)
    share, done = 0.0, False
    try:
        while not done:
            time.sleep(_POLL_SECONDS)
            done = future.done()
            for message in queue.get(batch=True):
                share = message["share"]
                if "scalars" in message:
                    log(message["evaluations"], message["scalars"])
                if "checkpoint" in message:
                    with replacing(checkpoint) as temporary:
                        temporary.write_bytes(message["checkpoint"])
            progress(share)
        return outcome(future)
    finally:
        future.cancel()
        queue.close()


def _work(
    trainer: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    saved: bytes | None,
    queue: Any,
) -> Any:
    with tempfile.TemporaryDirectory(prefix="dacenv-") as folder:
        checkpoint, share, sent_at, sent_version = Path(folder, "checkpoint"), 0.0, 0.0, 0
        if saved is not None:
            checkpoint.write_bytes(saved)

        def send(**message: Any) -> None:
            nonlocal sent_at, sent_version
            if checkpoint.exists() and (version := checkpoint.stat().st_mtime_ns) != sent_version:
                message["checkpoint"], sent_version = checkpoint.read_bytes(), version
            queue.put(message | {"share": share}, timeout=_PATIENCE_SECONDS)
            sent_at = time.monotonic()

        def progress(done: float) -> None:
            nonlocal share
            share = float(done)
            if time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                send()

        def log(evaluations: int, scalars: dict[str, float]) -> None:
            send(evaluations=int(evaluations), scalars={k: float(v) for k, v in scalars.items()})

        return trainer(*arguments, checkpoint=checkpoint, progress=progress, log=log, **keywords)
