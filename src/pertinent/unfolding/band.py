"""Intervals for the true contents, with the regularisation bias in them."""

from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.records import Record
from pertinent.core.statistics import sigmas
from pertinent.core.whitening import times, transposed
from pertinent.unfolding.method import first


@dataclass(frozen=True, eq=False)
class Band(Record):
    """What is known of estimate − truth: its mean `bias` and its `covariance`, perhaps batched."""

    bias: Array
    covariance: Array

    @property
    def variance(self) -> Array:
        """The diagonal of the covariance."""
        return np.asarray(np.maximum(self.covariance.diagonal(0, -2, -1), 0))

    def mapped(self, matrix: Array) -> "Band":
        """The band of ``matrix @ estimate``."""
        return Band(apply(matrix, self.bias), matrix @ times(self.covariance, transposed(matrix)))

    def widened(self, covariance: Array) -> "Band":
        """The band with a further, independent uncertainty."""
        return self.changed(covariance=self.covariance + covariance)

    def single(self) -> "Band":
        """The band of row 0."""
        return Band(first(self.bias, 1), first(self.covariance))

    def interval(self, values: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper limits, each on the outer side of the estimate and the debiased one.

        Moving the whole interval would trust the bias, which is itself estimated from the data.
        """
        reach = sigmas(level) * np.sqrt(self.variance)
        return values - np.maximum(self.bias, 0) - reach, values - np.minimum(self.bias, 0) + reach


def regularisation_error(smearing: Array, offset: Array, truth: Array, doubt: Array) -> Band:
    """The band of smeared truth − truth, for a truth with the covariance `doubt`."""
    excess = smearing - np.eye(smearing.shape[-1])
    return Band(apply(excess, truth) + offset, times(excess, doubt) @ transposed(excess))
