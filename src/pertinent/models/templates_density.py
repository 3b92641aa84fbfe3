"""Smooth stand-ins for a joint histogram: the product of its marginals, and a Gaussian copula."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError

MOST_SHIFT_NUMBERS = 30_000_000
_NODES = 100_000
_FARTHEST_SCORE = 7.0
_STRONGEST = 0.995


def projection(histogram: Array, *kept: int) -> Array:
    """The sum over all other axes."""
    return np.asarray(histogram.sum(tuple(a for a in range(histogram.ndim) if a not in kept)))


def smoothed(contents: Array, variances: Array, correlated: bool) -> tuple[Array, Array]:
    """The probability of each bin, and its uncertainty as independent shifts; both are flat."""
    joint = contents / contents.sum()
    marginals = [projection(joint, axis) for axis in range(joint.ndim)]
    rho = np.eye(joint.ndim)
    pairs = list(combinations(range(joint.ndim), 2)) if correlated else []
    for a, b in pairs:
        rho[a, b] = rho[b, a] = _correlation(projection(joint, a, b))
    shape = copula(marginals, rho) if pairs else reduce(np.multiply.outer, marginals)
    if not variances.any():
        return shape.ravel(), np.zeros((0, shape.size))
    noise = variances / contents.sum() ** 2
    shifts = [_marginal_shifts(shape, marginals, noise)]
    for a, b in pairs:
        moved = rho.copy()
        moved[a, b] = moved[b, a] = rho[a, b] - np.copysign(1e-3, rho[a, b])
        error = (1 - rho[a, b] ** 2) * np.sqrt(noise.sum())
        shifts.append((copula(marginals, moved) - shape).reshape(1, -1) * error / 1e-3)
    return shape.ravel(), np.concatenate(shifts)


def copula(marginals: Sequence[Array], rho: Array) -> Array:
    """Bin probabilities with these marginals, for normal scores whose correlation is `rho`."""
    sizes = [len(marginal) for marginal in marginals]
    order = int(np.clip((_NODES / np.prod(sizes)) ** (1 / len(sizes)), 1, 16))
    nodes, weights = np.polynomial.legendre.leggauss(order)
    edges = [_score_edges(marginal) for marginal in marginals]
    scores = np.ix_(
        *((e[:-1, None] + np.diff(e)[:, None] * (nodes + 1) / 2).ravel() for e in edges)
    )
    values, vectors = np.linalg.eigh(rho)
    # Correlations that were found pair by pair need not fit together exactly.
    precision = vectors / np.maximum(values, 1 - _STRONGEST) @ vectors.T
    form = sum(precision[a, b] * scores[a] * scores[b] for a, b in np.ndindex(rho.shape))
    shape: Array = np.exp(-np.minimum(form, 600) / 2)
    for axis, edge in enumerate(edges):
        split = np.moveaxis(shape, axis, -1)
        summed = split.reshape(*split.shape[:-1], -1, order) @ weights * np.diff(edge)
        shape = np.moveaxis(summed, -1, axis)
    for _ in range(8):  # takes out what the quadrature did to the marginals
        for axis, marginal in enumerate(marginals):
            shape = shape * _along(divide(marginal, projection(shape, axis)), axis, shape.ndim)
    return shape


def _along(vector: Array, axis: int, ndim: int) -> Array:
    return vector.reshape([-1 if other == axis else 1 for other in range(ndim)])


def _score_edges(marginal: Array) -> Array:
    from scipy.special import ndtri

    below = np.clip(np.append(0, np.cumsum(marginal)), 0, 1)
    return np.asarray(np.clip(ndtri(below), -_FARTHEST_SCORE, _FARTHEST_SCORE))


def _correlation(joint: Array) -> float:
    """The correlation that gives the copula the covariance of binned scores that `joint` has."""
    marginals = [joint.sum(axis=1), joint.sum(axis=0)]
    first, second = (divide(-np.diff(np.exp(-(_score_edges(m) ** 2) / 2)), m) for m in marginals)
    reach = np.sqrt((marginals[0] @ first**2) * (marginals[1] @ second**2))
    if min(map(np.count_nonzero, marginals)) < 2:
        return 0.0
    seen = first @ joint @ second
    last, last_miss, rho = 0.0, -seen, float(np.clip(seen / reach, -_STRONGEST, _STRONGEST))
    for _ in range(20):
        if abs(rho - last) < 1e-6:
            break
        miss = first @ copula(marginals, np.array([[1, rho], [rho, 1]])) @ second - seen
        step = divide(miss * (rho - last), miss - last_miss)
        last, last_miss, rho = rho, miss, float(np.clip(rho - step, -_STRONGEST, _STRONGEST))
    return rho


def _marginal_shifts(shape: Array, marginals: Sequence[Array], noise: Array) -> Array:
    """What the scatter of the marginals, which come from the same events, does to `shape`."""
    from pertinent.core.covariance import square_root

    if sum(shape.shape) * shape.size > MOST_SHIFT_NUMBERS:
        raise InputError(
            f"A grid of {shape.size:,} bins is too large to follow the statistics of its "
            "marginals. Use fewer bins, or statistics=False."
        )

    def overlap(a: int, b: int) -> Array:
        if a == b:
            return np.diag(projection(noise, a))
        return projection(noise, a, b) if a < b else projection(noise, a, b).T

    axes = range(shape.ndim)
    covariance = np.block([[overlap(a, b) for b in axes] for a in axes])
    roots = np.split(square_root(covariance), np.cumsum(shape.shape)[:-1], axis=1)
    shifts = np.zeros((len(covariance), *shape.shape))
    for axis, (root, marginal) in enumerate(zip(roots, marginals, strict=True)):
        relative = divide(root, marginal) - root.sum(axis=1, keepdims=True)
        shifts += shape * relative.reshape(len(root), *_along(marginal, axis, shape.ndim).shape)
    return shifts.reshape(len(shifts), -1)
