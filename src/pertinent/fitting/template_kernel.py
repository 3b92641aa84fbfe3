"""The deviance of counts with simulated templates, and its first two derivatives, compiled.

With its factor β profiled, a bin's log-likelihood depends on the prediction μ and the variance V
of the simulation alone. All is written with f = (n − μ)/(μ + V) and x = β − 1 = f V/μ, so that it
stays exact as V goes to zero.
"""

import math

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import vectorised

_SERIES = 0.01  # below this x, the series are good to 1e-11


@vectorised
def derivatives(
    counts: Array, expected: Array, variance: Array, slopes: Array, noise: Array, theta: Array
) -> tuple[Array, Array, Array]:
    """The deviance, −½ of its gradient and ½ of its Hessian, for each row.

    `slopes` are ∂μ/∂θ and `noise` is ½ ∂²V/∂θ², both ``(B or 1, p, t)``.
    """
    (count, size), free = expected.shape, theta.shape[1]
    chi2, score, hessian = np.zeros(count), np.zeros((count, free)), np.zeros((count, free, free))
    work = np.empty((12, size))
    force, excess, curve, curve_slope = work[0], work[1], work[2], work[3]
    by_mean, by_variance, mean_mean, mean_variance, variance_variance = (
        work[4], work[5], work[6], work[7], work[8],
    )  # fmt: skip
    inverse, with_slopes, with_noise = work[9], work[10], work[11]
    for row in range(count):
        n, mu, v = counts[min(row, len(counts) - 1)], expected[row], variance[row]
        for i in range(size):
            inverse[i] = 1 / (mu[i] + v[i])
            force[i] = (n[i] - mu[i]) * inverse[i]
            x = excess[i] = max(force[i] * v[i] / mu[i], 1e-15 - 1)
            # g = (log(1 + x) − x)/x², and its slope
            curve[i] = -1 / 2 + x * (1 / 3 + x * (-1 / 4 + x * (1 / 5 - x / 6)))
            curve_slope[i] = 1 / 3 + x * (-2 / 4 + x * (3 / 5 + x * (-4 / 6 + x * 5 / 7)))
        total = 0.0
        for i in range(size):
            x = excess[i]
            if abs(x) > _SERIES:
                curve[i] = (math.log(1 + x) - x) / (x * x)
                curve_slope[i] = -(1 / (1 + x) + 2 * curve[i]) / x
            if n[i] > 0:
                total += n[i] * math.log(n[i] / (mu[i] * (1 + x)))
        for i in range(size):
            f, x, g = force[i], excess[i], curve[i]
            share, lever = 1 + 2 * g * x, 2 * f * (1 / (1 + x) + g)
            falling = (1 + f) * inverse[i]
            by_mean[i], by_variance[i] = f * share, -g * f * f
            mean_mean[i] = falling * share - lever * (falling * v[i] + x) / mu[i]
            mean_variance[i] = f * inverse[i] * (share + lever)
            variance_variance[i] = f * f * inverse[i] * (curve_slope[i] * f - 2 * g)
            total += mu[i] * (1 + x) - n[i] + by_variance[i] * v[i]
        chi2[row] = 2 * total
        own_slopes, own_noise = slopes[min(row, len(slopes) - 1)], noise[min(row, len(noise) - 1)]
        for j in range(free):
            s, w, twice = own_slopes[j], own_noise[j], 2 * theta[row, j]
            pulled = pushed = 0.0
            for i in range(size):
                pulled += s[i] * by_mean[i]
                pushed += w[i] * by_variance[i]
                with_slopes[i] = s[i] * mean_mean[i] + twice * w[i] * mean_variance[i]
                with_noise[i] = s[i] * mean_variance[i] + twice * w[i] * variance_variance[i]
            score[row, j] = pulled + twice * pushed
            for k in range(j + 1):
                s, w, twice = own_slopes[k], own_noise[k], 2 * theta[row, k]
                entry = 0.0
                for i in range(size):
                    entry += s[i] * with_slopes[i] + twice * w[i] * with_noise[i]
                hessian[row, j, k] = hessian[row, k, j] = entry
            hessian[row, j, j] -= 2 * pushed
    return chi2, score, hessian
