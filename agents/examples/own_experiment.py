"""Your own experiment: choose on some instances, report on others, and look at the steps."""

import polars as pl

import dacenv

TRAINING_INSTANCES, TEST_INSTANCES = [1, 2, 3, 4], [51, 52, 53, 54]
SETTINGS = {
    "env": "GASwitch",
    "problem": "LeadingOnes",
    "n": 40,
    "portfolio": ["(1+1)RLS-4", "(1+1)RLS-1"],
    "observations": ["best_fitness", "stagnation"],
    "targets": 8,  # Or a list of fitness values; a count suits instances of different scales.
    "budget": 3000,
}


def switch_at(threshold):
    """Use the portfolio's first member until this share of the way, and then its second."""
    return dacenv.agents.batched(lambda seen: (seen[:, 0] >= threshold).astype(int))


def run(threshold, instances, seed):
    controller = switch_at(threshold)
    return dacenv.evaluate(controller, instance=instances, runs=400, seed=seed, **SETTINGS)


best = max([0.1, 0.3, 0.5, 0.7], key=lambda each: run(each, TRAINING_INSTANCES, 0).auc.mean())
print(f"chosen threshold: {best}")
for label, threshold in {"switching": best, "one flip throughout": -1}.items():
    result = run(threshold, TEST_INSTANCES, 1)
    low, high = result.auc_interval()
    print(f"{label}: test AUC {result.auc.mean():.4f} [{low:.4f}, {high:.4f}]")

steps = dacenv.trace(switch_at(best), instance=TEST_INSTANCES, runs=20, **SETTINGS)
print(
    steps.group_by("action")
    .agg(steps=pl.len(), progress=pl.col("obs_best_fitness").median(), reward=pl.sum("reward"))
    .sort("action")
)
