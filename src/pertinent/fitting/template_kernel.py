"""The sums of `template_bins.derivatives` for a large batch, compiled to work row by row.

Numba's cache notices changes to this file only. Touch it after changing the formulas of a bin.
"""

import math

import numpy as np

from pertinent.core.arrays import Array
from pertinent.fitting import template_bins
from pertinent.ssr.compiled import inlined, vectorised

_factor, _slopes_of = inlined(template_bins.factor), inlined(template_bins.slopes_of)


@vectorised
def batched(
    counts: Array, mean: Array, variance: Array, slopes: Array, noise: Array, theta: Array
) -> tuple[Array, Array, Array]:
    """The deviance, −½ of its gradient and ½ of its Hessian, for each row."""
    (count, size), free = mean.shape, theta.shape[1]
    chi2, score, hessian = np.zeros(count), np.zeros((count, free)), np.zeros((count, free, free))
    work = np.empty((10, size))
    events, excess, logarithm, by_mean, by_variance = work[0], work[1], work[2], work[3], work[4]
    mean_mean, mean_variance, variance_variance = work[5], work[6], work[7]
    with_slopes, with_noise = work[8], work[9]
    for row in range(count):
        n, mu, v = counts[min(row, len(counts) - 1)], mean[row], variance[row]
        # The logarithms have a loop of their own, so that the others use vector instructions.
        for i in range(size):
            events[i], excess[i] = _factor(n[i], mu[i], v[i])
        for i in range(size):
            logarithm[i] = math.log1p(excess[i])
            chi2[row] -= 2 * (n[i] + events[i]) * logarithm[i]
            if n[i] > 0:
                chi2[row] += 2 * n[i] * math.log(n[i] / mu[i])
        for i in range(size):
            by_mean[i], by_variance[i], mean_mean[i], mean_variance[i], variance_variance[i] = (
                _slopes_of(n[i], mu[i], events[i], excess[i], logarithm[i])
            )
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
