"""Algorithms that users declare: their operators, their interfaces, and their mistakes."""

import itertools
import math
import random
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_frequencies, assert_same_means, assert_same_runs
from own_algorithms import CommaEA, Univariate
from scipy import stats
from studying import write_study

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


def comma_ea_in_python(rng, n, lam, rate):
    """The evaluations that it needs on OneMax."""
    parent, spent = [rng.random() < 0.5 for _ in range(n)], 1
    while sum(parent) < n:
        offspring = []
        while len(offspring) < lam:
            if (child := [bit != (rng.random() < rate) for bit in parent]) != parent:
                offspring.append(child)
                if sum(child) == n:
                    return spent + len(offspring)
        parent, spent = max(offspring, key=sum), spent + lam
    return spent


def test_the_comma_ea_agrees_with_a_plain_model():
    rng = random.Random(0)
    model = [comma_ea_in_python(rng, 8, 5, 0.15) for _ in range(3000)]
    ours = dacenv.evaluate("CommaEA:lam=5:rate=0.15", "F1", n=8, budget=10**6, runs=20_000)
    assert_same_means(model, ours.evaluations, resolution=0.12)


@pytest.mark.parametrize("algorithm", [CommaEA, Univariate])
def test_every_static_problem_runs_and_the_population_has_its_fitness(algorithm):
    for number, instance in itertools.product(range(1, 26), (1, 7, 60)):
        problem = dacenv.pbo(number, 100, instance)
        env = gym.make(f"dacenv/{algorithm.__name__}-v0", problem=problem, step_on="generation")
        env.reset(seed=number)
        assert env.population.shape == (0, 100)
        for _ in range(2):
            info = env.step(np.zeros(env.action_space.shape, env.action_space.dtype))[4]
        assert np.array_equal(problem(env.population), env.fitness)
        assert np.all(np.diff(env.fitness) <= 0)
        assert env.fitness[0] <= info["best_fitness"]


class Probe(Algorithm):
    """Applies one operator to 1100…0 and 0011…1, for tests to look at the child."""

    way = Choice(*range(10))

    child, first, second = String(), String(), String()
    row = Strings(6)
    numbers = Array(4, dtype=int)
    drawn = Number(0.0)

    def start(self):
        for i in range(self.n):
            self.first[i], self.second[i] = i < 2, i >= 2
        self.evaluate(self.first)

    def generation(self):
        child, way = self.child, self.way
        self.copy(child, self.first)
        if way == 1:
            self.drawn = self.mutate(child, child, 0.7)
        elif way == 2:
            self.flip(child, self.first, 2)
        elif way == 3:
            self.drawn = self.cross(child, child, self.second, 0.25)
        elif way == 4:
            self.drawn = self.cross_exactly(child, self.first, self.second, 2)
        elif way == 5:
            self.cross_segment(child, self.first, self.second, 1, 3)
        elif way == 6:
            self.drawn = self.normal()
        elif way == 7:
            self.numbers[:] = np.arange(4)
            self.shuffle(self.numbers)
            self.drawn = (self.numbers * 4 ** np.arange(4)).sum()
        elif way == 8:
            self.drawn = child.ones() + 10 * self.distance(child, self.second) + 100 * self.budget
            self.drawn += 0.5 * (child == self.first) + 0.25 * (child != self.second) * child[-5]
        elif way == 9:
            self.drawn = self.sorts_stably()
        self.evaluate(child)

    def sorts_stably(self):
        for k, string in enumerate(self.row):
            self.randomise(string)
            string[0] = 0  # So that no run ends.
            for i in range(3):
                string[2 + i] = k >> i & 1
            self.evaluate(string)
        self.row.sort()
        keys = [(-x.fitness, x[2] + 2 * x[3] + 4 * x[4]) for x in self.row]
        complete = len(set([key[1] for key in keys])) == 6  # noqa: C403 (Numba has only lists)
        return complete and keys == sorted(keys) and self.row.best() == self.row[0]


def probed(way, problem, count=4000):
    """The children and the drawn numbers of many runs."""
    envs = gym.make_vec("dacenv/Probe-v0", count, problem=problem, way=way, step_on="generation")
    envs.reset(seed=0)
    for _ in range(2):
        envs.step(np.zeros(count, int))
    return envs.population[:, 0].astype(int), envs.batch.runs.own.numbers[:, 1]


@pytest.mark.parametrize("instance", [1, 3, 55])
def test_operators_have_their_distributions_on_the_true_string(instance):
    problem, first = dacenv.pbo("F18", 5, instance), np.array([1, 1, 0, 0, 0])
    vars(problem).update(optimum=math.inf, target=1e6)  # So that no run ends.
    flips = np.array([bin(k).count("1") for k in range(32)])
    chances = {
        1: 0.7**flips * 0.3 ** (5 - flips) * (flips > 0),
        2: flips == 2,
        3: 0.25**flips * 0.75 ** (5 - flips),
        4: flips == 2,
        5: np.arange(32) == 0b00110,
    }
    for way, expected in chances.items():
        children, drawn = probed(way, problem)
        changed = children ^ first
        assert_frequencies(np.bincount(changed @ 2 ** np.arange(5), minlength=32), expected)
        if way in (1, 3):
            count = changed.sum(axis=1)
            assert np.array_equal(drawn, count if way == 1 else (count > 0) & (count < 5))


