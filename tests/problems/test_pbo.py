"""The 25 PBO problems, against `ioh`."""

import math
import pickle

import gymnasium as gym
import ioh
import numpy as np
import pytest

import dacenv

NUMBERS = range(1, 26)
SIZES = (1, 2, 3, 4, 5, 9, 16, 63, 64, 65, 100, 127, 128, 129, 191, 192, 193, 256, 320, 625)
INSTANCES = (0, 1, 2, 50, 51, 100, 101, 5000)


def is_legal(number, n):
    if number in (20, 21, 23):
        return math.isqrt(n) ** 2 == n
    return number != 24 or n % 5 == 0


def oracle(number, n, instance=1):
    return ioh.get_problem(number, instance, n, ioh.ProblemClass.PBO)


def assert_like_ioh(strings, number, n, instance=1):
    values = dacenv.pbo(number, n, instance)(strings)
    np.testing.assert_array_equal(values, oracle(number, n, instance)(strings), f"{n}, {instance}")


def telling_strings(n, count=40):
    """Strings of every density, and near-optimal ones with one defect anywhere."""
    rng = np.random.default_rng(n)
    densities = np.r_[0, 1, 2 / n, 1 - 2 / n, n**-0.5, rng.random(count)]
    strings = [rng.random((len(densities), n)) < densities[:, None]]
    defects = np.eye(n, dtype=bool)[np.r_[n - 1, rng.integers(n, size=count)]]
    strings += [~defects, defects ^ (np.arange(n) % 4 == 0)]
    return np.vstack(strings).astype(np.int32)


def all_strings(n):
    return np.arange(2**n)[:, None] >> np.arange(n) & 1


@pytest.mark.parametrize("number", NUMBERS)
def test_values_equal_iohs_at_every_size(number):
    for n in (n for n in SIZES if is_legal(number, n)):
        assert_like_ioh(telling_strings(n), number, n)


@pytest.mark.parametrize("number", NUMBERS)
def test_values_equal_iohs_on_every_kind_of_instance(number):
    for n in (25, 225):
        strings = telling_strings(n, 10)
        for instance in INSTANCES:
            assert_like_ioh(strings, number, n, instance)


@pytest.mark.parametrize("side", [31, 32, 33, 63, 64, 65, 70, 129])
@pytest.mark.parametrize("number", [20, 21, 23])
def test_grids_wider_than_a_word(number, side):
    rng = np.random.default_rng(side)
    densities = np.array([0.5 / side, 1 / side, 3 / side, 0.5, 1])[:, None]
    strings = (rng.random((5, side**2)) < densities).astype(np.int32)
    assert_like_ioh(strings, number, side**2)


@pytest.mark.parametrize("dtype", [bool, "i1", "u1", "i2", "u8", "i8", ">i4", "f2", "f4", "f8"])
def test_any_numeric_array_is_accepted(dtype):
    strings = telling_strings(70)
    expected, problem = oracle(3, 70)(strings).tolist(), dacenv.pbo(3, 70)
    typed = strings.astype(dtype)
    typed.flags.writeable = False
    assert problem(typed).tolist() == expected
    assert problem(np.asfortranarray(typed)[::-2]).tolist() == expected[::-2]
    assert problem(typed[5]) == problem(typed[5].tolist()) == expected[5]
    assert problem(typed[:0]).shape == (0,)


@pytest.mark.parametrize(
    "x", [[0, 1], [0, 1, 2], [0, 1, -1], [0, 1, 0.5], [0, 1, np.nan], [0, 1, 257], "011", [[0], []]]
)
def test_anything_but_bits_is_refused(x):
    with pytest.raises(dacenv.InputError, match="F1 takes"):
        dacenv.pbo(1, 3)(x)


@pytest.mark.parametrize("number", NUMBERS)
def test_optimum_is_the_best_of_all_strings(number):
    for n in (n for n in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 15, 16) if is_legal(number, n)):
        for instance in (1, 7, 57):
            problem = dacenv.pbo(number, n, instance)
            assert problem.optimum == pytest.approx(problem(all_strings(n)).max(), abs=1e-10)


def test_known_best_strings():
    def bits(number):
        return [number >> i & 1 for i in range(100)]

    assert dacenv.pbo(18)(bits(0x535AC635521979A3FF26C1F3F)) == 5000 / 578
    nk = dacenv.pbo(25)
    assert nk(bits(0xE10FEAB5432A4D48BD66A3EC1)) == nk.optimum == -0.2920664942739842
    assert dacenv.pbo(7)(np.arange(100) % 4 == 0) == dacenv.pbo(7).optimum == 100
    assert dacenv.pbo(22)(np.arange(100) % 2 == 0) == dacenv.pbo(22).optimum == 50


def test_targets_at_n_100_are_the_thesiss():
    below = {14: 7, 18: 4.22, 19: 98, 20: 180, 21: 260, 22: 42, 23: 9, 24: 17.2, 25: -0.3}
    for number in NUMBERS:
        assert dacenv.pbo(number).target == below.get(number, oracle(number, 100).optimum.y)


@pytest.mark.parametrize("number", NUMBERS)
def test_default_ladders_are_finite_rising_and_within_reach(number):
    sizes = [n for n in (*SIZES, 1600) if is_legal(number, n)]
    task = gym.make("dacenv/GARate-v0", problem=number, n=sizes, instance=[1, 3, 53]).task
    for problem, ladder in zip(task.problems, task.ladders, strict=True):
        assert np.isfinite(ladder).all()
        assert len(ladder) == 20
        assert ladder[-1] == problem.target <= problem.optimum + 1e-9
        assert np.all(np.diff(ladder) > 0 if problem.n >= 63 else np.diff(ladder) >= 0)
        assert problem.budget >= 1


@pytest.mark.parametrize("number", NUMBERS)
def test_default_targets_are_reached(number):
    result = dacenv.evaluate(
        "(10+10)-uniform-fGA:restart=200n", number, n=25, instance=[1, 3, 53], budget=1e7, runs=6
    )
    assert result.success.all()


@pytest.mark.parametrize("number", [1, 2, 3, 7, 10, 19, 24, 25])
def test_ladder_starts_at_a_random_strings_median(number):
    values = oracle(number, 100)(np.random.default_rng(0).integers(2, size=(2000, 100)))
    low, high = np.quantile(values, [0.42, 0.58])
    assert low <= dacenv.pbo(number).baseline <= high


def test_problems_go_by_id_and_by_iohs_name():
    for number in NUMBERS:
        name = oracle(number, 25).meta_data.name
        for spelling in (np.int64(number), str(number), f" f{number}", name, name.upper()):
            assert dacenv.pbo(spelling) == dacenv.pbo(number)
    problem = dacenv.pbo(2, 30, 52)
    assert pickle.loads(pickle.dumps(problem))(np.ones(30)) == problem(np.ones(30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((23, 50), "49 and 64"),
        ((20, 2), "1 and 4"),
        ((24, 64), "60 and 65"),
        ((24, 3), "sizes: 5"),
        (("LeadingOne",), "Did you mean 'LeadingOnes'"),
        ((26,), "F1 to F25"),
        ((True,), "Unknown problem"),
        ((1, 0), "n must be"),
        ((1, 2.5), "n must be"),
        ((1, 10, -1), "instance must be"),
    ],
)
def test_mistakes_name_the_cause(arguments, message):
    with pytest.raises(dacenv.InputError, match=message):
        dacenv.pbo(*arguments)
