"""Writes the tracks' data: `python -m baselines.leaderboard.tracks`.

A published track never changes. This refuses to replace a file by another, so a change needs a new
version, and with it new test seeds.
"""

import itertools
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import dacenv
from baselines import tables
from dacenv.baselines import expected_run_time, oll_exact
from dacenv.baselines.optimal import oll_parameters
from dacenv.families import oll
from dacenv.families.dsm import observations as dsm
from dacenv.families.ga.observations import OBSERVATIONS
from dacenv.problems.kinds.pbo.catalogue import CATALOGUE
from dacenv.tracks.track import FOLDER, FORMAT_VERSION

VERSIONS = {"exact": 2, "specialist": 2, "blind": 2, "transfer": 2, "tracking": 3}
PILOT_SEED = 900
EXACT_SIZES = (100, 200, 500, 1000)
TOLD = ("best_fitness", "current_fitness", "worst_fitness", "auc_derivative", "budget_left")
BLIND = [name for name in OBSERVATIONS if name not in TOLD]
TRACKER = [name for name in dsm.OBSERVATIONS if name not in ("length", "clock")]
TRANSFER = [
    *("maxcut:n=100", "maxcut:n=200:weights=uniform", "maxcut:n=400:weights=signed"),
    *("maxcut:n=800:degree=48", "maxsat:n=100", "maxsat:n=200:weights=uniform"),
    *("maxsat:n=400:k=4:ratio=9.9", "maxsat:n=800", "knapsack:n=100:correlation=none"),
    *("knapsack:n=200:correlation=strong", "knapsack:n=400:tightness=0.25", "knapsack:n=800"),
]
STRUCTURED, LIMITS = ("cover", "packing"), (0.1, 0.2, 0.3, 0.4)
JUMPS = [(20, 4), (40, 3), (100, 2), (200, 2)]


def pbo_near(number: int, n: int) -> Any:
    sizes = CATALOGUE[number].nearest_sizes(n)
    return dacenv.pbo(number, min(sizes, key=lambda size: abs(size - n)))


def case_of(problem: Any, runs: int, **more: Any) -> dict[str, Any]:
    place = {"problem": problem.name, "n": problem.n, "instance": problem.instance}
    return {"runs": runs, "settings": place | {"budget": problem.budget} | more}


