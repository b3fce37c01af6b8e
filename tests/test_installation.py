"""The wheel by itself: outside the checkout, read-only, without torch, in several processes."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "stable_baselines3", "tensorboard", "distributed", "ioh"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
import dacenv.cli
assert "unpacked" in dacenv.__file__
dacenv.cli.main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "unpacked")
    # File modes do not stop root, but a file in the place of the cache folder stops everyone.
    for package in list((folder / "unpacked").rglob("__init__.py")):
        (package.parent / "__pycache__").touch()
    return folder / "unpacked"


def start(site, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)],
        cwd=site.parent,
        env=os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(site.parent / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_the_wheel_holds_one_package_with_its_data(site):
    assert [path.name for path in site.iterdir() if "dist-info" not in path.name] == ["dacenv"]
    for path in (ROOT / "dacenv").rglob("*.*"):
        assert "__pycache__" in path.parts or (site / path.relative_to(ROOT)).exists(), path


def test_two_first_calls_at_once_and_then_a_cached_one(site):
    arguments = "evaluate", "agent", "--problem", "F2", "--json"
    first, second = (
        each.communicate(timeout=900) for each in [start(site, *arguments) for _ in range(2)]
    )
    later = start(site, *arguments).communicate(timeout=900)
    assert first[0] == second[0] == later[0]
    assert json.loads(later[0])["ert"] < 4500
    assert "Compiling" in first[1] + second[1]
    assert later[1] == ""


def test_a_missing_extra_names_its_command(site):
    process = start(site, "train", ROOT / "agents" / "recipes" / "dqn-rls.toml")
    _, complaint = process.communicate(timeout=900)
    assert process.returncode == 1
    assert 'pip install ".[train]"' in complaint
    assert "Traceback" not in complaint
