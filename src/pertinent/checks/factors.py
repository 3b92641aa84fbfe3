"""Factor analysis: the few shifts inside a bare covariance matrix."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, correlation
from pertinent.core.covariance import Covariance

MOST_FACTORS = 16
_WEAK = 1e-3  # of the independent variance
_ROUNDING = 0.008  # what printing two digits does to a correlation, and to its fitted value
_ROUNDS = 25
_NEWTON = 200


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


def _clear_of_bulk(scaled: Array, values: Array, vectors: Array) -> int:
    """How many leading modes are factors. Rounding spreads the bulk to twice its own r.m.s."""
    excess, size = values - 1, len(scaled)
    rest = scaled - (vectors.T * excess) @ vectors
    rest.flat[:: size + 1] -= 1
    beyond = np.vdot(rest, rest) + np.append(np.cumsum(excess[:0:-1] ** 2)[::-1], 0)
    spread = np.sqrt(beyond / (size - 1 - np.arange(len(values))))
    clear = np.flatnonzero(excess > np.maximum(3 * spread, _WEAK))
    return int(clear[-1]) + 1 if clear.size else 0


def factorise(covariance: Covariance) -> Factors | None:
    """The diagonal and the shifts that make up a dense covariance, if a few shifts do."""
    matrix, size = covariance.matrix, covariance.size
    most = min(MOST_FACTORS, (size - 1) // 3)
    total = covariance.diagonal()
    if matrix is None or not total.all():
        return None
    if covariance.rank <= most:
        values, vectors = np.linalg.eigh(correlation(matrix))
        modes = (vectors * np.sqrt(np.abs(values))).T[::-1]
        return Factors(np.zeros(size), modes[: covariance.rank] * np.sqrt(total))
    if covariance.rank < size:
        return None
    # What the other bins cannot predict of a bin is nearly its independent part.
    root = covariance.whitener.matrix  # type: ignore[attr-defined]
    variance, change = 1 / np.einsum("ij,ij->j", root, root), 0.0
    guess: Array | None = None
    for round_ in range(_ROUNDS):
        scale = np.sqrt(variance)
        scaled = matrix / scale / scale[:, None]
        values, guess = leading_modes(scaled, most + 1, guess)
        real = _clear_of_bulk(scaled, values, guess)
        # An error in the variances spreads the bulk by as much, and no factor may be taken from it.
        count = min(real, int(np.sum(values - 1 > change)))
        # The first variances are upper bounds, so only factors and rounding can stand out then.
        crowded = count > most if round_ else values[-1] > 1.5
        if not count or crowded:
            return None
        strong = guess[: min(count, most)]
        shifts = strong * np.sqrt(values[: len(strong), None] - 1) * scale
        step = (total - np.einsum("kn,kn->n", shifts, shifts)) / variance - 1
        if size <= _NEWTON:
            # With few bins the factors absorb much of any step, which this allows for.
            beyond = np.eye(size) - strong.T @ strong
            step = np.linalg.solve(beyond**2 + 1e-6 * np.eye(size), step)
        change = float(np.abs(step).max())
        if change < 1e-6 and count == real:
            break
        variance = variance * np.clip(1 + step, 0.2, 5)
    rest = matrix - shifts.T @ shifts
    if rest.diagonal().min() <= 0:
        return None
    left = correlation(rest) - np.eye(size)
    share = np.sqrt(rest.diagonal() / total)
    rounding = np.abs(left * share * share[:, None]).max() < _ROUNDING
    small = np.vdot(left, left) < (0.1 if rounding else 0.01) * size
    return Factors(rest.diagonal().copy(), shifts) if small else None
