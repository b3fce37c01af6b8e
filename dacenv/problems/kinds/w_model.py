"""The W-model of Weise and Wu (2018), as IOHprofiler computes it."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.bits import flip
from dacenv.engine.compiler import Array, Record, apart, inlined
from dacenv.errors import InputError, one_of, real_number, whole_number
from dacenv.problems.fitness import FORMULAS, Tables
from dacenv.problems.kinds.draws import Draws
from dacenv.problems.kinds.pbo.formulas import Landscape, counting, dummy_bits
from dacenv.problems.kinds.pbo.functions import leading_ones, ones
from dacenv.problems.kinds.pbo.generator import uniform_sequence
from dacenv.problems.kinds.tables import entry, signed_bit
from dacenv.problems.kinds.transformed import Transformed
from dacenv.problems.static import Formula
from dacenv.problems.tallies import Tally

_BASES = {"onemax": ones, "leadingones": leading_ones}
# The table: these five, the positions of the bits that count, and from _BLOCKS each bit's block.
_IS_LEADING, _LENGTH, _NEUTRALITY, _EPISTASIS, _BLOCKS, _POSITIONS = range(6)
_SMALL_BLOCK = 16  # Up to so many bits, OneMax is quicker by the blocks that change.


@inlined
def _majority(x: Array, group: int, function: Record, tables: Tables) -> int:
    size, votes = entry(function, tables, _NEUTRALITY), 0
    for at in range(_POSITIONS + group * size, _POSITIONS + (group + 1) * size):
        votes += signed_bit(x, entry(function, tables, at))
    return int(2 * votes >= size)


@inlined
def _count_in_block(x: Array, start: int, function: Record, tables: Tables) -> int:
    """Epistasis makes a block's last bit its parity, and bit i then x[i+1] ^ new[i+1] ^ new[i+2].

    Until the parity is known, both cases are followed: in bit 0 and bit 32 of the variables.
    """
    stop = min(start + entry(function, tables, _EPISTASIS), entry(function, tables, _LENGTH))
    is_leading = entry(function, tables, _IS_LEADING)
    new, following, parity, counts = 1 << 32, 0, 0, 0
    for i in range(stop - start):
        counts += new
        if is_leading:
            counts &= new * 0xFFFFFFFF
        old = _majority(x, stop - 1 - i, function, tables)
        new, following, parity = (old | old << 32) ^ new ^ following, new, parity ^ old
    return counts >> 32 * parity & 0xFFFFFFFF


@inlined
def _count(x: Array, function: Record, tables: Tables) -> int:
    length, size = entry(function, tables, _LENGTH), entry(function, tables, _EPISTASIS)
    is_leading, count, start = entry(function, tables, _IS_LEADING), 0, 0
    while start < length and (count == start or not is_leading):
        count, start = count + _count_in_block(x, start, function, tables), start + size
    return count


@inlined
def _worth(count: int, function: Record, tables: Tables) -> float:
    return tables.values[function.values_at + np.uint64(count)]


def _gain(x: Array, position: int, function: Record, tables: Tables) -> int:
    start = entry(function, tables, entry(function, tables, _BLOCKS) + position)
    gain = 0
    for _ in range(2 * (start >= 0)):  # With the bit as it is, and then flipped.
        gain = _count_in_block(x, start, function, tables) - gain
        flip(x, position)
    return gain


@FORMULAS.add
@apart
def w_model(x: Array, function: Record, tables: Tables, _: Array) -> float:
    return _worth(_count(x, function, tables), function, tables)


_TALLY = Tally(_count, _gain, _worth)


def rugged_values(length: int, gamma: int) -> NDArray[np.int64]:
    """The value of each count from 0 to `length`, which keeps its own.

    Seen from the optimum, the first few values zigzag between the worst and the best. The others
    follow in order, but for one that is moved to the end. Each gamma is one such choice: first
    those with an even zigzag, which are rugged, and then backwards the odd ones, which deceive.
    """
    if gamma == 0:
        return np.arange(length + 1)
    zigzags = np.r_[np.arange(0, length - 1, 2), np.arange(1, length - 1, 2)[::-1]]
    ends = np.cumsum(length - 1 - zigzags)
    row = np.searchsorted(ends, gamma)
    zigzag, left = zigzags[row], ends[row] - gamma
    moved = left + 1 if zigzag % 2 else length - 1 - zigzag - left  # Places before the end.
    steps = np.arange(zigzag + 1)
    first = np.where(steps % 2, length - steps // 2, steps // 2)
    rest = np.setdiff1d(np.arange(length + 1), first)[:: -1 if zigzag % 2 else 1]
    losses = np.r_[first, np.delete(rest, -1 - moved), rest[-1 - moved]]
    return length - losses[::-1]


class Layers(NamedTuple):
    base: str
    kept: int  # How many bits are no dummies.
    neutrality: int
    epistasis: int
    gamma: int

    @property
    def length(self) -> int:
        return self.kept // self.neutrality


@functools.lru_cache(maxsize=256)
def _landscape(n: int, layers: Layers) -> Landscape:
    base, kept, neutrality, epistasis, gamma = layers
    tenths: Any = Fraction(10 * kept, n)
    values = rugged_values(layers.length, gamma)
    if neutrality == epistasis == 1:  # PBO's functions do this a word at a time.
        return counting(_BASES[base], dummy_bits(tenths), ruggedness=lambda v, _: values[v])(n)
    positions, used, blocks = dummy_bits(tenths)(n), layers.length * neutrality, np.full(n, -1)
    blocks[positions[:used]] = np.arange(used) // (neutrality * epistasis) * epistasis
    head = base == "leadingones", layers.length, neutrality, epistasis, _POSITIONS + kept
    tables: Any = {"values": values.astype(np.float64), "positions": np.r_[head, positions, blocks]}
    if base == "onemax" and neutrality * epistasis <= _SMALL_BLOCK:
        formula = Formula(_TALLY, 3 * n * neutrality * epistasis, **tables)
    else:
        formula = Formula(w_model, 3 * kept, **tables)
    return Landscape(formula, layers.length, layers.length)


@dataclass(frozen=True)
class WModel(Transformed):
    """OneMax or LeadingOnes under layers, chosen or drawn by the instance"""

    base: str = "onemax"
    dummy: float = 1.0
    neutrality: int = 1
    epistasis: int = 1
    ruggedness: float = 0.0
    layers: str = "chosen"

    KIND = "w-model"

    def checked_options(self) -> dict[str, Any]:
        # As in IOHprofiler, 0 switches a layer off.
        options = {
            "base": one_of("base", self.base, _BASES),
            "dummy": real_number("dummy", self.dummy, 0, 1) or 1.0,
            "neutrality": whole_number("neutrality", self.neutrality, 0, self.n) or 1,
            "epistasis": whole_number("epistasis", self.epistasis, 0, self.n) or 1,
            "ruggedness": real_number("ruggedness", self.ruggedness, 0, self.n),
        }
        layers = one_of("layers", self.layers, ("chosen", "random"))
        chosen = [key for key in options if options[key] != self.defaults()[key]]
        if layers == "random" and (chosen := [key for key in chosen if key != "base"]):
            raise InputError(f"With layers=random the instance draws {chosen[0]}, so leave it out.")
        return options | {"layers": layers}

    @functools.cached_property
    def own_layers(self) -> Layers:
        return self._drawn() if self.layers == "random" else self._chosen()

    def _chosen(self) -> Layers:
        kept, gamma = math.floor(self.n * self.dummy), round(self.ruggedness * self.n)
        layers = Layers(self.base, kept, self.neutrality, self.epistasis, gamma)
        if layers.length == 0:
            raise InputError(f"dummy and neutrality leave none of the n = {self.n} bits.", "n")
        if gamma > (most := math.comb(layers.length, 2)):
            raise InputError(
                f"ruggedness times n can be at most {most:,}, not {gamma:,}, since "
                f"{layers.length:,} bits are left after dummy and neutrality.",
                "n",
            )
        return layers

    def _drawn(self) -> Layers:
        """Layers that a GA can overcome: small blocks, and a zigzag with no value far astray."""
        draws = Draws(self.KIND, self.n, self.instance)
        kept = max(1, self.n * draws.one_of(*range(5, 11)) // 10)
        neutrality = min(kept, draws.one_of(1, 2, 3, 4))
        length = kept // neutrality
        pairs = draws.one_of(*range(length // 2 or 1))
        gamma = min(pairs * (length - pairs) + 1, math.comb(length, 2)) * draws.one_of(0, 1)
        epistasis = (
            draws.one_of(1, 2) if gamma or self.base != "onemax" else draws.one_of(1, 2, 3, 4)
        )
        return Layers(self.base, kept, neutrality, epistasis, gamma)

    def terms(self) -> dict[str, Any]:
        vars(self)["OWN_INSTANCES"] = self.layers == "random"
        return super().terms()

    def landscape(self) -> Landscape:
        return _landscape(self.n, self.own_layers)

    def scale_and_shift(self) -> tuple[float, float]:
        draw = float(uniform_sequence(self.instance, 1)[0])
        # IOHprofiler's factor is negative for one instance in 25, which buries the optimum.
        return abs(5 * draw - 0.2), 1000 * draw + 1000

    def rough_budget(self) -> float:
        n, layers = self.n, self.own_layers
        if layers.gamma or layers.epistasis > 2:  # Steps of two bits are needed.
            return 200 + 10 * n * n * math.log(layers.length + 1)
        if layers.base == "leadingones":
            return 200 + 2.5 * n * layers.length
        return 200 + 6 * n * layers.epistasis * math.log(layers.length + 1)
