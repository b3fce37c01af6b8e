"""The DSM problem, its parameters, and the paper's formulas."""

import itertools
import math

import gymnasium as gym
import numpy as np
import pytest
from agreement import SIGMAS, assert_frequencies, assert_mean

import dacenv
from dacenv.baselines import SelfAdaptiveEA, StaticEA, theory
from dacenv.problems import PRESETS


def targets_of_a_run(problem, seed):
    """Targets 0…4m, read from the rendering, and the evaluations of each phase."""
    env = gym.make("dacenv/DSMRate-v0", problem=problem, mu=1, lam=1, render_mode="ansi")
    env.reset(seed=seed)
    targets, durations, ended = [problem.start], [], False
    while not ended:
        ended = env.step([0.0])[2]
        target = env.render().splitlines()[1].split()[1].rstrip(".")
        if target != targets[-1]:
            targets.append(target)
            durations.append(0)
        durations[-1] += 1
    return targets, durations


def differences(first, second):
    return [i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]


def test_the_setting_of_the_papers_figure_1():
    problem = dacenv.dsm(n=20, l1=10, m=4, epsilon=0.5, k=0.25)
    targets, durations = targets_of_a_run(problem, seed=0)
    lengths = [10] * 4 + [11, 12, 13, 14] + [14] * 4 + [13, 12, 11, 10]
    assert targets[0] == "1" * 10
    assert list(map(len, targets[1:])) == problem.lengths.tolist() == lengths
    flipped = [len(differences(*pair)) for pair in itertools.pairwise(targets)]
    assert flipped == [1] * 4 + [0] * 4 + [1] * 8
    assert durations == [round(0.25 * 20**0.5 * length) for length in lengths]
    assert problem.budget == sum(durations)


def test_edits_are_uniform():
    problem = dacenv.dsm(4, 3, 1, 0.5, 0.2, start=[0, 1, 0])
    runs = [targets_of_a_run(problem, seed)[0] for seed in range(300)]
    assert_frequencies(np.bincount([int(run[2][-1]) for run in runs]), [1, 1])
    for phase, length in ((1, 3), (3, 4), (4, 3)):
        positions = [differences(run[phase - 1], run[phase])[0] for run in runs]
        assert_frequencies(np.bincount(positions), np.ones(length))


def test_presets_have_their_stated_lengths():
    budgets = [PRESETS[f"DSM-{size}"].budget for size in ("small", "medium", "large")]
    assert budgets == [984_960, 53_248_000, 166_219_776]
    tiny = PRESETS["DSM-tiny"]
    assert 1000 < tiny.budget / tiny.defaults.lam < 4000


def test_published_separation_on_small():
    def all_solved(controller):
        return np.mean(dacenv.evaluate(controller, "DSM-small", runs=20).phases_solved == 1)

    assert all_solved("self-adaptive") > 0.65
    assert all_solved(StaticEA(rate=0.03)) < 0.3


def test_a_problems_name_reads_back():
    problem = dacenv.dsm(30, 4, 5, 0.1, 40 / 3, start="0010")
    assert dacenv.problem(problem.name) == problem
    assert dacenv.problem(" dsm_Small ") is PRESETS["DSM-small"]


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.3])
def test_lemma_5_1(rate):
    problem = dacenv.dsm(16, 10, 1, 0.5, 0.5)
    chance = theory.find_chance(rate, length=10, evaluations=20)
    assert chance == pytest.approx(1 - (1 - rate * (1 - rate) ** 9) ** 20)
    for ea in (StaticEA(1, 1, rate), StaticEA(3, 5, rate)):  # They stay one bit away: it is tight.
        solved = dacenv.evaluate(ea, problem, runs=40_000).hitting_times[:, 0] < np.inf
        assert_mean(solved, chance)
    drifting = dacenv.evaluate(StaticEA(2, 2, rate, elitist=False), problem, runs=40_000)
    assert np.isfinite(drifting.hitting_times[:, 0]).mean() < chance + SIGMAS * 0.5 / 200
    assert chance <= theory.find_chance_bound(rate, 10, 20, n=16) <= 1


def test_exponential_form_of_lemma_5_1():
    u = 0.1 * math.exp(-0.9)
    expected = 1 - math.exp(-50 * u) * (1 - 16 * u**2) ** (50 / 16)
    assert theory.find_chance_bound(0.1, 10, 50, 16) == pytest.approx(expected)
    assert theory.find_chance_bound(0.5, 1, 50, 16) == 1


def test_thresholds_solve_their_defining_equations():
    lengths, shared = np.array([3, 20, 800]), {"alpha": 8, "p_increase": 0.25, "delta": 0.05}
    eta = theory.eta(lengths, increase=2, **shared)
    assert 8 * 0.25 * (1 - 2 * 2 * eta) ** lengths == pytest.approx(1.05)
    theta1 = theory.theta1(lengths, increase=2, decrease=0.6, **shared)
    assert theta1 == pytest.approx(0.6 * eta)
    theta2, r = theory.theta2(lengths, **shared), 1.05 / (8 * 0.75)
    assert (1 - theta2) ** lengths == pytest.approx(r ** (1 + r**0.5))
    assert np.all(eta < theta2)


