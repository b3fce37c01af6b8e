"""Declared algorithms against the built-in GA, and what compiling each family costs."""

import os
import subprocess
import sys
import tempfile

import dacenv
from baselines.tables import ROOT
from benchmarks.engine import evaluations, millions, times


class Comma(dacenv.Algorithm):
    lam = dacenv.Integer(1, 64, default=8)
    rate = dacenv.Real("0.1/n", 0.5, default="1/n")

    parent, offspring = dacenv.String(), dacenv.Strings(64)

    def start(self):
        self.randomise(self.parent)
        self.evaluate(self.parent)

    def generation(self):
        offspring = self.offspring[: self.lam]
        for child in offspring:
            self.mutate(child, self.parent, self.rate)
            self.evaluate(child)
        self.copy(self.parent, offspring.best())


def declared() -> list[dict]:
    rows = []
    for problem, n in (("F1", 16), ("F2", 100), ("F18", 100), ("F19", 1000), ("F2", 10_000)):
        case = {"problem": problem, "n": n, "budget": 20_000}
        own, built_in, oll = (
            evaluations(name, 3e6, repeats=3, **case)
            for name in ("Comma", "(1+8)EA>0", "oll-one-fifth")
        )
        plain = evaluations("Comma", 1e4, compiled=False, **case | {"budget": 2000})
        rows.append(
            {
                "problem": f"{problem}, n = {n:,}",
                "declared": millions(own),
                "built in": millions(built_in),
                "ratio": times(own / built_in),
                "`compiled=False`": millions(plain),
                "`oll-one-fifth`": millions(oll),
            }
        )
    return rows


_FIRST_CALL = """
import sys, time, dacenv, benchmarks.declared
marks = []
for _ in range(2):
    marks.append(time.perf_counter())
    dacenv.evaluate(*sys.argv[1:], runs=1)
print(2 * marks[1] - marks[0] - time.perf_counter())
"""


def compiling() -> list[dict]:
    cases = {
        "GA": ("(1+1)EA>0", "F1"),
        "DSM": ("self-adaptive", "DSM-tiny"),
        "(1+(λ,λ)) GA": ("oll-theory", "F1"),
        "a user's (1,λ) EA": ("Comma", "F1"),
    }
    rows = []
    for family, arguments in cases.items():
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", _FIRST_CALL, *arguments]
            how = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "cwd": ROOT}
            first, later = (f"{float(subprocess.check_output(command, **how)):.1f}" for _ in "12")
        rows.append({"family": family, "first process": first, "later ones": later})
    return rows
