"""Weighted least squares with a quadratic penalty, which most methods come down to."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.covariance import Covariance
from pertinent.core.lazy import lazy
from pertinent.core.status import Status
from pertinent.core.whitening import Dense, times, transposed
from pertinent.unfolding import weights
from pertinent.unfolding.choice import Path
from pertinent.unfolding.method import Sensitivity, Solution, first
from pertinent.unfolding.problem import Observed

_STRENGTHS = 60
_SMALL = 48
_MOST_INFLATION = 1e6


def weighted_solution(
    observed: Observed,
    noise: Covariance,
    values: Array,
    inverse: Callable[[], Array],
    weighted: Array | None = None,
    proportional: bool = False,
    **more: Any,
) -> Solution:
    """The solution whose Jacobian is ``inverse() Rᵀ noise⁻¹``; `weighted` is ``Rᵀ noise⁻¹``.

    A `proportional` estimate doubles if the data and their errors do. Its Jacobian gets the least
    change that makes it say so, and a normalisation error is then the same share of every bin.
    """

    def differentiate() -> Array:
        jacobian: Array = inverse() @ (weigh(observed, noise) if weighted is None else weighted)
        if not proportional:
            return jacobian
        data = observed.values
        pulls = noise.solve(data)
        level = divide(pulls, np.sum(pulls * data, axis=1, keepdims=True))
        return np.asarray(jacobian + (values - apply(jacobian, data))[..., None] * level[:, None])

    def sensitivity() -> Sensitivity:
        pulls = noise.solve(observed.values - values @ observed.matrix.T)
        return Sensitivity(values[:1], pulls[:1], [(-first(solution.jacobian), first(inverse()))])

    solution: Solution = Solution(values, differentiate, sensitivity=sensitivity, **more)
    return solution


def weigh(observed: Observed, noise: Covariance) -> Array:
    """``Rᵀ noise⁻¹``."""
    variance = weights.independent(noise)
    if variance is not None and np.count_nonzero(variance) == variance.size:
        return np.asarray(observed.matrix.T / variance[..., None, :])
    return noise.whitener.adjoint(noise.whiten(observed.matrix.T))


def information(observed: Observed, noise: Covariance) -> Array:
    """``Rᵀ noise⁻¹ R``."""
    white = noise.whiten(observed.matrix.T)
    return np.asarray(white @ transposed(white))


def _inverse(matrix: Array) -> tuple[Array, Array | None]:
    """The inverse of a symmetric matrix, or of each; and which are singular, if any may be."""
    size = matrix.shape[-1]
    if size <= _SMALL or matrix.size > size * size:
        # Here NumPy's general inverse is quickest, and serves unless the matrix is near singular.
        try:
            inverse = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            pass
        else:
            inflation = inverse.diagonal(0, -2, -1) * matrix.diagonal(0, -2, -1)
            if np.vdot(inflation, inflation) < _MOST_INFLATION**2:
                return inverse, None
    factor = Dense(matrix)
    return transposed(factor.matrix) @ factor.matrix, factor.rank < size


class Normal:
    """The normal equations of ``χ²(x) + (x − centre)ᵀ penalty (x − centre)``.

    If the centre follows the sum of the data, `slope` is its derivative.
    """

    def __init__(
        self, observed: Observed, centre: Array | None = None, slope: Array | None = None
    ) -> None:
        self.observed, self.centre, self.slope = observed, centre, slope
        matrix = observed.matrix
        self.weighted = weigh(observed, observed.noise)
        large = matrix.shape[1] > _SMALL  # then a symmetric product, which is half the work, pays
        self.precision = (
            information(observed, observed.noise) if large else times(self.weighted, matrix)
        )
        residual = observed.values
        if centre is not None:
            residual = residual - centre @ matrix.T
        self.score = apply(self.weighted, residual)

    def solve(self, penalty: Array, refusal: str, **more: Any) -> Solution:
        """The minimum; rows where it is not unique fail with `refusal`."""
        inverse, singular = _inverse(self.precision + penalty)
        values = apply(inverse, self.score)
        if self.centre is not None:
            values += self.centre
        status = None if singular is None else np.full(len(values), Status.SINGULAR) * singular
        solution = weighted_solution(
            self.observed,
            self.observed.noise,
            values,
            lambda: inverse,
            self.weighted,
            status=status,
            refusal=refusal,
            **more,
        )
        if more.get("unbiased"):
            noise = self.observed.noise
            solution.shortcut = lambda v: Covariance(matrix=first(inverse)) if v is noise else None
        if self.slope is None:
            return solution
        return replace(solution, differentiate=lambda: self.with_centre(solution.jacobian))

    def with_centre(self, jacobian: Array) -> Array:
        """A Jacobian at a fixed centre, with what the centre's own movement adds."""
        if self.slope is None:
            return jacobian
        return np.asarray(
            jacobian + (self.slope - jacobian @ (self.observed.matrix @ self.slope))[..., None]
        )


class PenaltyPath(Path):
    """The solutions for ``strength² × penalty``, all from one generalised eigenproblem."""

    def __init__(self, normal: Normal, penalty: Array, strengths: Array | None = None) -> None:
        self._normal = normal
        own = np.diagonal(normal.precision, axis1=-2, axis2=-1)
        ratios = divide(own, np.diagonal(penalty, axis1=-2, axis2=-1))
        balance = np.median(ratios, axis=-1, keepdims=True)
        balance = np.where(balance > 0, balance, ratios.max(axis=-1, keepdims=True))
        root = Dense(normal.precision + balance[..., None] * penalty).matrix
        shares, rotation = np.linalg.eigh(root @ normal.precision @ transposed(root))
        self._shapes = transposed(rotation) @ root
        self._shares = np.clip(shares, 0, 1)
        costs = divide(1 - self._shares, balance)
        if strengths is None:
            # From where only the unpenalised modes survive, to where all measured ones do.
            halved = np.clip(self._shares, 1e-12, None) / np.clip(1 - self._shares, 1e-12, None)
            low = np.log(np.where(shares > 1e-11, halved, 1.0).min(axis=-1, keepdims=True) / 100)
            high = np.log(
                np.where(shares < 1 - 1e-10, halved, 0.01).max(axis=-1, keepdims=True) * 100
            )
            strengths = np.sqrt(
                balance * np.exp(high + (low - high) * np.linspace(0, 1, _STRENGTHS))
            )
        self.strengths = strengths
        self._gains = divide(
            1.0, self._shares[..., None, :] + strengths[..., None] ** 2 * costs[..., None, :]
        )
        self._amounts = self._gains * apply(self._shapes, normal.score)[:, None]
        self._costs = costs
        self.values = times(self._amounts, self._shapes)
        if normal.centre is not None:
            self.values += normal.centre[..., None, :]

    @lazy
    def roughness(self) -> Array:
        return np.asarray(np.sum(self._amounts**2 * self._costs[..., None, :], axis=-1))

    def freedom(self, observed: Observed) -> Array:
        return np.asarray(np.sum(self._gains * self._shares[..., None, :], axis=-1))

    def jacobians(self) -> Iterator[Array]:
        projected = self._shapes @ self._normal.weighted
        for gains in np.moveaxis(self._gains, -2, 0):
            yield self._normal.with_centre(transposed(self._shapes * gains[..., None]) @ projected)
