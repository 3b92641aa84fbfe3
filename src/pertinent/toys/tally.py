"""What is kept of pseudo-experiments: sums that take the same room for any number of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.statistics import sigmas
from pertinent.core.status import Status
from pertinent.toys.experiment import LEVELS, Outcome

_SIGMAS = [sigmas(level) for level in LEVELS]


class Moments(NamedTuple):
    """For each quantity: the count, the mean, and the sums of powers 2 to 4 about that mean."""

    number: Array
    mean: Array
    second: Array
    third: Array
    fourth: Array

    @classmethod
    def of(cls, rows: Array, valid: Array | None = None) -> "Moments":
        """The moments of each column, over the entries that are `valid`."""
        if valid is None:
            number, ones = np.full(rows.shape[1], float(len(rows))), np.ones(len(rows))
            mean = divide(ones @ rows, number)
            centred = rows - mean
        else:
            number, rows = valid.sum(axis=0, dtype=float), np.where(valid, rows, 0)
            mean = divide(rows.sum(axis=0), number)
            centred = (rows - mean) * valid
        square = centred * centred
        pairs = ((centred, centred), (square, centred), (square, square))
        return cls(number, mean, *(np.einsum("bp,bp->p", *pair) for pair in pairs))

    def joined(self, other: "Moments") -> "Moments":
        """The moments of both samples together."""
        number = self.number + other.number
        mean = self.mean + (other.mean - self.mean) * divide(other.number, number)
        return Moments(number, mean, *(self._about(mean) + other._about(mean)))

    def _about(self, centre: Array) -> Array:
        n, mean, second, third, fourth = self
        gap = mean - centre
        return np.array([
            second + n * gap**2,
            third + gap * (3 * second + n * gap**2),
            fourth + gap * (4 * third + gap * (6 * second + n * gap**2)),
        ])  # fmt: skip

    def location(self) -> tuple[Array, Array]:
        """The mean and its standard error; NaN where there are too few."""
        mean = np.where(self.number > 0, self.mean, np.nan)
        return mean, divide(self.width()[0], np.sqrt(self.number), np.nan)

    def width(self) -> tuple[Array, Array]:
        """The standard deviation and its standard error, which allows for heavy tails."""
        n = self.number
        width = np.sqrt(divide(self.second, np.maximum(n - 1, 0), np.nan))
        kurtosis = divide(n * self.fourth, self.second**2, 3.0)
        relative = divide(kurtosis - divide(n - 3, n - 1), 4 * n)
        return width, width * np.sqrt(np.maximum(relative, 0))


class Tally(NamedTuple):
    """Some pseudo-experiments, summed up.

    `statuses` counts each `Status`. The rest is of those that succeeded: `moments` are those of
    the estimates, the errors, the pulls and χ², end to end, and `misses` counts the intervals below
    and above the truth, ``(levels, 2, p)``. `estimates` and `errors` are the rows that are kept.
    """

    statuses: Array
    moments: Array
    misses: Array
    estimates: Array
    errors: Array

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], truth: Array, keep: int) -> "Tally":
        """The tally of `outcomes`, with at most `keep` rows."""
        estimates, errors, status, misses, chi2, _ = _end_to_end(outcomes)
        ones = np.ones(len(truth))
        with np.errstate(all="ignore"):
            finite = np.isfinite(estimates @ ones + errors @ ones)
        status = np.where(finite | (status != Status.OK), status, Status.NOT_FINITE)
        if status.any():
            good = status == Status.OK
            estimates, errors = estimates[good], errors[good]
            misses = None if misses is None else misses[:, good]
            chi2 = None if chi2 is None else chi2[good]
        residuals = estimates - truth
        with np.errstate(all="ignore"):
            pulls = residuals / errors
        if misses is None:
            # A pull of 0/0 is an exact answer with no error, which counts as covered.
            sides = [(pulls < -reach, pulls > reach) for reach in _SIGMAS]
        else:
            sides = [(level < 0, level > 0) for level in misses]
        defined = None if np.isfinite(truth).all() and errors.all() else np.isfinite(pulls)
        tests = np.empty((0, 1)) if chi2 is None else chi2[np.isfinite(chi2), None]
        parts = (Moments.of(estimates), Moments.of(errors), Moments.of(pulls, defined))
        return cls(
            np.bincount(status, minlength=len(Status)),
            np.hstack([*map(np.array, parts), np.array(Moments.of(tests))]),
            np.array([[side.sum(axis=0, dtype=np.int32) for side in pair] for pair in sides], int),
            estimates[:keep] if keep >= len(estimates) else estimates[:keep].copy(),
            errors[:keep] if keep >= len(errors) else errors[:keep].copy(),
        )

    def joined(self, other: "Tally") -> "Tally":
        """The sums of both, with the rows of this one."""
        return self._replace(
            statuses=self.statuses + other.statuses,
            moments=np.array(Moments(*self.moments).joined(Moments(*other.moments))),
            misses=self.misses + other.misses,
        )

    def parts(self) -> list[Moments]:
        """The moments of the estimates, the errors, the pulls and χ²."""
        cuts = self.misses.shape[-1] * np.arange(1, 4)
        return [Moments(*part) for part in np.split(self.moments, cuts, axis=1)]


def _end_to_end(outcomes: Sequence[Outcome]) -> Outcome:
    def whole(arrays: Sequence[Array | None], axis: int = 0) -> Array | None:
        given = [array for array in arrays if array is not None]
        return None if not given else given[0] if len(given) == 1 else np.concatenate(given, axis)

    estimates = whole([one.estimates for one in outcomes])
    errors = whole([np.broadcast_to(one.errors, one.estimates.shape) for one in outcomes])
    assert estimates is not None
    assert errors is not None
    return Outcome(
        estimates,
        errors,
        np.concatenate([one.status for one in outcomes]),
        whole([one.misses for one in outcomes], axis=1),
        whole([one.chi2 for one in outcomes]),
    )
