"""Whether a user's matrix is a covariance, up to the rounding of a printed table."""

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, correlation, frozen, numbers, require
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError

# What rounding to two digits can do to one correlation.
_ROUNDING = 0.0101


def checked_covariance(given: ArrayLike, what: str) -> tuple[Covariance, float]:
    """The symmetric covariance, and the largest asymmetry that its correlations had."""
    matrix = numbers(given, what)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"Give {what} as a square matrix, not with shape {matrix.shape}.")
    variance = matrix.diagonal()
    require(variance >= 0, variance, f"the diagonal of {what}", "A variance cannot be negative.")
    if not variance.all():
        allowed = np.outer(variance > 0, variance > 0) | (matrix == 0)
        require(allowed, matrix, what, "A bin without variance can have no covariance.")
    asymmetry = 0.0
    if not np.array_equal(matrix, matrix.T):
        scaled = correlation(matrix)
        gaps = np.abs(scaled - scaled.T)
        asymmetry = float(gaps.max())
        if asymmetry > _ROUNDING:
            i, j = np.unravel_index(gaps.argmax(), gaps.shape)
            raise InputError(
                f"{what.capitalize()} is not symmetric: element ({i}, {j}) is {matrix[i, j]:g}, "
                f"but ({j}, {i}) is {matrix[j, i]:g}. If it is one triangle, mirror it."
            )
        matrix = frozen((matrix + matrix.T) / 2)
    result = Covariance(matrix=matrix)
    lowest = getattr(result.whitener, "lowest", 0.0)
    if lowest < -_ROUNDING:
        strength = np.abs(correlation(matrix))
        i, j = np.unravel_index(strength.argmax(), strength.shape)
        impossible = strength[i, j] > 1 + 5 * _ROUNDING
        if impossible or lowest < -_ROUNDING * np.sqrt(len(matrix)):
            pair = f"bins {i} and {j} have a correlation of size {strength[i, j]:.3g}, and "
            raise InputError(
                f"This is not a covariance: in {what}, {pair if impossible else ''}the "
                f"correlations have an eigenvalue of {lowest:.3g}, more negative than rounding "
                "explains. Check that the diagonal holds variances, and the order of the bins."
            )
    return result, asymmetry


def checked_correlation(given: ArrayLike, what: str = "the correlation matrix") -> Array:
    """A correlation matrix, symmetric and with a unit diagonal."""
    matrix = checked_covariance(given, what)[0].dense()
    diagonal = matrix.diagonal()
    remedy = "Correlations have ones there: divide percentages by 100."
    require(np.abs(diagonal - 1) < 1e-3, diagonal, f"the diagonal of {what}", remedy)
    return frozen(matrix)
