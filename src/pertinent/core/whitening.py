"""Square roots of an inverse covariance: W, such that WᵀW is the (pseudo-)inverse.

Everything takes rows, ``(..., q, n)``, and broadcasts over leading batch axes. A direction without
variance is whitened to zero, so shapes do not depend on the rank.
"""

from collections.abc import Sequence

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.lazy import lazy

_EPSILON = float(np.finfo(float).eps)
_GRAM_LIMIT = 1e8  # above this, squaring the shifts would cost the weak ones their digits


def transposed(matrix: Array) -> Array:
    """The last two axes swapped."""
    return matrix.swapaxes(-1, -2)


def times(rows: Array, matrix: Array) -> Array:
    """``rows @ matrix``, as one large product when the matrix is common to the whole batch."""
    if matrix.ndim == 2 and rows.ndim > 2:
        flat: Array = rows.reshape(-1, rows.shape[-1]) @ matrix
        return flat.reshape(*rows.shape[:-1], matrix.shape[1])
    product: Array = rows @ matrix
    return product


def weighted_gram(rows: Array, weights: Array) -> Array:
    """``Σ rows[j] × weights × rows[k]`` over the bins."""
    count, size = rows.shape[-2:]
    if rows.size == count * size and weights.size // size > count:
        # Common rows and many weights: one matrix product serves the whole batch.
        common = rows.reshape(count, size)
        pairs = (common[:, None] * common).reshape(-1, size)
        return np.reshape(weights @ pairs.T, (*weights.shape[:-1], count, count))
    return np.asarray((rows * weights[..., None, :]) @ transposed(rows))


class Whitener:
    """W for one covariance, or for each of a batch."""

    def whiten(self, rows: Array) -> Array:
        """W v for each row v."""
        raise NotImplementedError

    def adjoint(self, rows: Array) -> Array:
        """Wᵀ v for each row v."""
        raise NotImplementedError

    @property
    def rank(self) -> Array:
        """The number of directions that have a variance."""
        raise NotImplementedError

    def solve(self, vectors: Array) -> Array:
        """V⁻¹ v for each of ``(..., n)``."""
        return self.adjoint(self.whiten(vectors[..., None, :]))[..., 0, :]

    def gram(self, rows: Array) -> Array:
        """``rows V⁻¹ rowsᵀ``."""
        white = self.whiten(rows)
        product: Array = white @ transposed(white)
        return product


class Diagonal(Whitener):
    """For independent errors."""

    def __init__(self, variance: Array) -> None:
        self.weights = 1 / variance if variance.all() else divide(1.0, variance)

    @lazy
    def _roots(self) -> Array:
        return np.asarray(np.sqrt(self.weights))[..., None, :]

    def whiten(self, rows: Array) -> Array:
        return np.asarray(rows * self._roots)

    adjoint = whiten

    @property
    def rank(self) -> Array:
        return np.asarray(np.count_nonzero(self.weights, axis=-1))

    def solve(self, vectors: Array) -> Array:
        return np.asarray(vectors * self.weights)

    def gram(self, rows: Array) -> Array:
        return weighted_gram(rows, self.weights)


class Dense(Whitener):
    """For a full matrix, which is scaled to unit diagonal first so that units cannot matter.

    Directions whose variance is lost in rounding are dropped. A negative eigenvalue shows how
    large the rounding was, so positive ones that are no larger go with it. `lowest` is the lowest
    eigenvalue of the correlations where it had to be computed, and otherwise zero.
    """

    def __init__(self, matrix: Array) -> None:
        size = matrix.shape[-1]
        variance = np.maximum(np.diagonal(matrix, axis1=-2, axis2=-1), 0)
        inverse = divide(1.0, np.sqrt(variance))
        scaled = matrix * inverse[..., :, None] * inverse[..., None, :]
        broken = ~np.isfinite(scaled.sum(axis=(-1, -2)))
        if broken.any():
            scaled[broken], inverse[broken] = 0.0, np.nan
        np.einsum("...ii->...i", scaled)[...] = 1.0
        self.lowest = 0.0
        self._rank = np.asarray(np.count_nonzero(variance, axis=-1))
        resolution = 4 * size * _EPSILON
        root = _inverse_cholesky(scaled)
        # The squared norm of the root is the sum of 1/λ, and no λ is above `size`.
        if root is None or np.einsum("...ij,...ij", root, root).max() * size * resolution > 1:
            np.einsum("...ii->...i", scaled)[...] = variance > 0
            values, vectors = np.linalg.eigh(scaled)
            kept = values > np.maximum(resolution * values[..., -1:], -values[..., :1])
            root = transposed(vectors) * np.sqrt(divide(1.0, values * kept))[..., None]
            self.lowest = float(values.min())
            self._rank = np.asarray(np.count_nonzero(kept, axis=-1))
        self.matrix: Array = root * inverse[..., None, :]

    def whiten(self, rows: Array) -> Array:
        return times(rows, transposed(self.matrix))

    def adjoint(self, rows: Array) -> Array:
        return times(rows, self.matrix)

    @property
    def rank(self) -> Array:
        return self._rank


