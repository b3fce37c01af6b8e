"""Algorithms that users declare: their operators and their interfaces."""

import itertools
import math
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from agreement import assert_frequencies, assert_same_means, assert_same_runs
from own_algorithms import Climber, CommaEA, Univariate
from scipy import stats
from studying import write_study

import dacenv
from dacenv import (
    Algorithm,
    Array,
    Choice,
    InputError,
    Number,
    String,
    Strings,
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
