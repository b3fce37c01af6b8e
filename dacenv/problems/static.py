"""What the engine needs to know of a problem that does not change over time."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv.engine.fitness import FUNCTION, PLAIN, Tables


def pack(bits: ArrayLike) -> NDArray[np.uint64]:
    """0/1 entries along the last axis, as the engine's words."""
    packed = np.packbits(np.asarray(bits, dtype=bool), axis=-1, bitorder="little")
    padding = [(0, 0)] * (packed.ndim - 1) + [(0, -packed.shape[-1] % 8)]
    return np.pad(packed, padding).view(np.uint64)


def unpack(words: NDArray[np.uint64], n: int) -> NDArray[np.uint8]:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=n, bitorder="little")


@dataclass(frozen=True, eq=False)
class Formula:
    """One of the engine's fitness functions with its constants, the same for all instances."""

    kind: int
    cost: float
    layer: int = PLAIN
    side: int = 0
    terms: int = 0
    address: int = 0
    masks: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.uint64))
    values: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.float64))
    positions: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int64))


class StaticProblem(abc.ABC):
    """A function on n bits. The engine maximises `scale · formula + shift`."""

    n: int
    instance: int = 1
    sign: int = 1  # -1 where lower values are better.
    scale: float = 1.0
    shift: float = 0.0
    permutation: NDArray[np.int64] | None = None

    name: str
    reference: str  # What finds this problem again, given n and the instance.
    formula: Formula
    optimum: float  # Infinite where it is not known.
    target: float
    baseline: float  # The foot of the ladder of targets.
    budget: int

    @abc.abstractmethod
    def __call__(self, x: ArrayLike) -> Any: ...

    def raise_failure(self, bits: NDArray[np.int64]) -> None:
        """Raise the error for which the engine stopped at `bits`."""
        raise FloatingPointError(f"{self.name} returned NaN for {''.join(map(str, bits))}")

    def __deepcopy__(self, _: object) -> Self:
        return self


def compile_functions(problems: Sequence[StaticProblem]) -> tuple[NDArray[Any], Tables]:
    """The engine's records for `problems`, and their constants; instances share those."""
    functions = np.zeros(len(problems), FUNCTION)
    pools: dict[str, list[NDArray[Any]]] = {name: [] for name in Tables._fields}
    ends = dict.fromkeys(Tables._fields, 0)
    starts: dict[int, int] = {}

    def place(pool: str, array: NDArray[Any]) -> int:
        if id(array) not in starts:
            starts[id(array)] = ends[pool]
            ends[pool] += len(array)
            pools[pool].append(array)
        return starts[id(array)]

    for function, problem in zip(functions, problems, strict=True):
        formula = problem.formula
        for name in ("kind", "layer", "side", "terms", "address"):
            function[name] = getattr(formula, name)
        for pool in Tables._fields:
            function[f"{pool}_at"] = place(pool, getattr(formula, pool))
        function["n"], function["cost"] = problem.n, formula.cost + 15 + problem.n / 32
        function["scale"], function["shift"] = problem.scale, problem.shift
        if problem.permutation is not None:
            function["permuted"] = True
            function["origins_at"] = place("positions", problem.permutation)
    types = (np.uint64, np.float64, np.int64)
    joined = (
        np.concatenate(pool, dtype=kind) for pool, kind in zip(pools.values(), types, strict=True)
    )
    return functions, Tables(*joined)
