"""Jump, the W-model, NK, Max-Cut, MaxSAT and knapsack: their values, generators and spellings."""

import copy
import hashlib
import itertools
import json
import math
import pickle
from collections import Counter
from fractions import Fraction

import ioh
import numpy as np
import pytest
from kind_models import cut, satisfied, strings
from scipy.stats import chisquare

import dacenv
from dacenv.engine.bits import pack
from dacenv.engine.compiler import Kernel
from dacenv.problems import tallies
from dacenv.problems.kinds.draws import Draws
from dacenv.problems.lookup import built_in, problem
from dacenv.problems.static import compile_functions

SIZES = (6, 63, 64, 65, 200)
TALLIED = [
    "nk",
    "nk:k=0",
    "nk:k=5:neighbours=random",
    "nk:tables=binary:limit=0.5",
    "nk:k=2:tables=cover",
    "maxcut",
    "maxcut:degree=3.5:weights=signed",
    "maxcut:degree=150:weights=uniform",
    "maxsat",
    "maxsat:k=1:ratio=0.5",
    "maxsat:k=5:ratio=20:weights=uniform",
    "knapsack",
    "knapsack:correlation=none:tightness=0.1",
    "knapsack:correlation=strong:heaviest=10000",
    "knapsack:correlation=equal",
]
WITH_OPTIMUM = [
    "jump",
    "jump:k=2",
    "w-model",
    "w-model:base=leadingones:dummy=0.9:neutrality=2:epistasis=3:ruggedness=0.1",
    "w-model:layers=random",
    "w-model:base=leadingones:layers=random",
]
ORACLES = {"onemax": ioh.problem.WModelOneMax, "leadingones": ioh.problem.WModelLeadingOnes}


