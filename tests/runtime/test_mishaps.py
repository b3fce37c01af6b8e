"""Full disks, damaged caches, stale locks, kills, and output that cannot be written."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import codegen, config

import dacenv
from dacenv import cli, files
from dacenv.engine.compiler import Kernel

pytestmark = [
    pytest.mark.usefixtures("working_folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs signals, flock and /dev/full"),
]


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def answer():
    return 0x1234567


@pytest.fixture
def compiles(working_folder, monkeypatch, capsys):
    """Runs a tiny kernel as a new process would, and tells whether it had to be compiled."""
    monkeypatch.setattr(config, "CACHE_DIR", str(working_folder))

    def run():
        assert Kernel(answer).specialise(announce="Compiling")() == answer()
        return "Compiling" in capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content.replace(answer().to_bytes(4, "little"), bytes(4)),
    ],
)
def test_a_damaged_cache_is_mended(compiles, damage):
    assert [compiles(), compiles()] == [True, False]
    (path,) = Path().rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("failing", ["pathlib.Path.write_bytes", "tempfile.TemporaryFile"])
def test_a_cache_that_cannot_be_written_is_done_without(compiles, failing, monkeypatch):
    monkeypatch.setattr(failing, lambda *_, **__: no_space())
    assert [compiles(), compiles()] == [True, True]


def test_each_kind_of_cpu_has_its_own_file_in_the_cache(compiles, monkeypatch):
    assert compiles()
    with monkeypatch.context() as patch:
        patch.setattr(codegen.JITCPUCodegen, "magic_tuple", lambda _: ("another", "cpu", ""))
        assert [compiles(), compiles()] == [True, False]
    assert not compiles()
    assert len(list(Path().rglob("*.nbc"))) == 2


def in_a_killed_process(enter):
    if not (child := os.fork()):
        try:
            with enter() as path:
                path and path.write_text("half")
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


@pytest.fixture
def no_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("wait", [True, False])
@pytest.mark.usefixtures("no_flock")
def test_a_lock_left_by_another_host_is_named(wait, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "elsewhere")
        in_a_killed_process(lambda: files.locked(Path("out"), "writing to", wait))
    with (
        pytest.raises(dacenv.InputError, match=r"has ended, delete out/\.lock"),
        files.locked(Path("out"), "writing to", wait),
    ):
        pass
    Path("out/.lock").unlink()
    with files.locked(Path("out"), "writing to", wait):
        pass


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("flock", [True, False])
def test_a_killed_writer_is_tidied_up_after_and_a_live_one_is_spared(flock, request):
    flock or request.getfixturevalue("no_flock")
    in_a_killed_process(lambda: files.replacing(Path("dead")))
    assert os.listdir()
    with files.replacing(Path("slow")) as slow:
        slow.write_text("slow")
        with files.replacing(Path("quick")) as quick:
            quick.write_text("quick")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "slow": "slow",
        "quick": "quick",
    }


def run_out(kind):
    if kind == "disk":
        with files.replacing(Path("agent.json")):
            no_space()
    if kind == "torch":
        import torch

        torch.empty(2**60, dtype=torch.uint8)
    bytes(2**60)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("disk", "Error: agent.json: No space left on device."),
        ("python", "Error: Out of memory."),
        ("torch", "Error: Out of memory ("),
    ],
)
def test_running_out_names_the_cause(kind, message, command, monkeypatch):
    monkeypatch.setattr(cli, "app", lambda: run_out(kind))
    done = command()
    assert (done.returncode, done.stderr[: len(message)], os.listdir()) == (1, message, [])


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_is_spelled_in_any_encoding(encoding, command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding))
    rare = "--problem", "F1", "--n", 4, "--budget", 2, "--runs", 20  # The interval has no end.
    for arguments in (["list"], ["compare", "--help"], ["evaluate", "(1+1)EA>0", *rare]):
        assert command(*arguments).returncode == 0
    text = written.getvalue().decode(encoding)
    assert "The (mu,lambda) EA" in text
    assert ", inf]" in text


def test_a_closed_pipe_ends_no_work():
    reader, writer = os.pipe()
    os.close(reader)
    talkative = "def rate(seen):\n    print('step' * 9999)\n    return 0.0\n"
    Path("talkative.py").write_text(talkative)
    arguments = "evaluate talkative:rate --env GARate --n 8 --runs 3 --out out --json"
    command = [sys.executable, "-m", "dacenv", *arguments.split()]
    done = subprocess.run(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, len(dacenv.load_results("out"))) == (0, 3)


def test_output_to_a_full_disk_is_an_error(command, monkeypatch):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        done = command("list")
    assert (done.returncode, done.stderr) == (1, "Error: the output: No space left on device.\n")
