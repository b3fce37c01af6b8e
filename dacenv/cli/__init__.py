"""The `dacenv` command. Each subcommand imports what it needs only when it runs."""

import contextlib
import os
import re
import sys
import textwrap
import threading
import warnings
from typing import Any

import typer

from dacenv.cli import evaluate, listing, record, report, score, study, train, tune
from dacenv.errors import InputError

app = typer.Typer(
    help="Environments, baselines and agents for dynamic algorithm configuration.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(listing.list_all)
app.command()(evaluate.evaluate)
app.command()(evaluate.compare)
app.command()(score.score)
app.command()(study.study)
app.command()(train.train)
app.command()(tune.tune)
app.command()(record.record)
app.command()(report.report)
app.command()(report.export)

_SPELLED = {"∞": "inf", "λ": "lambda", "μ": "mu", "√": "sqrt", "−": "-", "×": "x", "…": "..."}
# How PyTorch, threads and the loader of libraries say that memory has run out.
_NO_MEMORY = re.compile("allocate memory|out of memory|start new thread|failed to map segment")


class _Stream:
    """Output that cannot end the work: not by a character it lacks, nor by a reader that leaves."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        lacking = {ord(c): word for c, word in _SPELLED.items() if not c.encode(encoding, "ignore")}
        spelled = str.translate(text, lacking)
        try:
            self._stream.write(spelled.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()  # At exit, a failure could no longer be explained.
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise OSError(error.errno, error.strerror, "the output") from error
        return len(text)


def _complaint(error: BaseException) -> str | None:
    """What to say of an error that is no fault in the code."""
    if isinstance(error, InputError | FloatingPointError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        detail = f" ({textwrap.shorten(str(error), 80)})" if str(error) else ""
        return f"Out of memory{detail}. Ask for more memory, or for fewer runs, envs or workers."
    if isinstance(error, OSError):
        return ": ".join(map(str, filter(None, [error.filename, error.strerror or error]))) + "."
    return None


def _in_a_thread(failure: Any, otherwise: Any = threading.excepthook) -> None:
    """TensorBoard's writer meets a full disk on a thread of its own."""
    if complaint := _complaint(failure.exc_value):
        print(f"Note: {complaint}", file=sys.stderr)
    else:
        otherwise(failure)


def main() -> None:
    threading.excepthook = _in_a_thread
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    out, err = (stream and _Stream(stream) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            app()
        except Exception as error:
            if (complaint := _complaint(error)) is None:
                raise
            print(f"Error: {complaint}", file=sys.stderr)
            sys.exit(1)
