"""A perceptron trained on the signs of its residuals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, Seed, divide, frozen, numbers
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import FitError, InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.ssr.criteria import Criterion, ExternalCriterion
from pertinent.ssr.curves import FEWEST_POINTS
from pertinent.ssr.neighbours import coordinates
from pertinent.ssr.signs import series, whole


@dataclass(frozen=True, eq=False, repr=False)
class Perceptron(Record, Displayed):
    """A trained perceptron: logistic hidden layers, a linear output, and a bias on the input.

    The `weights` act on inputs and target mapped to [0, 1] by `low` and `span`, whose last entries
    are the target's. `losses` has the loss at the start and after each epoch.
    """

    weights: tuple[Array, ...]
    low: Array
    span: Array
    criterion: str
    losses: Array

    @property
    def loss(self) -> float:
        """The lowest loss, which is that of `weights`."""
        return float(self.losses.min())

    @property
    def converged(self) -> bool:
        """Whether the loss is zero, or its median fell by under 10% in the last quarter."""
        if self.loss == 0 or len(self.losses) < 20:
            return self.loss == 0
        earlier, later = map(np.median, np.array_split(self.losses, 4)[2:])
        return bool(earlier - later <= 0.1 * abs(earlier))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Whether training stopped too early."""
        epochs = len(self.losses) - 1
        message = f"The loss was still falling after {epochs} epochs. Allow more `epochs`."
        finding = Finding("ssr_not_converged", "warning", message, {"epochs": epochs})
        return () if self.converged else (finding,)

    def predict(self, X: ArrayLike) -> Array:
        """The output for each row of `X`, in the target's units."""
        output: Array = self.low[-1] + self.span[-1] * _outputs(self.weights, self._scaled(X))
        return output

    def importance(self, X: ArrayLike | None = None) -> Array:
        """Each input's share of the variation of the output. The shares sum to 1.

        With samples `X` it is how far their predictions move when the input is set to its mean.
        Without, it is how far the output moves as the input crosses its training range, with the
        others in the middle of theirs.
        """
        dimensions = len(self.low) - 1
        effects = np.zeros(dimensions)
        samples = None if X is None else self._scaled(X)
        for column in np.flatnonzero(self.span[:-1]):
            if samples is None:
                probe = np.tile(np.append((self.span[:-1] > 0) / 2, 1), (33, 1))
                probe[:, column] = np.linspace(0, 1, len(probe))
                outputs = _outputs(self.weights, probe)
                moved = outputs - outputs.mean()
            else:
                probe = samples.copy()
                probe[:, column] = samples[:, column].mean()
                moved = _outputs(self.weights, samples) - _outputs(self.weights, probe)
            effects[column] = np.abs(moved).mean()
        return divide(effects, effects.sum(), 1 / dimensions)

    def _scaled(self, X: ArrayLike) -> Array:
        inputs = coordinates(X, "the inputs", len(self.low) - 1)
        return np.column_stack([divide(inputs - self.low[:-1], self.span[:-1]), [1] * len(inputs)])

    def summary(self) -> Summary:
        """The layers, the loss, and the importance of each input."""
        widths = " × ".join(str(len(matrix)) for matrix in self.weights[:-1])
        state = "converged" if self.converged else "not converged"
        line = f"{self.criterion} loss {self.loss:.4g} after {len(self.losses) - 1} epochs; {state}"
        rows = [(str(i), f"{share:.2f}") for i, share in enumerate(self.importance())]
        header = ("input", "importance")
        return Summary(f"Perceptron, hidden layers {widths}", [line], header, rows, self.findings)


