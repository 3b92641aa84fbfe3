"""The deviance of counts with simulated templates, and its first two derivatives.

A bin with n events has the prediction μ, whose simulation has the variance V and so holds k = μ²/V
effective events. Its factor β = (n + k)/(μ + k) is profiled, which leaves half its deviance as
n log(n/μ) − (n + k) log β. The functions of one bin take numbers or arrays, so that
`template_kernel` can compile them.
"""

from typing import Any

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.whitening import transposed

_WORTH_COMPILING = 50_000  # bins in a batch; for fewer, loading Numba costs more than it saves


def factor(counts: Any, mean: Any, variance: Any) -> tuple[Any, Any]:
    """k, which is finite even in an exact bin, and β − 1."""
    events = mean * mean / np.maximum(variance, 1e-12 * mean)
    return events, np.maximum((counts - mean) / (mean + events), 1e-15 - 1)


def slopes_of(
    counts: Any, mean: Any, events: Any, excess: Any, logarithm: Any
) -> tuple[Any, Any, Any, Any, Any]:
    """For half the deviance: −∂μ, −∂V, ∂μμ, ∂μV and ∂VV. `logarithm` is that of β."""
    per_mean, beta, per_total = 1 / mean, 1 + excess, 1 / (mean + events)
    per_variance, ratio = events * per_mean * per_mean, counts * per_mean
    # First by log k, in which nothing diverges as V goes to zero.
    first = events * (excess - logarithm)
    mixed = -excess * events * per_total
    second = first + mixed * events * excess / beta
    bend = ratio + 4 * mixed + (4 * second - 2 * first) * per_mean
    return (
        ratio - beta - 2 * first * per_mean,
        first * per_variance,
        bend * per_mean - beta * per_total,
        -(mixed + 2 * second * per_mean) * per_variance,
        (second + first) * per_variance * per_variance,
    )


def derivatives(
    counts: Array, mean: Array, variance: Array, slopes: Array, noise: Array, theta: Array
) -> tuple[Array, Array, Array]:
    """The deviance, −½ of its gradient and ½ of its Hessian, for each row.

    `slopes` are ∂μ/∂θ and `noise` is ½ ∂²V/∂θ², both ``(B or 1, p, t)``.
    """
    if len(mean) > 1 and mean.size >= _WORTH_COMPILING:
        from pertinent.fitting.template_kernel import batched

        # One layout for all, so that one compiled version serves.
        given = (counts, mean, variance, slopes, noise, theta)
        return batched(*(np.require(array, float, ["C", "W"]) for array in given))
    events, excess = factor(counts, mean, variance)
    logarithm = np.log1p(excess)
    half = np.vecdot(counts, np.log(counts / mean + 1e-300)) - np.vecdot(counts + events, logarithm)
    by_mean, by_variance, *curves = slopes_of(counts, mean, events, excess, logarithm)
    mean_mean, mean_variance, variance_variance = (curve[:, None] for curve in curves)
    growth, pushed = 2 * theta[..., None] * noise, 2 * apply(noise, by_variance)
    hessian = (slopes * mean_mean + growth * mean_variance) @ transposed(slopes)
    hessian += (slopes * mean_variance + growth * variance_variance) @ transposed(growth)
    np.einsum("bii->bi", hessian)[...] -= pushed
    return 2 * half, apply(slopes, by_mean) + theta * pushed, hessian
