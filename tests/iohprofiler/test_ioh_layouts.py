"""Jobs, copies, zips and the older format."""

import json
import math
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest

import dacenv
from dacenv.analysis.statistics import cell_table
from dacenv.iohprofiler import sources
from dacenv.iohprofiler.importing import is_ioh_data

pytestmark = pytest.mark.filterwarnings("ignore:.*end before both")
ZEROS, ONES = [0] * 8, [1] * 8
ERT = (7 * 20 + 2 + 3 + 4) / 3


def figures(path, **settings):
    return cell_table(dacenv.read_ioh(path, **settings)).select("runs", "ert").rows()


def zipped(folder, name):
    return shutil.make_archive(name, "zip", folder)


def random_runs(seed, count):
    return np.random.default_rng(seed).integers(2, size=(count, 60, 30)).tolist()


@pytest.fixture
def jobs(tmp_path, log_runs):
    """Seven jobs fail with the same bytes, and three succeed."""
    runs = [[ZEROS] * 20] * 7 + [[ZEROS] * wait + [ONES] for wait in (1, 2, 3)]
    return [log_runs(tmp_path / "all" / f"job{i}" / "data", [run]) for i, run in enumerate(runs)]


def test_jobs_that_log_the_same_all_count(jobs, tmp_path, command):
    assert figures(tmp_path / "all") == figures(jobs) == [(10, ERT)]
    joined = pl.concat(dacenv.read_ioh(job) for job in [*jobs, jobs[0]])
    assert cell_table(joined).select("runs", "ert").rows() == [(10, ERT)]
    (cell,) = json.loads(command("report", *jobs, "--json").stdout)["cells"]
    assert (cell["runs"], cell["ert"]) == (10, ERT)


def test_the_same_place_counts_once(jobs, tmp_path):
    whole = tmp_path / "all"
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "all").symlink_to(whole)
    assert figures(tmp_path / "links") == [(10, ERT)]
    shutil.make_archive(tmp_path / "backup", "zip", tmp_path, "all")
    zipped(whole, whole)
    assert figures([tmp_path, whole, *jobs, next(jobs[0].glob("*.json"))]) == [(10, ERT)]


def test_a_zip_per_job(jobs, tmp_path):
    for job in jobs:
        zipped(job.parent, tmp_path / "zips" / job.parent.name)
        zipped(job, job)
    nested = zipped(tmp_path / "zips", tmp_path / "nested")
    assert figures(tmp_path / "all") == figures(tmp_path / "zips") == figures(nested) == [(10, ERT)]


