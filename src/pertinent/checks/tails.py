"""Tails that are not normal: those of small counts, and those of a model's throws."""

from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, divide


def count_pulls(counts: Array, expected: Array) -> Array:
    """Normal deviates that are as improbable as Poisson `counts` (by their mid-p values)."""
    from scipy.special import gammainc, gammaincc, ndtri

    counts = np.maximum(counts, 1e-300)
    above = (gammainc(counts + 1, expected) + gammainc(counts, expected)) / 2
    below = (gammaincc(counts + 1, expected) + gammaincc(counts, expected)) / 2
    return np.asarray(np.sign(below - above) * -ndtri(np.maximum(np.minimum(above, below), 1e-300)))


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
    """Each of `throws`, ``(N, modes)``, is the truth in turn, and data scatter about it with the
    covariance `noise`. Both are in modes of the total covariance, whose variances are one."""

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