def test_theorem_3_1_in_log_space():
    # With δ near 1 the printed formula stays within the range of doubles.
    lam, delta, gamma0, psi0, z, levels = 2800, 0.95, 0.5, 0.4, [0.1, 0.02], 3
    rho = 1 / (1 - math.exp(-(delta**2) / 8))
    growth = math.log(1 + delta / 2)
    tau = lam ** (17 / delta**3) * (60 + levels * lam * (math.log(gamma0 * lam) / growth + 1))
    pace = rho ** (-math.log(gamma0) / growth - 2)
    h = 3 / pace
    chance = (1 - 2 * h * tau * math.exp(-(delta**2) * psi0 * lam / 4)) * (
        1 - levels * math.exp(-3)
    )
    shared = {"gamma0": gamma0, "psi0": psi0, "log_h": math.log(h)}
    bound = theory.level_based_bound(z, lam=lam, delta=delta, **shared)
    assert bound == pytest.approx((math.log(h * tau), math.log(chance)))
    log_time, log_chance = theory.level_based_bound(z, lam=80, delta=0.05, **shared)
    assert 1e5 < log_time < math.inf
    assert log_chance == -math.inf


def test_stop_on_miss_ends_the_run_with_its_first_unsolved_phase():
    problem, ea = dacenv.dsm(16, 2, 2, 0.5, 2), StaticEA(2, 7, 0.3)
    whole = dacenv.evaluate(ea, problem, runs=300)
    cut = dacenv.evaluate(ea, problem, runs=300, stop_on_miss=True)
    before_miss = np.isfinite(whole.hitting_times).cumprod(axis=1).astype(bool)
    missed = ~before_miss[:, -1]
    assert 0 < missed.sum() < 300
    assert np.array_equal(cut.hitting_times, np.where(before_miss, whole.hitting_times, np.inf))
    ends = problem.durations.cumsum()[before_miss[missed].sum(axis=1)]
    assert np.array_equal(cut.evaluations[missed].clip(max=problem.budget), ends)
    assert not cut.success[missed].any()


def test_observations_hide_the_clock_unless_asked():
    assert gym.make("dacenv/DSMRate-v0").observation_names == [
        "rate",
        "share_current",
        "share_previous",
        "survival",
        "improved",
    ]
    problem = dacenv.dsm(16, 4, 1, 0.5, 2)
    asked = ["clock", "budget_left", "length"]
    steps = dacenv.trace("oracle", problem, mu=1, lam=8, observations=asked)
    assert steps["obs_clock"][:6].to_list() == [0, 0.25, 0.5, 0.75, 1, pytest.approx(0.2)]
    assert steps["obs_budget_left"][1] == pytest.approx(1 - 8 / 144)
    assert steps["obs_length"][0] == 0.5


def test_survival_reveals_the_length():
    problem = dacenv.dsm(100, 20, 1, 0.5, 1000)
    steps = dacenv.trace(StaticEA(4, 1000, 0.05), problem)
    assert_mean(steps["obs_survival"][2:200].to_numpy(), 0.95**19)  # Either target will do.
    assert np.all(steps["obs_share_current"][2:200].to_numpy() == 1)


def test_interval_steps_do_not_follow_the_phases():
    steps = dacenv.trace("survival-rule", dacenv.dsm(16, 3, 4, 0.5, 3), mu=2, lam=8, interval=20)
    assert set(np.diff(steps["evaluations"][:-1])) == {24}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dacenv.dsm(10, 6, 5, 0.5, 1), r"l1 \+ m = 11"),
        (lambda: dacenv.dsm(10, 0, 5, 0.5, 1), "l1 must"),
        (lambda: dacenv.dsm(10, 2, 5, 1, 1), "epsilon"),
        (lambda: dacenv.dsm(10, 2, 5, 0.5, 0), "k must"),
        (lambda: dacenv.dsm(10, 2, 5, 0.5, 0.01), "no evaluation"),
        (lambda: dacenv.dsm(10, 2, 5, 0.5, 1e30), "longer than"),
        (lambda: dacenv.dsm(10, 2, 5, 0.5, 1, "012"), "start must"),
        (lambda: StaticEA(rate=0), "rate must lie"),
        (lambda: StaticEA(rate=0.51), "rate must lie"),
        (lambda: StaticEA(5, 4, elitist=False), "cannot exceed"),
        (lambda: StaticEA(selection="tournament"), "non-elitist"),
        (lambda: SelfAdaptiveEA(5, 19), "λ/μ ≥ 4"),
        (lambda: SelfAdaptiveEA(5, 30, increase=1), "A > 1"),
        (lambda: SelfAdaptiveEA(5, 30, p_increase=0.4), "p_inc < 0.4"),
        (lambda: SelfAdaptiveEA(5, 30, p_increase=0.15), "p_inc > "),
        (lambda: SelfAdaptiveEA(5, 30, 2, 0.7, 0.3), "0 < b <"),
        (lambda: dacenv.evaluate(SelfAdaptiveEA(lam=5), "DSM-small"), "λ/μ ≥ 4"),
        (lambda: dacenv.evaluate("static-ea", "DSM-small", mu=1), "static-ea:mu=1"),
        (lambda: dacenv.evaluate("(1+1)EA>0", "DSM-small"), "for static problems"),
        (lambda: dacenv.evaluate("oracle", "F1"), "for DSM"),
        (lambda: dacenv.evaluate("oracle", "DSM-smal"), "Did you mean 'DSM-small'"),
    ],
)
def test_impossible_parameters_are_named(make, message):
    with pytest.raises(dacenv.InputError, match=message):
        make()


def test_the_constraints_can_be_lifted_on_purpose():
    ea = SelfAdaptiveEA(5, 10, 1, 0.9, 0.5, strict=False)
    assert dacenv.evaluate(ea, "DSM-tiny", runs=1).evaluations[0] >= PRESETS["DSM-tiny"].budget
