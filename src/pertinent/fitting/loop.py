"""Iteratively reweighted least squares, for a batch of data sets at once.

Each iteration evaluates the covariance at the present prediction and takes a Gauss-Newton step.
A χ² whose covariance moves is no objective, so a step is judged by the trapezoid rule on the
force instead. That is the change in χ² when the covariance is fixed, and in the deviance otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.status import Status
from pertinent.core.whitening import joined
from pertinent.fitting.steps import Inverse, damped, invert, within
from pertinent.fitting.terms import Local, Term

MOST_ITERATIONS = 1000
# Squared lengths of a step, in standard deviations.
_FAR = 100.0  # no parameter needs holding back nearer than this
_SHORT = 1e-4  # differences of positions are mostly rounding below this
_STALLED = 1e-4  # if no step helps any more, this near is near enough
_ASIDE = 1e-4  # standard deviations to either side of a kink
_OK, _SINGULAR = Status.OK.value, Status.SINGULAR.value
_NOT_FINITE, _NOT_CONVERGED = Status.NOT_FINITE.value, Status.NOT_CONVERGED.value


class Solution(NamedTuple):
    """Where each row ended.

    `covariance` ignores the bounds. It, `lost` (parameters that the data leave open) and
    `condition` (of the scaled information) have one row if they are the same for all.
    """

    theta: Array
    covariance: Array
    chi2: Array
    score: Array
    status: Array
    lost: Array
    condition: Array
    steps: Array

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
        sums = [reduce(np.add, arrays) for arrays in (chi2, score, information)]
        return cls(theta, *sums, *(np.concatenate(each, axis=1) for each in (position, force)))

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
        self.broken = ~self.point.finite()
        if self.broken.any():
            self.point.information = np.nan_to_num(self.point.information, posinf=0.0, neginf=0.0)
        self.metric = self.sizes = self.last_step = self.last_newton = np.zeros(start.shape)
        self.last_score, self.caution = self.point.score, np.zeros(len(start))
        self.radius = self.last_distance = np.full(len(start), np.inf)
        self.stalled = self.smooth = self.slow = np.zeros(len(start), dtype=bool)
        self.linear = all(term.linear for term in terms)
        if not self.linear:
            # A first step that is longer than the start itself can land on a plateau, and so can
            # one that multiplies a parameter which has little effect where it starts.
            reach = np.sqrt(np.vecdot(start**2, self.point.information.diagonal(0, 1, 2)))
            self.radius = np.where(reach > 1, reach + 3, np.inf)
            self.caution = 0.3 * reach

    def keep(self, rows: Array) -> None:
        self.terms, self.point = [term.take(rows) for term in self.terms], self.point.take(rows)
        self.bounds = self.bounds and tuple(side[rows] for side in self.bounds)
        vars(self).update({k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)})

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
            if on_low.any() or on_high.any():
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
        theta = self.point.theta
        return within(theta, step, *self.bounds) if self.bounds else theta + step

    def hastened(self, newton: Array, distance: Array, held: Array | None) -> Array:
        """Near the end, reweighting converges only linearly; a secant (Anderson) mends that."""
        slow = self.smooth & (distance > 1e-3 * self.last_distance)
        if not slow.any():
            return newton.copy()
        self.slow = self.slow | (slow & (distance > 0.03 * self.last_distance))
        change, response = newton - self.last_newton, self.point.score - self.last_score
        weight = divide(np.vecdot(response, newton), np.vecdot(response, change))
        step = newton - (weight * slow)[:, None] * (self.last_step + change)
        step = step if held is None else step * ~held
        ahead = np.vecdot(step, self.point.score)
        return np.where(((ahead > 0.1 * distance) & (ahead < 10 * distance))[:, None], step, newton)

    def advance(self, newton: Array, distance: Array, held: Array | None) -> None:
        """Try a step within the trust region, and keep it if it gains."""
        old, step = self.point, self.hastened(newton, distance, held)
        self.metric = np.maximum(self.metric, np.sqrt(old.information.diagonal(0, 1, 2)))
        metric = self.metric
        if distance.max() > _FAR:
            # Caution alone never holds a parameter to less than a tenth of its size.
            self.sizes = np.maximum(self.sizes, np.abs(old.theta))
            caution = np.minimum(self.caution, 10 * self.radius) * (distance > _FAR)
            metric = np.maximum(metric, divide(caution[:, None], self.sizes))
            self.caution = self.caution * 0.9
        excess = _length(step * metric) / self.radius
        limited = excess > 1
        if limited.any() and self.linear:
            # Only the weights can be wrong, so the direction is good and the length is not.
            step /= np.maximum(excess, 1)[:, None]
        elif limited.any():
            rows = np.flatnonzero(limited)
            free = metric if held is None else metric * ~held
            step[rows] = damped(
                _rows(old.information, rows), old.score[rows], free[rows], self.radius[rows]
            )
        new = _Point.at(self.terms, self.end(step))
        size, quality = _judged(old, new)
        good = quality > 0.25
        self.last_step, self.last_newton, self.last_score = new.theta - old.theta, newton, old.score
        self.smooth, self.last_distance = good & ~limited & (size < 1), distance
        self.stalled = ~(size > 1e-10 * np.minimum(distance, 1e-6))
        if self.bounds:
            # A step that a bound cut short says nothing of how near the end is.
            walled = (new.theta == self.bounds[0]) | (new.theta == self.bounds[1])
            clear = ~((walled & (self.last_step != 0)).any(axis=1) & (quality > 1e-4))
            self.stalled, self.smooth = self.stalled & clear, self.smooth & clear
        if good.all() and not limited.any():
            self.point = new
            return
        length = _length(self.last_step * metric)
        grown = np.where(quality > 0.75, np.maximum(self.radius, 3 * length), self.radius)
        self.radius = np.where(good, grown, length * np.where(quality > -1, 0.5, 0.2))
        rejected = ~(quality > 1e-4)
        # Below this, a step fails only because the derivatives have no more digits.
        self.stalled |= rejected & (distance < max(1e-10, 10 * self.precision))
        self.point = new.unless(rejected, old) if rejected.any() else new


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))


def _judged(old: _Point, new: _Point) -> tuple[Array, Array]:
    """A step's squared length in standard deviations, and its gain over the forecast gain."""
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
    # The rule can miss a wall, such as that of negative counts, which the step went through.
    sound = new.finite() & (new.chi2 < 1e4 * (old.chi2 + 1))
    return size, np.where(sound, gain / (np.abs(2 * pull - size) + 1e-300), -1.0)


