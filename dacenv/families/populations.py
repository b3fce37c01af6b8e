"""The arrays of the engine's (μ+λ) populations, from Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.driver import Runs
from dacenv.engine.selection import MEMBER
from dacenv.runtime.task import Shapes


def shapes(configs: NDArray[Any], bits: int, spare_rows: int = 0) -> Shapes:
    """Room for the largest μ and λ among `configs`."""
    mu, lam = int(configs["mu"].max()), int(configs["lam"].max())
    return {
        "strings": ((mu + lam + spare_rows, -(-bits // 64)), np.uint64),
        "members": ((mu + lam,), MEMBER),
        "tree": ((2 * mu,), np.uint32),
    }


def give_rows(runs: Runs) -> None:
    runs.own.members["row"] = np.arange(runs.own.members.shape[1])


def best_first(
    strings: NDArray[np.uint64], fitness: NDArray[Any], rows: NDArray[Any]
) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
    """Each run's strings in `rows`, and their fitness, which is NaN for those that are absent."""
    order = np.argsort(-fitness, kind="stable")[:, : (~np.isnan(fitness)).sum(axis=1).max()]
    runs = np.arange(len(order))[:, None]
    return strings[runs, rows[runs, order]], fitness[runs, order]


def parents(runs: Runs, which: slice, sizes: NDArray[Any]) -> tuple[NDArray[np.uint64], Any]:
    members = runs.own.members[which, : sizes.max()]
    fitness = np.where(np.arange(members.shape[1]) < sizes[:, None], members["fitness"], np.nan)
    return best_first(runs.own.strings[which], fitness, members["row"])


def with_mean_rates(runs: Runs, which: NDArray[np.intp], adaptive: NDArray[np.bool_]) -> Any:
    """The configurations in force. Where parents carry rates, with their geometric mean."""
    configs = runs.configs[which]
    if adaptive.any():
        own = configs[adaptive]
        rates = runs.own.members["tiebreak"][which[adaptive]].clip(own["min_rate"][:, None])
        is_parent = np.arange(rates.shape[1]) < own["mu"][:, None]
        configs["rate"][adaptive] = np.exp(np.log(rates).mean(axis=1, where=is_parent))
    return configs
