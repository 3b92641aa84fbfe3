"""What the shape of a covariance reveals: empty bins, rank, constraints and regularisation."""

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Matrix

MOST_AUDITED = 5_000

_SMALL = 1e-3  # an eigenvalue of the correlations that two or three printed digits cannot resolve
_MOST_GUARDED = 300


def findings(measurement: Measurement, thorough: bool) -> list[Finding]:
    """The findings. Unless `thorough`, only those of a given matrix that come cheaply."""
    given = any(isinstance(source, Matrix) for source in measurement.uncertainty.values())
    if not (given or thorough):
        return []
    found = _empty_bins(measurement)
    covariance = measurement.covariance()
    filled = np.flatnonzero(measurement.errors > 0)
    if len(measurement) > MOST_AUDITED or filled.size < 2:
        return found
    # Many points under a few shifts need no dense matrix to show that they have full rank.
    shifted = covariance.low_rank and (
        filled.size <= _MOST_GUARDED or covariance.rank < filled.size
    )
    if covariance.full or shifted:
        constraint = []
        if thorough or (len(measurement) <= _MOST_GUARDED and _has_small_eigenvalue(measurement)):
            values, vectors = np.linalg.eigh(covariance.correlation()[np.ix_(filled, filled)])
            constraint = _constraint(measurement, filled, values, vectors[:, 0])
            found += constraint or _rank(measurement, values)
            found += _missing_smearing(measurement, values) if given else []
        if given and not constraint:
            in_part = _constrained_source(measurement)
            found += in_part or _unconstrained(measurement)
    if (
        given
        and measurement.smearing is not None
        and (thorough or len(measurement) <= _MOST_GUARDED)
    ):
        found += _orientation(measurement, filled)
    return found


def _has_small_eigenvalue(measurement: Measurement) -> bool:
    """The sum of 1/λ over the correlations' eigenvalues shows it, without finding them."""
    covariance, errors = measurement.covariance(), measurement.errors
    if covariance.rank < np.count_nonzero(errors):
        return True
    return bool(np.sum(covariance.whiten(np.diag(errors)) ** 2) > 1 / _SMALL)


def _empty_bins(measurement: Measurement) -> list[Finding]:
    if not any(
        source.motion == "fixed" or isinstance(source, Matrix)
        for source in measurement.uncertainty.values()
    ):
        return []  # counts of zero get their variance from the prediction
    empty = np.flatnonzero(measurement.errors == 0)
    if not empty.size or measurement.covariance(np.ones(len(measurement))).diagonal()[empty].all():
        return []
    holding = empty[measurement.values[empty] != 0]
    lost = f", although bin {holding[0]} holds a value" if holding.size else ""
    message = (
        f"{empty.size} of {len(measurement)} bins have no variance "
        f"({listed(empty.tolist())}){lost}. "
        "They take no part in χ² and ndf. Give them errors if they were measured."
    )
    figures = {"count": int(empty.size), "bins": empty}
    return [Finding("empty_bins", "warning" if holding.size else "info", message, figures)]


def _weightings(measurement: Measurement) -> dict[str, Array]:
    """The ways in which a normalisation may have summed the values."""
    ways = {"sum": np.ones(len(measurement))}
    bins = measurement.bins
    if (
        bins is not None
        and np.isfinite(bins.volumes).all()
        and np.abs(bins.volumes - 1).max() > 1e-5
    ):
        ways = {"integral": bins.volumes} | ways
    return ways


def _constraint(
    measurement: Measurement, filled: Array, values: Array, lowest: Array
) -> list[Finding]:
    """One direction without variance, in which all bins move the same way."""
    alone = len(values) == 2 or values[1] > 10 * abs(values[0])
    if abs(values[0]) > _SMALL * 10 or not alone:
        return []
    errors = measurement.errors[filled]
    for way, weights in _weightings(measurement).items():
        direction = weights[filled] * errors
        if abs(direction @ lowest) > 0.97 * np.linalg.norm(direction) and abs(values[0]) < _SMALL:
            fixed = f"the {way} of the values, {weights @ measurement.values:.4g},"
            break
    else:
        if (
            abs(values[0]) > _SMALL / 10
            or len(values) < 4
            or abs(np.sign(lowest).sum()) < len(lowest)
        ):
            return []
        fixed = "a weighted sum of the values"
    handled = measurement.covariance().rank < len(filled)
    remedy = (
        "That direction is left out of χ² and ndf, so normalise a model in the same way."
        if handled
        else "Rounding has left it a tiny one, which would dominate χ². Normalise a model in the "
        "same way, and leave out one bin with select."
    )
    message = f"The measurement is normalised: {fixed} has no variance. {remedy}"
    figures = {"eigenvalue": float(values[0]), "dropped": handled}
    return [Finding("normalisation_constraint", "warning", message, figures)]


def _constrained_source(measurement: Measurement) -> list[Finding]:
    """A given matrix that obeys a normalisation, where rounding or other sources hide it."""
    names = [n for n, source in measurement.uncertainty.items() if isinstance(source, Matrix)]
    for name in names if len(measurement) > 2 else ():
        covariance = measurement.covariance(sources=name)
        for way, weights in _weightings(measurement).items():
            variance = weights @ covariance.dot(weights)
            if abs(variance) < _SMALL * (weights**2 @ covariance.diagonal()):
                message = (
                    f"The measurement is normalised: the source {name!r} leaves the {way} of the "
                    f"values, {weights @ measurement.values:.4g}, without variance. The total "
                    "covariance gives it some, through rounding or other sources. Normalise a "
                    "model in the same way, and leave out one bin with select."
                )
                return [Finding("normalisation_constraint", "warning", message, {"dropped": False})]
    return []


