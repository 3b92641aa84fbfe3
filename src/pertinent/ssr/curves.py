"""The simplest curve through points whose residual signs look random."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, frozen, numbers
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.records import Record
from pertinent.ssr.signs import (
    SignTest,
    SignTests,
    Verdict,
    count_extrema,
    partial_sum_quantile,
    run_quantile,
    series,
    sign_tests,
    whole,
)

Norm: TypeAlias = Literal["l1", "l2"]
Constraint: TypeAlias = Literal["partial_sum", "run"]
_Fit = TypeVar("_Fit")

FEWEST_POINTS = 8
_ZERO = 1e-12  # in units of the curve's range, as is the tolerance
_TOLERANCE = 1e-8
_ROUNDING_SWEEPS = 20
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class CurveRung(Record):
    """One threshold that the minimum statistic tried."""

    threshold: int
    extrema: int
    test: SignTest


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Record, Displayed):
    """A sign-simplicity curve. `x`, `y` and the fitted `values` are in the order given.

    `tests` count points by rising x. `ladder` is empty unless the threshold was ``"auto"``.
    """

    x: Array
    y: Array
    values: Array
    norm: Norm
    constraint: Constraint
    threshold: int
    extrema: int
    tests: SignTests
    sweeps: int
    converged: bool
    ladder: tuple[CurveRung, ...] = ()

    @property
    def residuals(self) -> Array:
        """The observations minus the curve."""
        residuals: Array = self.y - self.values
        return residuals

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Whether the sweeps ran out, and whether the constraint's own test failed."""
        found = _matching(self.tests, self.constraint).findings
        return found if self.converged else (unsettled("curve", self.sweeps), *found)

    @lazy
    def _nodes(self) -> tuple[Array, Array]:
        x, group = np.unique(self.x, return_inverse=True)
        return x, np.bincount(group, self.values) / np.bincount(group)

    def predict(self, x: ArrayLike) -> Array:
        """The curve at `x`: straight between the points, with the end segments extended."""
        at = numbers(x, "the positions")
        nodes, values = self._nodes
        left = np.clip(np.searchsorted(nodes, at, "right") - 1, 0, len(nodes) - 2)
        share = (at - nodes[left]) / (nodes[left + 1] - nodes[left])
        predicted: Array = values[left] + share * (values[left + 1] - values[left])
        return predicted

    def summary(self) -> Summary:
        """The settings, the extrema and the tests."""
        state = "converged" if self.converged else "not converged"
        lines = [
            f"{self.norm.upper()}, {self.constraint.replace('_', '-')} threshold {self.threshold}",
            f"extrema: {self.extrema}; {state}",
            str(self.tests.run),
            str(self.tests.partial_sum),
        ]
        title = f"Sign-simplicity curve through {len(self.y)} points"
        return Summary(title, lines, findings=self.findings)


def unsettled(what: str, sweeps: int) -> Finding:
    """The finding for a relaxation that ran out of sweeps."""
    message = f"The {what} was still moving after {sweeps} sweeps. Allow more, with `sweeps`."
    return Finding("ssr_not_converged", "warning", message, {"sweeps": sweeps})


