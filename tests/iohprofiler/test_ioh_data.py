"""Export against iohinspector, and import of what ioh's own logger writes."""

import json
import math
import random
import shutil

import ioh
import iohinspector
import numpy as np
import polars as pl
import pytest

import dacenv
from dacenv.analysis.statistics import cell_table
from dacenv.iohprofiler.importing import is_ioh_data

pytestmark = pytest.mark.filterwarnings("ignore:.*end before both")
N, EVALUATIONS = 16, 150


def log_search(folder, problems, name="random search", **options):
    """Log a random search per problem with ioh, and return all the values that it saw."""
    logger = ioh.logger.Analyzer(
        root=str(folder.parent), folder_name=folder.name, algorithm_name=name, **options
    )
    rng, seen = np.random.default_rng(0), []
    for problem in problems:
        problem.attach_logger(logger)
        seen.append([problem(x) for x in rng.integers(2, size=(EVALUATIONS, N)).tolist()])
        problem.reset()
        problem.detach_logger()
    logger.close()
    return np.array(seen)


def pbo(number, instance=1):
    return ioh.get_problem(number, instance, N, ioh.ProblemClass.PBO)


@pytest.fixture
def logged(tmp_path):
    log_search(tmp_path / "logged", [pbo(1) for _ in range(3)])
    return tmp_path / "logged"


def inspected_ert(folder, controller, target, budget, maximise):
    manager = iohinspector.DataManager()
    manager.add_folder(str(folder))
    data = manager.select(algorithms=[controller]).load(include_meta_data=True)
    table = iohinspector.metrics.aggregate_running_time(
        data,
        f_min=target,
        f_max=target,
        scale_f_log=False,
        eval_max=budget,
        maximization=maximise,
    )
    return table["ERT"].item(), data["data_id"].n_unique()


def zeros(x):
    return float(len(x) - x.sum()) / 4


@pytest.mark.parametrize(
    ("settings", "raw_target"),
    [
        ({"problem": "F2", "n": N, "budget": 150}, N),
        ({"problem": "F1", "n": N, "budget": 60, "instance": [2, 7, 55]}, N),
        ({"problem": zeros, "n": N, "budget": 60, "target": 0, "minimise": True}, 0),
    ],
)
def test_iohinspector_loads_every_run_and_finds_our_ert(tmp_path, settings, raw_target):
    results = dacenv.compare("(1+1)EA>0", "(1+1)RLS-1", runs=30, log_improvements=True, **settings)
    assert dacenv.export_ioh(dacenv.to_frame(results), tmp_path / "out") == 60
    for result in results:
        assert 0 < result.success.sum() < 30
        found = inspected_ert(
            tmp_path / "out", result.controller, raw_target, settings["budget"], raw_target > 0
        )
        assert found == (pytest.approx(result.ert), 30)


def test_exported_runs_read_back_the_same(tmp_path):
    result = dacenv.evaluate(
        "(1+1)EA>0",
        ["F18", "F19"],
        n=N,
        instance=[1, 3],
        budget=90,
        budget_set="log",
        runs=20,
        log_improvements=True,
    )
    frame = result.to_frame().with_columns(controller=pl.lit('../"odd"\\ μ'))
    dacenv.export_ioh(frame, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    columns = ["controller", "problem", "instance", "evaluations", "success", "hitting_times"]
    back, frame = (
        each.sort("problem", "instance", "run")
        for each in (dacenv.read_ioh(tmp_path / "out", like=frame), frame)
    )
    assert back.select(columns).equals(frame.select(columns))
    assert back["auc"].to_list() == pytest.approx(frame["auc"].to_list())


def test_export_refuses_with_a_reason_and_writes_nothing(tmp_path):
    static = dacenv.evaluate("(1+1)EA>0", "F1", n=N, runs=2).to_frame()
    moving = dacenv.evaluate("self-adaptive", "DSM-tiny", runs=2).to_frame()
    for frame, reason in ((static, "log_improvements"), (moving, "DSM runs cannot")):
        with pytest.raises(dacenv.InputError, match=reason):
            dacenv.export_ioh(frame, tmp_path / "out")
    assert not any(tmp_path.iterdir())
    (tmp_path / "mine.txt").touch()
    with pytest.raises(dacenv.InputError, match="new or empty"):
        dacenv.export_ioh(static, tmp_path)


@pytest.mark.parametrize(
    "options", [{}, {"store_positions": True, "triggers": [ioh.logger.trigger.ALWAYS]}]
)
@pytest.mark.parametrize(("number", "instance"), [(1, 1), (18, 2), (19, 70)])
def test_imported_runs_are_measured_on_our_ladder(tmp_path, number, instance, options):
    seen = log_search(tmp_path / "data", [pbo(number, instance) for _ in range(6)], **options)[
        :, :100
    ]
    target = np.sort(seen.max(axis=1))[3]
    settings = {"target": target, "budget": 100}
    frame = dacenv.read_ioh(tmp_path / "data", **settings)
    ours = dacenv.evaluate("(1+1)EA>0", number, n=N, instance=instance, runs=2, **settings)
    reached = np.maximum.accumulate(seen, axis=1)[:, :, None] >= ours.targets[0] - 1e-9
    expected = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)
    assert frame["hitting_times"].to_list() == expected.tolist()
    assert frame["evaluations"].to_list() == np.minimum(expected[:, -1], 100).tolist()
    assert frame["auc"].to_list() == pytest.approx(reached.mean(axis=(1, 2)))
    assert cell_table(pl.concat([frame, ours.to_frame()]))["case"].n_unique() == 1


