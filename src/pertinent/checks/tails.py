"""P-values that allow for a model whose throws are few, or have heavy tails.

The null distribution is a mixture: each throw in turn is the truth, and the data scatter normally
about it. Everything here is in modes of the total covariance, whose variances are one.
"""

from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, divide


def left_out(deviations: Array, own: Array) -> Array:
    """The `deviations` of throws as large as they would look had each not been in the covariance.

    ``outer(own[i], own[i])`` is what throw i put into it.
    """
    weight = np.einsum("ik,ik->i", own, own)
    stretch = divide(1 / np.sqrt(np.maximum(1 - weight, 1e-12)) - 1, weight)
    return np.asarray(
        deviations + (stretch * np.einsum("ik,ik->i", deviations, own))[:, None] * own
    )


@dataclass(frozen=True)
class Mixture:
    """Truths `throws`, ``(N, modes)``, about which data scatter with the covariance `noise`."""

    throws: Array
    noise: Array

    def chi2_p_value(self, chi2: float) -> float:
        """The probability of a larger χ², from three cumulants for each throw (Pearson)."""
        from scipy.special import chdtrc

        throws, noise = self.throws, self.noise
        pushed, square = throws @ noise, noise @ noise
        mean = np.trace(noise) + np.einsum("ik,ik->i", throws, throws)
        variance = 2 * np.trace(square) + 4 * np.einsum("ik,ik->i", throws, pushed)
        third = 8 * np.vdot(square, noise) + 24 * np.einsum("ik,ik->i", pushed, pushed)
        if not np.all(third > 0):
            return float(np.mean(mean > chi2))
        ndf = 8 * variance**3 / third**2
        matched = ndf + (chi2 - mean) * np.sqrt(2 * ndf / variance)
        return float(chdtrc(ndf, np.maximum(matched, 0)).mean())

    def mode_p_value(self, pull: float) -> float:
        """The probability that any mode is further out than `pull`."""
        from scipy.special import ndtr

        spread = np.sqrt(np.maximum(self.noise.diagonal(), 1e-30))
        beyond = ndtr((self.throws - pull) / spread) + ndtr((-self.throws - pull) / spread)
        with np.errstate(divide="ignore"):
            return float(-np.expm1(np.log1p(-np.minimum(beyond, 1)).sum(axis=1)).mean())
