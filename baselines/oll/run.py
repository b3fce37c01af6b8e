"""The (1+(λ,λ)) GA's controllers on OneMax: `python -m baselines.oll.run` fills the README."""

import math

import numpy as np

import dacenv
from baselines import tables
from dacenv.baselines import oll_exact
from dacenv.baselines.optimal import oll_parameters
from dacenv.families.oll import FACTORS, SIZES

SIZES_N = (100, 200, 500, 1000, 2000)
RUNS = 20_000
SETTINGS = {"env": "OnePlusLambdaLambda", "published": True, "budget": "100n"}


def theory(n: int, fitness: int) -> tuple[float, ...]:
    return oll_parameters(n, lam=math.ceil(math.sqrt(n / (n - fitness)) - 0.5))


def xdac(n: int, fitness: int) -> tuple[float, ...]:
    u = fitness / n
    return oll_parameters(
        n,
        lam_m=1 if u <= 0.9556944 else max(1, round(0.2184644 / (1.0066466 - u))),
        alpha=0.00058973 if u <= 0.9665522 else 1,
        lam_c=max(1, round(1.7421340 / (1.0032102 - u))),
    )


def exact(name: str, n: int) -> float | None:
    if name == "optimal":
        grid = [
            oll_parameters(n, lam_m=lam_m, alpha=alpha, lam_c=lam_c, beta=beta)
            for lam_m in SIZES.values
            for alpha in FACTORS.values
            for lam_c in SIZES.values
            for beta in FACTORS.values
        ]
        return oll_exact.optimal_actions(n, grid)[1]
    policy = {"oll-theory": theory, "oll-xdac": xdac}.get(name)
    return policy and oll_exact.expected_run_time(n, lambda fitness: policy(n, fitness))


def main() -> None:
    rows = []
    for name in ("oll-one-fifth", "oll-theory", "oll-irace", "optimal", "oll-xdac"):
        results = [dacenv.evaluate(name, n=n, runs=RUNS, **SETTINGS) for n in SIZES_N]
        figures = [np.array(each.estimates()["ert"]) / each.sizes[0] for each in results]
        texts = {"runs": ["{:.3f} [{:.3f}, {:.3f}]".format(*each) for each in figures]}
        if all(values := [exact(name, n) for n in SIZES_N]):
            texts["exact"] = [f"{value / n:.3f}" for value, n in zip(values, SIZES_N, strict=True)]
        for method, own in texts.items():
            columns = dict(zip((f"n = {n:,}" for n in SIZES_N), own, strict=True))
            rows.append({"controller": f"`{name}`", "by": method} | columns)
    tables.fill(tables.ROOT / "oll" / "README.md", times=rows)


if __name__ == "__main__":
    main()
