"""What is uncertain about a response, as sources of the reco-level prediction."""

from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.covariance import Covariance
from pertinent.core.response import Response
from pertinent.core.sources import Motion, Prediction, Source
from pertinent.core.whitening import times, transposed


def _truth(response: Response, at: Prediction) -> Array:
    """The truth of a prediction; at the data, the simulation scaled to them."""
    if at.truth is not None:
        return at.truth
    level = at.values.sum(axis=-1, keepdims=True) / np.sum(response.folding @ response.spectrum)
    return np.asarray(level * response.spectrum)


def fake_slope(response: Response) -> Array | None:
    """By what share of the signal one more matched event lowers the fakes of its reco bin."""
    if response.fakes is None or response.scale is not None:
        return None
    return divide(response.fakes, (response.matrix @ response.spectrum) ** 2)


@dataclass(frozen=True, eq=False)
class SimulationStatistics(Source):
    """The scatter of a folded spectrum when each matched and missed count varies on its own."""

    response: Response

    def _parts(self, at: Prediction) -> tuple[Array, Array]:
        """d and Y, such that the covariance is ``diag(d) + Y Fᵀ + F Yᵀ`` for the folding F."""
        response = self.response
        matched, missed = response.matched_variance, response.missed_variance
        assert matched is not None and missed is not None
        truth = _truth(response, at)
        weight = divide(truth, response.spectrum)[..., None, :]
        # What one more matched event adds to its own reco bin, before its column is normalised.
        gain = weight
        if response.correction is not None:
            gain = divide(weight, response.correction[:, None])
        if (slope := fake_slope(response)) is not None:
            gain = gain - (slope * (truth @ response.matrix.T))[..., None]
        spread = matched * gain
        half = response.folding * (weight * (matched.sum(axis=0) + missed) / 2)
        return np.sum(spread * gain, axis=-1), (half - spread) * weight

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        own, cross = self._parts(at)
        product = times(cross, self.response.folding.T)
        matrix = product + transposed(product)
        # Where every event of a bin shares one fate the terms cancel, and rounding picks the sign.
        variance = np.einsum("...ii->...i", matrix)
        variance[...] = np.maximum(variance + own, 0)
        return Covariance(matrix=matrix)

    def diagonal(self, at: Prediction) -> Array:
        """The variances alone."""
        own, cross = self._parts(at)
        return np.asarray(np.maximum(own + 2 * np.sum(cross * self.response.folding, axis=-1), 0))

    def carried(self, at: Prediction, jacobian: Array) -> Covariance:
        """The covariance of ``jacobian @ values``, without a reco × reco matrix on the way."""
        own, cross = self._parts(at)
        product = (jacobian @ cross) @ transposed(times(jacobian, self.response.folding))
        direct = (jacobian * own[..., None, :]) @ transposed(jacobian)
        return Covariance(matrix=direct + product + transposed(product))

    def carried_diagonal(self, at: Prediction, jacobian: Array) -> Array:
        """The diagonal of `carried`."""
        own, cross = self._parts(at)
        product = np.sum((jacobian @ cross) * times(jacobian, self.response.folding), axis=-1)
        return np.asarray(apply(jacobian * jacobian, own) + 2 * product)


@dataclass(frozen=True, eq=False)
class FakeStatistics(Source):
    """The statistics of the simulated fakes."""

    response: Response

    @property
    def motion(self) -> Motion:
        return "other" if self.response.scale is None else "fixed"

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        response = self.response
        assert response.fakes_variance is not None
        weight: Array | float | None = response.scale
        if weight is None:
            signal = _truth(response, at) @ response.matrix.T
            weight = divide(signal, response.matrix @ response.spectrum)
        return Covariance(response.fakes_variance * weight**2)


@dataclass(frozen=True, eq=False)
class Alternatives(Source):
    """Other responses: each shift is ``matrices[k] @ truth + offsets[k]``.

    The signs are those of the change in a result that is unfolded with the alternative.
    """

    response: Response
    matrices: Array
    offsets: Array

    @classmethod
    def of(cls, nominal: Response, others: list[Response]) -> "Alternatives":
        """From one variation, an (up, down) pair, or three or more random universes."""
        matrices = np.array([nominal.folding - other.folding for other in others])
        offsets = np.array([nominal.subtracted - other.subtracted for other in others])
        if len(others) == 2:
            return cls(nominal, (matrices[:1] - matrices[1:]) / 2, (offsets[:1] - offsets[1:]) / 2)
        root = np.sqrt(len(others))
        return cls(nominal, matrices / root, offsets / root)

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        truth = _truth(self.response, at)
        return Covariance(shifts=np.tensordot(truth, self.matrices, (-1, -1)) + self.offsets)
