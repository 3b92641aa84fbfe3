"""Unfolding by MLEM and sign-simplicity sweeps in turn."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide, numbers
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.ssr.curves import FEWEST_POINTS, descend, loosest_threshold
from pertinent.ssr.signs import SignTests, count_extrema, run_quantile, sign_tests
from pertinent.unfolding.few_readings import Estimate, Layout, Readings, checked_chi2
from pertinent.unfolding.method import Method, Notes, Solver, whole_number

_FEWEST_READINGS = 3
_MOST_RUNGS = 8


class _Rung(NamedTuple):
    threshold: int
    spectrum: Array
    iterations: int
    refits: int
    change: float
    extrema: int
    tests: SignTests


@dataclass(frozen=True, eq=False)
class SSR(Method):
    """MLEM, weighted by the readings' errors, in turn with sign-simplicity sweeps in log energy.

    `sweeps` of them follow every `smooth_every`-th step, for `iterations` steps or until the
    spectrum changes by less than `tolerance`. Then up to `refits` steps of MLEM
    alone bring the χ² per reading down to `chi2`: by default, a third of the way from the best
    possible to 1.

    `threshold` limits the partial sums of a sweep. ``"auto"`` lowers it for as long as the
    residuals pass the sign tests and the spectrum gains no extremum. The abscissa is the
    logarithm if all truth edges are positive, unless `log` says otherwise.
    """

    threshold: int | Literal["auto"] = "auto"
    iterations: int = 500
    tolerance: float = 1e-6
    smooth_every: int = 1
    sweeps: int = 1
    refits: int = 1000
    chi2: float | None = None
    log: bool | None = None

    def __post_init__(self) -> None:
        counts = ["iterations", "smooth_every", "sweeps", "refits"]
        for name in counts if self.threshold == "auto" else [*counts, "threshold"]:
            self._set(**{name: whole_number(getattr(self, name), name, 1_000_000)})
        if self.smooth_every > self.iterations:
            raise InputError("smooth_every exceeds iterations, so nothing would be smoothed.")
        self._set(tolerance=float(numbers(self.tolerance, "the tolerance")))
        checked_chi2(self.chi2)

    def prepare(self, response: Response) -> Solver:
        centres, widths = self._abscissa(response)
        start = widths if response.simulated is None else response.spectrum
        layout = Layout.of(response, np.maximum(start, 1e-12 * start.max()))
        if len(layout.readings) < _FEWEST_READINGS or len(layout.bins) < FEWEST_POINTS:
            raise InputError(
                f"SSR needs {_FEWEST_READINGS} readings and {FEWEST_POINTS} truth bins that they "
                f"see; there are {len(layout.readings)} and {len(layout.bins)}."
            )
        # The sweep interpolates contents per unit width, and the spectrum is held as contents.
        x, widths = centres[layout.bins], widths[layout.bins]
        share = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
        left, right = np.zeros((2, len(x)))
        left[1:-1] = (1 - share) * widths[1:-1] / widths[:-2]
        right[1:-1] = share * widths[1:-1] / widths[2:]
        return partial(layout.solve, estimate=partial(self._estimate, layout, widths, left, right))

    def _abscissa(self, response: Response) -> tuple[Array, Array]:
        bins, size = response.truth_bins, response.matrix.shape[1]
        if bins is None:
            return np.arange(float(size)), np.ones(size)
        low, high = bins.low[:, 0], bins.high[:, 0]
        if bins.ndim != 1 or (np.diff(low) <= 0).any() or not np.isfinite(bins.volumes).all():
            raise InputError("SSR needs finite truth bins along one rising axis. Use SmoothPrior.")
        if self.log and low[0] <= 0:
            raise InputError(f"The truth bins begin at {low[0]:g}, so log must be false.")
        if low[0] > 0 and self.log is not False:
            low, high = np.log(low), np.log(high)
        return (low + high) / 2, high - low

    def _estimate(
        self, layout: Layout, widths: Array, left: Array, right: Array, readings: Readings
    ) -> Estimate:
        from pertinent.unfolding.multiplicative import alternate

        values, sigma, expected, _ = readings
        target, reach = readings.target(self.chi2), run_quantile(len(widths))
        start = layout.start * (values.sum() / (layout.matrix @ layout.start).sum())
        # An MLEM step counts each reading as the number of counts that would give its error.
        weights = divide(expected, sigma**2)

        def run(threshold: int, rows: int) -> tuple[Array, Array, tuple[int, int, float]]:
            spectrum, tangent = start.copy(), np.zeros((rows, len(start)))
            progress = alternate(
                layout.matrix, values, sigma, weights, spectrum, tangent,
                (left, right, threshold, reach, self.sweeps), self.smooth_every, self.iterations,
                self.tolerance, target, self.refits,
            )  # fmt: skip
            return spectrum, tangent, progress

        if self.threshold == "auto":
            thresholds = range(loosest_threshold(len(widths)), 1, -1)[:_MOST_RUNGS]
        else:
            thresholds = range(self.threshold, self.threshold + 1)

        def rung(threshold: int) -> _Rung:
            spectrum, _, progress = run(threshold, 0)
            tests = sign_tests(values - layout.matrix @ spectrum)
            return _Rung(threshold, spectrum, *progress, count_extrema(spectrum / widths), tests)

        chosen, ladder = descend(map(rung, thresholds), lambda r: (r.tests.verdict, r.extrema))

        def notes() -> Notes:
            chi2 = layout.chi2(readings, chosen.spectrum)
            return self._notes(chosen, ladder, reach, chi2 / len(values), chi2 <= target)

        return Estimate(chosen.spectrum, lambda: run(chosen.threshold, len(values))[1].T, notes)

    def _notes(
        self, chosen: _Rung, ladder: list[_Rung], reach: int, chi2: float, fitted: bool
    ) -> Notes:
        details = {
            "threshold": chosen.threshold,
            "first_threshold": ladder[0].threshold,
            "run_quantile": reach,
            "extrema": chosen.extrema,
            "partial_sum_test": chosen.tests.partial_sum.verdict,
            "run_test": chosen.tests.run.verdict,
            "iterations": chosen.iterations,
            "last_change": chosen.change,
            "converged": chosen.change <= self.tolerance,
            "refits": chosen.refits,
            "chi2_per_reading": chi2,
            "chi2_reached": fitted,
            "ladder": tuple(
                {
                    "threshold": rung.threshold,
                    "extrema": rung.extrema,
                    "partial_sum_test": rung.tests.partial_sum.verdict,
                    "run_test": rung.tests.run.verdict,
                }
                for rung in ladder
            ),
        }
        return Notes(details, chosen.tests.findings)