def test_other_suites_are_not_taken_for_pbo(tmp_path):
    seen = log_search(tmp_path / "data", [ioh.get_problem(1, 1, N)])
    with pytest.raises(dacenv.InputError, match="'Sphere' is no PBO problem"):
        dacenv.read_ioh(tmp_path / "data")
    raw = seen[0] - ioh.get_problem(1, 1, N).optimum.y
    row = dacenv.read_ioh(tmp_path / "data", targets=[raw.min(), 1e9]).row(0, named=True)
    assert (row["problem"], row["hitting_times"]) == ("Sphere", [1, raw.argmin() + 1])


def test_runs_cut_short_are_flagged(logged):
    with pytest.warns(UserWarning, match="3 runs .* end before both"):
        frame = dacenv.read_ioh(logged, budget=1000)
    assert cell_table(frame).select("stopped_early", "ert").row(0) == (3, math.inf)


def test_selecting_what_is_not_there_says_what_is(logged):
    assert len(dacenv.read_ioh(logged, problem="onemax", n=N, instance=1)) == 3
    with pytest.raises(dacenv.InputError, match=f"F1 at n = {N}"):
        dacenv.read_ioh(logged, problem="F2")
    assert is_ioh_data(logged)
    assert not is_ioh_data(next(logged.glob("data*")))


def test_files_as_windows_saves_them_read_the_same(logged):
    clean = dacenv.read_ioh(logged)
    for path in [*logged.rglob("*.dat"), *logged.glob("*.json")]:
        text = path.read_text().replace("OneMax/", "OneMax\\\\").replace("\n", " \r\n\r\n")
        path.write_text(text, encoding="utf-8-sig", newline="")
    assert dacenv.read_ioh(logged).equals(clean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:2], "holds 1 runs"),
        (lambda lines: lines[1:], "line 1: expected the header"),
        (lambda lines: [*lines, "1 2"], "rising order"),
        (lambda lines: [*lines[:-1], "150 99"], "best fitness 99"),
    ],
)
def test_damaged_logs_name_the_place(logged, change, message):
    (path,) = logged.rglob("*.dat")
    path.write_text("\n".join(change(path.read_text().splitlines())))
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.read_ioh(logged)


def test_an_index_reads_only_files_of_its_own_folder(logged):
    (index,), (data,) = logged.glob("*.json"), logged.rglob("*.dat")
    shutil.copy(data, logged.parent / "other.dat")
    content = json.loads(index.read_text())
    content["scenarios"][0]["path"] = "../other.dat"
    index.write_text(json.dumps(content))
    with pytest.raises(dacenv.InputError, match="no file in its folder"):
        dacenv.read_ioh(logged)


def test_fuzzed_files_give_rows_or_an_input_error(logged):
    rng, outcomes = random.Random(0), set()
    originals = {path: path.read_bytes() for path in sorted(logged.rglob("*.*"))}
    words = [
        b"",
        b"0",
        b"-1",
        b"nan",
        b"inf",
        b"-inf",
        b"1e999",
        b"NaN",
        b"9" * 30,
        b"null",
        b"[]",
        b"{}",
        b'""',
        b"false",
    ]
    words += [b"\xff", b"\0", b"\n", b"\\ud800", b"evaluations raw_y\n", b"[" * 5000, b"100000,"]
    for _ in range(400):
        path = rng.choice(list(originals))
        tokens = originals[path].split(b" ")
        for _ in range(rng.randint(1, 2)):
            place, word = rng.randrange(len(tokens)), rng.choice(words)
            old = tokens[place]
            tokens[place] = rng.choice(
                [word, word + b",", old + word, old[:1] + word + old[1:], rng.choice(tokens)]
            )
        path.write_bytes(b" ".join(tokens)[: rng.choice([None, None, rng.randrange(600)])])
        try:
            outcomes.add(dacenv.read_ioh(logged)["auc"].is_between(0, 1).all())
        except dacenv.InputError:
            outcomes.add("refused")
        path.write_bytes(originals[path])
    assert outcomes == {True, "refused"}


def test_commands_export_and_report_beside_our_runs(command, logged, tmp_path):
    made = command(
        "evaluate",
        "(1+1)EA>0",
        "--problem",
        "F1",
        "--n",
        N,
        "--budget",
        120,
        "--runs",
        5,
        "--out",
        "ours",
    )
    assert made.returncode == 0, made.stderr
    exported = command("export", "ours", "--format", "ioh", "--out", "exported", "--json")
    assert json.loads(exported.stdout)["runs"] == 5
    cells = json.loads(command("report", "ours", logged, "--json").stdout)["cells"]
    assert [(cell["case"], cell["budget"], cell["runs"]) for cell in cells] == [
        ("F1", 120, 5),
        ("F1", 120, 3),
    ]
    assert "Unknown format" in command("export", "ours", "--format", "coco", "--out", "x").stderr