def solve(
    terms: Sequence[Term],
    start: Array,
    bounds: tuple[Array, Array] | None = None,
    tolerance: float = 1e-7,
    iterations: int = MOST_ITERATIONS,
) -> Solution:
    """Fit every row from `start`, ``(B, p)``, to within `tolerance` of its errors.

    `bounds` are ``(p,)`` or ``(B, p)``; where they are equal, the parameter is fixed.
    """
    found = _descend(terms, start, bounds, tolerance, iterations)
    stuck = np.flatnonzero((found.status == _NOT_CONVERGED) & (found.steps < iterations))
    if not stuck.size:
        return found
    # A model such as max(x - t, 0) often has its minimum on a kink, which stops every step that
    # crosses it. So the parameter that meets the kink is held, and the others go on.
    terms, theta = [term.take(stuck) for term in terms], found.theta[stuck]
    low, high = (np.broadcast_to(side, start.shape)[stuck] for side in bounds or (-np.inf, np.inf))
    with np.errstate(all="ignore"):
        step = _ASIDE * _Point.at(terms, theta).information.diagonal(0, 1, 2) ** -0.5
        near, far = (np.subtract(*_scores_aside(terms, theta, k * step)) for k in (1, 4))
        held = (near > 0.6 * np.abs(far)) & (theta > low) & (theta < high)
        if not held.any():
            return found
        walls = np.where(held, theta, low), np.where(held, theta, high)
        rest = _descend(terms, theta, walls, tolerance, iterations)
        below, above = _scores_aside(terms, rest.theta, step)
    aside = np.where(held & ((below < 0) | (above > 0)), np.sign(below + above) * step, 0.0)
    ends = [(np.arange(len(start)), found), (stuck, rest)]
    rows = np.flatnonzero(aside.any(axis=1))
    if rows.size:
        terms, theta = [term.take(rows) for term in terms], (rest.theta + aside)[rows]
        freed = _descend(terms, theta, (low[rows], high[rows]), tolerance, iterations)
        ends.append((stuck[rows], freed))
    return _gathered(ends, len(start))