def _inverse_cholesky(matrix: Array) -> Array | None:
    if matrix.size == matrix.shape[-1] ** 2 and matrix.shape[-1] > 48:
        # NumPy has no triangular inverse, and its general one costs eight times as much.
        from scipy.linalg import lapack

        factor, failed = lapack.dpotrf(matrix.reshape(matrix.shape[-2:]).T, lower=True)
        if failed:
            return None
        return np.reshape(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0], matrix.shape)
    try:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        return None


class Scaled(Whitener):
    """For ``s sᵀ ∘ V``, from the whitener of V: a relative matrix is factorised only once."""

    def __init__(self, unit: Whitener, scale: Array) -> None:
        self._unit, self._inverse = unit, 1 / scale[..., None, :]

    def whiten(self, rows: Array) -> Array:
        return self._unit.whiten(rows * self._inverse)

    def adjoint(self, rows: Array) -> Array:
        return np.asarray(self._unit.adjoint(rows) * self._inverse)

    @property
    def rank(self) -> Array:
        return self._unit.rank


class LowRank(Whitener):
    """For ``V + SᵀS``, from the whitener of V and k shifts S, in O(n k²)."""

    def __init__(self, base: Whitener, shifts: Array) -> None:
        self._base = base
        self._white = white = base.whiten(shifts)
        gram = white @ transposed(white)
        if white.shape[-2] == 1:
            values, vectors = gram[..., 0], np.ones((1, 1))
        elif np.isfinite(gram).all() and gram.max() > _GRAM_LIMIT:
            vectors, singular, _ = np.linalg.svd(white, full_matrices=False)
            values = singular**2
        else:
            values, vectors = np.linalg.eigh(np.nan_to_num(gram, posinf=0.0, neginf=0.0))
        root = np.sqrt(1 + np.maximum(values, 0))
        self._core = (vectors / (root * (1 + root))[..., None, :]) @ transposed(vectors)

    def _shrink(self, rows: Array) -> Array:
        along = times(times(rows, transposed(self._white)), self._core)
        # matmul is slow when its inner axis has length one.
        part = along * self._white if along.shape[-1] == 1 else times(along, self._white)
        return np.asarray(np.subtract(rows, part, out=part))

    def whiten(self, rows: Array) -> Array:
        return self._shrink(self._base.whiten(rows))

    def adjoint(self, rows: Array) -> Array:
        return self._base.adjoint(self._shrink(rows))

    @property
    def rank(self) -> Array:
        return self._base.rank


class Blocks(Whitener):
    """For independent data sets laid end to end."""

    def __init__(self, parts: Sequence[Whitener], sizes: Sequence[int]) -> None:
        self._parts, self._cuts = parts, np.cumsum(sizes)[:-1]

    def whiten(self, rows: Array) -> Array:
        pieces = zip(self._parts, np.split(rows, self._cuts, axis=-1), strict=True)
        return joined([part.whiten(piece) for part, piece in pieces], axis=-1)

    def adjoint(self, rows: Array) -> Array:
        pieces = zip(self._parts, np.split(rows, self._cuts, axis=-1), strict=True)
        return joined([part.adjoint(piece) for part, piece in pieces], axis=-1)

    @property
    def rank(self) -> Array:
        return np.asarray(sum(part.rank for part in self._parts))


def joined(arrays: Sequence[Array], axis: int) -> Array:
    """Concatenate along the last axis or the one before, broadcasting the batch axes."""
    if len(arrays) == 1:
        return arrays[0]
    batch = np.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    return np.concatenate([np.broadcast_to(a, batch + a.shape[-2:]) for a in arrays], axis=axis)