def perceptron(
    X: ArrayLike,
    y: ArrayLike,
    *,
    criterion: str | ExternalCriterion = "ps_lse",
    hidden: Sequence[int] | None = None,
    k: int = 10,
    threshold: float | None = None,
    penalty: float = 1e-4,
    rate: float = 0.75,
    epochs: int = 1000,
    start: Perceptron | None = None,
    rng: Seed = None,
) -> Perceptron:
    """Train a perceptron on the rows of `X`, and return it at the epoch of lowest loss.

    `criterion`, `k`, `threshold` and `penalty` are those of `Criterion`; an `ExternalCriterion` is
    your own. `hidden` gives the widths of any number of layers, by default two that grow as √n.
    The `rate` is lowered at samples where it would overshoot.
    `start` resumes from an earlier result, with its layers and scaling.
    """
    X, y = coordinates(X, "the inputs"), series(y, "the targets")
    if len(X) != len(y) or len(y) < FEWEST_POINTS:
        raise InputError(
            f"There are {len(X)} rows of inputs and {len(y)} targets. "
            f"Give one target a row, and at least {FEWEST_POINTS} rows."
        )
    if not numbers(rate, "the rate") > 0:
        raise InputError(f"The rate must be positive, not {rate}.")
    if start is not None and hidden is not None:
        raise InputError("Training that resumes keeps its layers. Give `start` or `hidden`.")
    generator = np.random.default_rng(rng)
    start = start or _untrained(X, y, hidden, generator)
    inputs, targets = start._scaled(X), divide(y - start.low[-1], start.span[-1])
    widths = np.array([inputs.shape[1], *map(len, start.weights)])
    flat = np.concatenate([matrix.ravel() for matrix in start.weights])
    layers = _layers(flat, widths)

    judge: Criterion | ExternalCriterion
    if isinstance(criterion, ExternalCriterion):
        name, judge = "ext", criterion
    elif criterion == "ext":
        raise InputError("For your own criterion, give criterion=ExternalCriterion(loss, factor).")
    else:
        name = criterion
        judge = Criterion(name, inputs[:, :-1], k=k, threshold=threshold, penalty=penalty)
    train = _trainer(judge, flat, widths, inputs, targets, float(rate))

    outputs = _outputs(layers, inputs)
    losses = [float(judge.loss(targets, outputs))]
    best, lowest = flat.copy(), losses[0]
    for _ in range(whole(epochs, "the number of epochs", 0)):
        if lowest == 0:
            break
        train(generator.permutation(len(y)), outputs)
        if not np.abs(flat).max() < 1e100:
            raise FitError(f"Training diverged in epoch {len(losses)}. Check the step factors.")
        outputs = _outputs(layers, inputs)
        losses.append(float(judge.loss(targets, outputs)))
        if losses[-1] < lowest:
            best, lowest = flat.copy(), losses[-1]
    history = numbers(losses, "the losses")
    return start.changed(weights=_layers(frozen(best), widths), criterion=name, losses=history)


def _trainer(
    judge: Criterion | ExternalCriterion, flat: Array, widths: Array, inputs: Array,
    targets: Array, rate: float,
) -> Callable[[Array, Array], None]:  # fmt: skip
    """The function of an order and the present outputs that moves `flat` through one epoch."""
    from pertinent.ssr.network import epoch, step

    if isinstance(judge, ExternalCriterion):

        def external(order: Array, outputs: Array) -> None:
            for i in order.tolist():
                outputs[i] = step(flat, widths, inputs, i, rate, 0.0)
                step(flat, widths, inputs, i, rate, float(judge.factor(i, targets, outputs)))

        return external
    holders = judge.neighbourhoods.inverted()

    def built_in(order: Array, outputs: Array) -> None:
        epoch(
            flat, widths, inputs, targets - outputs, targets, order, holders.starts,
            holders.members, judge.sums(targets, outputs), judge.threshold, judge.squares,
            judge.pull(outputs), rate,
        )  # fmt: skip

    return built_in


def _untrained(
    X: Array, y: Array, hidden: Sequence[int] | None, rng: np.random.Generator
) -> Perceptron:
    n, dimensions = X.shape
    if hidden is None:
        hidden = [2 * int(math.sqrt((dimensions + 3) ** 2 + n) - (dimensions + 3) / 2)] * 2
    sizes = [whole(width, "the width of a layer", 1) for width in np.ravel(hidden).tolist()]
    if not sizes:
        raise InputError("Give the width of at least one hidden layer.")
    shapes = pairwise([dimensions + 1, *sizes, 1])
    weights = tuple(rng.uniform(-0.5, 0.5, (rows, columns)) for columns, rows in shapes)
    both = np.column_stack([X, y])
    return Perceptron(weights, both.min(axis=0), np.ptp(both, axis=0), "", np.zeros(1))


def _layers(flat: Array, widths: Array) -> tuple[Array, ...]:
    """Each layer's matrix, as a view of `flat`."""
    parts = np.split(flat, np.cumsum(widths[1:] * widths[:-1])[:-1])
    return tuple(part.reshape(rows, -1) for part, rows in zip(parts, widths[1:], strict=True))


def _outputs(weights: Sequence[Array], inputs: Array) -> Array:
    units = inputs
    for matrix in weights[:-1]:
        units = units @ -matrix.T
        np.exp(np.minimum(units, 700, out=units), out=units)
        np.reciprocal(np.add(units, 1, out=units), out=units)
    outputs: Array = units @ weights[-1][0]
    return outputs
