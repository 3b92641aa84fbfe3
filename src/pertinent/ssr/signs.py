"""Tests on the signs of residuals, and the count of a curve's extrema."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, numbers
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.ssr.residuals import independent_residuals

Verdict: TypeAlias = Literal["passed", "failed", "untestable"]
_SHORTEST_WINDOW = 5


@dataclass(frozen=True, eq=False, repr=False)
class SignTest(Record, Displayed):
    """One test on `size` signs. It fails where `statistic` exceeds `bound`.

    The worst stretch has `length` points and begins at `start`. The verdict is ``"untestable"``
    where no pattern of so few signs could fail.
    """

    name: str
    verdict: Verdict
    statistic: int
    bound: float
    start: int
    length: int
    size: int

    def __str__(self) -> str:
        if self.verdict == "untestable":
            return f"{self.name} test: untestable with {self.size} points"
        place = f", at points {self.start} to {self.start + self.length - 1}" if self.length else ""
        return (
            f"{self.name} test: {self.verdict} ({self.statistic} against {self.bound:.3g}{place})"
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """A warning if the test failed."""
        if self.verdict != "failed":
            return ()
        message = (
            f"The residuals of points {self.start} to {self.start + self.length - 1} lean to one "
            f"side: their signs sum to {self.statistic}, and the {self.name} test allows "
            f"{self.bound:.3g}. The model misses a feature there; let it bend more. "
            "(A right model fails about one time in 15.)"
        )
        facts = {"sum": self.statistic, "bound": self.bound}
        facts |= {"start": self.start, "length": self.length}
        return (Finding(f"sign_{self.name}".replace("-", "_"), "warning", message, facts),)

    def summary(self) -> Summary:
        """The verdict in one line."""
        return Summary(str(self))


@dataclass(frozen=True, eq=False, repr=False)
class SignTests(Record, Displayed):
    """The run test and the partial-sum test of one set of residuals."""

    run: SignTest
    partial_sum: SignTest

    @property
    def verdict(self) -> Verdict:
        """Failed if either failed, untestable if both are, and otherwise passed."""
        verdicts = {self.run.verdict, self.partial_sum.verdict}
        if "failed" in verdicts:
            return "failed"
        return "passed" if "passed" in verdicts else "untestable"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """A warning for each test that failed."""
        return self.run.findings + self.partial_sum.findings

    def summary(self) -> Summary:
        """Both verdicts."""
        return Summary(f"Sign tests: {self.verdict}", [str(self.run), str(self.partial_sum)])


def run_quantile(n: int) -> int:
    """K(n): about 95% of sequences of `n` fair signs have no longer run.

    >>> run_quantile(200)
    10
    """
    return int(3.3 + 1.44 * math.log(whole(n, "the number of signs", 1)))


def partial_sum_quantile(n: int, length: float) -> float:
    """F(n, length): about 95% of sequences of `n` fair signs have no larger sum over `length`.

    >>> round(partial_sum_quantile(200, 21), 2)
    16.13
    """
    return min(float(length), _diffusion_bound(whole(n, "the number of signs", 1), length))


def working_threshold(n: int, size: float) -> float:
    """The default limit on a sum of `size` signs while a surface or perceptron is fitted.

    Fitting drives whole regions to the limit. At the full 95% bound the result fails the test on
    larger neighbourhoods, and has twice the error or more.
    """
    return 0.4 * partial_sum_quantile(n, size)


def largest_sum(residuals: ArrayLike, length: int) -> int:
    """M(length): the largest absolute sum of the signs of `length` consecutive residuals."""
    totals = _totals(residuals)
    if whole(length, "the length", 1) >= len(totals):
        raise InputError(f"There are {len(totals) - 1} residuals: too few for a sum of {length}.")
    return _worst_window(totals, length)[0]


def run_test(residuals: ArrayLike, longest: int | None = None) -> SignTest:
    """Is no run of equal signs longer than `longest`, by default K(n)? A zero ends a run."""
    signs = np.diff(_totals(residuals))
    n = len(signs)
    bound = run_quantile(n) if longest is None else whole(longest, "the longest run", 1)
    edges = np.concatenate([[0], np.flatnonzero(np.diff(signs)) + 1, [n]])
    lengths = np.diff(edges) * (signs[edges[:-1]] != 0)
    worst = int(np.argmax(lengths))
    length = int(lengths[worst])
    verdict = _verdict(n > bound, length > bound)
    return SignTest("run", verdict, length, float(bound), int(edges[worst]), length, n)


def partial_sum_test(residuals: ArrayLike) -> SignTest:
    """Is M(ℓ) ≤ F(n, ℓ) for every ℓ from 5 to n/5? It has no power below 50 points."""
    totals = _totals(residuals)
    n = len(totals) - 1
    longest = n // 5
    if longest < _SHORTEST_WINDOW or partial_sum_quantile(n, longest) >= longest:
        return SignTest("partial-sum", "untestable", 0, 0.0, 0, 0, n)

    def examine(length: int) -> tuple[float, int, int, int]:
        largest, start = _worst_window(totals, length)
        return largest / _diffusion_bound(n, length), largest, start, length

    # One more sign adds at most 1 to a sum, so most lengths are seen to be harmless unexamined.
    worst = max(examine(longest >> halvings) for halvings in range((longest // 5).bit_length()))
    length = _SHORTEST_WINDOW
    while length <= longest:
        found = examine(length)
        worst = max(worst, found)
        length += 1 + max(0, int(worst[0] * _diffusion_bound(n, length) - found[1]))
    ratio, largest, start, length = worst
    bound = partial_sum_quantile(n, length)
    return SignTest("partial-sum", _verdict(True, ratio > 1), largest, bound, start, length, n)


def sign_tests(residuals: Any, index: int | None = None, by: str | None = None) -> SignTests:
    """Both tests, on residuals in the order of their abscissa, or on those of a `Fit`.

    A fit's residuals are sorted by x, or `by` another column, and freed of their correlations.
    In a joint fit, `index` says which data set to test.
    """
    if hasattr(residuals, "datasets"):
        residuals = independent_residuals(residuals, index, by)
    return SignTests(run_test(residuals), partial_sum_test(residuals))


def count_extrema(values: ArrayLike, tolerance: float = 1e-6) -> int:
    """How often a curve turns. Steps below `tolerance` times the largest step count as flat.

    >>> count_extrema([0, 1, 1, 2]), count_extrema([0, 1, 1, 0])
    (0, 1)
    """
    curve = series(values, "the values")
    steps = np.diff(curve)
    rounding = 8 * np.finfo(float).eps * np.abs(curve).max()
    rising = steps[np.abs(steps) > max(tolerance * np.abs(steps).max(initial=0), rounding)] > 0
    return int(np.count_nonzero(rising[1:] != rising[:-1]))


def series(given: ArrayLike, what: str) -> Array:
    """`given` as a finite, non-empty, one-dimensional array."""
    array = numbers(given, what)
    if array.ndim != 1 or not array.size:
        raise InputError(f"Give {what} as one list of numbers, not with shape {array.shape}.")
    return array


def whole(given: object, what: str, least: int) -> int:
    """`given` as an integer of at least `least`. A fraction is refused, not truncated."""
    is_number = isinstance(given, int | float | np.number) and not isinstance(given, bool)
    value = float(given) if is_number else math.nan  # type: ignore[arg-type]
    if not (value.is_integer() and value >= least):
        raise InputError(f"Give {what} as a whole number of at least {least}, not {given!r}.")
    return int(value)


def _diffusion_bound(n: int, length: float) -> float:
    return math.sqrt(1 + 2.33 * length * math.log(n))


def _totals(residuals: ArrayLike) -> Array:
    signs = np.sign(series(residuals, "the residuals"))
    totals = np.zeros(len(signs) + 1, np.int32)
    np.cumsum(signs.astype(np.int32), out=totals[1:])
    return totals


def _worst_window(totals: Array, length: int) -> tuple[int, int]:
    sums = np.abs(totals[length:] - totals[:-length])
    start = int(sums.argmax())
    return int(sums[start]), start


def _verdict(has_power: bool, exceeded: bool) -> Verdict:
    if not has_power:
        return "untestable"
    return "failed" if exceeded else "passed"
