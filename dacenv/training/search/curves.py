"""Curves as a family for CMA-ES: each action component is piecewise linear in one observation."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from cmaes import CMA
from numpy.typing import NDArray

from dacenv.runtime import policies
from dacenv.runtime.policies import Policy

Vector = NDArray[np.float64]

_NEIGHBOUR_CORRELATION = 0.7  # Between knots, so that the search starts with smooth changes.


@dataclass(frozen=True)
class Curves:
    """A family of ReLU networks around the fixed action `start`, or around an imitation.

    The curves follow `main` through `knots`. Each of `others` adds a slope, scaled by its span.
    `carried` names an observation that is added to the action, so that the curves give its change.
    """

    main: str
    knots: Vector
    others: dict[str, float]
    start: Vector
    spread: Vector
    head: str
    carried: str | None = None
    centre: Vector | float = 0.0

    OPTIMISER: ClassVar = CMA

    @property
    def dimension(self) -> int:
        return len(self.start) * (len(self.knots) + len(self.others))

    @property
    def _mixing(self) -> Vector:
        """Turns independent draws into the knots' correlated heights."""
        order = np.arange(len(self.knots))
        return np.linalg.cholesky(_NEIGHBOUR_CORRELATION ** np.abs(order[:, None] - order))

    def imitating(self, seen: dict[str, NDArray[Any]], actions: NDArray[Any]) -> "Curves":
        """This family, centred on the member that best fits a teacher's `actions`."""
        hats = [np.interp(seen[self.main], self.knots, row) for row in np.eye(len(self.knots))]
        linear = [seen[name] / span for name, span in self.others.items()]
        features = np.column_stack([np.transpose(hats) @ self._mixing, *linear])
        wanted = actions - self.start - (seen[self.carried][:, None] if self.carried else 0)
        fit = np.linalg.lstsq(features, wanted / self.spread, rcond=1e-4)[0]
        return replace(self, centre=fit.T.ravel())

    def policy(self, vector: Vector) -> Policy:
        count = len(self.knots)
        free = (self.centre + vector).reshape(len(self.start), -1) * self.spread[:, None]
        heights = self.start[:, None] + free[:, :count] @ self._mixing.T
        bends = np.diff(np.diff(heights) / np.diff(self.knots), prepend=0, append=0)
        slopes = free[:, count:] / np.array(list(self.others.values()))
        linear = list(self.others)
        if self.carried:
            linear, slopes = (
                [*linear, self.carried],
                np.column_stack([slopes, np.ones(len(slopes))]),
            )
        # A hidden unit per knot, and one per linear input, lifted by 1 to pass the ReLU whole.
        hidden = np.eye(1 + len(linear))[[0] * count + list(range(1, 1 + len(linear)))]
        layers = [
            (hidden, np.r_[-self.knots, np.ones(len(linear))]),
            (np.hstack([bends, slopes]), heights[:, 0] - slopes.sum(axis=1)),
        ]
        return policies.network([self.main, *linear], layers, activation="relu", head=self.head)
