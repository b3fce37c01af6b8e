"""Controllers that are plain data, evaluated inside the engine."""

import math
from typing import NamedTuple

import numpy as np

from dacenv.engine.compiler import Array, Kernel, Record, inlined, record_type
from dacenv.engine.streams import random_below, random_unit

EXTERNAL, RANDOM, TABLE, NETWORK, FIRST_RULE = range(5)  # The family's own rules come last.
TANH, RELU = range(2)
ARGMAX, ROUND, CLIP, SQUASH = range(4)

FORM = record_type(kind=np.int64, activation=np.int64, head=np.int64, clip=np.float64)
INPUT = record_type(observation=np.int64, mean=np.float64, scale=np.float64)
# A component of an action: one of so many choices, or if that is 0, any number within the bounds.
COMPONENT = record_type(choices=np.int64, low=np.float64, high=np.float64)


class PolicyData(NamedTuple):
    form: Array  # FORM[1]
    inputs: Array  # INPUT[inputs]
    widths: Array  # Each layer's outputs.
    components: Array  # COMPONENT[components]
    # Per variant. A table: rows of (threshold, action). A network: per layer, biases and then
    # the weights of each input in turn.
    weights: Array


@inlined
def stretched(component: Record, value: float) -> float:
    """From [-1, 1] to the component's bounds."""
    return (component.high + component.low) / 2 + value * (component.high - component.low) / 2


@inlined
def act_at_random(stream: Record, components: Array, action: Array) -> None:
    for i in range(len(action)):
        if components[i].choices:
            action[i] = random_below(stream, components[i].choices)
        else:
            action[i] = stretched(components[i], 2 * random_unit(stream) - 1)


@inlined
def look_up(rows: Array, key: float, action: Array) -> None:
    """Take the last row whose threshold `key` has reached, or else the first."""
    stride = 1 + len(action)
    low, high = 0, len(rows) // stride
    while high - low > 1:
        middle = (low + high) >> 1
        if key >= rows[middle * stride]:
            low = middle
        else:
            high = middle
    for i in range(len(action)):
        action[i] = rows[low * stride + 1 + i]


@inlined
def forward(policy: PolicyData, weights: Array, observation: Array, layers: Array) -> int:
    """Run the network, alternating between the two rows of `layers`; return the output's row."""
    form, width, at = policy.form[0], len(policy.inputs), 0
    for i in range(width):
        entry = policy.inputs[i]
        seen = np.float32(observation[entry.observation])  # As a Python controller sees it.
        layers[0, i] = min(max((seen - entry.mean) / entry.scale, -form.clip), form.clip)
    for layer in range(len(policy.widths)):
        inputs, outputs, count = layers[layer & 1], layers[~layer & 1], policy.widths[layer]
        for j in range(count):
            outputs[j] = weights[np.uint64(at + j)]
        for i in range(width):
            at += count
            signal = inputs[i]
            if layer > 0:
                signal = tanh(signal) if form.activation == TANH else max(signal, 0.0)
            for j in range(count):
                outputs[j] += signal * weights[np.uint64(at + j)]
        at += count
        width = count
    return len(policy.widths) & 1


@inlined
def tanh(value: float) -> float:
    # Several times faster than the C library's, which also keeps relative accuracy near 0.
    return 1 - 2 / (math.exp(2 * value) + 1)


@inlined
def clamp(value: float, low: float, high: float) -> float:
    """NaN, which overflowing weights can produce, becomes `low`."""
    return min(value, high) if value >= low else low


@inlined
def read_outputs(head: int, components: Array, outputs: Array, action: Array) -> None:
    at = 0
    for i in range(len(action)):
        component = components[i]
        if head == ARGMAX:
            best = 0
            for choice in range(1, component.choices):
                best = choice if outputs[at + choice] > outputs[at + best] else best
            action[i] = best
            at += component.choices
        elif head == ROUND:
            action[i] = int(clamp(outputs[i], 0.0, component.choices - 1.0) + 0.5)
        else:
            value = stretched(component, tanh(outputs[i])) if head == SQUASH else outputs[i]
            action[i] = clamp(value, component.low, component.high)


@inlined
def act(
    policy: PolicyData, variant: int, seen: Array, stream: Record, layers: Array, action: Array
) -> None:
    form, weights = policy.form[0], policy.weights[variant]
    if form.kind == RANDOM:
        act_at_random(stream, policy.components, action)
    elif form.kind == TABLE:
        look_up(weights, seen[policy.inputs[0].observation] if len(policy.inputs) else 0.0, action)
    elif form.kind == NETWORK:
        row = forward(policy, weights, seen, layers)
        read_outputs(form.head, policy.components, layers[row], action)


@Kernel
def act_for_each(
    policy: PolicyData, variants: Array, seen: Array, streams: Array, layers: Array, actions: Array
) -> None:
    """For observations that Python has changed on their way from the engine."""
    for i in range(len(seen)):
        act(policy, variants[i], seen[i], streams[i], layers, actions[i])
