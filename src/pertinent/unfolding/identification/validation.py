"""Leave-one-out: how a response does on spectra that it was not identified from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary
from pertinent.core.lazy import lazy
from pertinent.core.records import Record
from pertinent.core.sources import Prediction, Source
from pertinent.core.spans import span
from pertinent.unfolding.identification.training import Training

_RIDGE = 1e-10  # for truth bins that a fold's matrix cannot tell apart; χ² does not feel it


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Displayed, Record):
    """Each training spectrum, unfolded by least squares with a response that never saw it.

    `deviations` are unfolded − true, and `errors` the statistical ones, both ``(q, n)``. `chi2`
    compares the two spectra, with `ndf` degrees of freedom. The pairs were left out in `folds`.
    """

    deviations: Array
    errors: Array
    chi2: Array
    ndf: int
    folds: int

    @lazy
    def p_values(self) -> Array:
        """For each training pair, the probability of a larger χ² from statistics alone."""
        from scipy.special import chdtrc

        return frozen(chdtrc(self.ndf, self.chi2))

    def failing(self, level: float = 0.05) -> Array:
        """The pairs whose p-value is below `level`."""
        return np.flatnonzero(self.p_values < level)

    def summary(self) -> Summary:
        lines = [
            f"mean χ² = {self.chi2.mean():.1f} for ndf = {self.ndf}",
            f"{len(self.failing())} have p < 0.05",
        ]
        rows = [
            (str(j), *(f"{x:.3g}" for x in (own.mean(), _rms(own), _rms(self.errors[:, j]))))
            for j, own in enumerate(self.deviations.T[:41])
        ]
        header = ("truth bin", "mean deviation", "RMS deviation", "statistical error")
        title = f"Validation of {len(self.chi2)} training spectra in {self.folds} folds"
        return Summary(title, lines, header, rows)


@dataclass(frozen=True, eq=False)
class ResponseMiss(Source):
    """How far an identified response misses the folded spectrum, beyond the data's statistics.

    `shifts` ``(k, m)`` and `variance` ``(m,)`` hold for the mean training spectrum, whose
    sums at the two levels are given. Both errors grow in proportion to the spectrum.
    """

    shifts: Array
    variance: Array
    true_total: float
    reco_total: float

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        totals = (self.reco_total, at.values) if at.truth is None else (self.true_total, at.truth)
        level = totals[1].sum(axis=-1, keepdims=True) / totals[0]
        shifts = self.shifts * level[..., None] if len(self.shifts) else None
        return Covariance(self.variance * level**2, shifts=shifts)


def leave_out(
    training: Training,
    inputs: Array,
    noise: Array,
    folds: list[Array],
    matrices: Iterable[Array],
    rank: int,
) -> tuple[Validation, Array]:
    """Unfold the pairs of each fold with its matrix. Also gives reco − folded truth of each."""
    size = training.truths.shape[1]
    weights = divide(1.0, noise)
    residuals, chi2 = np.empty(noise.shape), np.empty(len(training))
    deviations, errors = np.empty((2, *training.truths.shape))
    for fold, matrix in zip(folds, matrices, strict=True):
        residuals[fold] = training.recos[fold] - inputs[fold] @ matrix.T
        slopes = matrix[:, :size]
        for pair in fold:
            weighted = slopes.T * weights[pair]
            information, score = weighted @ slopes, weighted @ residuals[pair]
            own = np.diagonal(information)
            ridge = _RIDGE * np.where(own > 0, own, own.max() or 1.0)
            covariance = np.linalg.inv(information + np.diag(ridge))
            deviations[pair] = covariance @ score
            errors[pair], chi2[pair] = np.sqrt(covariance.diagonal()), deviations[pair] @ score
    return Validation(frozen(deviations), frozen(errors), frozen(chi2), rank, len(folds)), residuals


def measured_miss(
    training: Training, matrix: Array, noise: Array, residuals: Array
) -> ResponseMiss:
    """What the left-out `residuals` show beyond their own `noise`.

    Along the columns of the matrix a miss becomes a wrong spectrum, so there the whole covariance
    is measured. Across them it only spoils the refolding, and one factor for all bins will do.
    If the size of the noise is unknown, none is taken off.
    """
    sigma = np.sqrt(noise.mean(axis=0))
    white, columns = divide(residuals, sigma), divide(matrix, sigma[:, None])
    basis = span(columns.T).T
    along = white @ basis
    count, exposure = len(training), np.sum(training.levels**2)
    across = np.count_nonzero(sigma) - basis.shape[1]
    scatter = divide(np.sum(white**2) - np.sum(along**2), count * across)
    own = float(training.noise_known)
    # The coefficients' own noise is always there, though too small to measure like this.
    misfit = max(float(scatter) - own, own * int(np.count_nonzero(matrix)) / len(matrix) / count)
    excess = along.T @ along - count * (own + misfit) * np.eye(basis.shape[1])
    if training.generated:
        # Truth and reco then fluctuate together, which the residuals do not show.
        projected = basis.T @ columns
        excess += (projected * training.truths.sum(axis=0)) @ projected.T
    values, vectors = np.linalg.eigh(excess / exposure)
    shifts = (basis @ vectors * np.sqrt(np.maximum(values, 0))).T[values > 0] * sigma
    return ResponseMiss(
        frozen(shifts),
        frozen(misfit * count / exposure * sigma**2),
        float(training.truths.sum() / count),
        float(np.abs(training.recos).sum() / count),
    )


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
