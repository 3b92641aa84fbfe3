"""Intervals and contours: how far parameters can go before the data object."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, numbers
from pertinent.core.errors import FitError, InputError
from pertinent.core.statistics import sigmas
from pertinent.core.status import Status
from pertinent.fitting.loop import solve
from pertinent.fitting.nuisances import has_deviance, with_nuisances
from pertinent.fitting.problem import Problem
from pertinent.fitting.terms import DataTerm, Term

_FARTHEST = 1e6  # standard deviations, beyond which an interval is taken to be open
_ASTRAY = 0.25  # standard deviations between the fit and the deviance's own minimum


class Profile:
    """The test of parameter values against the data, with the other parameters refitted.

    The statistic is the rise of the deviance. Where a dense covariance moves there is no
    deviance, and it is the score test, with the covariance at the tested values. So it is where
    the deviance has its minimum away from the fit: it rewards a higher prediction for needing
    smaller pulls, by about the normalisation error times the χ² of the pulls.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        theta: Array,
        low: Array,
        high: Array,
        tolerance: float = 1e-3,
        by_score: bool = False,
    ):
        self.centre, self._tolerance = theta, tolerance
        data = [term for term in terms if isinstance(term, DataTerm)]
        self._by_deviance = not by_score and all(has_deviance(term, theta) for term in data)
        # A term with a likelihood of its own keeps its shifts inside.
        plain = all(type(term) is DataTerm for term in data)
        self._terms, extra = (
            with_nuisances(terms, theta.shape[1])
            if self._by_deviance and plain
            else (list(terms), 0)
        )
        self.low, self.high = np.append(low, [-np.inf] * extra), np.append(high, [np.inf] * extra)
        self._best = np.pad(theta, ((0, 0), (0, extra)))
        solution = solve(self._terms, self._best, (self.low, self.high), tolerance)
        if extra:
            self._best = np.where(
                (solution.status == Status.OK)[:, None], solution.theta, self._best
            )
        self._covariance = np.broadcast_to(
            solution.covariance, (len(theta), *solution.covariance.shape[1:])
        )
        self._score = solution.score
        own = slice(theta.shape[1])
        offset = np.abs(self._best[:, own] - theta)
        self._astray = (offset > _ASTRAY * solution.errors[:, own]).any(axis=1)
        self._by_score = (
            Profile(terms, theta, low, high, tolerance, True) if self._astray.any() else None
        )

    @classmethod
    def of(cls, problem: Problem, theta: Array) -> "Profile":
        """The profile of the real data, whose fit ended at θ."""
        profile = cls(problem.terms(theta), theta, problem.low, problem.high)
        return profile._by_score or profile

    def rise(
        self,
        held: Sequence[int],
        values: Array,
        rows: Array | None = None,
        near: Array | None = None,
    ) -> tuple[Array, Array]:
        """The statistic with parameters `held` at `values`, ``(B, k)``, and where the rest went.

        `rows` picks the data set for each; `near` is where an earlier call went. NaN is a failure.
        """
        index = np.asarray(held)
        terms = self._terms if rows is None else [term.take(rows) for term in self._terms]
        pick = slice(None) if rows is None else rows
        best, covariance = self._best[pick], self._covariance[pick]
        start = best.copy() if near is None else near.copy()
        with np.errstate(all="ignore"):
            # Follow the correlations, so that the refit starts in the valley.
            block = covariance[:, index[:, None], index]
            gain = np.linalg.pinv(np.nan_to_num(block / np.abs(block[:, :1, :1]))) / np.abs(
                block[:, :1, :1]
            )
            slide = (covariance[:, :, index] @ gain @ (values - start[:, index])[..., None])[..., 0]
            low, high = np.tile(self.low, (len(start), 1)), np.tile(self.high, (len(start), 1))
            low[:, index] = high[:, index] = values
            solution = solve(terms, start + np.nan_to_num(slide), (low, high), self._tolerance, 200)
            theta, score, spread, status = (
                solution.theta,
                solution.score,
                solution.covariance,
                solution.status,
            )
            again = np.flatnonzero((status == Status.NOT_FINITE) | (status == Status.NOT_CONVERGED))
            if again.size:
                retry = solve(
                    [t.take(again) for t in terms],
                    start[again],
                    (low[again], high[again]),
                    self._tolerance,
                    200,
                )
                spread = np.array(np.broadcast_to(spread, covariance.shape))
                theta[again], score[again], spread[again], status[again] = (
                    retry.theta,
                    retry.score,
                    retry.covariance,
                    retry.status,
                )
            if self._by_deviance:
                rise = sum(term.deviance(theta, best) for term in terms)
            else:
                rise = _score_test(score, spread, index) - _score_test(
                    self._score[pick], covariance, index
                )
        rise = np.where(status == Status.NOT_FINITE, np.nan, np.maximum(rise, 0))
        astray = self._astray[pick]
        if self._by_score and astray.any():
            own = np.arange(len(self.centre))[pick][astray]
            rise[astray] = self._by_score.rise(held, values[astray], own)[0]
        return rise, theta


