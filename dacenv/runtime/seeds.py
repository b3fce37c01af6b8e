"""Seeds of runs, derived by hashing so that no two purposes or root seeds share a run."""

import hashlib
import numbers

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.streams import SUCCESSION, scramble
from dacenv.errors import InputError, show

_scramble = scramble.py_func  # type: ignore[attr-defined]


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little") >> 1


def check_seed(seed: object) -> int:
    if not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or int(seed) < 0:
        raise InputError(f"A seed is a whole number of at least 0, not {show(seed)}.")
    return int(seed)


def run_seed(seed: object) -> int:
    """A seed given to `reset`, within the engine's 63 bits."""
    seed = check_seed(seed)
    return seed if seed < 2**63 else _digest(hex(seed))


def derive_seeds(seed: int, purpose: str, count: int, first: int = 0) -> NDArray[np.int64]:
    """The seeds of runs first…first+count-1. Asking for more runs keeps the earlier ones."""
    key = np.uint64(_digest(f"{purpose}/{check_seed(seed):x}"))
    return _hash(_scramble(np.arange(first, first + count, dtype=np.uint64)), key)


def next_seeds(seeds: NDArray[np.int64]) -> NDArray[np.int64]:
    """The seeds that an automatic reset would take after these."""
    return _hash(seeds.astype(np.uint64), SUCCESSION)


def _hash(words: NDArray[np.uint64], key: np.uint64) -> NDArray[np.int64]:
    return np.asarray(_scramble(words ^ key) >> 1, dtype=np.int64)
