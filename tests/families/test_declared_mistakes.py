"""Mistakes in a declared algorithm: each gets a clear error, and none a crash or a hang."""

import math
import random
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from own_algorithms import Climber, CommaEA

import dacenv
from dacenv import (
    Algorithm,
    Array,
    Choice,
    InputError,
    Integer,
    Number,
    Real,
    String,
    Strings,
    actions,
    limits,
    observation,
    rule,
)

both_ways = pytest.mark.parametrize("compiled", [True, False])


def spin():
    while True:
        pass


class Faulty(Algorithm):
    fault = Choice(*range(14))
    size = Integer(1, 4)

    x, y = String(), String()
    some = Strings(3)
    table = Array(2, "n")
    count = Number(0)

    def start(self):
        self.evaluate(self.x)

    def generation(self):
        fault = self.fault
        if fault == 0:
            self.x[self.n] = 1
        elif fault == 1:
            self.randomise(self.some[3])
        elif fault == 2:
            self.table[2, 0] = 1
        elif fault == 3:
            self.some[:4].sort()
        elif fault == 4:
            self.count = self.y.fitness
        elif fault == 5:
            self.flip(self.x, self.y, self.n + 1)
        elif fault == 6:
            self.mutate(self.x, self.y, math.nan)
        elif fault == 7:
            self.count += 0.5
        elif fault == 8:
            self.size = 2
        elif fault == 9:
            self.count = 1 // self.count
        elif fault == 10:
            return
        elif fault == 11:
            while self.uniform() < 2:
                pass
        elif fault == 12:
            spin()
        while fault == 13:
            self.evaluate(self.x)


@both_ways
@pytest.mark.parametrize(
    ("fault", "message"),
    list(
        enumerate(
            [
                *("outside the string", "outside the string", "out of bounds", "slice of strings"),
                *("no fitness until", "count from 0 to n", "between 0 and 1", "got a fraction"),
                *("use a Number", "by zero"),
            ]
        )
    ),
)
def test_a_mistake_names_its_cause_and_line(fault, message, compiled):
    lines = Path(__file__).read_text().splitlines()
    line = 2 + next(k for k, text in enumerate(lines) if text.endswith(f"if fault == {fault}:"))
    with pytest.raises(Exception, match=message) as raised:
        dacenv.evaluate(Faulty, fault=fault, compiled=compiled, runs=4)
    if compiled:
        assert raised.type is InputError
        assert f"test_declared_mistakes.py, line {line}:" in str(raised.value)
    else:
        assert line in [1 + entry.lineno for entry in raised.traceback]


@pytest.mark.parametrize(
    ("fault", "compiled"), [(10, True), (10, False), (11, True), (11, False), (12, True)]
)
def test_nothing_hangs(fault, compiled, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDLE_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"evaluated nothing|no evaluation in"):
        dacenv.evaluate(Faulty, fault=fault, compiled=compiled, runs=4)


@both_ways
def test_an_endless_generation_ends_with_its_run(compiled):
    result = dacenv.evaluate(Faulty, fault=13, compiled=compiled, runs=2, budget=90)
    assert result.evaluations.tolist() == [90, 90]


@both_ways
def test_an_error_in_the_fitness_function_comes_through(compiled):
    def fitness(x):
        if x.sum() == 20:
            raise KeyError("mine")
        return x.sum()

    with pytest.raises(KeyError, match="mine"):
        dacenv.evaluate(Climber, fitness, n=20, target=20, compiled=compiled)


def test_leaving_a_generation_frees_its_arrays(python):
    script = f"""
        import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        import dacenv, numpy as np
        from numba.core.runtime import rtsys

        class Holding(dacenv.Algorithm):
            x = dacenv.String()
            def generation(self):
                held = np.ones(100)
                while held.sum():
                    self.evaluate(self.x)

        dacenv.evaluate(Holding, budget=5, runs=500)
        counts = rtsys.get_allocation_stats()
        print(counts.mi_alloc >= 500, counts.mi_alloc - counts.mi_free)
    """
    done = python("-c", textwrap.dedent(script), NUMBA_NRT_STATS="1")
    assert done.stdout == "True 0\n", done.stderr