def _score_test(score: Array, covariance: Array, index: Array) -> Array:
    part = score[:, index]
    return np.asarray(
        np.vecdot(part, (covariance[:, index[:, None], index] @ part[..., None])[..., 0])
    )


def _edge(profile: Profile, held: Sequence[int], steps: Array, target: float) -> Array:
    """The points along each of `steps`, of one standard deviation, where √rise reaches `target`."""
    index, count = np.asarray(held), len(steps)
    centre = profile.centre[0, index]
    walls = np.where(steps > 0, profile.high[index], profile.low[index])
    room = divide(walls - centre, steps, otherwise=np.inf).min(axis=1)
    inner, outer = np.zeros(count), np.full(count, np.inf)
    last = np.zeros((count, 2))  # a distance, and √rise there
    trial, near = np.minimum(target, room), None
    found, open_ = trial.copy(), np.arange(count)
    for attempt in range(80):
        values = np.clip(
            centre + trial[:, None] * steps[open_], profile.low[index], profile.high[index]
        )
        rise, ends = profile.rise(held, values, np.zeros(len(open_), dtype=int), near)
        height = np.sqrt(np.nan_to_num(rise, nan=np.inf, posinf=np.inf))
        below = height < target
        point = np.column_stack([trial, height])
        inner[open_[below]], outer[open_[~below]] = trial[below], trial[~below]
        a, b = inner[open_], outer[open_]
        with np.errstate(all="ignore"):
            secant = trial + (target - height) * (trial - last[:, 0]) / (height - last[:, 1])
            # A secant can creep, so after a while every third step is a bisection.
            usable = (secant > a) & (secant < b) & (attempt % 3 != 2 or attempt < 5)
            following = np.minimum(np.where(usable, secant, (a + b) / 2), room[open_])
            following = np.where(np.isfinite(b), following, np.minimum(following, 4 * trial))
            # The error of a secant goes as the product of the last two, so it needs no test.
            miss = np.abs(height - target)
            near_enough = usable & (miss < 1e-3) & (miss * np.abs(last[:, 1] - target) < 1e-5)
        endless = below & (trial > _FARTHEST)
        done = (miss < 1e-6) | (below & (trial >= room[open_])) | (b - a < 1e-7 * a) | endless
        found[open_] = np.where(endless, np.inf, np.where(near_enough, following, trial))
        done |= near_enough
        if done.all():
            break
        ends = np.where(np.isfinite(height)[:, None], ends, profile._best if near is None else near)
        open_, trial, near, last = (each[~done] for each in (open_, following, ends, point))
    else:
        raise FitError(
            "The profile did not settle. Bound the parameters, or use scan to look at it."
        )
    points = centre + np.where(steps == 0, 0.0, found[:, None]) * steps
    on_wall = (found >= room)[:, None] & np.isclose(
        points, walls, rtol=0, atol=1e-9 * np.abs(steps)
    )
    return np.asarray(np.where(on_wall, walls, points))


def interval(profile: Profile, index: int, error: float, level: float) -> tuple[float, float]:
    """The ends of one parameter's interval."""
    low, high = _edge(profile, [index], np.array([[-error], [error]]), sigmas(level))[:, 0]
    return float(low), float(high)


def contour(
    profile: Profile, pair: Sequence[int], covariance: Array, level: float, points: int
) -> Array:
    """A closed line around two parameters, found along rays from the best fit."""
    sigmas(level)
    if not 3 <= points <= 10_000:
        raise InputError(f"A contour has between 3 and 10,000 points, not {points}.")
    angles = np.arange(points) * 2 * np.pi / points
    errors = np.sqrt(covariance.diagonal())
    rho = covariance[0, 1] / errors.prod()
    rays = np.column_stack(
        [np.cos(angles), rho * np.cos(angles) + np.sqrt(max(1 - rho**2, 0)) * np.sin(angles)]
    )
    edge = _edge(profile, pair, rays * errors, float(np.sqrt(-2 * np.log1p(-level))))
    return np.concatenate([edge, edge[:1]])


def scan(profile: Profile, index: int, values: ArrayLike) -> Array:
    """The statistic at each of `values` of one parameter."""
    grid = numbers(values, "the values to scan").reshape(-1, 1)
    if np.any((grid < profile.low[index]) | (grid > profile.high[index])):
        raise InputError(
            "Some of the values to scan are outside the parameter's bounds. Leave them out."
        )
    return profile.rise([index], grid, np.zeros(len(grid), dtype=int))[0]