def everything(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


@pytest.mark.parametrize(("n", "k"), [(1, 1), (5, 5), (30, 1), (30, 3), (130, 7)])
def test_jump_follows_its_definition(n, k):
    values = problem(f"jump:n={n}:k={k}")(np.tri(n + 1, n, -1))
    assert values.tolist() == [k + v if v <= n - k or v == n else n - v for v in range(n + 1)]


@pytest.mark.parametrize("instance", [2, 51, 101])
def test_jump_is_disguised_as_onemax_is(instance):
    f, x = problem("jump:k=1", 70, instance), strings(70)
    onemax = ioh.get_problem(1, instance, 70, ioh.ProblemClass.PBO)
    np.testing.assert_allclose(f(x), np.array(onemax(x)) + f.scale)
    assert f.baseline == f.scale * 36 + f.shift


def assert_like_ioh(x, base, dummy, neutrality, epistasis, ruggedness, instance=1):
    layers = f"dummy={dummy}:neutrality={neutrality}:epistasis={epistasis}:ruggedness={ruggedness}"
    f = problem(f"w-model:base={base}:{layers}", n := x.shape[1], instance)
    oracle = ORACLES[base](instance, n, dummy, epistasis, neutrality, ruggedness)
    np.testing.assert_array_equal(f(x), oracle(x), f"{layers}, n = {n}, instance {instance}")


@pytest.mark.parametrize("base", ORACLES)
@pytest.mark.parametrize("n", [17, 64, 65, 100, 333])
def test_the_w_model_equals_ioh(base, n):
    x = np.vstack([strings(n), 1 - np.eye(n, dtype=int)[::7]])
    for dummy, neutrality, epistasis in itertools.product(
        (0, 0.29, 0.9), (0, 1, 2, 3, 4), (0, 1, 2, 3, 4, 7, 16)
    ):
        most = math.comb(int(n * (dummy or 1)) // (neutrality or 1), 2) // n
        for ruggedness in {0, min(1, most), most // 2, most}:
            assert_like_ioh(x, base, dummy, neutrality, epistasis, ruggedness)
    for instance in (0, 2, 50, 51, 100, 101, 5000):
        assert_like_ioh(x, base, 0.9, 2, 3, 1, instance)
        assert_like_ioh(x, base, 0, 0, 0, 0, instance)


@pytest.mark.parametrize("base", ORACLES)
def test_every_ruggedness_and_every_block_equals_ioh(base):
    for n in range(3, 42):
        for ruggedness in range((n - 1) // 2 + 1):
            assert_like_ioh(np.tri(n + 1, n, -1, int), base, 0, 0, 0, ruggedness)
    for epistasis in range(11):
        assert_like_ioh(everything(10), base, 0, 0, epistasis, 0)


def test_the_w_model_keeps_its_optimum_on_top_where_ioh_turns_it_over():
    f, x = problem("w-model", 20, 11), strings(20)
    theirs = np.array(ORACLES["onemax"](11, 20)(x))
    assert np.all(theirs < f.shift)
    np.testing.assert_allclose(f(x) - f.shift, f.shift - theirs)


@pytest.mark.parametrize("name", WITH_OPTIMUM)
def test_the_target_is_the_best_value(name):
    x = everything(12)
    for instance in (1, 2, 3, 4, 11, 60):
        f = problem(name, 12, instance)
        assert f(x).max() == f.optimum == f.target
        assert np.quantile(f(x), 0.35) <= f.baseline <= np.quantile(f(x), 0.65)


def test_instances_draw_many_layers():
    drawn = [problem("w-model:layers=random", 100, each) for each in range(60)]
    assert len({f.own_layers for f in drawn}) > 45
    assert drawn[0].OWN_INSTANCES
    assert not problem("w-model").OWN_INSTANCES


def model(f):
    if f.KIND == "nk":
        members, values = (array.tolist() for array in f.parts())
        assert all(len(set(each)) == f.k + 1 and each[0] == i for i, each in enumerate(members))

        def mean(x):
            rows = [sum(x[j] << place for place, j in enumerate(each)) for each in members]
            if sum(x) > (most := int(Fraction(str(f.limit)) * f.n)):
                return (most - sum(x)) / f.n
            return float(Fraction(sum(map(list.__getitem__, values, rows)), f.n * 2**32))

        return mean
    if f.KIND == "maxcut":
        edges = np.c_[f.graph().ends + 1, f.graph().weights].tolist()
        pairs = {frozenset(edge[:2]) for edge in edges if edge[0] != edge[1]}
        assert len(pairs) == len(edges) == round(f.n * min(f.degree, f.n - 1) / 2)
        return lambda x: cut(edges, x)
    if f.KIND == "maxsat":
        rows = f.clauses().literals.reshape(-1, f.k).tolist()
        assert [len(set(map(abs, row))) for row in rows] == [f.k] * round(f.n * f.ratio)
        clauses = list(zip(f.clauses().weights.tolist(), rows, strict=True))
        return lambda x: satisfied(clauses, x)
    weights, profits, capacity = f.items()
    return lambda x: profits @ x if weights @ x <= capacity else capacity - weights @ x


@pytest.mark.parametrize("name", TALLIED)
def test_values_equal_a_plain_model(name):
    for n in SIZES:
        f, x = problem(name, n, instance=n), strings(n, 4)
        assert f(x).tolist() == list(map(model(f), x.tolist()))
        assert (f.target, f.optimum, f.content, f.OWN_INSTANCES) == (None, math.inf, None, True)


total, gain = tallies.total, tallies.gain


def walk(x, positions, functions, tables, totals, gains):
    function = functions[0]
    for step, position in enumerate(positions):
        totals[step] = total(function.formula, x, function, tables)
        gains[step] = gain(function.formula, x, position, function, tables)
        x[position >> 6] ^= np.uint64(1) << np.uint64(position & 63)


WALK = Kernel(walk, variant=None)


def assert_gains_add_up(f):
    positions = np.random.default_rng(0).permutation(np.tile(np.arange(f.n), 3))
    totals, gains = np.empty((2, len(positions)), np.int64)
    arguments = pack(strings(f.n)[5]), positions, *compile_functions([f]), totals, gains
    WALK.specialise(*arguments)(*arguments)
    np.testing.assert_array_equal(np.diff(totals), gains[:-1])
    assert gains.any()


@pytest.mark.parametrize("name", TALLIED)
def test_a_gain_is_the_change_of_the_total(name):
    for n in SIZES:
        assert_gains_add_up(problem(name, n))


def test_a_gain_is_the_change_of_the_total_on_untidy_files(tmp_path):
    rng = np.random.default_rng(1)
    edges = [f"{u} {v} {w / 8}\n" for u, v, w in rng.integers([1, 1, -9], 71, (900, 3))]
    (tmp_path / "graph").write_text("70 900\n" + "".join(edges))
    rows = [rng.choice([-3, -2, -1, 1, 2, 3, 65, -65], size % 6) for size in range(90)]
    lines = [f"{k % 5 or 'h'} {' '.join(map(str, row))} 0\n" for k, row in enumerate(rows)]
    (tmp_path / "formula").write_text("".join(lines))
    assert_gains_add_up(problem(f"maxcut:file={tmp_path}/graph"))
    assert_gains_add_up(problem(f"maxsat:file={tmp_path}/formula"))


def test_the_largest_knapsack_keeps_weight_and_profit_apart():
    f = problem("knapsack:correlation=strong:tightness=0.99:heaviest=10000", 100_000)
    x = strings(f.n, 1)
    assert f(x).tolist() == list(map(model(f), x))


def test_knapsack_classes():
    items = {
        name: problem(f"knapsack:correlation={name}:tightness=0.25", 5000).items()
        for name in ("none", "weak", "strong", "equal")
    }
    weights, _, capacity = items["none"]
    assert (weights.min(), weights.max(), capacity) == (1, 1000, weights.sum() // 4)
    assert abs(np.corrcoef(weights, items["none"][1])[0, 1]) < 0.05
    assert set(items["weak"][1] - weights) == set(range(-100, 101))
    assert set(items["strong"][1] - weights) == {100}
    assert problem("knapsack").baseline == problem("knapsack")(np.zeros(100))
    assert set(items["equal"][1] - weights) == {0}


def test_subsets_are_equally_likely():
    draws = Draws("test", 1, 1)
    for rows in (draws.subsets(6, 3, 3000), [draws.subset(6, 3) for _ in range(1000)]):
        counts = Counter(map(tuple, rows))
        assert set(counts) == set(itertools.combinations(range(6), 3))
        assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("name", TALLIED)
def test_a_run_reports_the_value_of_its_best_string(name):
    f = problem(name, 130)
    result = dacenv.evaluate("(4+2)-uniform-GA", f, budget=2000, runs=3, workers=1)
    np.testing.assert_array_equal(f(result.best_strings), result.best_fitness)


@pytest.mark.parametrize("instance", range(4))
def test_the_best_strings_of_structured_nk_tables_are_covers_and_packings(instance):
    x = everything(12)
    for tables in ("cover", "packing"):
        f = problem(f"nk:k=2:neighbours=random:tables={tables}", 12, instance)
        chosen = x[f(x).argmax()][f.parts()[0]]
        assert chosen[:, 0].any()
        if tables == "cover":
            assert chosen.any(axis=1).all()
            assert not chosen.all()
        else:
            assert not chosen[chosen[:, 0] == 1, 1:].any()
    assert set(problem("nk:tables=binary", 12, instance).parts()[1].ravel()) == {0, 2**32}


def test_a_limit_of_ones_leaves_allowed_strings_and_the_baseline_as_they_were():
    free, limited, x = problem("nk", 12), problem("nk:limit=0.3", 12), everything(12)
    ones = x.sum(axis=1)
    np.testing.assert_array_equal(limited(x), np.where(ones <= 3, free(x), (3 - ones) / 12))
    assert limited.baseline == free.baseline
    assert problem("nk:k=0:limit=0.999", 2**14)(np.ones(2**14)) == -17 / 2**14


PINNED = {
    "nk:tables=binary:limit=0.5": "3eda124c",
    "nk:k=2:tables=cover": "d708416b",
    "nk:k=2:tables=packing": "684aba06",
    "nk": "08bb6c1a",
    "nk:k=0": "7380874a",
    "nk:k=5:neighbours=random": "c055e3ba",
    "maxcut": "e68ffde0",
    "maxcut:degree=3.5:weights=signed": "4ea14f82",
    "maxcut:degree=150:weights=uniform": "524968e8",
    "maxsat": "08490731",
    "maxsat:k=1:ratio=0.5": "8ac2f20e",
    "maxsat:k=5:ratio=20:weights=uniform": "ee627039",
    "knapsack": "ac4a8b3d",
    "knapsack:correlation=none:tightness=0.1": "7ffcef1e",
    "knapsack:correlation=strong:heaviest=10000": "72bbed1e",
    "knapsack:correlation=equal": "48dbda1c",
    "w-model:layers=random": "0c939dd9",
    "w-model:base=leadingones:layers=random": "409917c7",
}


@pytest.mark.parametrize("name", PINNED)
def test_an_instance_stays_the_same_problem(name):
    """Results name a generated problem by its seed alone."""
    assert fingerprint(name) == PINNED[name]


def fingerprint(name):
    values = [problem(name, 40, instance).random_values(20).tolist() for instance in range(8)]
    assert values[0] != values[1]
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


@pytest.mark.parametrize("name", [*TALLIED, *WITH_OPTIMUM])
def test_a_name_finds_the_problem_again(name):
    f, x = problem(f"{name}:instance=7:n=30"), strings(30)
    assert f.name == f.reference == name
    assert copy.deepcopy(f) is f
    for again in (built_in(name, 30, 7), pickle.loads(pickle.dumps(f))):
        assert again == f
        assert again(x).tolist() == f(x).tolist()


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (" Max-Cut : Degree = 10.0 ", "maxcut"),
        ("NK:neighbours=Random:k=5.0", "nk:k=5:neighbours=random"),
        ("WModel:dummy=0:neutrality=0:epistasis=1:base=OneMax", "w-model"),
        ("maxsat:ratio=4.270:k=2", "maxsat:k=2"),
    ],
)
def test_a_problem_has_one_name(given, name):
    assert problem(given).name == name


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("maxcutt", "Did you mean 'maxcut'"),
        ("maxcut:degre=3", "Did you mean 'degree'"),
        ("maxcut:100", ":key=value"),
        ("maxcut:n=1", "n must be"),
        ("maxcut:n=100000:degree=101", "5,050,000 edges"),
        ("maxcut:degree=many", "degree must be"),
        ("maxcut:name=G1", "goes with the option file"),
        ("maxcut:file=", "takes a path"),
        ("maxcut:file=~G1.txt", "Cannot read ~G1.txt"),
        ("maxsat:n=2", "k must be"),
        ("maxsat:n=100000:k=20:ratio=11", "20,000,000 literals"),
        ("nk:n=5:k=5", "from 0 to 4"),
        ("nk:k=20", "limit is 16,777,216"),
        ("nk:limit=0", "limit must"),
        ("nk:limit=0.5:n=20000", "With a limit, n"),
        ("nk:k=2:k=3", "once"),
        ("nk:file=a.txt", "Unknown option 'file'"),
        ("jump:k=0", "k must be"),
        ("jump:instance=-1", "instance must be"),
        ("knapsack:tightness=1", "strictly between"),
        ("w-model:dummy=0.001", "leave none"),
        ("w-model:ruggedness=50", "at most 4,950"),
        ("w-model:layers=random:epistasis=2", "draws epistasis"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(dacenv.InputError, match=message):
        problem(given)


def test_the_kinds_are_listed_with_their_options(command):
    rows = json.loads(command("list", "--json").stdout)["more problems"]
    assert {row["kind"] for row in rows} == {name.split(":")[0] for name in TALLIED + WITH_OPTIMUM}
    for row in rows:
        defaults = row["options"].split(",")[0].split()
        assert problem(":".join([row["kind"], *defaults])) == problem(row["kind"])


@pytest.mark.parametrize("name", WITH_OPTIMUM)
def test_the_default_budget_is_enough(name):
    result = dacenv.evaluate("(1+1)fGA", name, n=20, instance=[1, 2, 60], runs=30, workers=1)
    assert result.success.mean() > 0.5
