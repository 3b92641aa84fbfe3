"""A covariance that keeps its structure: diagonal or dense, plus low rank."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import whitening
from pertinent.core.arrays import Array, apply, correlation
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.whitening import Whitener, joined, times, transposed

MOST_DENSE = 30_000


class Covariance:
    """``diag(variance) + matrix + shiftsᵀ shifts``; `numpy.asarray` makes it dense.

    The parts are ``(..., n)``, ``(..., n, n)`` and ``(..., k, n)``, and any may be absent. Leading
    axes are a batch, and `size` is n. Directions without variance are left out of `solve`, `chi2`
    and `rank`.
    """

    def __init__(
        self,
        variance: Array | None = None,
        matrix: Array | None = None,
        shifts: Array | None = None,
    ) -> None:
        self.variance, self.shifts = variance, shifts
        self._matrix = matrix
        part = variance if variance is not None else matrix if matrix is not None else shifts
        assert part is not None
        self.size: int = part.shape[-1]
        # Where these are set, they spare a factorisation: the same covariance without shifts,
        # and the covariance and scale from which `scaled` made this one.
        self._base: Covariance | None = None
        self._unit: tuple[Covariance, Array] | None = None

    @classmethod
    def total(cls, parts: Iterable["Covariance"], size: int) -> "Covariance":
        """The sum of `parts`, each of `size` bins."""
        parts = list(parts)
        if len(parts) <= 1:
            return parts[0] if parts else cls(np.zeros(size))
        bases = [part.base for part in parts if not part.low_rank]
        shifts = [part.shifts for part in parts if part.shifts is not None]
        stacked = joined(shifts, axis=-2) if shifts else None
        if len(bases) == 1:
            return bases[0].with_shifts(stacked)
        return cls(_sum(b.variance for b in bases), _sum(b.matrix for b in bases), stacked)

    def __add__(self, other: "Covariance") -> "Covariance":
        return Covariance.total([self, other], self.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.dense(), dtype=dtype)

    def __repr__(self) -> str:
        count = 0 if self.shifts is None else self.shifts.shape[-2]
        return (
            f"Covariance({self.size} bins, {'dense' if self.full else 'diagonal'}, {count} shifts)"
        )

    @property
    def full(self) -> bool:
        """Whether there is a dense part."""
        return self._matrix is not None

    @property
    def low_rank(self) -> bool:
        """Whether there is nothing but shifts."""
        return self.variance is None and self._matrix is None

    @lazy
    def matrix(self) -> Array | None:
        """The dense part."""
        if self._unit is None or self._matrix is None:
            return self._matrix
        scale = self._unit[1]
        return np.asarray(self._matrix * scale[..., :, None] * scale[..., None, :])

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of one dense matrix."""
        return self.size, self.size

    @property
    def base(self) -> "Covariance":
        """Everything but the shifts."""
        if self.shifts is None:
            return self
        if self._base is None:
            variance = np.zeros(self.size) if self.low_rank else self.variance
            self._base = Covariance(variance, self._matrix)
        return self._base

    def with_shifts(self, shifts: Array | None) -> "Covariance":
        """The same diagonal and dense parts, with other shifts."""
        if shifts is None:
            return self.base
        result = Covariance(self.variance, self._matrix, shifts)
        result._base, result._unit = self.base, self._unit
        return result

    def scaled(self, scale: Array) -> "Covariance":
        """The covariance after each bin is multiplied by `scale`, ``(..., n)``."""
        shifts = None if self.shifts is None else self.shifts * scale[..., None, :]
        if self.low_rank:
            return Covariance(shifts=shifts)
        variance = None if self.variance is None else self.variance * (scale * scale)
        result = Covariance(variance, self.matrix)
        result._unit = (self.base, scale) if self.full else None
        return result.with_shifts(shifts)

    def mapped(self, matrix: Array) -> "Covariance":
        """The covariance of ``matrix @ values``. The matrix may have batch axes."""
        shifts = None if self.shifts is None else times(self.shifts, transposed(matrix))
        if self.low_rank:
            return Covariance(shifts=shifts)
        left = _sum([
            None if self.variance is None else matrix * self.variance[..., None, :],
            None if self.matrix is None else times(matrix, self.matrix),
        ])  # fmt: skip
        assert left is not None
        return Covariance(matrix=times(left, transposed(matrix)), shifts=shifts)

    def selected(self, index: Array) -> "Covariance":
        """The covariance of the bins at `index`."""
        return Covariance(
            None if self.variance is None else self.variance[..., index],
            None if self.matrix is None else self.matrix[..., index[:, None], index],
            None if self.shifts is None else self.shifts[..., index],
        )

    def diagonal(self) -> Array:
        """The variance of each bin."""
        dense = None if self._matrix is None else np.diagonal(self._matrix, axis1=-2, axis2=-1)
        if dense is not None and self._unit is not None:
            dense = dense * self._unit[1] ** 2
        shifts = self.shifts
        low_rank = None if shifts is None else np.einsum("...kn,...kn->...n", shifts, shifts)
        return np.asarray(_sum([self.variance, dense, low_rank]))

    def dense(self) -> Array:
        """The whole matrix, newly made."""
        if self.size > MOST_DENSE:
            raise InputError(
                f"A dense covariance may have {MOST_DENSE:,} bins at most, and this has "
                f"{self.size:,}. Give every bin an independent error, or select fewer bins."
            )
        if self.matrix is not None and self.variance is None and self.shifts is None:
            return self.matrix.copy()
        outer = None if self.shifts is None else transposed(self.shifts) @ self.shifts
        batch = () if self.variance is None else self.variance.shape[:-1]
        result = np.asarray(_sum([np.zeros((*batch, *self.shape)), self.matrix, outer]))
        if self.variance is not None:
            np.einsum("...ii->...i", result)[...] += self.variance
        return result

    def correlation(self) -> Array:
        """The dense correlation matrix."""
        return correlation(self.dense())

    def dot(self, vectors: Array) -> Array:
        """V v for each of ``(..., n)``."""
        shifts = self.shifts
        return np.asarray(_sum([
            None if self.variance is None else self.variance * vectors,
            None if self.matrix is None else apply(self.matrix, vectors),
            None if shifts is None else apply(transposed(shifts), apply(shifts, vectors)),
        ]))  # fmt: skip

    def error_of_sum(self, weights: Array) -> float:
        """The standard deviation of ``weights @ values``."""
        along = 0.0 if self.shifts is None else np.sum((self.shifts @ weights) ** 2)
        return float(np.sqrt(max(weights @ self.base.dot(weights) + along, 0.0)))

    @lazy
    def whitener(self) -> Whitener:
        """The factorisation behind `whiten`, `solve`, `chi2` and `rank`."""
        if self.shifts is not None:
            if self.shifts.shape[-2] <= self.size and self._base_spans_shifts():
                return whitening.LowRank(self.base.whitener, self.shifts)
        elif not self.full:
            return whitening.Diagonal(self.diagonal())
        elif self._unit is not None and self._unit[1].all():
            return whitening.Scaled(self._unit[0].whitener, self._unit[1])
        return whitening.Dense(self.dense())

    def _base_spans_shifts(self) -> bool:
        if self.full:
            return bool(np.all(self.base.whitener.rank == self.size))
        if self.variance is None or self.shifts is None:
            return False
        return bool(self.variance.all() or not np.any(self.shifts.any(-2) & (self.variance == 0)))

    @property
    def rank(self) -> Any:
        """The number of directions that have a variance: an int, or an array for a batch."""
        spanned = self.shifts is not None and not self.full and self._base_spans_shifts()
        rank = (self.base if spanned else self).whitener.rank
        return rank if rank.ndim else int(rank)

    def whiten(self, rows: ArrayLike) -> Array:
        """Vectors (``(n,)`` or ``(..., q, n)``) in coordinates where the covariance is one."""
        array = np.asarray(rows, dtype=float)
        if array.ndim == 1:
            return self.whitener.whiten(array[None])[..., 0, :]
        return self.whitener.whiten(array)

    def solve(self, vectors: ArrayLike) -> Array:
        """V⁻¹ v for each of ``(..., n)``."""
        return self.whitener.solve(np.asarray(vectors, dtype=float))

    def chi2(self, residuals: ArrayLike) -> Any:
        """rᵀ V⁻¹ r for each of ``(..., n)``."""
        white = self.whitener.whiten(np.asarray(residuals, dtype=float)[..., None, :])[..., 0, :]
        return np.einsum("...n,...n->...", white, white)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`count` normal vectors with zero mean and this covariance, ``(count, n)``."""
        draws = np.zeros((count, self.size))
        if self.full:
            draws += apply(self.base._root, rng.standard_normal((count, self.size)))
        elif self.variance is not None:
            draws += rng.standard_normal((count, self.size)) * np.sqrt(self.variance)
        if self.shifts is not None:
            pulls = rng.standard_normal((count, self.shifts.shape[-2]))
            draws += apply(transposed(self.shifts), pulls)
        return draws

    @lazy
    def _root(self) -> Array:
        if self._unit is not None:
            return np.asarray(self._unit[1][..., :, None] * self._unit[0]._root)
        return np.asarray(np.sqrt(self.diagonal())[..., :, None] * square_root(self.correlation()))


def square_root(correlations: Array) -> Array:
    """L with ``L Lᵀ`` the given matrix, which may be singular, or indefinite through rounding."""
    values, vectors = np.linalg.eigh(correlations)
    # The symmetric root is unique, so a seed gives the same draws with any LAPACK.
    return np.asarray(
        (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ transposed(vectors)
    )


def _sum(parts: Iterable[Array | None]) -> Array | None:
    total = None
    for part in parts:
        if part is not None:
            total = part if total is None else total + part
    return total
