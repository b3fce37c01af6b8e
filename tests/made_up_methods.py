"""Methods whose true figures are known. As a script, it prints the tables of docs/methods.md."""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from made_up_runs import result

from dacenv.analysis.cells import Cell
from dacenv.analysis.significance import significance
from dacenv.analysis.statistics import aggregate
from dacenv.results.cases import Case
from dacenv.results.estimates import mean_estimate

BUDGET, MEDIANS = 1000, np.array([250, 400, 550])  # Of run lengths, on three problems.
SLOWER = 1.5  # The rival's run lengths, against the method's.
# What a training does to the logarithm of its agent's run lengths, given a standard normal luck.
SPREADS = {
    "none": lambda luck: 0 * luck,
    "small": lambda luck: 0.1 * luck,
    "large": lambda luck: 0.5 * luck,
    "collapse": lambda luck: 0.1 * luck + np.log(3) * (luck > 0.8416),  # In one of five.
}


def lengths(rng, spread, seeds, runs):
    """[problem, training seed, run]. Luck is partly shared: by problems, and by a run's agents."""

    def luck(shared, own):
        return 0.8 * rng.normal(size=shared) + 0.6 * rng.normal(size=own)

    training = luck((seeds, 1), (len(MEDIANS), seeds, 1))
    running = luck((len(MEDIANS), 1, runs), (len(MEDIANS), seeds, runs))
    return np.ceil(MEDIANS[:, None, None] * np.exp(SPREADS[spread](training) + 0.5 * running))


def single_lengths(rng, spread, runs):
    """[problem, 1, run] of one controller whose runs are distributed as the method's are."""
    training, running = rng.normal(size=(2, len(MEDIANS), 1, runs))
    return np.ceil(MEDIANS[:, None, None] * np.exp(SPREADS[spread](training) + 0.5 * running))


def cells(name, drawn, first_seed=0):
    """A cell for each problem. With one training seed they are those of a single controller."""
    found = []
    for place, own in enumerate(drawn):
        seeds, runs = own.shape
        made = replace(
            result(name, own.ravel(), f"P{place}", BUDGET),
            seeds=np.tile(np.arange(runs), seeds),
            best_fitness=-np.sqrt(own.ravel()),
            training_seeds=np.repeat(first_seed + np.arange(seeds), runs) if seeds > 1 else None,
        )
        case = Case(f"P{place}", 10, BUDGET, (1.0,), "{}", "", "hitting-times")
        found.append(cell := Cell(case, case.problem, name, None))
        cell.result = made
    return found


def true_figures(spread):
    rng = np.random.default_rng(1)
    own, rival = (single_lengths(rng, spread, 10**6)[:, 0] for _ in range(2))
    rival = np.ceil(SLOWER * rival)
    erts = [np.minimum(each, BUDGET).sum(1) / (each <= BUDGET).sum(1) for each in (own, rival)]
    aucs, ratios = np.maximum(BUDGET - own + 1, 0).mean(1) / BUDGET, erts[0] / erts[1]
    ahead = np.sign(np.minimum(rival, BUDGET + 1) - np.minimum(own, BUDGET + 1))
    return {
        "ert": erts[0][1],
        "auc": aucs[1],
        "best_fitness": -np.sqrt(own[1]).mean(),
        "success": np.mean(own[1] <= BUDGET),
    }, {
        "auc": aucs.mean(),
        "geomean_ratio": np.exp(np.log(ratios).mean()),
        "iqm_ratio": ratios.mean(),  # Of three, none is cut.
        "median_ratio": np.median(ratios),
        "faster": (1 + ahead.mean()) / 2,
    }


def coverage(spread, seeds, samples, runs=100, seed=0):
    """How often each 95% interval holds the true figure: of one case, and over three."""
    rng, held = np.random.default_rng(seed), defaultdict(list)
    on_one, over_all = true_figures(spread)
    for _ in range(samples):
        own = cells("method", lengths(rng, spread, seeds, runs))
        rival = cells("rival", np.ceil(SLOWER * single_lengths(rng, spread, runs)))
        one = own[1].result
        found = one.estimates()
        found["best_fitness"] = mean_estimate(one.best_fitness, crossing=one.crossing)
        for key, truth in on_one.items():
            held[key].append(found[key].low <= truth <= found[key].high)
        row = aggregate(own + rival, "rival").row(0, named=True)
        for key, truth in over_all.items():
            held[f"all: {key}"].append(row[f"{key}_low"] <= truth <= row[f"{key}_high"])
        _, low, high = mean_estimate(one.auc)
        held["auc, runs only"].append(low <= on_one["auc"] <= high)
    return {key: np.mean(each) for key, each in held.items()}


def rejections(spread, seeds, other_seeds, factor, samples, runs=100, seed=0):
    """How often the tests of ERT and AUC tell a method from a rival `factor` times as slow."""
    rng, pairs = np.random.default_rng(seed), []
    for sample in range(samples):
        rival = (
            lengths(rng, spread, other_seeds, runs)
            if other_seeds
            else single_lengths(rng, spread, runs)
        )
        sides = lengths(rng, spread, seeds, runs), np.ceil(factor * rival)
        for name, drawn in zip(("method", "rival"), sides, strict=True):
            (cell,) = cells(name, drawn[1:2])
            cell.case_name = str(sample)
            pairs.append(cell)
    tests = significance(pairs)
    return [(tests.filter(measure=each)["p"] <= 0.05).mean() for each in ("ert", "auc")]


def _print_tables(samples):
    scenarios = [(spread, seeds) for spread in SPREADS for seeds in (3, 5, 10)]
    for spread, seeds in scenarios:
        held = coverage(spread, seeds, samples, seed=2)
        if (spread, seeds) == scenarios[0]:
            print("| spread | seeds |", " | ".join(held), "|")
        print(f"| {spread} | {seeds} |", *(f"{each:.0%} |" for each in held.values()), flush=True)
    print("\n| spread | seeds | size: single | method | of 10 seeds | power: single | method |")
    for spread, seeds in scenarios:
        rivals = [(0, 1), (seeds, 1), (10, 1), (0, SLOWER), (seeds, SLOWER)]
        shares = [rejections(spread, seeds, *each, samples, seed=2) for each in rivals]
        texts = ("{:.0%}, {:.0%} |".format(*each) for each in shares)
        print(f"| {spread} | {seeds} |", *texts, flush=True)


if __name__ == "__main__":
    _print_tables(int(sys.argv[1]) if sys.argv[1:] else 1000)
