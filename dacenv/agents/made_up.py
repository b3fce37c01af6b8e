"""Fixed observations on which to try a controller out."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

COUNT = 512


def observations(space: Any) -> list[Any]:
    """The same in every process. They are part of stored digests."""
    return _of(space, np.random.default_rng(0))


def _of(space: Any, rng: np.random.Generator) -> list[Any]:
    if isinstance(space, spaces.Dict):
        parts = zip(*(_of(each, rng) for each in space.values()), strict=True)
        return [dict(zip(space, each, strict=True)) for each in parts]
    if isinstance(space, spaces.Tuple):
        return list(zip(*(_of(each, rng) for each in space), strict=True))
    if not isinstance(space, spaces.Box):
        space = copy.deepcopy(space)
        space.seed(int(rng.integers(2**32)))
        return [space.sample() for _ in range(COUNT)]
    # Close levels tell near thresholds apart, and small ones suit shares of the budget.
    levels = np.r_[np.linspace(0, 1, 384), np.geomspace(1e-6, 0.1, 48), np.linspace(-1, 0, 64)]
    levels = np.r_[levels, np.resize([0, 1], COUNT - len(levels))]
    rows = rng.permuted(np.tile(levels[:, None], int(np.prod(space.shape))), axis=0)
    rows = rows.reshape(COUNT, *space.shape)
    rows = np.where(space.low < 0, rows, np.abs(rows))
    # Wider bounds may grow with n, so they must not decide the values.
    wide = np.where(space.high > 1.5, 10.0 ** rng.integers(0, 4, rows.shape), 1)
    return list(
        (rows * wide).astype(np.int64 if space.dtype.kind in "iub" else float).astype(space.dtype)
    )
