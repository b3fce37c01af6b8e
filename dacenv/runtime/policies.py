"""Compiled policies: tables, small networks and rules that act inside the engine."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv.engine import policy as engine
from dacenv.engine.compiler import records
from dacenv.errors import InputError, one_of
from dacenv.runtime.actions import Actions

# In the order of the engine's codes.
KINDS = ("external", "random", "table", "network")
ACTIVATIONS = ("tanh", "relu")
HEADS = ("argmax", "round", "clip", "squash")


class Controls(Protocol):
    """What a policy sees and does: in a task, or outside the wrappers around one."""

    observations: Any
    actions: Actions

    @property
    def RULES(self) -> Mapping[str, str]: ...  # noqa: N802


@dataclass(frozen=True, eq=False)
class Policy:
    """A controller as data. Build one with `table` or `network`.

    `weights` has a row per variant: policy search runs many weight vectors in one batch.
    """

    kind: str
    inputs: tuple[str, ...] = ()
    weights: NDArray[np.float64] = field(default_factory=lambda: np.zeros((1, 0)))
    widths: tuple[int, ...] = ()
    activation: str = "tanh"
    head: str = "argmax"
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    clip: float = 1e30

    @property
    def is_constant(self) -> bool:
        return self.kind == "table" and not self.inputs

    @property
    def widest_layer(self) -> int:
        return max((len(self.inputs), *self.widths))

    def digest(self) -> str:
        form = repr([each for key, each in vars(self).items() if key != "weights"]).encode()
        return hashlib.sha256(form + np.asarray(self.weights, float).tobytes()).hexdigest()[:16]

    @property
    def layers(self) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        """Of a network: (matrix[outputs, inputs], biases) per layer, as `network` takes them."""
        sizes = [(a + 1) * b for a, b in itertools.pairwise((len(self.inputs), *self.widths))]
        parts = zip(np.split(self.weights[0], np.cumsum(sizes)[:-1]), self.widths, strict=True)
        return [(part[width:].reshape(-1, width).T, part[:width]) for part, width in parts]

    def compile(self, task: Controls) -> engine.PolicyData:
        """The engine's form of this policy, once it is known to fit `task`."""
        if missing := [name for name in self.inputs if name not in task.observations]:
            raise InputError(f"The policy needs the observations {', '.join(missing)}.")
        weights, kinds = (
            np.array(self.weights, np.float64, order="C", ndmin=2),
            (*KINDS, *task.RULES),
        )
        if self.kind == "table":
            self._check_table(weights, task.actions)
        elif self.kind == "network":
            self._check_network(weights, task.actions)
        form = {
            "kind": kinds.index(one_of("kind of policy", self.kind, kinds)),
            "activation": ACTIVATIONS.index(one_of("activation", self.activation, ACTIVATIONS)),
            "head": HEADS.index(one_of("head", self.head, HEADS)),
            "clip": self.clip,
        }
        inputs = [
            {"observation": task.observations.index(name), "mean": mean, "scale": scale}
            for name, mean, scale in zip(
                self.inputs,
                self.mean or itertools.repeat(0),
                self.scale or itertools.repeat(1),
                strict=False,
            )
        ]
        return engine.PolicyData(
            records(engine.FORM, [form]),
            records(engine.INPUT, inputs),
            np.array(self.widths, np.int64),
            records(engine.COMPONENT, (each._asdict() for each in task.actions.components)),
            weights,
        )

    def _check_table(self, weights: NDArray[np.float64], actions: Actions) -> None:
        if weights.size == 0 or weights.shape[1] % (1 + len(actions)) or len(self.inputs) > 1:
            raise InputError(
                f"The table needs rows of a threshold and {len(actions)} action components."
            )
        rows = weights.reshape(len(weights), -1, 1 + len(actions))
        taken = rows[..., 1:]
        valid = (actions.low <= taken) & (taken <= actions.high)
        if not (valid := valid & (actions.continuous | (taken == taken.round()))).all():
            raise InputError(
                f"The table's action {taken[~valid][0]:g} lies outside the action space."
            )
        if not np.all(rows[:, 1:, 0] >= rows[:, :-1, 0]):
            raise InputError("The table's thresholds must not fall.")

    def _check_network(self, weights: NDArray[np.float64], actions: Actions) -> None:
        outputs = sum(actions.choices) if self.head == "argmax" else len(actions)
        if (self.head in ("clip", "squash")) != actions.continuous or self.widths[-1:] != (
            outputs,
        ):
            raise InputError(
                f"A network with {self.head} outputs of width {self.widths[-1:]} does not fit "
                f"the actions {actions.space}."
            )
        expected = weight_count(len(self.inputs), self.widths)
        if min(self.widths) < 1 or weights.size == 0 or weights.shape[1:] != (expected,):
            raise InputError(f"The network needs {expected} weights, not {weights.shape[1:]}.")
        if any(len(values) not in (0, len(self.inputs)) for values in (self.mean, self.scale)):
            raise InputError("The network needs one mean and one scale per input.")
        finite = all(np.isfinite(values).all() for values in (weights, self.mean, self.scale))
        if not finite or 0 in self.scale or not self.clip > 0:
            raise InputError(
                "The network's weights and normalisation must be finite, and its scales not 0."
            )


EXTERNAL = Policy("external")


def weight_count(inputs: int, widths: Sequence[int]) -> int:
    return sum((before + 1) * after for before, after in itertools.pairwise((inputs, *widths)))


def table(observation: str | None, thresholds: ArrayLike, actions: ArrayLike) -> Policy:
    """Take `actions[k]` once `observation` has reached k of the rising `thresholds`."""
    rows = np.column_stack(
        [np.r_[min(-2.0, *np.ravel(thresholds), 0), thresholds], np.asarray(actions, np.float64)]
    )
    return Policy("table", (observation,) if observation else (), rows.reshape(1, -1))


def constant(action: ArrayLike) -> Policy:
    return table(None, [], np.reshape(action, (1, -1)))


def network(
    inputs: Sequence[str], layers: Sequence[tuple[ArrayLike, ArrayLike]], **form: Any
) -> Policy:
    """A perceptron from (matrix[outputs, inputs], biases) per layer; `form` sets other fields."""
    parts = [np.r_[biases, np.transpose(matrix).ravel()] for matrix, biases in layers]
    widths = tuple(np.size(biases) for _, biases in layers)
    return Policy(
        "network", tuple(inputs), np.concatenate(parts, dtype=np.float64)[None], widths, **form
    )
