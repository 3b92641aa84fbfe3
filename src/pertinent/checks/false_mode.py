"""The eigenspectrum of a covariance that was evaluated at the data, and the false mode it opens.

Equation numbers are those of the paper on Peelle's puzzle that the manual credits.
"""

from dataclasses import dataclass

import numpy as np

from pertinent.checks.at_data import recover
from pertinent.checks.factors import factorise
from pertinent.core.arrays import Array, divide
from pertinent.core.covariance import Covariance
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.sources import Prediction, Shared

_MOST_DENSE = 1500
_LEADING = 16
_ESCAPED = 1.5  # times the top of the bulk


@dataclass(frozen=True, eq=False)
class Eigenspectrum(Record):
    """Eigenvalues in falling order (only the leading ones, for many bins), in the data's units.

    `bulk` is the range of the independent variances. `vectors` are those of the eigenvalues that
    left it, as rows; `with_data` and `with_model` are their cosines with the data and the model.
    """

    eigenvalues: Array
    bulk: tuple[float, float]
    vectors: Array
    with_data: Array
    with_model: Array

    @property
    def escaped(self) -> int:
        """How many eigenvalues left the bulk."""
        return len(self.vectors)


def independent_variance(covariance: Covariance) -> Array:
    """The diagonal part; for a dense matrix, what the other bins cannot predict of each."""
    base = covariance.base
    if not base.full:
        return base.diagonal()
    factors = factorise(Covariance(matrix=base.dense()))
    if factors is not None:
        return factors.variance
    white = base.whiten(np.eye(base.size))
    return divide(1.0, np.vecdot(white, white))


def eigenspectrum(covariance: Covariance, data: Array, model: Array) -> Eigenspectrum:
    """The spectrum of `covariance`, and how its outliers align."""
    scale = covariance.diagonal().max()
    if covariance.size <= _MOST_DENSE:
        values, vectors = np.linalg.eigh(covariance.dense() / scale)
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        operator = LinearOperator(
            covariance.shape, lambda v: covariance.dot(v.ravel()) / scale, dtype=float
        )
        count = (
            _LEADING
            if covariance.full or covariance.shifts is None
            else min(len(covariance.shifts), _LEADING)
        )
        values, vectors = eigsh(operator, count, v0=np.ones(covariance.size), tol=1e-4)
    values, variance = values[::-1] * scale, independent_variance(covariance)
    outliers = vectors.T[::-1][values > max(_ESCAPED * variance.max(), 1e-9 * values[0])][:_LEADING]
    outliers = outliers * np.where(outliers @ data < 0, -1, 1)[:, None]
    cosines = (outliers @ divide(along, np.linalg.norm(along)) for along in (data, model))
    return Eigenspectrum(values, (float(variance.min()), float(variance.max())), outliers, *cosines)


def normalisation(data: Measurement, at: Prediction) -> float:
    """Δn: the correlated error as a fraction of whatever change in the values it follows."""
    squares = 0.0
    for name, source in data.uncertainty.items():
        if isinstance(source, Shared):
            slopes = source.slope_rows(at.values, data.values)
            mixed = slopes if source.mixing is None else source.mixing @ slopes
            squares += float(np.sum(mixed.mean(axis=1) ** 2))
        elif source.motion == "proportional" and data.covariance(at, name).full:
            own = data.covariance(at, name)
            alone = Covariance(independent_variance(own)).chi2(at.values)
            squares += max(float(divide(1.0, own.chi2(at.values)) - divide(1.0, alone)), 0.0)
    return float(np.sqrt(squares))


def evaluated_at_data(data: Measurement) -> list[Finding]:
    """A finding if absolute errors contain the data's own noise. It needs no model."""
    found = recover(data)
    if found is None:
        return []
    message = (
        f"The errors of {listed(f'{name!r} ({how})' for name, how in found.moved.items())} were "
        "evaluated at the data. Plain least squares with them is biased (Peelle's Pertinent "
        "Puzzle); fit moves them to the model. Publish them as relative errors, or with slopes."
    )
    return [Finding("covariance_at_data", "warning", message, {"sources": list(found.moved)})]
