"""Iteratively reweighted least squares, for a batch of data sets at once.

Each iteration evaluates the covariance at the present prediction and takes a Gauss-Newton step.
A χ² whose covariance moves is no objective, so a step is judged by the trapezoid rule on the
force instead. That is the change in χ² when the covariance is fixed, and in the deviance otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.status import Status
from pertinent.core.whitening import joined
from pertinent.fitting.steps import Inverse, damped, invert, within
from pertinent.fitting.terms import Local, Term

MOST_ITERATIONS = 1000
# Squared lengths of a step, in standard deviations.
_SHORT = 1e-4  # differences of positions are mostly rounding below this
_STALLED = 1e-4  # if no step helps any more, this near is near enough


class Solution(NamedTuple):
    """Where each row ended. `covariance` is ``(B or 1, p, p)``, and ignores the bounds."""

    theta: Array
    covariance: Array
    chi2: Array
    score: Array
    status: Array
    lost: Array
    condition: Array
    iterations: int

    @property
    def errors(self) -> Array:
        """The standard deviations, ``(B, p)``."""
        variances = np.abs(np.diagonal(self.covariance, axis1=1, axis2=2))
        return np.broadcast_to(np.sqrt(variances), self.theta.shape)


@dataclass
class _Point:
    """All terms at θ."""

    theta: Array
    chi2: Array
    score: Array
    information: Array
    position: Array
    force: Array

    @classmethod
    def at(cls, terms: Sequence[Term], theta: Array) -> "_Point":
        parts: list[Local] = [term.local(theta) for term in terms]
        if len(parts) == 1:
            return cls(theta, *parts[0])
        chi2, score, information, position, force = zip(*parts, strict=True)
        sums = (reduce(np.add, arrays) for arrays in (chi2, score, information))
        return cls(theta, *sums, np.concatenate(position, axis=1), np.concatenate(force, axis=1))

    def finite(self) -> Array:
        return np.asarray(
            np.isfinite(self.chi2 + self.score.sum(axis=1) + self.information.sum(axis=(1, 2)))
        )

    def take(self, rows: Array) -> "_Point":
        return _Point(*(_rows(array, rows) for array in vars(self).values()))

    def unless(self, rejected: Array, old: "_Point") -> "_Point":
        pairs = zip(vars(self).values(), vars(old).values(), strict=True)
        return _Point(
            *(np.where(rejected.reshape(-1, *[1] * (a.ndim - 1)), b, a) for a, b in pairs)
        )


def _rows(array: Array, rows: Array) -> Array:
    return array if len(array) == 1 and len(rows) and array.ndim == 3 else array[rows]


def _times(matrices: Array, vectors: Array) -> Array:
    return apply(matrices[0] if len(matrices) == 1 else matrices, vectors)


class _Search:
    """The rows that are still moving."""

    def __init__(self, terms: Sequence[Term], start: Array, bounds: tuple[Array, Array] | None):
        self.terms, self.rows = list(terms), np.arange(len(start))
        self.precision = max(term.precision for term in terms)
        self.bounds = bounds and tuple(np.broadcast_to(side, start.shape) for side in bounds)
        self.point = _Point.at(terms, np.clip(start, *bounds) if bounds else start)
        self.metric = np.zeros(start.shape)
        self.radius = np.full(len(start), np.inf)
        if not all(term.linear for term in terms):
            # A first step that is longer than the start itself can land on a plateau.
            reach = np.vecdot(start**2, np.diagonal(self.point.information, axis1=1, axis2=2))
            self.radius = np.where(reach > 1, np.sqrt(reach) + 3, np.inf)

    def keep(self, rows: Array) -> None:
        self.terms, self.point = [term.take(rows) for term in self.terms], self.point.take(rows)
        self.rows, self.metric, self.radius = self.rows[rows], self.metric[rows], self.radius[rows]
        self.bounds = self.bounds and tuple(side[rows] for side in self.bounds)

    def design(self, rows: Array) -> Array:
        theta = self.point.theta[rows]
        return joined([term.take(rows).design(theta) for term in self.terms], axis=-1)

    def inverse(self, held: Array | None = None) -> Inverse:
        return invert(self.point.information, held, self.design, self.precision)

    def newton(self) -> tuple[Array, Array | None, Inverse]:
        """The full step, and the parameters that it holds on their bounds."""
        theta, score = self.point.theta, self.point.score
        held = None
        if self.bounds:
            on_low, on_high = theta <= self.bounds[0], theta >= self.bounds[1]
            held = (on_low & (score <= 0)) | (on_high & (score >= 0))
        while True:
            inverse = self.inverse(held if held is not None and held.any() else None)
            step = _times(inverse.matrix, score)
            if held is None:
                return step, None, inverse
            outward = (on_low & (step < 0)) | (on_high & (step > 0))
            if not outward.any():
                return step, held if held.any() else None, inverse
            held |= outward

    def end(self, step: Array) -> Array:
        return (
            within(self.point.theta, step, *self.bounds) if self.bounds else self.point.theta + step
        )

    def advance(self, step: Array, held: Array | None) -> Array:
        """Try the step within the trust region; return the squared length that was tried."""
        old = self.point
        self.metric = np.maximum(
            self.metric, np.sqrt(np.diagonal(old.information, axis1=1, axis2=2))
        )
        length = np.sqrt(np.vecdot(step * self.metric, step * self.metric))
        limited = (length > self.radius).any()
        if limited:
            rows = np.flatnonzero(length > self.radius)
            metric = self.metric if held is None else self.metric * ~held
            step[rows] = damped(
                _rows(old.information, rows), old.score[rows], metric[rows], self.radius[rows]
            )
        new = _Point.at(self.terms, self.end(step))
        step = new.theta - old.theta
        size = np.vecdot(step, _times(old.information, step))
        pull = np.vecdot(step, old.score)
        gain = pull + np.vecdot(step, new.score)
        if new.position is not new.theta and size.max() > _SHORT:
            path = new.position - old.position
            pulled = np.vecdot(path, old.force)
            # A prediction that runs far ahead of its linear forecast would pass for a gain.
            honest = np.where(pulled < 5 * pull, pulled + np.vecdot(path, new.force), -1.0)
            gain = np.where(size > _SHORT, honest, gain)
        quality = np.where(new.finite(), divide(gain, np.abs(2 * pull - size)), -1.0)
        if quality.min() > 0.25 and not limited:
            self.point = new
            return np.asarray(size)
        length = np.sqrt(np.vecdot(step * self.metric, step * self.metric))
        grown = np.where(quality > 0.75, np.maximum(self.radius, 3 * length), self.radius)
        self.radius = np.where(quality > 0.25, grown, length * np.where(quality > -1, 0.5, 0.2))
        rejected = ~(quality > 1e-4)
        self.point = new.unless(rejected, old) if rejected.any() else new
        return np.asarray(size)


def solve(
    terms: Sequence[Term],
    start: Array,
    bounds: tuple[Array, Array] | None = None,
    tolerance: float = 1e-7,
    iterations: int = MOST_ITERATIONS,
) -> Solution:
    """Fit every row from `start`, ``(B, p)``, until a step is below `tolerance` of its error.

    `bounds` are ``(p,)`` or ``(B, p)``; where they are equal, the parameter is fixed.
    """
    count, size = start.shape
    ends: list[tuple[Any, ...]] = []
    # A quadratic needs no second look, unless its one step is so long that rounding matters.
    one_step = all(term.quadratic for term in terms)
    with np.errstate(all="ignore"):
        search = _Search(terms, start, bounds)
        broken = ~search.point.finite()
        if broken.any():
            search.point.information = np.nan_to_num(
                search.point.information, posinf=0.0, neginf=0.0
            )
        stalled = np.zeros(count, dtype=bool)
        for iteration in range(iterations + 1):
            point = search.point
            step, held, inverse = search.newton()
            distance = np.vecdot(step, point.score)
            # Errors that are far too large must not cost the values their digits.
            converged = distance <= tolerance**2 * np.clip(point.chi2, 1e-8, 1)
            if one_step and held is None:
                exact = distance * inverse.condition < 1e8
                exact &= (search.end(step) == point.theta + step).all(axis=1)
                point.chi2 = np.where(exact, np.maximum(point.chi2 - distance, 0), point.chi2)
                point.score = point.score * ~exact[:, None]
                converged |= exact
            done = converged | stalled | broken | (iteration == iterations)
            if done.any():
                rows = np.flatnonzero(done)
                near = converged | (distance < _STALLED + 1e-13 * point.chi2)
                theta = search.end(step * converged[:, None])
                lost = np.broadcast_to(inverse.lost, step.shape)
                status = np.where(lost.any(axis=1), Status.SINGULAR, Status.OK)
                status = np.where(
                    broken, Status.NOT_FINITE, np.where(near, status, Status.NOT_CONVERGED)
                )
                whole = inverse if held is None else search.inverse()
                condition = np.broadcast_to(inverse.condition, len(step))
                found = (theta, whole.matrix, point.chi2, point.score, status, lost, condition)
                ends.append((search.rows[rows], *(_rows(array, rows) for array in found)))
                if len(rows) == len(done):
                    break
                rows = np.flatnonzero(~done)
                search.keep(rows)
                step, distance, broken = step[rows], distance[rows], broken[rows]
                held = None if held is None else held[rows]
            tried = search.advance(step, held)
            stalled = ~(tried > 1e-10 * np.minimum(distance, 1e-6))
    if len(ends) == 1:
        return Solution(*ends[0][1:], iteration)  # type: ignore[call-arg]
    shapes = [(size,), (size, size), (), (size,), (), (size,), ()]
    results = [
        np.empty((count, *shape), like.dtype)
        for shape, like in zip(shapes, ends[0][1:], strict=True)
    ]
    for rows, *arrays in ends:
        for result, array in zip(results, arrays, strict=True):
            result[rows] = array
    return Solution(*results, iteration)  # type: ignore[call-arg]