GENERATOR = np.random.default_rng(0)


def recursive(k):
    return recursive(k - 1) + 1 if k > 0 else 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("self.counter = 1", "counter"),
        ("self.x = self.y", "self.copy"),
        ("self.evaluate(np.zeros(self.n))", "strings is needed here"),
        ("self.x[self.n / 2] = 1", "whole number"),
        ("self.x[0] = np.random.random() < 0.5", "self.uniform"),
        ("self.x[0] = random.random() < 0.5", "self.uniform"),
        ("self.x[0] = GENERATOR.random() < 0.5", "self.uniform"),
        ("self.x[0] = Path('a').exists()", "Path"),
        ("self.generation()", "cannot call itself"),
        ("self.x[0] = recursive(3)", "cannot call itself"),
    ],
)
def test_code_that_numba_refuses_gets_a_short_message(line, message):
    source = "class Refused(Algorithm):\n x, y = String(), String()\n def generation(self):\n  "
    namespace = globals() | {"random": random}
    exec(compile(source + line, "mine.py", "exec"), namespace)
    with pytest.raises(InputError, match=f"cannot compile Refused at .*{message}") as raised:
        dacenv.evaluate(namespace["Refused"], runs=1)
    assert len(str(raised.value)) < 500
    assert "recursive" in line or "mine.py, line 4" in str(raised.value)


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [
        ("GARate", lambda: {}, "one of dacenv's own"),
        ("OnePlusLambdaLambda", lambda: {}, "one of dacenv's own"),
        ("A", lambda: {"x": Number()}, "declares no string"),
        ("A", lambda: {"budget": Integer(1, 2)}, "keyword of dacenv"),
        ("A", lambda: {"__init__": lambda self: None}, "no __init__"),
        ("A", lambda: {"k": actions(mu=Choice(1))(lambda self: None)}, "sets mu"),
        ("A", lambda: {"k": rule("random")(lambda self: None)}, "another name"),
        ("A", lambda: {"k": Real(2, 1)}, "below its high"),
        ("A", lambda: {"k": Real(0, 1, log=True)}, "above 0"),
        ("A", lambda: {"k": Integer(1, 4, default=5)}, "default must lie"),
        ("A", lambda: {"k": Choice("a", 1)}, "numbers or some words"),
        ("A", lambda: {"k": observation(lambda self: 0)}, "bounds"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once(name, members, message):
    with pytest.raises(InputError, match=message):
        type(name, (Algorithm,), {"x": String(), "generation": lambda self: None} | members())


def test_too_much_state_is_refused_and_so_is_a_gpu():
    class Quadratic(Climber):
        links = Array("n", "n")

    with pytest.raises(InputError, match="MiB a run"):
        gym.make("dacenv/Quadratic-v0", n=100_000)
    with pytest.raises(InputError, match="only on CPUs"):
        dacenv.evaluate(CommaEA, device="cuda")


@pytest.mark.parametrize("leak", ["state", "generator", "log"])
def test_plain_python_may_not_carry_anything_from_run_to_run(leak):
    log, rng = [], np.random.default_rng(0)

    class Leaky(Algorithm):
        x = String()

        def generation(self):
            log.append(self.evaluations)
            extra = {"state": len(log) > 20, "generator": rng.integers(9), "log": 0}[leak]
            self.flip(self.x, self.x, 1 + int(extra))
            self.evaluate(self.x)

    settings = {"problem": "F1", "n": 20, "budget": 40, "runs": 3, "compiled": False}
    if leak == "log":
        assert dacenv.evaluate(Leaky, **settings).evaluations.tolist() == [40] * 3
    else:
        with pytest.raises(InputError, match="One seed gave two different runs of Leaky"):
            dacenv.evaluate(Leaky, **settings)
