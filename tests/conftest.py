"""Fixtures that several test files share."""

import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")

# The first example may compile the engine, so no example has a deadline.
settings.register_profile(
    "dacenv",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("dacenv")

_GUARD_SECONDS = 900  # Against a hang; it allows for compiling on a busy machine.


@pytest.fixture
def python(tmp_path):
    """Runs a fresh interpreter in `tmp_path` with these arguments and environment variables."""

    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=_GUARD_SECONDS,
        )

    return run


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    """Works in `tmp_path`, and afterwards forgets the modules imported from there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture
def command(working_folder, monkeypatch, capsys):
    """Runs `dacenv` with these arguments in this process. An uncaught exception fails the test."""
    from dacenv.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dacenv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return subprocess.CompletedProcess(arguments, stopped.value.code, *capsys.readouterr())

    return run
