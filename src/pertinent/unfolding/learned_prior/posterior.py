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

    def conditioned(
        self, information: Information, gain: Array, wanted: Array | None = None
    ) -> "Conditioned":
        """Given B rows of data, each at most its `gain` times as precise as the measurement.

        Only the components that are `wanted`, ``(B, K)``, are considered; by default all.
        """
        if wanted is None:
            wanted = np.ones((len(gain), len(self.means)), dtype=bool)
        chosen = np.argsort(~wanted, axis=1, kind="stable")[:, : wanted.sum(axis=1).max()]
        measured = (
            self.strengths.max(axis=0) * gain[:, None] * self.amplitudes.max() ** 2 > _UNMEASURED
        )
        count = measured.sum(axis=1).max()
        shapes = self.shapes[chosen, :count] * measured[:, None, :count, None]
        precision, means = information.precision, self.means[chosen]
        modes = Modes.of(shapes, precision[:, None])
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
        return np.asarray(
            before
            - mixture.scatter(np.maximum(learned, 0), self.modes.shapes.reshape(rows, -1, size))
            + _between(weights, self.means, mean)
        )


class Peaked(NamedTuple):
    """One Gaussian with any one of J peaks added, at A heights, after the data.

    Each peak changes the posterior `plain` by rank one, along its row of `directions`.
    """

    plain: Array
    directions: Array
    logs: Array
    means: Array
    left: Array

    @classmethod
    def of(
        cls, base: Conditioned, information: Information, peaks: Array, heights: Array
    ) -> "Peaked":
        """From the posterior of the Gaussian alone, whose weight the peaks share."""
        mean, precision = base.means[:, 0, 0], information.precision
        plain = base.covariance(np.ones(base.logs.shape), mean)
        felt = peaks @ precision
        directions = peaks - felt @ plain
        gains = np.maximum(np.sum(felt * directions, axis=-1), 0)[..., None] * heights**2
        pulls = ((information.score - apply(precision, mean)) @ peaks.T)[..., None]
        left = heights**2 / (1 + gains)
        logs = base.logs + 0.5 * (left * pulls**2 - np.log1p(gains)) - np.log(left[0].size)
        means = mean[:, None, None] + (left * pulls)[..., None] * directions[:, :, None]
        return cls(plain, directions, logs, means, left)

    def covariance(self, weights: Array, mean: Array) -> Array:
        """Their part of the posterior covariance about `mean`, for `weights` ``(B, J, A)``."""
        return np.asarray(
            weights.sum(axis=(1, 2))[:, None, None] * self.plain
            + mixture.scatter(np.sum(weights * self.left, axis=-1), self.directions)
            + _between(weights, self.means, mean)
        )


class Posterior(NamedTuple):
    """`mean` and `covariance` of each row, and the probability that it is `outside` the family."""

    mean: Array
    covariance: Array
    outside: Array
    components: Array


def combined(members: Conditioned, *outsiders: Conditioned | Peaked) -> Posterior:
    """The moments of the whole mixture. `components` is their effective number."""
    parts, rows = (members, *outsiders), len(members.logs)
    flat = mixture.probabilities(np.hstack([part.logs.reshape(rows, -1) for part in parts]))
    pieces = np.split(flat, np.cumsum([part.logs[0].size for part in parts[:-1]]), axis=1)
    weights = [piece.reshape(part.logs.shape) for piece, part in zip(pieces, parts, strict=True)]
    pairs = list(zip(parts, weights, strict=True))
    mean = np.sum([np.einsum("bka,bkan->bn", w, part.means) for part, w in pairs], axis=0)
    covariance = np.sum([part.covariance(w, mean) for part, w in pairs], axis=0)
    squares = np.sum(np.hstack([w.sum(axis=2) for w in weights]) ** 2, axis=1)
    return Posterior(mean, covariance, 1 - pieces[0].sum(axis=1), 1 / squares)


def _between(weights: Array, means: Array, mean: Array) -> Array:
    rows, size = mean.shape
    return mixture.scatter(weights.reshape(rows, -1), means.reshape(rows, -1, size) - mean[:, None])
