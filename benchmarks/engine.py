"""Whole runs and bare evaluation, against `ioh`, DEAP and NumPy."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

import dacenv
from baselines.tables import PROBLEMS
from benchmarks import peers
from benchmarks.peers import rate
from dacenv.baselines.chosen import choices
from dacenv.problems import PRESETS
from dacenv.runtime.threads import worker_count


def millions(value: float) -> str:
    return f"{value / 1e6:.3g}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.1f}×" if ratio >= 1 else f"{ratio:.2f}×"


def evaluations(
    controller, work: float = 1e6, workers: int = 1, repeats: int = 2, **settings
) -> float:
    """Evaluations per second of whole calls of `evaluate`, each making about `work` of them."""

    def call(runs: int) -> float:
        return dacenv.evaluate(controller, runs=runs, workers=workers, **settings).evaluations.sum()

    runs = max(1, round(2 * work / call(2)))
    return rate(lambda: call(runs), 1e-4, repeats)


def spread(ratios: dict[str, float]) -> dict[str, str]:
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return {"geometric mean": times(mean), "lowest": f"{times(ratios[worst])}, {worst}"}


def headline() -> list[dict]:
    best = {problem: choices("best-static")[problem] for problem in PROBLEMS}
    rows, ratios = [], {}
    for problem, ga in best.items():
        ours, theirs = (
            evaluations(ga, 2e6, problem=problem, budget=500_000),
            peers.ioh_batches(problem, 100),
        )
        ratios[problem] = ours / theirs
        figures = {"dacenv, M/s": millions(ours), "`ioh`, M/s": millions(theirs)}
        rows.append({"problem": problem, "GA": ga} | figures | {"ratio": times(ours / theirs)})
    return rows + [
        dict.fromkeys(rows[0], "") | {"problem": f"**{key}**", "ratio": f"**{value}**"}
        for key, value in spread(ratios).items()
    ]


def against_ioh(gas, problem: str, n: int, instance: int) -> dict[str, float]:
    settings = {"problem": problem, "n": n - n % 5 if problem == "F24" else n, "instance": instance}
    theirs = peers.ioh_batches(**settings)
    work = min(2e5, max(300, theirs))
    budget = int(min(work, dacenv.pbo(**settings).budget))
    return {
        f"{ga} on {problem}": evaluations(ga, work, budget=budget, **settings) / theirs
        for ga in gas
    }


def drawn_cells() -> list[dict]:
    """Each problem with GAs and instances drawn anew on every call, so none can be tuned to."""
    rng, rows = np.random.default_rng(), []
    plain = [(16, 1, 2), (100, 1, 6), (225, 1, 3), (400, 1, 3), (900, 1, 2), (10_000, 1, 1)]
    for n, last_instance, draws in [*plain, (100, 100, 2)]:
        ratios = {}
        for problem in PROBLEMS:
            instance = int(rng.integers(min(2, last_instance), last_instance + 1))
            gas = rng.choice(dacenv.baselines.PORTFOLIO, draws, replace=False)
            ratios |= against_ioh(gas, problem, n, instance)
        instances = "1" if last_instance == 1 else "2 to 100"
        rows.append({"n": f"{n:,}", "instances": instances, "cells": len(ratios)} | spread(ratios))
    return rows


def hardest_cells() -> list[dict]:
    """The whole portfolio, on problems where `ioh` is at its quickest."""
    rows = []
    for problem in ("F2", "F16", "F24"):
        ratios = against_ioh(dacenv.baselines.PORTFOLIO, problem, 100, 1)
        under = sum(ratio < 4 for ratio in ratios.values())
        rows.append({"problem": problem} | spread(ratios) | {"GAs under 4×": f"{under} of 80"})
    return rows


def scaling() -> list[dict]:
    cases = [
        ("(1+1)EA>0", "F2"),
        ("(50+50)-uniform-GA", "F1"),
        ("(1+10000)EA>0", "F1"),
        ("(10000+1)-two-point-GA", "F1"),
    ]
    return [
        {"GA": ga, "problem": problem}
        | {
            f"n = {n:,}": f"{1e9 / evaluations(ga, problem=problem, n=n, budget=300_000):.0f}"
            for n in (16, 100, 1000, 10_000)
        }
        for ga, problem in cases
    ]


def arrays() -> list[dict]:
    rows = []
    for n, size in ((100, 1), (100, 16), (100, 1024), (100, 16_384), (900, 64)):
        batch = peers.strings(size, n)
        ratios = {}
        for problem in PROBLEMS:
            function = dacenv.pbo(problem, n)
            ours = rate(lambda f=function, x=batch: len(f(x)), 0.01)
            ratios[problem] = ours / peers.ioh_batches(problem, n, size=size)
        rows.append({"n": n, "strings per call": f"{size:,}"} | spread(ratios))
    return rows


def frameworks() -> list[dict]:
    rows = []
    for n, mu, lam in ((100, 1, 1), (100, 50, 50), (1000, 10, 10)):
        plain, crossed = (
            evaluations(f"({mu}+{lam}){kind}", problem="F1", n=n) for kind in ("EA", "-uniform-GA")
        )
        rows.append(
            {
                "OneMax": f"({mu}+{lam}), n = {n:,}",
                "against DEAP with `ioh`": times(crossed / peers.deap_ga("F1", n, mu, lam)),
                "against NumPy over 256 runs": times(plain / peers.numpy_ga(n, mu, lam)),
            }
        )
    return rows


def trackers() -> list[dict]:
    rows = []
    for name, problem in PRESETS.items():
        dacenv.evaluate("self-adaptive", "DSM-tiny", runs=1)
        began = time.perf_counter()
        result = dacenv.evaluate(
            "self-adaptive", name, runs=max(1, 10**7 // problem.budget), workers=1
        )
        ours, theirs = (
            result.evaluations.sum() / (time.perf_counter() - began),
            peers.numpy_tracker(problem),
        )
        rows.append(
            {
                "preset": name,
                "dacenv, M/s": millions(ours),
                "NumPy, M/s": millions(theirs),
                "ratio": times(ours / theirs),
            }
        )
    return rows


def controllers() -> list[dict]:
    @numba.njit
    def ones(x):
        return x.sum()

    rls = {"env": "LeadingOnesRLS", "problem": "F2"}
    cases = {
        "(1+1)RLS-1 on F2": ("(1+1)RLS-1", rls, 2e6),
        "a compiled table, `optimal`": ("optimal", rls, 2e6),
        "a compiled network, `agent`": ("agent", rls, 2e6),
        "a batched Python function": (
            dacenv.agents.batched(lambda seen: np.zeros(len(seen), int)),
            rls,
            5e6,
        ),
        "a plain Python function": (lambda seen: 0, rls, 2e6),
        "`one-fifth` on F2": ("one-fifth", {"problem": "F2"}, 2e6),
        "`self-adaptive` on F2": ("self-adaptive", {"problem": "F2"}, 1e6),
        "(1+1)EA>0 on F1": ("(1+1)EA>0", {"problem": "F1"}, 2e6),
        "the same on OneMax written with Numba": (
            "(1+1)EA>0",
            {"problem": dacenv.custom(ones, 100, target=100)},
            2e6,
        ),
        "the same on OneMax in plain Python": (
            "(1+1)EA>0",
            {"problem": dacenv.custom(ones.py_func, 100, target=100)},
            3e4,
        ),
    }
    return [
        {
            "`evaluate` with": label,
            "M evaluations/s": millions(evaluations(controller, work, **settings)),
        }
        for label, (controller, settings, work) in cases.items()
    ]


def cores() -> list[dict]:
    count, rows = worker_count(None), []
    for label, ga, problem in (
        ("even runs", "(1+1)EA>0", "F2"),
        ("runs from 100 to 500,000 evaluations", "(1+1)EA>0", "F22"),
    ):
        one, all_cores = (
            evaluations(ga, 3e7, workers, problem=problem, budget=500_000) for workers in (1, count)
        )
        rows.append(
            {"measure": f"{count} cores over one, {label}", "figure": f"{all_cores / one:.2f}×"}
        )

    gas, problems = (
        ["(1+1)EA>0", "(50+25)-uniform-fGA"],
        PROBLEMS[:6] + PROBLEMS[7:16] + PROBLEMS[18:21],
    )
    began = time.perf_counter()
    for ga in gas:
        for problem in problems:
            dacenv.evaluate(ga, problem, budget=500_000, runs=100)
    bare = time.perf_counter() - began
    settings = "budget = 500_000\nlog_improvements = false"
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text(f"controllers = {gas}\nproblems = {problems}\n{settings}")
        run_study, began = dacenv.run_study, time.perf_counter()
        run_study(study, Path(folder, "out"))
        rows.append(
            {
                "measure": "a study over bare `evaluate`, all cores",
                "figure": f"{bare / (time.perf_counter() - began):.2f}×",
            }
        )

    command = [sys.executable, "-m", "dacenv", "evaluate", "1+1-EA"]
    starts = rate(
        lambda: 1 + subprocess.run(command, check=True, capture_output=True).returncode, 1e-4
    )
    return [
        *rows,
        {"measure": "`dacenv evaluate 1+1-EA`, start to end", "figure": f"{1 / starts:.1f} s"},
    ]


def gpu() -> list[dict]:
    single = evaluations("(1+1)EA>0", 1e10, problem="F2", device="cuda")
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study.toml")).write_text(
            "controllers = 'portfolio'\nproblems = 'all'\nruns = 256\nlog_improvements = false"
        )
        began = time.perf_counter()
        dacenv.run_study(study, Path(folder, "out"), device="cuda")
        seconds = time.perf_counter() - began
    return [
        {
            "(1+1)EA>0 on F2, billion evaluations/s": f"{single / 1e9:.1f}",
            "80 GAs on 25 problems, 256 runs each, seconds": f"{seconds:.0f}",
        }
    ]
