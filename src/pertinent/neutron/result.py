"""A neutron field as found from sphere readings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.statistics import sigmas
from pertinent.neutron.coefficients import effective_name
from pertinent.neutron.energy import lethargy_widths
from pertinent.neutron.spectrometer import Spectrometer
from pertinent.unfolding.result import Unfolded

AMBIENT = "H*(10)"


@dataclass(frozen=True, repr=False)
class FieldQuantity(Record):
    """A `value`, and an interval for the true one that includes what the spheres cannot see."""

    value: float
    lower: float
    upper: float
    unit: str

    def __repr__(self) -> str:
        below, above = self.value - self.lower, self.upper - self.value
        sides = [above] if math.isclose(below, above, rel_tol=0.01) else [below, above]
        return f"{rounded(self.value, *sides)} {self.unit}"


def integrated(spectrum: Unfolded, weights: ArrayLike, level: float, unit: str) -> FieldQuantity:
    """The sum of fluence times positive `weights`. Its true value is not negative."""
    total = spectrum.integral(weights)
    lower, upper = total.interval(level)
    value = float(total.values[0])
    return FieldQuantity(value, max(float(lower[0]), min(value, 0.0)), float(upper[0]), unit)


def mean_energy(spectrum: Unfolded, edges: Array, level: float) -> FieldQuantity:
    """The mean energy of the positive fluence, in whose interval a calibration cancels."""
    energies = np.diff(edges) / lethargy_widths(edges)
    # A trace of negative fluence at 100 MeV would outweigh everything below 1 MeV.
    positive = np.maximum(spectrum.values, 0)
    mean = float(positive @ energies / positive.sum())
    shift = spectrum.integral((energies - mean) / positive.sum())
    lower, upper = (float(limit[0] - shift.values[0]) for limit in shift.interval(level))
    # The doubt is mostly about a tail that may be there, so the lower limit is a log-normal's.
    reach = sigmas(level)
    spread = math.sqrt(math.log1p((lower / reach / mean) ** 2))
    return FieldQuantity(
        mean, mean * math.exp(-reach * spread - spread**2 / 2), mean + upper, "MeV"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Dose(Record, Displayed):
    """What `dose` found. `spectrum` holds the fluence in each group of `spectrometer`.

    `quantities` has the fluence, the mean energy and each dose by name, with intervals at `level`.
    `method` says in words how it was unfolded.
    """

    spectrometer: Spectrometer
    spectrum: Unfolded
    method: str
    quantities: Mapping[str, FieldQuantity]
    level: float
    findings: tuple[Finding, ...]

    @property
    def fluence(self) -> FieldQuantity:
        """The fluence within the response's range of energies."""
        return self.quantities["fluence"]

    @property
    def mean_energy(self) -> FieldQuantity:
        """The mean energy, weighted by fluence."""
        return self.quantities["mean energy"]

    @property
    def ambient_dose(self) -> FieldQuantity:
        """The ambient dose equivalent H*(10)."""
        return self.quantities[AMBIENT]

    def effective_dose(self, geometry: str = "AP") -> FieldQuantity:
        """The effective dose for the `geometry` AP, PA, LLAT, RLAT, ROT or ISO."""
        return self.quantities[effective_name(geometry)]

    @property
    def readings(self) -> Measurement:
        """The readings that were used, in the order of ``spectrometer.names``."""
        return self.spectrum.data

    @property
    def folded(self) -> Array:
        """The readings that the spectrum would give."""
        return np.asarray(self.spectrometer.matrix @ self.spectrum.values)

    @property
    def errors(self) -> Array:
        """Each reading's own error, without the calibration that they share."""
        return np.sqrt(self.readings.covariance(self.folded).diagonal())

    @property
    def residuals(self) -> Array:
        """Reading minus folded spectrum, in units of `errors`."""
        return divide(self.readings.values - self.folded, self.errors)

    def per_lethargy(self, level: float | None = None) -> tuple[Array, Array, Array]:
        """The fluence per unit lethargy in each group, and its lower and upper limits."""
        widths = lethargy_widths(self.spectrometer.edges)
        lower, upper = self.spectrum.interval(self.level if level is None else level)
        return self.spectrum.values / widths, lower / widths, upper / widths

    def summary(self) -> Summary:
        """The quantities with their intervals."""
        edges, count = self.spectrometer.edges, len(self.readings)
        lines = [
            f"method: {self.method}",
            f"{edges[0]:.2g} to {edges[-1]:.3g} MeV; "
            f"χ² per reading {np.mean(self.residuals**2):.2f}",
        ]
        rows = [(name, repr(quantity)) for name, quantity in self.quantities.items()]
        header = ("quantity", f"value, with its {100 * self.level:.3g}% interval")
        return Summary(f"Neutron field from {count} readings", lines, header, rows, self.findings)