def pbo_cases(n: int, runs: int) -> list[dict[str, Any]]:
    problems = (pbo_near(number, n) for number in CATALOGUE)
    return [case_of(f, runs if f.budget < 75_000 else runs // 4, target=f.target) for f in problems]


def best_known(problem: Any) -> float:
    """The best value of three unlike searches, each with five runs of five times the budget."""
    names = ("p3", "annealing", "(20+20)-uniform-fGA:p_sweep=0.5")
    how = {"budget": 5 * problem.budget, "runs": 5, "seed": PILOT_SEED, "log_improvements": False}
    return max(dacenv.evaluate(name, problem, **how).best_fitness.max() for name in names).item()


def pilot_ladder(problem: Any) -> list[Any]:
    # From the best of ten random strings, so that a knapsack's ladder starts at one that fits.
    foot = np.median(problem.random_values(1010).reshape(-1, 10).max(axis=1)).item()
    return [foot, best_known(problem), 50]


def nk_landscapes() -> Iterator[str]:
    kinds = [
        *(f"k={k}:neighbours={each}" for k in (1, 2, 3, 4, 6) for each in ("random", "adjacent")),
        *(f"k={k}:neighbours=random:tables=binary" for k in (1, 2, 4)),
        *(f"k={k}:neighbours=random:tables={each}" for k in (2, 4, 6) for each in STRUCTURED),
        *(f"k={k}:neighbours=random:limit={each}" for k in (1, 2) for each in LIMITS),
    ]
    sizes, shares = itertools.cycle((50, 100, 200, 400, 150)), itertools.cycle((0.97, 1, 0.99))
    for instance, kind in enumerate(np.repeat(kinds, 2), 1):
        f = dacenv.problem(spelt := f"nk:{kind}:n={next(sizes)}:instance={instance}")
        yield f"{spelt}:target={f.baseline + next(shares) * (best_known(f) - f.baseline):.4f}"


def w_models() -> Iterator[str]:
    sizes = {"onemax": (40, 60, 80, 120, 200, 300) * 3, "leadingones": (40, 60, 80) * 2}
    for base, own in sizes.items():
        for instance, n in enumerate(own, 1):
            spelt = f"w-model:base={base}:layers=random:n={n}:instance={instance}"
            yield f"{spelt}:budget={min(dacenv.problem(spelt).budget, 100 * n)}"


def blind_training() -> dict[str, Any]:
    """Instance 51 shuffles the bits, so that neighbours in the string need not belong together."""
    names = [
        f"F{number}:n={pbo_near(number, n).n}:instance={instance}"
        for n, instance in ((25, 1), (50, 51), (80, 1), (100, 1))
        for number in CATALOGUE
    ]
    return {"problem": [*names, *w_models(), *nk_landscapes()]}


def transfer_cases() -> list[dict[str, Any]]:
    cases = []
    for f in (dacenv.problem(name, instance=1000 + VERSIONS["transfer"]) for name in TRANSFER):
        cases.append(case_of(f, 12_800 // f.n) | {"ladder": pilot_ladder(f)})
    for f in (dacenv.problem(f"jump:k={k}", n) for n, k in JUMPS):
        cases.append(case_of(f, 64, target=f.target))
    return cases


def tracking_cases() -> list[dict[str, Any]]:
    runs = {"DSM-tiny": 200, "DSM-small": 60, "DSM-medium": 6, "DSM-large": 6}
    rng = np.random.default_rng(PILOT_SEED)
    for n in (128, 256, 512, 1024, 2048, 4096):
        l1, m = int(rng.integers(3, 25)), int(rng.integers(30, min(n - 25, 200)))
        runs[dacenv.dsm(n, l1, m, 0.3, round(rng.uniform(16, 48) / n**0.3, 2)).name] = 30
    return [{"runs": count, "settings": {"problem": name}} for name, count in runs.items()]


def exact_divisions() -> list[dict[str, Any]]:
    rls = [
        case_of(dacenv.pbo("F2", n), 200_000 // n, budget=n * n)
        | {"optimum": round(expected_run_time(n, list(range(1, n + 1))), 3)}
        for n in EXACT_SIZES
    ]
    ga = [
        case_of(dacenv.pbo("F1", n), 2000, published=True)
        | {"optimum": round(float(oll_exact.optimal_actions(n, grid(n))[1]), 3)}
        for n in EXACT_SIZES
    ]
    sizes = {"n": list(EXACT_SIZES)}
    return [
        {"env": "LeadingOnesRLS", "training": {"problem": "F2"} | sizes, "cases": rls},
        {
            "env": "OnePlusLambdaLambda",
            "training": {"problem": "F1", "published": True} | sizes,
            "cases": ga,
        },
    ]


def grid(n: int) -> Any:
    sizes, factors = oll.SIZES.values, oll.FACTORS.values
    actions = itertools.product(sizes, factors, sizes, factors)
    keys = ("lam_m", "alpha", "lam_c", "beta")
    return np.array([oll_parameters(n, **dict(zip(keys, each, strict=True))) for each in actions])


def tracks() -> dict[str, dict[str, Any]]:
    blind = {"may_observe": BLIND, "one_policy": True}
    training = blind_training()
    return {
        "exact": {
            "question": "How close to the known optimum?",
            "figure": "run time",
            "divisions": exact_divisions(),
        },
        "specialist": {
            "question": "What does control add on a known problem?",
            "for_each": "problem",
            "divisions": [
                {"training": {"problem": tables.PROBLEMS, "n": 100}, "cases": pbo_cases(100, 200)}
            ],
        },
        "blind": {
            "question": "Can one policy work out what it faces?",
            "divisions": [
                {"training": training, "cases": pbo_cases(100, 100) + pbo_cases(144, 60)}
            ],
        }
        | blind,
        "transfer": {
            "question": "Does it help on new kinds of problem?",
            "divisions": [{"training": training, "cases": transfer_cases()}],
        }
        | blind,
        "tracking": {
            "question": "Can it follow a moving target?",
            "may_observe": TRACKER,
            "forbidden_rules": ["oracle"],
            "one_policy": True,
            "divisions": [{"training": {"problem": "DSM-stretches"}, "cases": tracking_cases()}],
        },
    }


def main() -> None:
    for name, track in tracks().items():
        versioned = f"{name}-v{VERSIONS[name]}"
        head = {"format_version": FORMAT_VERSION, "name": name, "version": VERSIONS[name]}
        head["seed"] = zlib.crc32(versioned.encode())
        text = json.dumps(head | {"ceiling": 1.0} | track, indent=1) + "\n"
        if (path := FOLDER / f"{versioned}.json").exists() and path.read_text() != text:
            raise SystemExit(f"{path} would change. Give the track a new version.")
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
