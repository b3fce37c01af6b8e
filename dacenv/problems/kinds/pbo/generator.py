"""The random numbers from which IOHprofiler derives instances, dummy positions and NK tables."""

import numpy as np
from numpy.typing import NDArray

_MODULUS = 2**31 - 1
_MULTIPLIER = 16807
_SLOT_WIDTH = 67108865
# The shuffle table starts as the seed's 40th, 39th, …, 9th successors.
_JUMPS = [pow(_MULTIPLIER, 40 - slot, _MODULUS) for slot in range(32)]


def uniform_sequence(seed: int, count: int) -> NDArray[np.float64]:
    table = [seed * jump % _MODULUS for jump in _JUMPS]
    state, states = table[0], []
    for _ in range(count):
        slot = state // _SLOT_WIDTH
        state, table[slot] = table[slot], _MULTIPLIER * state % _MODULUS
        states.append(state)
    return np.array(states, dtype=np.float64) / _MODULUS
