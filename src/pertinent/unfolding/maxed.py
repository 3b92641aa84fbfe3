"""Maximum-entropy unfolding, as in Reginatto and Goldhagen's MAXED."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.response import Response
from pertinent.core.status import Status
from pertinent.unfolding.few_readings import Estimate, Layout, Readings, checked_chi2
from pertinent.unfolding.method import Method, Notes, Solver

_MOST_STEPS = 500


@dataclass(frozen=True, eq=False)
class MAXED(Method):
    """The spectrum nearest in entropy to the default, among those with `chi2` per reading.

    The default is the response's spectrum, scaled to the readings. Where no positive spectrum
    fits that well, the χ² is set just above the best possible.
    """

    chi2: float = 1.0

    def __post_init__(self) -> None:
        checked_chi2(self.chi2)

    def prepare(self, response: Response) -> Solver:
        layout = Layout.of(response, response.spectrum)
        return partial(layout.solve, estimate=partial(self._estimate, layout))

    def _estimate(self, layout: Layout, readings: Readings) -> Estimate:
        white, data = layout.matrix / readings.sigma[:, None], readings.values / readings.sigma
        folded = white @ layout.start
        by_data = folded / (folded @ data)  # d ln(scale) / d(data)
        default = layout.start * (folded @ data) / (folded @ folded)
        target = readings.target(self.chi2)
        spectrum, curvature, steps = default, None, 0
        if layout.chi2(readings, default) > target:
            spectrum, curvature, steps = _dual_minimum(white, data, default, np.sqrt(target))

        def differentiate() -> Array:
            jacobian = np.outer(spectrum, by_data)
            if curvature is not None:
                unexplained = np.eye(len(data)) - white @ jacobian
                jacobian += (white * spectrum).T @ np.linalg.solve(curvature, unexplained)
            return np.asarray(jacobian / readings.sigma)

        def notes() -> Notes:
            chi2 = layout.chi2(readings, spectrum) / len(data)
            return Notes({"iterations": steps, "chi2_per_reading": chi2, "converged": True})

        status = Status.OK if steps < _MOST_STEPS else Status.NOT_CONVERGED
        return Estimate(spectrum, differentiate, notes, status)


def _dual_minimum(
    white: Array, data: Array, default: Array, radius: float
) -> tuple[Array, Array, int]:
    """Newton's method on the convex dual, Σ default × exp(λ·white) − λ·data + radius ‖λ‖.

    Gives the spectrum, the dual's Hessian there, and the number of steps.
    """

    def dual(multipliers: Array) -> tuple[float, Array]:
        excess = default * np.expm1(np.minimum(multipliers @ white, 300))
        value = excess.sum() - multipliers @ data + radius * np.sqrt(multipliers @ multipliers)
        return float(value), default * np.exp(np.minimum(multipliers @ white, 300))

    # The dual has a kink at zero. Starting below its value there, descent never meets it.
    missing = data - white @ default
    length = np.linalg.norm(missing)
    multipliers = missing * length * (length - radius) / ((missing @ white) ** 2 @ default)
    while (state := dual(multipliers))[0] >= 0 and multipliers.any():
        multipliers = multipliers / 2
    value, spectrum = state
    for step in range(_MOST_STEPS):
        length = np.linalg.norm(multipliers)
        direction = multipliers / length
        gradient = white @ spectrum - data + radius * direction
        across = np.eye(len(data)) - np.outer(direction, direction)
        curvature = (white * spectrum) @ white.T + radius / length * across
        if np.linalg.norm(gradient) < 1e-7 * radius:
            return spectrum, curvature, step
        move = np.linalg.solve(curvature, -gradient)
        rounding = 1e-13 * (spectrum.sum() + np.abs(multipliers) @ data)
        while (state := dual(multipliers + move))[0] > value + 1e-4 * (gradient @ move) + rounding:
            move /= 2
        multipliers, (value, spectrum) = multipliers + move, state
    return spectrum, curvature, _MOST_STEPS
