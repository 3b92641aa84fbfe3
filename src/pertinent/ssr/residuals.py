"""The residuals of a fit, in the form that the sign tests assume: ordered and independent."""

from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.measurement import Measurement


def independent_residuals(fit: Any, index: int | None, by: str | None) -> Array:
    """Numbers with the signs of data − model, once what the points share is taken out.

    A shared normalisation may rightly put every point on one side, and must not fail a test.
    """
    count = len(fit.datasets)
    if index not in range(count) and (count > 1 or index is not None):
        raise InputError(f"This fit has {count} data sets. Give an index from 0 to {count - 1}.")
    data: Measurement = fit.datasets[index or 0]
    prediction = fit.predictions[index or 0]
    covariance, residuals = data.covariance(prediction), data.values - prediction
    order = _order(data, by)
    if not covariance.full:
        return np.asarray(covariance.solve(residuals)[order])
    from scipy.linalg import solve_triangular

    # What each point adds to those before it; the ridge lets a singular matrix through.
    order = order[covariance.diagonal()[order] > 0]
    correlation = covariance.correlation()[np.ix_(order, order)]
    ridge = 1e-9 - 2 * min(np.linalg.eigvalsh(correlation)[0], 0)
    root = np.linalg.cholesky(correlation + ridge * np.eye(len(order)))
    scaled = residuals[order] / np.sqrt(covariance.diagonal()[order])
    return np.asarray(solve_triangular(root, scaled, lower=True))


def _order(data: Measurement, by: str | None) -> Array:
    columns = data.columns
    if by is not None and by not in columns:
        raise unknown("column", by, columns)
    if by is None and data.bins is not None:
        return np.lexsort(data.bins.low.T[::-1])
    if by is None and len(columns) > 1 and "x" not in columns:
        raise InputError(f"The data have the columns {listed(columns)}. Say which to sort `by`.")
    if not columns:
        return np.arange(len(data))
    return np.argsort(
        columns[by or ("x" if "x" in columns else next(iter(columns)))], kind="stable"
    )
