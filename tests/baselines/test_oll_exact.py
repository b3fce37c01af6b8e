"""The exact evaluator of the (1+(λ,λ)) GA."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from dacenv.baselines import oll_exact
from dacenv.baselines.oll_exact import MAX_N, expected_run_time, optimal_actions
from dacenv.errors import InputError


def theory(n, fitness):
    lam = math.ceil(math.sqrt(n / (n - fitness)) - 0.5)
    return lam, lam / n, lam, 1 / lam


def xdac(n, fitness):
    u = fitness / n
    lam_m = 1 if u <= 0.9556944 else max(1, round(0.2184644 / (1.0066466 - u)))
    alpha = 0.00058973 if u <= 0.9665522 else 1
    lam_c = max(1, round(1.7421340 / (1.0032102 - u)))
    return lam_m, alpha * lam_m / n, lam_c, 1 / lam_c


def grid(n):
    sizes, factors = [1, 2, 4, 8, 16, 32, 64], [0.25, 0.542, 0.833, 1.125, 1.417, 1.708, 2]
    return np.array(
        [
            (lam_m, min(1, alpha * lam_m / n), lam_c, min(1, beta / lam_c))
            for lam_m, alpha, lam_c, beta in itertools.product(sizes, factors, sizes, factors)
        ]
    )


def random_actions(seed, count, largest):
    rng = np.random.default_rng(seed)
    lam_m, lam_c = rng.integers(1, largest + 1, (2, count))
    p, c = rng.uniform(0.02, 0.95, (2, count))
    return np.column_stack([lam_m, p, lam_c, c])


def generations(n, x, lam_m, p, lam_c, c):
    """Every course of a generation from the bits `x`: its chance, cost and best fitness."""
    for strength in range(1, n + 1):
        masks = [mask for mask in range(2**n) if mask.bit_count() == strength]
        drawn = len(masks) * p**strength * (1 - p) ** (n - strength) / (1 - (1 - p) ** n)
        for flips in itertools.product(masks, repeat=int(lam_m)):
            mutant = max((x ^ mask for mask in flips), key=int.bit_count)
            odds = Counter()
            for taken in range(2**n):
                chance = c ** taken.bit_count() * (1 - c) ** (n - taken.bit_count())
                odds[mutant & taken | x & ~taken] += chance
            for children in itertools.product(odds, repeat=int(lam_c)):
                yield (
                    drawn / len(masks) ** lam_m * math.prod(odds[child] for child in children),
                    lam_m + sum(child not in (x, mutant) for child in children),
                    max(string.bit_count() for string in (x, mutant, *children)),
                )


def enumerated_run_time(n, policy):
    times = [0.0] * (n + 1)
    for fitness in reversed(range(n // 2, n)):
        courses = list(generations(n, 2**fitness - 1, *policy[fitness]))
        total = sum(chance * (cost + times[after]) for chance, cost, after in courses)
        times[fitness] = total / sum(chance for chance, _, after in courses if after > fitness)
    return 1 + times[n // 2]


@pytest.mark.parametrize(
    ("rule", "n", "per_bit"),
    [
        (theory, 100, 5.838),
        (theory, 200, 6.150),
        (theory, 500, 6.434),
        (xdac, 100, 3.863),
        (xdac, 200, 4.077),
        (xdac, 500, 4.257),
    ],
)
def test_published_rules(rule, n, per_bit):
    assert round(expected_run_time(n, lambda fitness: rule(n, fitness)) / n, 3) == per_bit


@pytest.mark.parametrize(("n", "per_bit"), [(100, 3.989), (200, 4.208)])
def test_optimum_of_the_published_grid(n, per_bit):
    best, time = optimal_actions(n, grid(n))
    assert round(time / n, 3) == per_bit
    assert expected_run_time(n, grid(n)[best]) == pytest.approx(time, rel=1e-10)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("fixed", [{}, {1: 1}, {3: 1}, {1: 1e-4}])
def test_agrees_with_enumerating_bit_strings(n, fixed):
    policy = random_actions(n, n, largest=3 if n < 5 else 2)
    for column, value in fixed.items():
        policy[:, column] = value
    assert expected_run_time(n, policy) == pytest.approx(enumerated_run_time(n, policy), rel=1e-10)


def test_a_tiny_rate_is_local_search():
    n = 300
    collector = 1 + sum(n / zeros for zeros in range(1, n // 2 + 1))
    assert expected_run_time(n, lambda _: (1, 1e-7 / n, 600, 0.01)) == pytest.approx(collector)


def test_rare_gains_are_not_dropped():
    # Random search, except that the parent is never drawn.
    assert expected_run_time(100, lambda _: (1, 0.5, 1, 1)) == pytest.approx(2.0**100, rel=1e-10)


def test_a_dead_end_takes_for_ever():
    invert, usual = (1, 1, 1, 1), (1, 0.2, 1, 1)
    assert expected_run_time(5, [usual] * 4 + [invert]) == math.inf
    assert optimal_actions(6, [invert])[1] == math.inf
    assert optimal_actions(6, [invert, usual])[0].tolist() == [1] * 6
    assert expected_run_time(1, [invert]) == 2


@pytest.mark.parametrize("seed", range(3))
def test_no_other_policy_is_better(seed):
    n, actions = 24, random_actions(seed, 12, largest=20)
    best, time = optimal_actions(n, actions)
    assert expected_run_time(n, actions[best]) == pytest.approx(time, rel=1e-10)
    rng = np.random.default_rng(seed)
    for share in [1] * 5 + [0.1] * 25:
        other = np.where(rng.random(n) < share, rng.integers(len(actions), size=n), best)
        assert expected_run_time(n, actions[other]) >= time * (1 - 1e-10)


def test_working_in_pieces_changes_nothing(monkeypatch):
    actions = random_actions(0, 9, largest=20)
    best, time = optimal_actions(20, actions)
    monkeypatch.setattr(oll_exact, "_MAX_CELLS", 1)
    again, same_time = optimal_actions(20, actions)
    assert again.tolist() == best.tolist()
    assert same_time == pytest.approx(time, rel=1e-10)


@pytest.mark.parametrize("function", [expected_run_time, optimal_actions])
@pytest.mark.parametrize(
    ("n", "row", "cause"),
    [
        (0, (1, 0.5, 1, 1), "^n must"),
        (MAX_N + 1, (1, 0.5, 1, 1), "^n must"),
        (4, (0, 0.5, 1, 1), "^lam_m "),
        (4, (1, 0.5, 1.5, 1), "^lam_c "),
        (4, (1, 0, 1, 1), "^p "),
        (4, (1, math.nan, 1, 1), "^p "),
        (4, (1, 0.5, 1, 1.1), "^c "),
        (4, (1, 0.5, 1), "four numbers"),
        (4, (1, "0.5", 1, 1), "four numbers"),
        (4, (1, (0.5, 0.5), 1, 1), "four numbers"),
        (4, None, "four numbers"),
    ],
)
def test_bad_input_is_named(function, n, row, cause):
    with pytest.raises(InputError, match=cause):
        function(n, [row] * 4)


def test_a_table_needs_every_row_but_uses_only_the_upper_half():
    row = (2, 0.5, 2, 0.5)
    with pytest.raises(InputError, match="needs 4 rows"):
        expected_run_time(4, [row] * 3)
    assert expected_run_time(4, [(0,) * 4] * 2 + [row] * 2) == expected_run_time(4, lambda _: row)
