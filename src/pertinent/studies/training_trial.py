"""An unfolding, tried on data that the user's own simulator made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array, frozen
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.statistics import ONE_SIGMA
from pertinent.unfolding.result import Unfolded
from pertinent.unfolding.samples import samples

_CACHE_NUMBERS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Trial(Displayed, Record):
    """For each bin of `result`, what the `runs` gave against the `truth`.

    `mean_error` is the mean statistical error, and `coverage` the share of 68% intervals that
    held the truth. Runs that `failed` are counted, and are in none of these.
    """

    result: Unfolded
    truth: Array
    mean: Array
    spread: Array
    mean_error: Array
    coverage: Array
    runs: int
    failed: int
    findings: tuple[Finding, ...]

    @property
    def bias(self) -> Array:
        """Mean estimate − truth."""
        return np.asarray(self.mean - self.truth)

    @property
    def total_error(self) -> float:
        """The root mean square of estimate − truth, over runs and bins."""
        return float(np.sqrt(np.mean(self.bias**2 + self.spread**2)))

    def summary(self) -> Summary:
        columns = (self.truth, self.mean, self.bias, self.spread, self.mean_error)
        digits = np.clip(1 - np.floor(np.log10(self.spread.min() or 1.0)), 0, None)
        style = f"z.{digits:.0f}f" if digits < 6 and self.truth.max() < 1e7 else ".4g"
        rows = [
            (str(j), *(format(column[j], style) for column in columns), f"{self.coverage[j]:.0%}")
            for j in range(len(self.truth))
        ]
        line = f"total error {self.total_error:.3g}, coverage {self.coverage.mean():.0%}"
        header = ("bin", "truth", "mean", "bias", "spread", "mean error", "coverage")
        title = f"Trial of {self.result.method.label} in {self.runs:,} runs"
        return Summary(title, [line], header, rows, self.findings)


def trial(result: Unfolded, truth: ArrayLike, recos: Any) -> Trial:
    """Unfold each row of `recos` as `result` was, and compare with the `truth` behind them all.

    `ensemble` makes its data with the response itself. These come from outside, so they also
    show what the response gets wrong. `truth` is on the response's truth bins.
    """
    origin, view = result.origin, result.view
    rows = samples(recos, "the test data", result.response.reco_bins).values
    if rows.shape[1] != len(result.data) or len(rows) < 2:
        raise InputError(
            f"The test data have shape {rows.shape}. Give two or more data sets as rows, each "
            f"with the {len(result.data)} reco bins."
        )
    contents = parsing.prediction_for(result.domain, truth)
    if contents.ndim != 1:
        raise InputError(f"Give one true spectrum, not an array of shape {contents.shape}.")
    target, parts = view.values(contents), []
    step = max(1, _CACHE_NUMBERS // (len(contents) * max(rows.shape[1], len(contents))))
    for batch in np.split(rows, range(step, len(rows), step)):
        observed = origin.problem.observed(batch)
        solution = origin.solve(observed)
        values, slope = view.values(solution.values), view.slope(solution.values)
        band, jacobian = observed.band(solution), solution.jacobian
        if slope is not None:
            band, jacobian = band.mapped(slope), slope @ jacobian
        low, high = band.interval(values, ONE_SIGMA)
        errors = np.sqrt(observed.noise.mapped(jacobian).diagonal())
        table = np.stack(np.broadcast_arrays(values, errors, (low <= target) & (target <= high)), 1)
        parts.append(table if solution.status is None else table[solution.status == 0])
    values, errors, covered = np.concatenate(parts).swapaxes(0, 1)
    failed = len(rows) - len(values)
    if len(values) < 2:
        raise InputError(
            f"{result.method.label} failed on the test data. Check that they are filled."
        )
    message = f"{failed} of the {len(rows)} test data sets could not be unfolded, and are left out."
    columns = (target, values.mean(0), values.std(0, ddof=1), errors.mean(0), covered.mean(0))
    truths, mean, spread, error, coverage = (frozen(np.array(column)) for column in columns)
    findings = (
        (Finding("trial_failures", "warning", message, {"failed": failed}),) if failed else ()
    )
    return Trial(result, truths, mean, spread, error, coverage, len(rows), failed, findings)
