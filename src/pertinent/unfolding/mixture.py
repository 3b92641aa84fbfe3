"""The posterior under a mixture of Gaussian priors, which SmoothPrior and LearnedPrior share."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.covariance import Covariance
from pertinent.core.whitening import times, transposed
from pertinent.unfolding.band import Band
from pertinent.unfolding.linear import information, weighted_solution
from pertinent.unfolding.method import Notes, Solution
from pertinent.unfolding.problem import Observed


class Information(NamedTuple):
    """The data's log-likelihood of a truth t, ``score·t − ½ tᵀ precision t``, up to a constant.

    `score` is ``(B, n)``. `precision` is ``(B, n, n)``, or ``(n, n)`` if all rows share it.
    """

    precision: Array
    score: Array

    @classmethod
    def of(cls, observed: Observed, noise: Covariance) -> "Information":
        """From data with the covariance `noise`."""
        return cls(information(observed, noise), noise.solve(observed.values) @ observed.matrix)

    def scaled(self, unit: Array) -> "Information":
        """About the ratio of the truth to `unit`."""
        return Information(
            self.precision * unit[..., :, None] * unit[..., None, :], self.score * unit
        )


class Modes(NamedTuple):
    """A Gaussian prior in the coordinates where it and the data are both diagonal.

    A deviation from the prior's mean is ``Σ c[k] shapes[k]``. The prior gives each c a variance
    of one, and the data measure it with the precision `strengths[k]`.
    """

    shapes: Array
    strengths: Array

    @classmethod
    def of(cls, factor: Array, precision: Array) -> "Modes":
        """For the prior covariance ``factorᵀ factor``, with `factor` of shape ``(r, n)``."""
        strengths, rotation = np.linalg.eigh(factor @ times(precision, transposed(factor)))
        return cls(times(transposed(rotation), factor), np.maximum(strengths, 0))

    def update(self, scores: Array, variances: Array) -> tuple[Array, Array, Array]:
        """Condition K priors, which are this one times `variances`, ``(K,)`` or ``(B, K)``.

        `scores`, ``(B, K or 1, n)``, are ``score − precision @ mean`` for their means. Returns
        the log evidence relative to each mean's likelihood ``(B, K)``, the posterior shifts
        ``(B, K, n)``, and the posterior variances of the modes ``(..., K, r)``.
        """
        pulls = times(scores, transposed(self.shapes))
        gain = variances[..., None] * self.strengths[..., None, :]
        left = variances[..., None] / (1 + gain)
        evidence = 0.5 * np.sum(left * pulls**2 - np.log1p(gain), axis=-1)
        return evidence, times(left * pulls, self.shapes), left

    def covariance(self, variances: Array) -> Array:
        """The covariance of the truth, when the modes have `variances`, ``(B, r)``."""
        return scatter(variances, self.shapes)


def probabilities(log_weights: Array) -> Array:
    """Weights that sum to one along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def scatter(weights: Array, rows: Array) -> Array:
    """``Σ weights[k] rows[k] rows[k]ᵀ``; with the components' deviations, their covariance."""
    weighted = rows * np.sqrt(weights)[..., None]
    return np.asarray(transposed(weighted) @ weighted)


def posterior_solution(
    observed: Observed,
    noise: Covariance,
    mean: Array,
    covariance: Callable[[], Array],
    notes: Callable[[], Notes] = Notes,
    status: Array | None = None,
    between: Callable[[], Array] | None = None,
    proportional: bool = False,
) -> Solution:
    """The solution for a posterior `mean` and `covariance`, found with the data's `noise`.

    Whatever the prior, the mean's Jacobian is ``covariance Rᵀ noise⁻¹``. If the covariance
    `between` a mixture's components is given apart, it enters only the band, and the Jacobian is
    that at fixed weights. It then does not lean toward the noise in the data, so the χ² of a
    rebinned result stays calibrated. The band gains the sources that `noise` leaves out.
    """
    spread = cache(covariance)

    def band() -> Band:
        jacobian = solution.jacobian
        total = observed.carried(jacobian, observed.pilot).dense()
        own = spread() if between is None else spread() + between()
        return Band(np.zeros_like(mean), own + total - noise.mapped(jacobian).dense())

    solution: Solution = weighted_solution(
        observed,
        noise,
        mean,
        spread,
        proportional=proportional,
        band=band,
        notes=notes,
        status=status,
    )
    return solution