def _unconstrained(measurement: Measurement) -> list[Finding]:
    """Values that sum to one, far more exactly than their covariance would let them."""
    covariance = measurement.covariance()
    for way, weights in _weightings(measurement).items():
        total = float(weights @ measurement.values)
        error = covariance.error_of_sum(weights)
        if (
            len(measurement) > 3
            and abs(total - 1) < min(1e-3, error / 30)
            and np.ptp(measurement.values) > 0
        ):
            message = (
                f"The {way} of the values is {total:.5g}, so they look normalised, yet the "
                f"covariance gives it an error of {error:.2g} where it should have none. Normalise "
                "a model in the same way, and count one degree of freedom fewer."
            )
            return [Finding("normalised_but_not_singular", "warning", message, {"error": error})]
    return []


def _rank(measurement: Measurement, values: Array) -> list[Finding]:
    rank, count = measurement.covariance().rank, len(values)
    figures = {"rank": rank, "bins": count, "lowest": float(values[0])}
    if rank < count:
        message = (
            f"The covariance has rank {rank} for {count} bins, as far as its digits tell. The "
            "other directions are left out of χ² and ndf. Check that no source is missing."
        )
        return [Finding("singular_covariance", "warning", message, figures)]
    if values[0] < 1e-8 * values[-1]:
        message = (
            f"The correlations have a condition number of {values[-1] / values[0]:.1g}, so χ² "
            "depends on their last digits and on an exact smearing. Keep all digits of both."
        )
        return [Finding("ill_conditioned", "info", message, figures)]
    return []


def _missing_smearing(measurement: Measurement, values: Array) -> list[Finding]:
    """Regularisation damps mode after mode, so the eigenvalues fall smoothly through many decades.

    A large shared error over small independent ones leaves a plateau instead, and low rank a cliff.
    """
    tail = values[(values < _SMALL * 10) & (values > max(1e-13, -values[0]))]
    decades = np.unique(np.floor(np.log10(tail)))
    if measurement.smearing is not None or len(decades) < 3 or tail.size < max(4, len(values) / 8):
        return []
    if np.log10(tail[-1] / tail[0]) < 2.5:
        return []
    message = (
        f"{tail.size} eigenvalues of the correlations fall steadily to {tail[0]:.1g}, as a "
        "regularised unfolding makes them, but there is no smearing matrix. If the release has one "
        "(A_C), give it as smearing: without it, χ² can be too large by orders of magnitude."
    )
    return [Finding("smearing_missing", "warning", message, {"small_eigenvalues": int(tail.size)})]


def _orientation(measurement: Measurement, filled: Array) -> list[Finding]:
    """Whether the smearing makes more sense transposed."""
    assert measurement.smearing is not None
    matrix = measurement.smearing.matrix
    size = len(measurement)
    if matrix.shape[1] < size or matrix.shape[1] > size + 2 or measurement.smearing.offset.any():
        return []
    square = matrix[:, :size]
    scale = divide(1.0, measurement.errors)
    covariance = measurement.covariance().dense()

    def asymmetry(smearing: Array) -> float:
        product = smearing @ covariance * np.outer(scale, scale)
        return float(divide(np.linalg.norm(product - product.T), np.linalg.norm(product)))

    def pull(smearing: Array) -> float:
        change = (smearing @ measurement.values - measurement.values) * scale
        return float(np.sqrt(np.mean(change[filled] ** 2)))

    # For a regularised least-squares unfolding A_C·V is symmetric, and A_C barely moves its result.
    given, turned = asymmetry(square), asymmetry(square.T)
    if turned < min(0.2, given / 5) and given > 0.05 and pull(square.T) < pull(square):
        reason = "its transpose, and not it, has the symmetry that A_C shares with its covariance"
    elif pull(square) > max(3.0, 5 * pull(square.T)) and pull(square.T) < 1.5:
        reason = f"it moves the values by {pull(square):.3g} errors, and its transpose does not"
    elif (
        given > 0.2
        and square.min() >= 0
        and _sums_to_one(square, 1)
        and not _sums_to_one(square, 0)
        and pull(square) > 1
        and square.sum(axis=0).max() > 1.05
    ):
        message = (
            "The rows of the smearing matrix sum to one and its columns do not. If it gives the "
            "probabilities of a true bin's events, it is transposed: give smearing = "
            "{matrix = ..., transpose = true}. If it averages true bins, it is right."
        )
        return [Finding("smearing_transposed", "warning", message)]
    else:
        return []
    message = (
        f"The smearing matrix looks transposed: {reason}. It must be measured × true: give "
        "smearing = {matrix = ..., transpose = true}, or drop that key if it is set."
    )
    return [Finding("smearing_transposed", "error", message, {"pull": pull(square)})]


def _sums_to_one(matrix: Array, axis: int) -> bool:
    return bool(np.median(np.abs(matrix.sum(axis=axis) - 1)) < 0.01)
