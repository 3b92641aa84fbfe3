"""What SSR, GRAVEL and MAXED share: positive spectra from fewer readings than bins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide, numbers, require
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.core.status import Status
from pertinent.unfolding.method import Notes, Solution
from pertinent.unfolding.problem import Observed

REFUSAL = (
    "It needs readings that are not negative (GRAVEL: positive), each with an independent error, "
    "and a default spectrum that they can see. Leave the others out, or use LearnedPrior."
)


class Readings(NamedTuple):
    """One data set in the bins that take part. No positive spectrum has a χ² below `floor`."""

    values: Array
    sigma: Array
    expected: Array
    floor: float

    def target(self, per_reading: float | None) -> float:
        """The χ² at which to stop: by default a third of the way from the floor to the truth's."""
        count = len(self.values)
        wanted = (2 * self.floor + count) / 3 if per_reading is None else per_reading * count
        return max(wanted, 1.05 * self.floor + min(1.0, wanted))


class Estimate(NamedTuple):
    """A method's answer for one data set, in the bins that take part."""

    values: Array
    differentiate: Callable[[], Array]
    notes: Callable[[], Notes]
    status: Status = Status.OK


@dataclass(frozen=True, eq=False)
class Layout:
    """The readings and truth bins that take part, with their response and default spectrum.

    A bin that no reading sees, or that the default spectrum leaves empty, stays at zero.
    """

    readings: Array
    bins: Array
    matrix: Array
    start: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, response: Response, start: Array) -> "Layout":
        """For a response and the spectrum from which a method starts."""
        full = response.matrix
        require(full >= 0, full, "the response", "This method needs a response without them.")
        bins = np.flatnonzero(full.any(axis=0) & (start > 0))
        readings = np.flatnonzero(full[:, bins].any(axis=1))
        if not bins.size:
            raise InputError("The default spectrum is zero wherever the readings are sensitive.")
        return cls(readings, bins, full[np.ix_(readings, bins)], start[bins], full.shape)

    def solve(
        self, observed: Observed, estimate: Callable[[Readings], Estimate], *, zeros: bool = True
    ) -> Solution:
        """Apply `estimate` to each row that it can take. With `zeros`, a reading may be 0."""
        data = observed.values[:, self.readings]
        usable = np.asarray((data >= 0 if zeros else data > 0).all(axis=1) & data.any(axis=1))
        # The pilot is too rough for errors of a few per cent, so they are taken at the best fit.
        best = 1e-3 * observed.pilot
        rough = self._sigma(observed, observed.pilot)
        usable &= (rough > 0).all(axis=1)
        for row in np.flatnonzero(usable):
            best[row, self.bins] += least_chi2(self.matrix, data[row], rough[row])[0]
        sigma, expected = self._sigma(observed, best), best[:, self.bins] @ self.matrix.T

        found = {}
        values, status = np.zeros(best.shape), np.full(len(data), int(Status.BAD_DATA))
        for row in np.flatnonzero(usable):
            floor = least_chi2(self.matrix, data[row], sigma[row])[1]
            found[row] = estimate(Readings(data[row], sigma[row], expected[row], floor))
            values[row, self.bins], status[row] = found[row].values, found[row].status

        def differentiate() -> Array:
            jacobian = np.zeros((len(data), *self.shape[::-1]))
            for row, one in found.items():
                jacobian[row][np.ix_(self.bins, self.readings)] = one.differentiate()
            return jacobian

        notes = next(iter(found.values())).notes if usable[0] else Notes
        return Solution(values, differentiate, status, REFUSAL, notes=notes)

    def _sigma(self, observed: Observed, truth: Array) -> Array:
        variance = np.broadcast_to(observed.noise_at(truth).diagonal(), observed.values.shape)
        return np.asarray(np.sqrt(variance[:, self.readings]))

    def chi2(self, readings: Readings, spectrum: Array) -> float:
        """How far a spectrum is from the readings."""
        return float(np.sum(((readings.values - self.matrix @ spectrum) / readings.sigma) ** 2))


def least_chi2(matrix: Array, values: Array, sigma: Array) -> tuple[Array, float]:
    """A spectrum without negative bins that fits the readings best, and its χ²."""
    from scipy.optimize import nnls

    design = matrix / sigma[:, None]
    units = divide(1.0, np.linalg.norm(design, axis=0))
    spectrum, distance = nnls(design * units, values / sigma, maxiter=50 * max(matrix.shape))
    return spectrum * units, float(distance**2)


def checked_chi2(given: float | None) -> float | None:
    """A wanted χ² per reading."""
    if given is not None and not numbers(given, "chi2") > 0:
        raise InputError(f"chi2 is the wanted χ² per reading, and must be positive, not {given}.")
    return given
