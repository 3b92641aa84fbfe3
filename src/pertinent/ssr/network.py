"""Compiled loops that train a perceptron one sample at a time.

`weights` holds each layer's matrix end to end, and `widths` the layer sizes from the input (with
its bias) to the single output. `units` and `deltas` are scratch, with a row for each layer.
"""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import inlined, vectorised

PUSH_POWER = 0.01


@inlined
def _logistic(x: float) -> float:
    """To 1e-13, by a series, since a loop that calls `exp` is not vectorised."""
    t = min(max(x, -40.0), 40.0) * (-1 / 256)
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    for _ in range(8):
        power *= power
    return 1 / (1 + power)


@inlined
def _forward(weights: Array, widths: Array, inputs: Array, sample: int, units: Array) -> float:
    for column in range(widths[0]):
        units[0, column] = inputs[sample, column]
    # Unsigned indices spare a test for negative ones, which would prevent vectorisation.
    offset, layers = np.uint64(0), len(widths) - 1
    for layer in range(layers):
        fan_in = np.uint64(widths[layer])
        for row in range(widths[layer + 1]):
            total = 0.0
            for source in range(fan_in):
                total += weights[offset + source] * units[layer, source]
            units[layer + 1, row] = total
            offset += fan_in
        if layer < layers - 1:
            for row in range(widths[layer + 1]):
                units[layer + 1, row] = _logistic(units[layer + 1, row])
    return float(units[layers, 0])


@inlined
def _backward(
    weights: Array, widths: Array, units: Array, deltas: Array, rate: float, factor: float
) -> None:
    offset, layers = np.uint64(len(weights)), len(widths) - 1
    # A longer step would overshoot its own sample, and wide layers would saturate for good.
    gain = 0.0
    for source in range(widths[layers - 1]):
        gain += units[layers - 1, source] ** 2
    deltas[layers, 0] = factor * rate / max(1.0, rate * gain)
    for layer in range(layers - 1, -1, -1):
        fan_in = np.uint64(widths[layer])
        rows = widths[layer + 1]
        offset -= fan_in * np.uint64(rows)
        if layer:
            matrix = weights[offset : offset + fan_in * np.uint64(rows)].reshape(rows, -1)
            np.dot(deltas[layer + 1, :rows], matrix, deltas[layer, :fan_in])
        for row in range(rows):
            delta, first = deltas[layer + 1, row], offset + np.uint64(row) * fan_in
            for source in range(fan_in):
                weights[first + source] += delta * units[layer, source]
        for source in range(fan_in):
            deltas[layer, source] *= units[layer, source] * (1 - units[layer, source])


@vectorised
def step(
    weights: Array, widths: Array, inputs: Array, sample: int, rate: float, factor: float
) -> float:
    """Move along the gradient of the output at one sample. Gives the output before."""
    units, deltas = np.empty((len(widths), widths.max())), np.empty((len(widths), widths.max()))
    output = _forward(weights, widths, inputs, sample, units)
    if factor != 0:
        _backward(weights, widths, units, deltas, rate, factor)
    return output


@vectorised
def epoch(
    weights: Array, widths: Array, inputs: Array, residuals: Array, targets: Array, order: Array,
    starts: Array, holders: Array, sums: Array, threshold: float, squares: float, pull: Array,
    rate: float,
) -> None:  # fmt: skip
    """Visit the samples in `order`, with the step factor push + `squares` × residual + `pull`.

    `starts` and `holders` list the neighbourhoods that hold each sample, and `sums` their sums of
    residual signs. Only the visited sample's residual is refreshed.
    """
    units, deltas = np.empty((len(widths), widths.max())), np.empty((len(widths), widths.max()))
    for i in order:
        residual = targets[i] - _forward(weights, widths, inputs, i, units)
        change, worst = np.sign(residual) - np.sign(residuals[i]), 0.0
        for entry in range(starts[i], starts[i + 1]):
            sums[holders[entry]] += change
            worst = max(worst, abs(sums[holders[entry]]))
        factor = squares * residual + pull[i]
        if worst > threshold:
            factor += np.sign(residual) * abs(residual) ** PUSH_POWER
        if factor != 0:
            _backward(weights, widths, units, deltas, rate, factor)
