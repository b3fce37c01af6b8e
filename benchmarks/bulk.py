"""Jobs of many small parts, where Python's share is largest."""

import functools
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import dacenv
from baselines.tables import PROBLEMS
from benchmarks.engine import times
from dacenv.agents import load_agent
from dacenv.agents.shipped import FOLDER
from dacenv.baselines import PORTFOLIO
from dacenv.tracks.track import find_track

TINY = {"n": 25, "runs": 2, "budget": 100}
INSTANCES = [1, 2, 3, 4, 5]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def row(job: str, own: float, bare: float) -> dict:
    figures = {"seconds": f"{own:.1f}", "the same runs by `evaluate`": f"{bare:.1f}"}
    return {"job": job} | figures | {"ratio": times(own / bare)}


def tiny_cells(folder: Path) -> list[dict]:
    settings = TINY | {"controllers": "portfolio", "problems": "all", "instances": INSTANCES}
    (study := folder / "study.toml").write_text(
        "\n".join(f"{k} = {v!r}" for k, v in settings.items())
    )
    cells = [(ga, each, k) for ga in PORTFOLIO for each in PROBLEMS for k in INSTANCES]
    first, again = (seconds(lambda: dacenv.run_study(study, folder / "out")) for _ in range(2))
    bare = seconds(lambda: [dacenv.evaluate(ga, p, instance=k, **TINY) for ga, p, k in cells])
    return [
        row("A study of 10,000 tiny cells", first, bare),
        row("The same, finished", again, bare),
    ]


def traces(_: Path) -> list[dict]:
    how = {"problem": "F2", "runs": 10_000, "workers": 1}
    return [
        row(
            f"`trace` of 10,000 runs of `{name}`",
            seconds(lambda name=name: dacenv.trace(name, **how)),
            seconds(lambda name=name: dacenv.evaluate(name, **how)),
        )
        for name in ("agent", "generalist")
    ]


def scores(folder: Path) -> list[dict]:
    cases = find_track("blind").divisions[0].cases
    own = seconds(lambda: dacenv.score("generalist", "blind", out=folder / "score"))
    bare = seconds(
        lambda: [dacenv.evaluate("generalist", runs=e.runs, **e.keywords) for e in cases]
    )
    return [row("`score` of `generalist` on `blind`", own, bare)]


def bulk() -> list[dict]:
    dacenv.trace("generalist", "F18")  # It loads the engine and Polars.
    with tempfile.TemporaryDirectory() as folder:
        return [each for job in (tiny_cells, traces, scores) for each in job(Path(folder))]


def made_up_method(number: int, seeds: int) -> dacenv.Method:
    """Noisy copies of the generalist stand in for training seeds."""
    agent, rng = load_agent(FOLDER / "GASteer-generalist"), np.random.default_rng(number)
    weights = rng.normal(agent.policy.weights, 0.01, (seeds, *agent.policy.weights.shape))
    agents = [
        replace(agent, policy=replace(agent.policy, weights=own), training={"seed": seed})
        for seed, own in enumerate(weights)
    ]
    return dacenv.Method(agents, f"method {number}")


def reports() -> list[dict]:
    rows = []
    for seeds, problems in ((5, 5), (25, 5), (25, 25)):
        methods = [made_up_method(number, seeds) for number in range(3)]
        frame = dacenv.to_frame(
            dacenv.evaluate(method, problem, n=25, runs=50, budget=1000)
            for method in methods
            for problem in PROBLEMS[:problems]
        )
        figures = {}
        for heading, pdfs in (("seconds", True), ("without PDFs", False)):
            with tempfile.TemporaryDirectory() as folder:
                report = functools.partial(dacenv.write_report, frame, folder, pdfs=pdfs)
                figures[heading] = f"{seconds(report):.1f}"
        rows.append(
            {"training seeds": seeds, "problems": problems, "runs": f"{len(frame):,}"} | figures
        )
    return rows