def test_numbers_and_helpers():
    problem = dacenv.custom(lambda x: x[:2].sum(), 5, target=3, budget=50)
    assert stats.kstest(probed(6, problem, 1000)[1], "norm").pvalue > 1e-6
    orders, counts = np.unique(probed(7, problem, 2000)[1], return_counts=True)
    assert len(orders) == 24
    assert_frequencies(counts, np.ones(24))
    assert set(probed(8, problem, 2)[1]) == {2 + 50 + 5000 + 0.75}
    assert probed(9, problem, 200)[1].all()


def test_parameters_become_actions():
    def env(**settings):
        return gym.make("dacenv/CommaEA-v0", n=50, **settings)

    assert env().action_space == gym.spaces.Box(-1, 1, (2,))
    assert env(lam=4).action_space == gym.spaces.Box(-1, 1, (1,))
    assert env(lam=[2, 4, 8], rate="2/n").action_space == gym.spaces.Discrete(3)
    assert env(lam=[2, 4], rate=[0.1, 0.2, 0.3]).action_space == gym.spaces.MultiDiscrete([2, 3])
    for action, settings, expected in (
        ([-1, -1], {}, (1, 0.002)),
        ([0, 0], {}, (8, math.sqrt(0.001))),
        ([1, 1], {}, (64, 0.5)),
        ([0.4, 1], {"lam": [2, 4, 8]}, (8, 0.5)),
        ([1], {"lam": [2, 4, 8], "rate": "2/n"}, (4, 0.04)),
    ):
        steps = dacenv.trace(lambda seen, a=action: a, env=CommaEA, n=50, budget=200, **settings)
        assert steps.select("lam", "rate").row(-1) == pytest.approx(expected)
    for wrong, message in (
        ({"lam": 65}, "lam must lie in"),
        ({"lam": 2.5}, "whole number"),
        ({"rate": "30/n"}, "rate must lie in"),
        ({"lamb": 2}, "Did you mean 'lam'"),
    ):
        with pytest.raises((InputError, TypeError), match=message):
            env(**wrong)


def test_a_constant_action_is_the_fixed_algorithm_by_any_name():
    settings = {"problem": "F2", "n": 20, "runs": 5}
    fixed = dacenv.evaluate("commaea:lam=4", **settings)
    assert fixed.controller == "CommaEA:lam=4"
    for same in (
        dacenv.evaluate(CommaEA, lam=4, **settings),
        dacenv.evaluate("own_algorithms:CommaEA:lam=4", **settings),
        dacenv.evaluate(lambda seen: 1, env=CommaEA, lam=[2, 4], rate="1/n", **settings),
        dacenv.evaluate("CommaEA:lam=4", compiled=False, **settings),
    ):
        assert_same_runs(fixed, same)
    assert dacenv.replay(fixed.to_frame().row(2, named=True)).auc[0] == fixed.auc[2]


def test_it_is_tuned_trained_compared_and_studied(command):
    settings = {"env": "CommaEA", "problem": "F1", "n": 20}
    name = dacenv.tune("tuned-static", evaluations=1e6, **settings)
    tuned, poor = dacenv.compare(name, "CommaEA:lam=64", runs=300, **settings)
    assert tuned.ert < 0.8 * poor.ert
    Path("recipe.toml").write_text(
        'algorithm = "cma"\nenv = "own_algorithms:CommaEA"\n'
        '[settings]\nproblem = "F1"\nn = 20\n[cma]\nevaluations = 3e6\n'
    )
    (agent,) = dacenv.train("recipe.toml", "trained")
    results = {each.controller: each for each in dacenv.compare(agent.name, runs=300)}
    assert results.keys() >= {"CommaEA", "(1+1)EA>0", "random"}
    assert results["random"].env == "dacenv/CommaEA-v0"
    assert results[agent.name].ert < results["random"].ert
    controllers = [agent.name, name, "(1+1)EA>0"]
    write_study(
        controllers=controllers, problems="F1", n=20, runs=300, env="own_algorithms:CommaEA"
    )
    rows = dacenv.load_results(dacenv.run_study("study.toml"))
    assert np.array_equal(rows.filter(controller=agent.name)["auc"], results[agent.name].auc)
    assert command("report", "results/study").returncode == 0
    done = command("evaluate", "random", "--env", "own_algorithms:CommaEA", "--set", "lam=2,4")
    assert done.returncode == 0, done.stderr


class Climber(Algorithm):
    """Its first generation is a whole climb."""

    x = String()

    def generation(self):
        for i in range(self.n):
            self.x[i] = 1
            self.evaluate(self.x)


@both_ways
def test_a_long_generation_logs_every_improvement_and_ends_at_the_very_evaluation(compiled):
    settings = {"problem": "F1", "n": 2500, "runs": 2, "compiled": compiled}
    result = dacenv.evaluate(Climber, log_improvements=True, target=2400, **settings)
    assert result.improvements[1].tolist() == [(k, k) for k in range(1, 2401)]
    assert dacenv.evaluate(Climber, budget=77, **settings).evaluations.tolist() == [77, 77]


STRIDE = 1


class Striding(Algorithm):
    x = String()

    def generation(self):
        self.x[self.evaluations * STRIDE] = 1
        self.evaluate(self.x)


def test_a_changed_global_is_noticed(monkeypatch):
    assert dacenv.evaluate(Striding, "F2", n=20, budget=5, runs=1).best_fitness == 5
    monkeypatch.setitem(globals(), "STRIDE", 2)
    assert dacenv.evaluate(Striding, "F2", n=20, budget=5, runs=1).best_fitness == 1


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
        assert f"test_declared.py, line {line}:" in str(raised.value)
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
    namespace = dict(globals())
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
