"""The generated and file-based problems, the rivals, and an outside optimiser."""

import tempfile
from pathlib import Path

import ioh
import numpy as np

import dacenv
from baselines.tables import PROBLEMS
from benchmarks import peers
from benchmarks.engine import evaluations, millions, times
from benchmarks.peers import rate
from dacenv.families.rivals import RIVALS

G1 = Path(ioh.__file__).parent / "static" / "example_graphs" / "G1"
_G1_IN_IOH = 2000


def g1() -> list[dict]:
    theirs = ioh.get_problem(_G1_IN_IOH, problem_class=ioh.ProblemClass.GRAPH)
    edges, batch = G1.read_text().splitlines()[1:], peers.strings(50, 800)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "G1")).write_text("\n".join([f"800 {len(edges)}", *edges]))
        f = dacenv.problem(f"maxcut:file={path}")
    assert np.array_equal(f(batch), theirs(batch))
    peer = rate(lambda: len(theirs(batch)))
    rates = {
        ga: evaluations(ga, 2e6, problem=f, budget=200_000)
        for ga in ("(1+1)EA>0", "(50+50)-uniform-GA", "annealing", "p3")
    }
    return [
        {"on G1": name, "M evaluations/s": millions(own), "ratio": times(own / peer)}
        for name, own in ({"`ioh`, evaluating only": peer} | rates).items()
    ]


def kinds() -> list[dict]:
    names = ("jump", "w-model:epistasis=4", "nk", "maxcut", "maxsat", "knapsack")
    return [
        {"(1+1)EA>0 on": f"`{name}`"}
        | {
            f"n = {n:,}": f"{1e9 / evaluations('1+1-EA', 5e5, problem=f, budget=100_000):.0f}"
            for n in (100, 1000, 10_000)
            for f in [dacenv.problem(name, n)]
        }
        for name in names
    ]


def readers() -> list[dict]:
    rng, rows, n = np.random.default_rng(), [], 50_000
    with tempfile.TemporaryDirectory() as folder:
        for lines in (100_000, 1_000_000):
            places, ones = rng.integers(1, n + 1, (lines, 3)), np.ones(lines, int)
            files = {
                "maxcut": (f"{n} {lines}", np.c_[places[:, :2], ones]),
                "maxsat": (f"p cnf {n} {lines}", np.c_[places * [1, -1, 1], 0 * ones]),
            }
            for kind, (header, numbers) in files.items():
                path = Path(folder, f"{kind}-{lines}")
                np.savetxt(path, numbers, "%d", header=header, comments="")

                def load(kind: str = kind, path: Path = path) -> int:
                    with path.open("a") as file:
                        file.write("\n")  # An unchanged file is not parsed again.
                    return dacenv.problem(f"{kind}:file={path}").n // n

                ours = rate(load, 1e-4, 2)
                plain = rate(lambda path=path: np.loadtxt(path, int, skiprows=1).ndim // 2, 1e-4, 2)
                rows.append(
                    {
                        "file": f"`{kind}`, {lines:,} lines",
                        "seconds": f"{1 / ours:.2f}",
                        "`numpy.loadtxt`, seconds": f"{1 / plain:.3f}",
                    }
                )
    return rows


def p3() -> list[dict]:
    """On all 25, since what it spends on an evaluation depends on how often it learns linkage."""
    rows = []
    for n in (100, 900):
        each = {p: 1e6 / evaluations("p3", 3e4, problem=p, n=n, budget=20_000) for p in PROBLEMS}
        slowest = max(each, key=each.__getitem__)
        rows.append(
            {
                "n": n,
                "median, µs": f"{np.median(list(each.values())):.2f}",
                "slowest, µs": f"{each[slowest]:.2f}, {slowest}",
            }
        )
    return rows


def random_search(fitness, n: int, seed: int) -> None:
    batch = np.random.default_rng(seed).integers(0, 2, (1000, n))
    while True:
        for string in batch:
            fitness(string)


def rivals() -> list[dict]:
    controllers = {f"`{name}`": (name, 5e5) for name in RIVALS}
    controllers["an outside optimiser in Python"] = random_search, 2e4
    peer = {n: peers.ioh_batches("F19", n) for n in (100, 900)}
    return [
        {"on F19": label}
        | {
            f"n = {n}": f"{millions(own)}, {times(own / peer[n])}"
            for n in peer
            for own in [evaluations(controller, work, problem="F19", n=n, budget=20_000)]
        }
        for label, (controller, work) in controllers.items()
    ]
