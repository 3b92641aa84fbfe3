"""Factor analysis: the few shifts inside a bare covariance matrix."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, correlation
from pertinent.core.covariance import Covariance

MOST_FACTORS = 16
_WEAK = 1e-3  # of the independent variance
_ROUNDS = 200


class Factors(NamedTuple):
    """``diag(variance) + shiftsᵀ shifts``, strongest shift first."""

    variance: Array
    shifts: Array


def leading_modes(matrix: Array, count: int, guess: Array | None = None) -> tuple[Array, Array]:
    """The `count` largest eigenvalues, and their vectors as rows; from a `guess`, only improved."""
    size = len(matrix)
    if size <= 3 * count + 20:
        values, vectors = np.linalg.eigh(matrix)
        return values[: -count - 1 : -1], vectors.T[: -count - 1 : -1]
    rows = np.random.default_rng(0).standard_normal((count, size)) if guess is None else guess
    for _ in range(3 if guess is None else 1):
        # Taking the bulk off, which lies at one, makes even weak factors stand out at once.
        rows = np.linalg.qr((rows @ matrix - rows).T)[0].T
    values, vectors = np.linalg.eigh(rows @ matrix @ rows.T)
    return values[::-1], vectors.T[::-1] @ rows


def factorise(covariance: Covariance) -> Factors | None:
    """The diagonal and the shifts that make up a dense covariance, if a few shifts do."""
    matrix, size = covariance.matrix, covariance.size
    most = min(MOST_FACTORS, (size - 1) // 3)
    total = covariance.diagonal()
    if matrix is None or not total.all():
        return None
    if covariance.rank <= most:
        values, vectors = np.linalg.eigh(correlation(matrix))
        strong = slice(None, -covariance.rank - 1, -1)
        return Factors(
            np.zeros(size), (vectors * np.sqrt(np.abs(values))).T[strong] * np.sqrt(total)
        )
    if covariance.rank < size:
        return None
    # What the other bins cannot predict of a bin is nearly its independent part.
    root = covariance.whitener.matrix  # type: ignore[attr-defined]
    variance, vectors, count = 1 / np.einsum("ij,ij->j", root, root), None, most
    for round_ in range(_ROUNDS):
        scale = np.sqrt(variance)
        values, vectors = leading_modes(matrix / scale / scale[:, None], most + 1, vectors)
        # The last of these belongs to the bulk, and shows how far from one that still is.
        count = min(count, int(np.sum(values[:most] - 1 > max(_WEAK, 3 * abs(values[-1] - 1)))))
        if not count or (round_ >= 2 and values[-1] > 1.1):
            return None
        shifts = vectors[:count] * np.sqrt(values[:count, None] - 1) * scale
        previous, variance = variance, total - np.einsum("kn,kn->n", shifts, shifts)
        if variance.min() <= 0:
            return None
        count = most
        if np.abs(variance / previous - 1).max() < 1e-7:
            break
    left = correlation(matrix - shifts.T @ shifts) - np.eye(size)
    return Factors(variance, shifts) if np.vdot(left, left) < 0.01 * size else None