@pytest.mark.parametrize("per_job", [1, 12])
def test_copies_of_random_runs_count_once(tmp_path, log_runs, per_job):
    for job in range(12 // per_job):
        log_runs(tmp_path / "a" / str(job), random_runs(job, per_job))
    shutil.copytree(tmp_path / "a", tmp_path / "a copy")
    zipped(tmp_path / "a", tmp_path / "elsewhere" / "earlier")
    log_runs(tmp_path / "a" / "later", random_runs(99, 1))
    assert len(dacenv.read_ioh(tmp_path)) == 13


def test_jobs_on_another_function_share_a_budget(jobs, tmp_path):
    for index in tmp_path.rglob("*.json"):
        index.write_text(index.read_text().replace('"OneMax"', '"mine"'))
    assert figures(jobs, target=8) == [(10, ERT)]


def test_a_job_that_died_is_not_left_out(jobs, tmp_path):
    next(jobs[0].glob("*.json")).unlink()
    with pytest.raises(dacenv.InputError, match=r"No index lists .*job0"):
        dacenv.read_ioh(tmp_path / "all")


def test_zips_with_litter_and_backslashes(jobs, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "Data.ZIP", "w") as archive:
        for file in (tmp_path / "all").rglob("*.*"):
            name = file.relative_to(tmp_path)
            archive.writestr("\\".join(name.parts), file.read_bytes())
            archive.writestr(f"__MACOSX/{name.parent}/._{name.name}", b"\0\5\x16\xff")
    assert is_ioh_data(path)
    assert figures(path) == [(10, ERT)]


def test_zips_that_are_damaged_or_too_large(jobs, tmp_path, monkeypatch):
    path = zipped(jobs[0], tmp_path / "one")
    (tmp_path / "all" / "cut.zip").write_bytes((tmp_path / "one.zip").read_bytes()[:-40])
    with pytest.raises(dacenv.InputError, match=r"Cannot read .*cut\.zip"):
        dacenv.read_ioh(tmp_path / "all")
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(dacenv.InputError, match="Unzip it"):
        dacenv.read_ioh(path)


def write_older(folder, fields, runs):
    """Each run is its instance, the evaluations that the index gives, and {evaluation: value}."""
    header = '"function evaluation" "current f(x)" "best-so-far f(x)" "current af(x)+b" '
    lines, listed = [], ["data_f/IOHprofiler_f.dat"]
    for instance, evaluations, values in runs:
        lines.append(header + ' "best af(x)+b" "No parameters" ')
        lines += [f"{at} {y:+.5e} {y:+.5e} {y + 7:+.5e} {y + 7:+.5e}" for at, y in values.items()]
        listed.append(f"{instance}:{evaluations}|{values[max(values)] + 7:.5e}")
    (folder / "data_f").mkdir(parents=True)
    (folder / listed[0]).write_text("\n".join(lines), newline="\r\n")
    (folder / "IOHprofiler_f.info").write_text(f"{fields}\n%\n{', '.join(listed)}", newline="\r\n")
    return folder


def pbo_fields(number, n):
    return f"suite = 'PBO', funcId = {number}, DIM = {n}, algId = '(1,λ) EA', algInfo = 'a = 1, b'"


def test_the_older_format(tmp_path):
    runs = [(1, 500, {1: 3, 40: 8}), (2, 500, {1: 2, 9: 5, 60: 8}), (3, 500, {1: 4, 7: 7})]
    folder = write_older(tmp_path / "old", pbo_fields(2, 8), runs)
    for path in (folder, zipped(folder, folder), tmp_path):
        assert is_ioh_data(path)
        table = cell_table(dacenv.read_ioh(path, budget=500))
        assert table.select("controller", "case", "ert").rows() == [("(1,λ) EA", "F2", 300)]


def test_older_ising_values_count_each_edge_twice(tmp_path):
    write_older(tmp_path, pbo_fields(19, 16), [(1, 99, {1: 16, 5: 24, 30: 32})])
    assert figures(tmp_path) == [(1, 30)]


def test_a_rounded_value_hits_its_target(tmp_path):
    write_older(tmp_path / "labs", pbo_fields(18, 16), [(1, 99, {1: 1, 30: 256 / 48})])
    assert figures(tmp_path / "labs", target=256 / 48) == [(1, 30)]
    assert figures(tmp_path / "labs", target=5.3333) == [(1, 30)]
    write_older(tmp_path / "linear", pbo_fields(3, 2000), [(1, 99, {1: 1e6, 30: 2_000_999})])
    with pytest.raises(dacenv.InputError, match="six digits"):
        dacenv.read_ioh(tmp_path / "linear")


def test_an_older_index_without_suite_or_direction(tmp_path):
    write_older(tmp_path, "funcId = 1, DIM = 8, algId = 'A'", [(1, 99, {1: 9, 30: 1.05e-8})])
    assert figures(tmp_path, target=2) == [(1, 30)]
    assert figures(tmp_path, target=1e-8) == [(1, math.inf)]


def test_another_function_under_a_pbo_id_is_refused(tmp_path):
    write_older(tmp_path, pbo_fields(4, 8), [(1, 99, {1: 3, 30: 36})])
    with pytest.raises(dacenv.InputError, match="past the optimum"):
        dacenv.read_ioh(tmp_path)