def curve(
    x: ArrayLike | None,
    y: ArrayLike,
    *,
    norm: Norm = "l1",
    constraint: Constraint = "partial_sum",
    threshold: int | Literal["auto"] | None = None,
    first: float | None = None,
    last: float | None = None,
    sweeps: int = 10_000,
) -> Curve:
    """Smooth `y` against `x` (None for equal spacing), assuming only noise of median zero.

    `norm` is ``"l1"`` for a polygon or ``"l2"`` for a spline. `constraint` limits the sum of the
    residual signs around each point, or the length of their runs, to `threshold`: a lower one
    follows the data more closely, and ``"auto"`` finds the lowest that costs no extra extremum
    (the minimum statistic). `first` and `last` prescribe the values at the lowest and highest x.
    """
    x, y = _checked(x, y, norm, constraint)
    sweeps = whole(sweeps, "the number of sweeps", 1)
    order, mirrored = _canonical_order(x, y)
    positions, observed = x[order] * (-1 if mirrored else 1), y[order]
    forward = slice(None, None, -1 if mirrored else 1)
    ends = [
        _end_value(positions[::way], observed[::way]) if given is None else _number(given)
        for given, way in zip([first, last][forward], (1, -1), strict=True)
    ]

    def fitted(threshold: int) -> Curve:
        width = threshold if constraint == "run" else run_quantile(len(y))
        start = running_median(observed, width)
        for end, way in zip(ends, (1, -1), strict=True):
            _lead_in(positions[::way], start[::way], end, min(width // 2, len(y) // 2 - 1))
        if norm == "l2":
            # A step of the median between two close points would be held, and a spline through
            # it would swing far out.
            start = _relaxed(
                positions, observed, start, "l1", constraint, threshold, _ROUNDING_SWEEPS,
                settle=False,
            )[0]  # fmt: skip
        mu, signs, used, converged = _relaxed(
            positions, observed, start, norm, constraint, threshold, sweeps, settle=True
        )
        values = np.empty_like(mu)
        values[order] = mu
        tests = sign_tests(signs[forward])
        return Curve(
            x, y, frozen(values), norm, constraint, threshold, count_extrema(mu), tests, used,
            converged,
        )  # fmt: skip

    if threshold != "auto":
        return fitted(_threshold(threshold, constraint, len(y)))
    loosest = run_quantile(len(y)) if constraint == "run" else loosest_threshold(len(y))
    best, tried = descend(
        map(fitted, range(loosest, 1 if constraint == "run" else 0, -1)),
        lambda fit: (_matching(fit.tests, constraint).verdict, fit.extrema),
    )
    ladder = (CurveRung(f.threshold, f.extrema, _matching(f.tests, constraint)) for f in tried)
    return best.changed(ladder=tuple(ladder))


def descend(
    fits: Iterable[_Fit], judge: Callable[[_Fit], tuple[Verdict, int]]
) -> tuple[_Fit, list[_Fit]]:
    """The minimum statistic: of ever tighter `fits`, the last to pass with no extra extremum.

    `judge` gives a fit's verdict and extrema. A fit that fails is too stiff, so the first that
    passes sets the standard; if none does, the tightest is chosen. Also gives the fits tried.
    """
    tried: list[_Fit] = []
    allowed = None
    for fit in fits:
        tried.append(fit)
        verdict, extrema = judge(fit)
        if allowed is not None and (verdict == "failed" or extrema > allowed):
            return tried[-2], tried
        if allowed is None and verdict != "failed":
            allowed = extrema
    return tried[-1], tried


def loosest_threshold(n: int) -> int:
    """The partial-sum threshold from which the minimum statistic descends."""
    return max(2, int(0.66 * partial_sum_quantile(n, run_quantile(n))))


def running_median(y: ArrayLike, width: int) -> Array:
    """The start of a curve: medians of `width` points, and of half as many at either end."""
    y = series(y, "the observations")
    n, half = len(y), whole(width, "the width", 2) // 2
    if width > n:
        raise InputError(f"A median of {width} points needs more than the {n} given.")
    start = np.empty(n)
    lead = width - half - 1
    windows = np.lib.stride_tricks.sliding_window_view(y, width)
    chunk = max(1, 2**18 // width)
    for begin in range(0, len(windows), chunk):
        ranked = np.sort(windows[begin : begin + chunk])
        middle = ranked[:, (width - 1) // 2] / 2 + ranked[:, half] / 2
        start[lead + begin : lead + begin + len(middle)] = middle
    start[:lead], start[n - half :] = np.median(y[:half]), np.median(y[-half:])
    return start


def sweep(
    x: ArrayLike | None,
    y: ArrayLike,
    values: ArrayLike,
    *,
    norm: Norm = "l1",
    constraint: Constraint = "partial_sum",
    threshold: int | None = None,
    sweeps: int = 1,
) -> Array:
    """`values` after plain sweeps from the first point to the last. `x` must not fall."""
    x, y = _checked(x, y, norm, constraint)
    start = series(values, "the values")
    if len(start) != len(y) or (np.diff(x) < 0).any():
        raise InputError("A sweep needs one value for each observation, sorted by x.")
    limit, sweeps = _threshold(threshold, constraint, len(y)), whole(sweeps, "the sweeps", 1)
    return _relaxed(x, y, start, norm, constraint, limit, sweeps, settle=False)[0]


def _checked(x: ArrayLike | None, y: ArrayLike, norm: str, constraint: str) -> tuple[Array, Array]:
    if norm not in ("l1", "l2"):
        raise unknown("norm", norm, ["l1", "l2"])
    if constraint not in ("partial_sum", "run"):
        raise unknown("constraint", constraint, ["partial_sum", "run"])
    y = series(y, "y")
    x = series(np.arange(len(y)) if x is None else x, "x")
    if len(x) != len(y):
        raise InputError(
            f"There are {len(x)} values of x and {len(y)} of y. Give one x for each y."
        )
    if len(y) < FEWEST_POINTS:
        raise InputError(f"A curve needs at least {FEWEST_POINTS} points, and there are {len(y)}.")
    if x.min() == x.max():
        raise InputError(f"Every x is {x[0]:g}. A curve needs at least two different positions.")
    return x, y


def _number(given: float) -> float:
    return float(numbers(given, "an end value"))


def _end_value(x: Array, y: Array) -> float:
    """The median of the first points, carried to the end along their median slope.

    A plain median belongs a few points inside, and would bend every sloping curve at its ends.
    """
    near = min(run_quantile(len(y)), max(3, len(y) // 12))
    left, right = np.triu_indices(min(3 * near, len(y) // 2), 1)
    apart = x[left] != x[right]
    slopes = (y[right] - y[left])[apart] / (x[right] - x[left])[apart]
    slope = np.median(slopes) if len(slopes) else 0.0
    return float(np.median(y[:near] - slope * (x[:near] - x[0])))


def _lead_in(x: Array, start: Array, end: float, inner: int) -> None:
    """Join the end value to the first full median by a straight line."""
    share = divide(x[:inner] - x[0], x[inner] - x[0])
    start[:inner] = end + share * (start[inner] - end)


def _threshold(given: object, constraint: Constraint, n: int) -> int:
    if given is not None:
        return whole(given, 'the threshold, unless it is "auto",', 2 if constraint == "run" else 1)
    return run_quantile(n) if constraint == "run" else int(max(2, math.log(n) - 2))


def _matching(tests: SignTests, constraint: Constraint) -> SignTest:
    """The constraint's own test, or the run test where that has no power."""
    if constraint == "run" or tests.partial_sum.verdict == "untestable":
        return tests.run
    return tests.partial_sum


def _canonical_order(x: Array, y: Array) -> tuple[Array, bool]:
    """An order of visit that depends neither on the order of the rows nor on which way x runs."""
    _, group, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[group] - len(x) / 2
    mirrored = bool(ranks @ np.abs(y - np.median(y)) < 0)
    group = -group if mirrored else group
    if counts.max() == 1:
        return np.argsort(group), mirrored
    # Observations at one x are interleaved by size: sorted, they would look like a trend.
    order = np.lexsort((y, group))
    return order[np.lexsort((np.arange(len(x)) * _GOLDEN % 1, group[order]))], mirrored


def _relaxed(
    x: Array, y: Array, start: Array, norm: Norm, constraint: Constraint, threshold: int,
    sweeps: int, *, settle: bool,
) -> tuple[Array, Array, int, bool]:  # fmt: skip
    """The curve, its residual signs, the sweeps made, and whether it converged."""
    from pertinent.ssr.relaxation import Rule, relax

    centre = np.median(start)
    scale = np.ptp(start) or np.ptp(y) or 1.0
    scaled, mu = (y - centre) / scale, (start - centre) / scale
    runs = constraint == "run"
    rule = Rule(runs, threshold, threshold if runs else run_quantile(len(y)), _ZERO)
    bending = _bending(x) if norm == "l2" else np.empty((0, 3))
    tolerance = _TOLERANCE if settle else 0.0
    used, converged = relax(scaled, mu, np.array(x), bending, rule, sweeps, tolerance, settle)
    residuals = scaled - mu
    values = centre + scale * mu
    values[[0, -1]] = start[[0, -1]]
    return values, np.sign(residuals) * (np.abs(residuals) > _ZERO), used, converged


def _bending(x: Array) -> Array:
    """The upper bands of Q, where μᵀQμ is the integral of the squared second derivative."""
    n, reach = len(x), run_quantile(len(x))
    gaps = np.diff(x) / (x[-1] - x[0]) * n
    # Tied or nearly tied points are held slightly apart, or Q would be singular.
    local = np.convolve(np.pad(gaps, reach, "reflect"), np.ones(2 * reach + 1), "valid")
    gaps = np.maximum(gaps, 0.01 * np.where(local > 0, local / (2 * reach + 1), 1.0))
    before, after = 1 / gaps[:-1], 1 / gaps[1:]
    stencil = np.array([before, -before - after, after]) / np.sqrt((gaps[:-1] + gaps[1:]) / 2)
    bands = np.zeros((n, 3))
    for row in range(3):
        for band in range(3 - row):
            bands[row : n - 2 + row, band] += stencil[row] * stencil[row + band]
    return bands
