"""The PBO problems and their instances, equal to IOHprofiler's value for value."""

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv import limits
from dacenv.engine.fitness import Tables, pack_strings, score_strings
from dacenv.errors import InputError, fold, show, suggest, whole_number
from dacenv.problems.catalogue import CATALOGUE
from dacenv.problems.formulas import Landscape
from dacenv.problems.generator import uniform_sequence
from dacenv.problems.static import StaticProblem, compile_functions, pack, unpack

PBO_NUMBERS = {
    spelling: number
    for number, entry in CATALOGUE.items()
    for spelling in (str(number), f"f{number}", fold(entry.title))
}
_SLICE_NANOSECONDS = 5e7  # Work per kernel call, so that Ctrl-C is heard.
_MEDIAN_SAMPLES = 2001


@functools.lru_cache(maxsize=256)
def _landscape(number: int, n: int) -> Landscape:
    return CATALOGUE[number].build(n)


@dataclass(frozen=True)
class PBOProblem(StaticProblem):
    """A maximised function: `f(x)` takes 0/1 arrays of shape (n,) or (k, n)."""

    number: int
    n: int
    instance: int = 1

    def __post_init__(self) -> None:
        landscape = _landscape(self.number, self.n)
        draws = uniform_sequence(self.instance, self.n if 1 < self.instance <= 100 else 1)
        scale, shift = 1.0, 0.0
        if self.instance > 1:
            scale, shift = float(4.8 * draws[0] + 0.2), float(2000 * draws[0] - 1000)
        vars(self).update(
            name=f"F{self.number}",
            reference=f"F{self.number}",
            formula=landscape.formula,
            scale=scale,
            shift=shift,
            optimum=scale * landscape.optimum + shift,
            target=scale * landscape.target + shift,
            budget=CATALOGUE[self.number].default_budget(self.n),
            permutation=_permutation(draws) if 50 < self.instance <= 100 else None,
            _flipped=pack(draws >= 0.5) if 1 < self.instance <= 50 else None,
        )

    @property
    def title(self) -> str:
        return CATALOGUE[self.number].title

    @functools.cached_property
    def baseline(self) -> float:  # type: ignore[override]
        median = _landscape(self.number, self.n).median
        return (
            self.scale * (_sampled_median(self.number, self.n) if median is None else median)
            + self.shift
        )

    def __call__(self, x: ArrayLike) -> Any:
        try:
            bits = np.asarray(x)
        except ValueError:
            raise InputError(f"{self.name} takes rows of one length, not {show(x)}.") from None
        if bits.ndim not in (1, 2) or bits.shape[-1] != self.n or bits.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} takes numbers of shape ({self.n},) or (k, {self.n}), "
                f"not {bits.dtype} of shape {bits.shape}."
            )
        rows = bits.reshape(-1, self.n)
        values = np.empty(len(rows))
        step = 1 + int(_SLICE_NANOSECONDS / (self.formula.cost + 4 * self.n))
        for start in range(0, len(rows), step):
            self._score(rows[start : start + step], values[start : start + step])
        return values if bits.ndim == 2 else float(values[0])

    def _score(self, rows: NDArray[Any], values: NDArray[np.float64]) -> None:
        if self.permutation is not None:
            rows = rows.take(self.permutation, axis=1)
        dtype = rows.dtype if rows.dtype in _PACKED_TYPES else np.float64
        rows = np.require(rows, dtype, ["C", "W", "A"])
        strings = np.empty((len(rows), -(-self.n // 64)), np.uint64)
        if not _packer(rows.dtype)(rows, strings):
            raise InputError(
                f"{self.name} takes only 0 and 1, not {rows[(rows != 0) & (rows != 1)][0]}."
            )
        if (flipped := vars(self)["_flipped"]) is not None:
            strings ^= flipped
        _scorer()(strings, *self._compiled, values)

    @functools.cached_property
    def _compiled(self) -> tuple[NDArray[Any], Tables]:
        return compile_functions([self])

    def __reduce__(self) -> tuple[Any, ...]:
        return PBOProblem, (self.number, self.n, self.instance)


_PACKED_TYPES = {
    np.dtype(kind) for kind in (bool, np.int8, np.uint8, np.int32, np.int64, np.float32)
}


@functools.cache
def _packer(dtype: np.dtype[Any]) -> Any:
    return pack_strings.specialise(np.zeros((1, 1), dtype), np.zeros((1, 1), np.uint64))


@functools.cache
def _scorer() -> Any:
    functions, tables = compile_functions([PBOProblem(1, 1)])
    notice = "Compiling the fitness functions (once, a few seconds)…"
    strings = np.zeros((1, 1), np.uint64)
    return score_strings.specialise(strings, functions, tables, np.zeros(1), announce=notice)


def _permutation(draws: NDArray[np.float64]) -> NDArray[np.int64]:
    order = list(range(len(draws)))
    for other in (len(draws) * draws).astype(int):
        order[0], order[other] = order[other], order[0]
    return np.array(order)


@functools.cache
def _sampled_median(number: int, n: int) -> float:
    problem = PBOProblem(number, n)
    # Fitness concentrates as n grows, so fewer samples do where they are dear.
    count = int(np.clip(2e8 / (problem.formula.cost + 4 * n), 11, _MEDIAN_SAMPLES)) | 1
    words = np.random.PCG64(0).random_raw((count, -(-n // 64)))  # NumPy keeps raw streams stable.
    return float(np.median(problem(unpack(words, n))))


def pbo_number(problem: object) -> int:
    """The number of the problem with this id or name."""
    if isinstance(problem, str | numbers.Integral) and fold(str(problem)) in PBO_NUMBERS:
        return PBO_NUMBERS[fold(str(problem))]
    titles = [entry.title for entry in CATALOGUE.values()]
    hint = suggest(problem, titles, "`dacenv list problems` shows their names.")
    raise InputError(
        f"Unknown problem {show(problem)}. The ids are F1 to F{len(CATALOGUE)}. {hint}"
    )


def pbo(problem: int | str, n: int = 100, instance: int = 1) -> PBOProblem:
    """A PBO problem by id (`"F2"`, `2`) or name (`"LeadingOnes"`)."""
    number, n = pbo_number(problem), whole_number("n", n, 1, limits.MAX_N)
    sizes = CATALOGUE[number].nearest_sizes(n)
    if n not in sizes:
        nearest = " and ".join(str(size) for size in sizes if 0 < size <= limits.MAX_N)
        raise InputError(
            f"F{number} is not defined for n = {n}. The nearest legal sizes: {nearest}."
        )
    return PBOProblem(number, n, whole_number("instance", instance, 0, limits.MAX_INSTANCE))
