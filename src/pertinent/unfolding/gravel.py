"""GRAVEL, Matzke's variant of SAND-II."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.response import Response
from pertinent.unfolding.few_readings import Estimate, Layout, Readings, checked_chi2
from pertinent.unfolding.method import Method, Notes, Solver, whole_number


@dataclass(frozen=True, eq=False)
class GRAVEL(Method):
    """Multiply each bin by the weighted geometric mean of reading / folded reading, repeatedly.

    It starts from the response's default spectrum, and stops after `iterations` or at a χ² per
    reading of `chi2`: by default, a third of the way from the best possible to 1.
    """

    iterations: int = 2000
    chi2: float | None = None

    def __post_init__(self) -> None:
        self._set(iterations=whole_number(self.iterations, "iterations", 1_000_000))
        checked_chi2(self.chi2)

    def prepare(self, response: Response) -> Solver:
        layout = Layout.of(response, response.spectrum)
        return partial(layout.solve, estimate=partial(self._estimate, layout), zeros=False)

    def _estimate(self, layout: Layout, readings: Readings) -> Estimate:
        from pertinent.unfolding.multiplicative import gravel

        values, sigma, expected, _ = readings
        target, weights = readings.target(self.chi2), (expected / sigma) ** 2

        def run(rows: int) -> tuple[Array, Array, int]:
            # A step forgets the scale of the start, so that scale needs no derivative.
            spectrum = layout.start * (values.sum() / (layout.matrix @ layout.start).sum())
            tangent = np.zeros((rows, len(spectrum)))
            steps = gravel(
                layout.matrix, values, sigma, weights, spectrum, tangent, target, self.iterations
            )
            return spectrum, tangent, steps

        spectrum, _, steps = run(0)
        chi2 = layout.chi2(readings, spectrum)
        details = {
            "iterations": steps,
            "chi2_per_reading": chi2 / len(values),
            "converged": chi2 <= target,
        }
        return Estimate(spectrum, lambda: run(len(values))[1].T, partial(Notes, details))
