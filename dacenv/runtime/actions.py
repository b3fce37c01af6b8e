"""Actions: their components, their space, and the check before the engine, which trusts them."""

import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dacenv.errors import InputError, show

_ROUNDING = 1e-6  # A wrapper that rescales an action can land this far outside the box.
_GRID = np.linspace(-1, 1, 41)  # Stands for one continuous component.
_DRAWN = 96


class Component(NamedTuple):
    """One of so many `choices`, which may be `ordered`; without choices, a number in the bounds."""

    name: str
    choices: int = 0
    ordered: bool = True
    low: float = -1.0
    high: float = 1.0


class Actions:
    """The components are all discrete or all continuous, since few learners take a mix.

    `decoder` is the place, among the family's functions that read actions, of the one for these.
    """

    def __init__(self, *components: Component, decoder: int = 0) -> None:
        self.components, self.decoder = components, decoder
        self.choices = tuple(component.choices for component in components)
        self.continuous = not any(self.choices)
        self.is_fixed = self.choices == (1,)  # There is only one action.
        self.low = np.array([each.low if self.continuous else 0 for each in components])
        self.high = np.array(
            [each.choices - 1 if each.choices else each.high for each in components]
        )

    def __len__(self) -> int:
        return len(self.components)

    @property
    def space(self) -> spaces.Space[Any]:
        if self.continuous:
            return spaces.Box(self.low.astype(np.float32), self.high.astype(np.float32))
        if len(self) == 1:
            return spaces.Discrete(self.choices[0])
        return spaces.MultiDiscrete(list(self.choices))

    def is_usual(self, action: Any) -> bool:
        """Whether `action` is valid and of the type that an env's space samples; a quick test."""
        choices = self.choices
        if type(action) in (int, np.int64):
            return len(choices) == 1 and 0 <= action < choices[0]
        if type(action) is not np.ndarray or action.shape != (len(choices),):
            return False
        values = action.tolist()
        if self.continuous:
            for value in values:  # noqa: SIM110 - `all` would slow each step.
                if type(value) is not float or not -1 <= value <= 1:
                    return False
            return True
        return (
            action.dtype.kind == "i" and min(values) >= 0 and all(map(operator.lt, values, choices))
        )

    def checked(self, given: Any, count: int) -> NDArray[Any]:
        """One action per run, as an array of shape (count, components)."""
        try:
            actions = np.asarray(given)
        except ValueError:  # Rows of different lengths.
            actions = np.empty(0)
        shape = (count, len(self))
        if actions.size != count * len(self) or (actions.shape != shape and min(shape) > 1):
            wanted = "an action" if count == 1 else f"{count} actions"
            raise InputError(f"Expected {wanted} of the space {self.space}, not {show(given)}.")
        actions = actions.reshape(shape)
        if actions.dtype.kind not in ("fiu" if self.continuous else "iu"):
            wanted = "numbers" if self.continuous else "integers"
            raise InputError(f"Actions of the space {self.space} are {wanted}, not {show(given)}.")
        if ((actions >= self.low) & (actions <= self.high)).all():
            return actions
        valid = (actions >= self.low - _ROUNDING) & (actions <= self.high + _ROUNDING)
        if not valid.all():
            row = int(valid.all(axis=1).argmin())
            where = f" of env {row}" if count > 1 else ""
            action = actions[row].squeeze().tolist()
            raise InputError(f"The action {action}{where} lies outside the space {self.space}.")
        return actions.clip(self.low, self.high)

    # What follows guides a search for good actions. A subclass that knows more overrides it.

    echo: str | None = None  # An observation that shows the action in force, on the same scale.

    def candidates(self, rng: np.random.Generator) -> list[Any]:
        """Fixed actions to try first. With one component, there are no others worth trying."""
        if len(self) == 1:
            grid = (self.high + self.low) / 2 + _GRID * (self.high - self.low) / 2
            return list(grid if self.continuous else range(self.choices[0]))
        draw = rng.uniform if self.continuous else rng.integers
        return list(draw(self.low, self.high + (not self.continuous), (_DRAWN, len(self))))

    def varied(self, action: NDArray[Any], rng: np.random.Generator) -> NDArray[np.float64]:
        if self.continuous:
            step = rng.normal(0, 0.05 * (self.high - self.low))
            return np.clip(action + step, self.low, self.high)
        varied = action.astype(float)
        for i in rng.permutation(len(self))[: rng.geometric(0.5)]:
            near = varied[i] + rng.choice([-2, -1, -1, 1, 1, 2])
            fits = 0 <= near < self.choices[i] and rng.random() < 0.8
            varied[i] = near if fits else rng.integers(self.choices[i])
        return varied

    def canonical(self, action: NDArray[Any]) -> Any:
        """One spelling for all actions that run the same when they are repeated."""
        return action

    def rivals(self, action: NDArray[Any]) -> list[NDArray[Any]]:
        """Other starts for a search, which small changes to `action` would rarely reach."""
        return []

    def named(self, name: str) -> list[int]:
        """The action that runs the algorithm of this name."""
        raise InputError(f"start must be a GA among the actions of GAControl, not {show(name)}.")
