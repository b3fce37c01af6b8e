"""Comparing samples. At five standard errors, other random draws pass as surely as these."""

import numpy as np

SIGMAS = 5


def assert_same_means(first, second, resolution=None):
    """Compare each column. With `resolution`, a relative bias that large in the last must fail."""
    first, second = (np.asarray(each, float).reshape(len(each), -1) for each in (first, second))
    error = np.vstack([first, second]).std(axis=0) * np.sqrt(1 / len(first) + 1 / len(second))
    gap = np.abs(first.mean(axis=0) - second.mean(axis=0))
    assert np.all(gap <= SIGMAS * error + 1e-9), (first.mean(axis=0), second.mean(axis=0), error)
    if resolution:
        assert SIGMAS * error[-1] < resolution * abs(second[:, -1].mean()), "Too few runs."


def assert_mean(sample, expected):
    error = np.std(sample) / np.sqrt(len(sample))
    assert abs(np.mean(sample) - expected) <= SIGMAS * error + 1e-9, (np.mean(sample), expected)


def assert_frequencies(counts, chances):
    """A chi-squared test, with the rare outcomes pooled."""
    from scipy import stats

    counts, chances = np.asarray(counts), np.asarray(chances) / np.sum(chances)
    assert not counts[chances == 0].any()
    expected = chances * counts.sum()
    alone = (expected >= 20) & (np.arange(len(counts)) != expected.argmax())
    pooled = [np.r_[each[alone], each[~alone].sum()] for each in (counts, expected)]
    assert not alone.any() or stats.chisquare(*pooled).pvalue > 1e-6


def assert_same_runs(first, second):
    for key in ("seeds", "evaluations", "success", "auc", "best_fitness", "hitting_times"):
        np.testing.assert_array_equal(getattr(first, key), getattr(second, key), key)


def built_in_envs():
    """By id, without the algorithms that tests have defined."""
    from dacenv.runtime.registry import TASKS

    return {key: task for key, task in TASKS.items() if task.IS_OURS}
