"""Compiled policies: tables, small networks and rules that act inside the engine."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dacenv.engine import policy as engine
from dacenv.envs.task import Task, records
from dacenv.errors import InputError, one_of

# In the order of the engine's codes.
KINDS = ("external", "random", "table", "network", "oracle", "survival-rule", "one-fifth")
ACTIVATIONS = ("tanh", "relu")
HEADS = ("argmax", "round", "clip", "squash")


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

    def compile(self, task: Task) -> engine.PolicyData:
        """The engine's form of this policy, once it is known to fit `task`."""
        if missing := [name for name in self.inputs if name not in task.observations]:
            raise InputError(f"The policy needs the observations {', '.join(missing)}.")
        weights = np.array(self.weights, np.float64, order="C", ndmin=2)
        if self.kind == "table":
            self._check_table(weights, task.choices)
        elif self.kind == "network":
            self._check_network(weights, task.choices)
        elif self.kind not in KINDS[:2] and not (task.DYNAMIC and task.choices == (0,)):
            raise InputError(f"{self.kind} sets the rate of DSMRate, on its continuous scale.")
        form = {
            "kind": KINDS.index(one_of("kind of policy", self.kind, KINDS)),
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
            np.array(task.choices, np.int64),
            weights,
        )

    def _check_table(self, weights: NDArray[np.float64], choices: tuple[int, ...]) -> None:
        if weights.size == 0 or weights.shape[1] % (1 + len(choices)) or len(self.inputs) > 1:
            raise InputError(
                f"The table needs rows of a threshold and {len(choices)} action components."
            )
        rows = weights.reshape(len(weights), -1, 1 + len(choices))
        for column, count in zip(rows[..., 1:].T, choices, strict=True):
            valid = np.isin(column, np.arange(count)) if count else np.abs(column) <= 1
            if not valid.all():
                raise InputError(
                    f"The table's action {column[~valid][0]:g} lies outside the action space."
                )
        if not np.all(rows[:, 1:, 0] >= rows[:, :-1, 0]):
            raise InputError("The table's thresholds must not fall.")

    def _check_network(self, weights: NDArray[np.float64], choices: tuple[int, ...]) -> None:
        outputs = sum(choices) if self.head == "argmax" else len(choices)
        if (self.head in ("clip", "squash")) != (choices == (0,)) or self.widths[-1:] != (outputs,):
            raise InputError(
                f"A network with {self.head} outputs of width {self.widths[-1:]} does not fit "
                f"{'continuous actions' if choices == (0,) else f'actions with {choices} choices'}."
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
    rows = np.column_stack([np.r_[-2.0, thresholds], np.asarray(actions, np.float64)])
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
