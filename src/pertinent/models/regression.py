"""The straight line through a generator's throws, and what it leaves unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed

_ROWS_AT_ONCE = 256  # a second array of all the predictions would cost more than the product


@dataclass(frozen=True, eq=False)
class Regression:
    """``mean + (θ − middle) @ slopes`` for N throws of p parameters.

    `spread` is the covariance of the throws, divided by N. `scores`, ``(N, p)``, are the throws
    standardised and decorrelated, and `residuals` what the line misses of each prediction.
    """

    middle: Array
    spread: Array
    scores: Array
    mean: Array
    slopes: Array
    residuals: Array

    @classmethod
    def of(cls, throws: Array, predictions: Array, names: Sequence[str]) -> "Regression":
        """The least-squares line; `names` are for errors."""
        count = len(throws)
        middle, widths, mean = throws.mean(axis=0), throws.std(axis=0), predictions.mean(axis=0)
        standard = (throws - middle) / widths
        correlations = standard.T @ standard / count
        values, vectors = np.linalg.eigh(correlations)
        if values[0] < 1e-10 * values[-1]:
            tied = np.flatnonzero(np.abs(vectors[:, 0]) > 0.1 * np.abs(vectors[:, 0]).max())
            raise InputError(
                f"The parameters {listed(np.take(names, tied))} were thrown in step, so their "
                "effects cannot be told apart. Leave one of them out, or throw them separately."
            )
        whitener = (vectors / np.sqrt(values)) @ vectors.T
        scores = standard @ whitener
        residuals = predictions - mean
        effects = scores.T @ residuals / count
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            residuals[rows] -= scores[rows] @ effects
        slopes = whitener @ effects / widths[:, None]
        return cls(middle, correlations * np.outer(widths, widths), scores, mean, slopes, residuals)

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the residuals."""
        return len(self.scores) - len(self.middle) - 1

    @property
    def leverage(self) -> Array:
        """How far the line follows each throw, from 0 to 1."""
        return np.asarray((1 + np.vecdot(self.scores, self.scores)) / len(self.scores))

    def at(self, theta: Array) -> Array:
        """The line's value."""
        return np.asarray(self.mean + (theta - self.middle) @ self.slopes)

    def curvature(self) -> tuple[Array, Array]:
        """The sum of squares that each parameter's square and cube explain in each bin, ``(p, n)``,
        and the residuals' whole sum of squares, ``(n,)``."""
        # Three digits are plenty here, and single precision halves the cost.
        scores = self.scores.astype(np.float32)
        powers: list[Array] = []
        for power in (scores * scores, scores * scores * scores):
            size = np.linalg.norm(power, axis=0)
            power -= power.mean(axis=0) + scores @ (scores.T @ power / len(scores))
            for lower in powers:
                power -= lower * np.vecdot(lower.T, power.T)
            left = np.linalg.norm(power, axis=0)
            powers.append(power / np.where(left > 1e-3 * size, left, np.inf))
        squares = np.einsum("in,in->n", self.residuals, self.residuals)
        unit = np.empty(self.residuals.shape, np.float32)
        np.divide(self.residuals, np.sqrt(np.where(squares > 0, squares, 1.0)), out=unit)
        shares = sum((power.T @ unit) ** 2 for power in powers)
        return shares * squares, squares