def _scores_aside(terms: Sequence[Term], theta: Array, steps: Array) -> tuple[Array, Array]:
    """Each parameter's score a step below θ, and a step above."""
    below, above = np.empty((2, *theta.shape))
    for index, alone in enumerate(np.eye(theta.shape[1], dtype=bool)):
        step = np.where(alone, steps, 0.0)
        below[:, index] = _Point.at(terms, theta - step).score[:, index]
        above[:, index] = _Point.at(terms, theta + step).score[:, index]
    return below, above


def _descend(
    terms: Sequence[Term],
    start: Array,
    bounds: tuple[Array, Array] | None,
    tolerance: float,
    iterations: int,
) -> Solution:
    ends: list[tuple[Array, Solution]] = []
    # A quadratic needs no second look, unless its one step is so long that rounding matters.
    one_step = all(term.quadratic for term in terms)
    with np.errstate(all="ignore"):
        search = _Search(terms, start, bounds)
        for iteration in range(iterations + 1):
            point = search.point
            step, held, inverse = search.newton()
            # Where the information is nearly singular, rounding can give this either sign.
            distance = np.abs(np.vecdot(step, point.score))
            # The last step is taken unseen, and leaves what the rate of convergence says it will.
            fast = search.smooth & ~search.slow
            rate = np.where(fast, np.maximum(distance / search.last_distance, 1e-3), 1.0)
            # Errors that are far too large must not cost the values their digits.
            converged = distance * rate <= tolerance**2 * np.minimum(point.chi2 + 1e-8, 1)
            if not search.linear and distance.min() < 1e-7:
                # Nor is an iteration worth making for a value's eighth digit.
                slight = (np.abs(step) < 1e-6 * np.abs(point.theta)).all(axis=1)
                converged |= slight & (rate < 2e-3) & (distance < 1e-7)
            if one_step and held is None:
                exact = distance * inverse.condition < 1e8
                if bounds:
                    exact &= (search.end(step) == point.theta + step).all(axis=1)
                point.chi2 = np.where(exact, np.maximum(point.chi2 - distance, 0), point.chi2)
                point.score = point.score * ~exact[:, None]
                converged |= exact
            done = converged | search.stalled | search.broken | (iteration == iterations)
            if done.any():
                near = converged | (distance < _STALLED + 1e-13 * point.chi2)
                status = np.where(inverse.lost.any(axis=1), _SINGULAR, _OK)
                status = np.where(
                    search.broken, _NOT_FINITE, np.where(near, status, _NOT_CONVERGED)
                )
                covariance = (inverse if held is None else search.inverse()).matrix
                theta = search.end(np.where(converged[:, None], step, 0.0))
                found = Solution(
                    theta,
                    covariance,
                    point.chi2,
                    point.score,
                    status,
                    inverse.lost,
                    inverse.condition,
                    np.array([iteration]),
                )
                # Rows that go on are written again when they end.
                ends.append((search.rows, found))
                if done.all():
                    break
                rows = np.flatnonzero(~done)
                search.keep(rows)
                step, distance = step[rows], distance[rows]
                held = None if held is None else held[rows]
            search.advance(step, distance, held)
    return _gathered(ends, len(start))


def _gathered(ends: Sequence[tuple[Array, Solution]], count: int) -> Solution:
    if len(ends) == 1:
        return ends[0][1]
    whole = Solution(*(np.empty((count, *like.shape[1:]), like.dtype) for like in ends[0][1]))
    for rows, found in ends:
        for array, part in zip(whole, found, strict=True):
            array[rows] = part
    return whole
