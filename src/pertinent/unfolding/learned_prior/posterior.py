"""The posterior under the tuned mixture, for rows of data."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.whitening import times, transposed
from pertinent.unfolding import mixture
from pertinent.unfolding.mixture import Information, Modes

_UNMEASURED = 1e-4  # the data's precision over the prior's, below which a mode is left as it is


class Gaussians(NamedTuple):
    """K Gaussians, each at A `amplitudes`, with the prior `log_weights` ``(K, A)``.

    `shapes` ``(K, r, n)`` are the directions that data can measure, the best measured first, with
    the `strengths` that the measurement itself has for them.
    """

    means: Array
    covariances: Array
    shapes: Array
    strengths: Array
    amplitudes: Array
    log_weights: Array

    @classmethod
    def of(
        cls, means: Array, covariances: Array, amplitudes: Array, weights: Array, precision: Array
    ) -> "Gaussians":
        """With a free scale added to each of the `covariances`."""
        # Wide enough not to pull, and no wider, so that no digits are lost in precise data.
        freedom = 1 + 1e3 * divide(1.0, np.sum(means @ precision * means, axis=1))
        covariances = covariances + (freedom[:, None] * means)[:, :, None] * means[:, None]
        unit = np.sqrt(precision.diagonal())
        values, vectors = np.linalg.eigh(divide(precision, np.outer(unit, unit)))
        root = (vectors * np.sqrt(np.abs(values))).T[values > 1e-14 * values[-1]] * unit
        seen = times(covariances, root.T)
        strengths, rotation = np.linalg.eigh(root @ seen)
        strengths = np.where(strengths > 1e-14 * strengths[:, -1:], strengths, 0.0)
        shapes = divide(transposed(seen @ rotation), np.sqrt(strengths)[..., None])
        # The width of the free scale is arbitrary, and must not count in the evidence.
        log_weights = np.log(weights * amplitudes * np.sqrt(freedom)[:, None])
        return cls(means, covariances, shapes[:, ::-1], strengths[:, ::-1], amplitudes, log_weights)

    def conditioned(self, information: Information, wanted: Array, gain: float) -> "Conditioned":
        """Given B rows of data, at most `gain` times as precise as the measurement.

        Only the components that are `wanted`, ``(B, K)``, are considered.
        """
        chosen = np.argsort(~wanted, axis=1, kind="stable")[:, : wanted.sum(axis=1).max()]
        reach = self.strengths.max(axis=0) * gain * self.amplitudes.max() ** 2
        precision, means = information.precision, self.means[chosen]
        modes = Modes.of(self.shapes[chosen, : np.sum(reach > _UNMEASURED)], precision[:, None])
        scores = information.score[:, None] - means @ precision
        evidence, shifts, left = modes.update(scores[:, :, None], self.amplitudes**2)
        likelihood = 0.5 * np.sum((scores + information.score[:, None]) * means, axis=-1)
        logs = evidence + likelihood[..., None] + self.log_weights[chosen]
        logs[~np.take_along_axis(wanted, chosen, axis=1)] = -np.inf
        return Conditioned(self, chosen, modes, logs, means[:, :, None] + shifts, left)


class Conditioned(NamedTuple):
    """The `chosen` Gaussians ``(B, k)`` after the data: `logs` of weights, and `means`."""

    prior: Gaussians
    chosen: Array
    modes: Modes
    logs: Array
    means: Array
    left: Array

    def covariance(self, weights: Array, mean: Array) -> Array:
        """Their part of the posterior covariance about `mean`, for `weights` ``(B, k, A)``."""
        rows, size = mean.shape
        variances = self.prior.amplitudes**2
        used, place = np.unique(self.chosen, return_inverse=True)
        shares = np.zeros((rows, len(used)))
        np.put_along_axis(shares, place.reshape(self.chosen.shape), weights @ variances, axis=1)
        before = np.tensordot(shares, self.prior.covariances[used], 1)
        learned = apply(transposed(variances[:, None] - self.left), weights).reshape(rows, -1)
        between = self.means.reshape(rows, -1, size) - mean[:, None]
        return np.asarray(
            before
            - mixture.scatter(np.maximum(learned, 0), self.modes.shapes.reshape(rows, -1, size))
            + mixture.scatter(weights.reshape(rows, -1), between)
        )


class Posterior(NamedTuple):
    """`mean` and `covariance` of each row, and the probability that it is `outside` the family."""

    mean: Array
    covariance: Array
    outside: Array
    components: Array


def combined(members: Conditioned, outsiders: Conditioned) -> Posterior:
    """The moments of the whole mixture. `components` is their effective number."""
    parts, rows = (members, outsiders), len(members.logs)
    flat = mixture.probabilities(np.hstack([part.logs.reshape(rows, -1) for part in parts]))
    pieces = np.split(flat, [members.logs[0].size], axis=1)
    weights = [piece.reshape(part.logs.shape) for piece, part in zip(pieces, parts, strict=True)]
    pairs = list(zip(parts, weights, strict=True))
    mean = np.sum([np.einsum("bka,bkan->bn", w, part.means) for part, w in pairs], axis=0)
    covariance = np.sum([part.covariance(w, mean) for part, w in pairs], axis=0)
    squares = np.sum([np.sum(w.sum(axis=2) ** 2, axis=1) for w in weights], axis=0)
    return Posterior(mean, covariance, pieces[1].sum(axis=1), 1 / squares)
