"""Networks as a family for CMA-ES, where all observations may act together."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from cmaes import SepCMA
from numpy.typing import NDArray

from dacenv.runtime import policies
from dacenv.runtime.policies import Policy
from dacenv.training.search.curves import Vector

_LEAST_SCALE = 0.15  # An observation that the start leaves constant will vary later.
_HIDDEN_SPREAD = 0.3


@dataclass(frozen=True)
class Networks:
    """The networks near `centre`. `spreads` holds the first step size of each weight."""

    centre: Policy
    spreads: Vector

    OPTIMISER: ClassVar = SepCMA  # There are too many weights for a full covariance to be learnt.

    @classmethod
    def near(cls, centre: Policy, spreads: Sequence[Any]) -> "Networks":
        """`spreads` says for each layer, or each of its units, how far the sums are to vary."""
        parts = []
        for (matrix, biases), spread in zip(centre.layers, spreads, strict=True):
            own, width = np.broadcast_to(spread, biases.shape), matrix.shape[1]
            parts += [own, np.tile(own / np.sqrt(width), width)]
        return cls(centre, np.concatenate(parts))

    @classmethod
    def around(
        cls,
        seen: dict[str, NDArray[Any]],
        widths: list[int],
        rng: np.random.Generator,
        start: Vector,
        spread: Vector,
        head: str,
    ) -> "Networks":
        """The centre repeats `start`: its hidden layers are random, and its last one is silent."""
        sizes = len(seen), *widths
        layers = [
            (rng.normal(size=(units, width)) / np.sqrt(width), np.zeros(units))
            for width, units in itertools.pairwise(sizes)
        ]
        centre = policies.network(
            list(seen),
            [*layers, (np.zeros((len(start), sizes[-1])), start)],
            head=head,
            mean=tuple(float(values.mean()) for values in seen.values()),
            scale=tuple(max(float(values.std()), _LEAST_SCALE) for values in seen.values()),
        )
        return cls.near(centre, [*[_HIDDEN_SPREAD] * len(widths), spread])

    @property
    def dimension(self) -> int:
        return len(self.spreads)

    def policy(self, vector: Vector) -> Policy:
        return replace(self.centre, weights=self.centre.weights + self.spreads * vector)
