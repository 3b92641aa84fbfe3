"""Conversion from fluence to dose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, unknown
from pertinent.core.records import Record
from pertinent.neutron import published
from pertinent.neutron.energy import in_mev, overlaps, tabulated

GEOMETRIES = tuple(published.ICRP116_EFFECTIVE)
_SAMPLES = 16  # in each group, for its mean coefficient


@dataclass(frozen=True, eq=False, init=False, repr=False)
class DoseCoefficients(Record, Displayed):
    """Dose per unit fluence, in `dose_unit` cm², at energies or for groups given in `unit`.

    Between points they are interpolated on logarithmic axes. Zeros at either end of a table mean
    "not tabulated". Beyond the table, its nearest value holds, and `dose` reports that.
    """

    energies: Array
    values: Array
    dose_unit: str

    def __init__(
        self, energies: ArrayLike, values: ArrayLike, *, unit: str = "MeV", dose_unit: str = "pSv"
    ) -> None:
        given = numbers(values, "the dose coefficients")
        if given.ndim != 1 or not given.any():
            raise InputError("Give the dose coefficients as one list, not all of it zero.")
        points, edges, ordered = tabulated(energies, given, unit)
        if points is None:
            points = np.column_stack([edges[:-1], edges[1:] * (1 - 1e-12)]).ravel()
            ordered = np.repeat(ordered, 2)
        filled = np.flatnonzero(ordered)
        kept = slice(filled[0], filled[-1] + 1)
        remedy = "Inside the table they must be positive. Leave that row out."
        require(ordered[kept] > 0, ordered[kept], "the dose coefficients", remedy)
        self._set(energies=frozen(points[kept]), values=frozen(ordered[kept]), dose_unit=dose_unit)

    def at(self, energies: ArrayLike, unit: str = "MeV") -> Array:
        """The coefficients at `energies`."""
        logs = np.log(in_mev(energies, unit))
        return np.asarray(np.exp(np.interp(logs, np.log(self.energies), np.log(self.values))))

    def averaged(self, edges: Array) -> Array:
        """The mean over lethargy in each group between rising `edges`, in MeV."""
        steps = (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
        return np.asarray(self.at(edges[:-1] * (edges[1:] / edges[:-1]) ** steps).mean(axis=0))

    def untabulated(self, edges: Array) -> Array:
        """The share of each group that lies beyond the table."""
        return 1 - overlaps(edges, self.energies[[0, -1]])[:, 0]

    def summary(self) -> Summary:
        """The table."""
        rows = [(f"{e:.4g}", f"{v:.4g}") for e, v in zip(self.energies, self.values, strict=True)]
        return Summary("Dose coefficients", header=("MeV", f"{self.dose_unit} cm²"), rows=rows)


def ambient_coefficients() -> DoseCoefficients:
    """H*(10): ICRP 74 up to 20 MeV, then the groups of IAEA TRS-403, up to 251 MeV.

    >>> ambient_coefficients().at([1.0, 50.0]).round()
    array([416., 399.])
    """
    edges = np.array(published.TRS403_EDGES)
    return DoseCoefficients(
        [*published.ICRP74_ENERGIES, *np.sqrt(edges[1:] * edges[:-1]), edges[-1]],
        [*published.ICRP74_AMBIENT, *published.TRS403_AMBIENT, published.TRS403_AMBIENT[-1]],
    )


def effective_coefficients(geometry: str = "AP") -> DoseCoefficients:
    """Effective dose by ICRP 116, for the `geometry` AP, PA, LLAT, RLAT, ROT or ISO."""
    values = published.ICRP116_EFFECTIVE[_geometry(geometry)]
    return DoseCoefficients(published.ICRP116_ENERGIES, values)


def effective_name(geometry: str) -> str:
    """What a result calls the effective dose for a geometry."""
    return f"effective dose {_geometry(geometry)}"


def _geometry(given: str) -> str:
    if given.upper() not in GEOMETRIES:
        raise unknown("geometry", given, GEOMETRIES)
    return given.upper()
