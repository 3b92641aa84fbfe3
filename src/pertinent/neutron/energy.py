"""Energy units, energy groups, and spectra over them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, unknown
from pertinent.core.records import Record

Per: TypeAlias = Literal["lethargy", "group", "energy"]

UNITS = {"meV": 1e-9, "eV": 1e-6, "keV": 1e-3, "MeV": 1.0, "GeV": 1e3}
_HIGHEST = 1e5  # MeV; a table that goes beyond it is in another unit
_ROUNDING = 1e-2  # in lethargy: printed edges of neighbouring groups may differ by this much


def in_mev(energies: ArrayLike, unit: str) -> Array:
    """Positive energies, converted from `unit` to MeV."""
    # Only meV and MeV differ by case alone, and "mev" is always the latter.
    factor = UNITS.get(unit) or {name.lower(): f for name, f in UNITS.items()}.get(unit.lower())
    if factor is None:
        raise unknown("energy unit", unit, UNITS)
    given = numbers(energies, "the energies")
    require(given > 0, given, "the energies", "Lethargy needs positive energies: start at 1 meV.")
    remedy = f"That is no neutron energy in {unit}. Give the right unit, such as eV."
    require(given * factor <= _HIGHEST, given, "the energies", remedy)
    return given * factor


def rising(energies: Array) -> Array:
    """The order that sorts distinct energies."""
    order = np.argsort(energies)
    distinct = np.ones(len(energies), bool)
    distinct[order[1:]] = np.diff(energies[order]) > 0
    require(distinct, energies, "the energies in MeV", "It comes twice. Keep one row an energy.")
    return order


def edges_around(points: Array) -> Array:
    """Edges of groups centred in lethargy on rising `points`."""
    logs = np.log(points)
    padded = np.concatenate([[2 * logs[0] - logs[1]], logs, [2 * logs[-1] - logs[-2]]])
    return np.asarray(np.exp((padded[1:] + padded[:-1]) / 2))


def tabulated(energies: ArrayLike, values: Array, unit: str) -> tuple[Array | None, Array, Array]:
    """The points (None for groups), group edges and `values` of a table, by rising energy in MeV.

    For n values along the last axis, `energies` are n points, n + 1 edges or n pairs of edges.
    """
    given, n = in_mev(energies, unit), values.shape[-1]
    if given.shape == (n,) and n > 1:
        order = rising(given)
        return given[order], edges_around(given[order]), values[..., order]
    if given.shape == (n + 1,):
        given = np.column_stack([given[:-1], given[1:]])
    if given.shape != (n, 2):
        raise InputError(
            f"There are {n} values, and energies of shape {given.shape}. Give two or more values, "
            f"with {n} energies, {n + 1} edges, or {n} pairs of edges."
        )
    order = rising(given.min(axis=1))
    low, high = np.sort(given[order], axis=1).T
    remedy = "Each group must begin where the one below ends. Correct the edges."
    joined = np.append(np.abs(np.log(high[:-1] / low[1:])) < _ROUNDING, True) & (high > low)
    require(joined, high, "the upper edges in MeV", remedy)
    return None, np.append(low, high[-1]), values[..., order]


def lethargy_widths(edges: Array) -> Array:
    """ln(upper edge / lower edge) of each group."""
    return np.diff(np.log(edges))


def extent(edges: Array) -> str:
    """The groups in words."""
    return f"{len(edges) - 1} groups from {edges[0]:.3g} to {edges[-1]:.3g} MeV"


def overlaps(old: Array, new: Array) -> Array:
    """The share, by lethargy, of each `old` group (rows) that lies in each `new` one."""
    below = (np.log(new) - np.log(old[:-1, None])) / lethargy_widths(old)[:, None]
    return np.asarray(np.diff(np.clip(below, 0, 1), axis=1))


@dataclass(frozen=True, eq=False, init=False, repr=False)
class NeutronSpectrum(Record, Displayed):
    """A neutron spectrum, or several as rows: the `fluence` in each group between `edges` (MeV).

    `energies` are points, edges or pairs of edges, in any order and in `unit`. The `values` are
    per unit ``"lethargy"``, per unit ``"energy"``, or the contents of each ``"group"``.

    >>> NeutronSpectrum([1, 10, 100], [2.0, 3.0], per="group").regrouped([1, 100])
    array([5.])
    """

    edges: Array
    fluence: Array

    def __init__(
        self, energies: ArrayLike, values: ArrayLike, *, per: Per = "lethargy", unit: str = "MeV"
    ) -> None:
        given = np.atleast_1d(numbers(values, "the spectrum"))
        require(given >= 0, given, "the spectrum", "A fluence cannot be negative.")
        _, edges, ordered = tabulated(energies, given, unit)
        widths = {
            "lethargy": lethargy_widths(edges),
            "energy": np.diff(edges) / in_mev(1.0, unit),
            "group": np.ones(len(edges) - 1),
        }
        if per not in widths:
            raise unknown("kind of spectrum", per, widths)
        self._set(edges=frozen(edges), fluence=frozen(ordered * widths[per]))

    @property
    def per_lethargy(self) -> Array:
        """The fluence per unit lethargy."""
        return np.asarray(self.fluence / lethargy_widths(self.edges))

    def regrouped(self, edges: ArrayLike) -> Array:
        """The fluence between other rising `edges` in MeV. What lies outside them is left out."""
        return np.asarray(self.fluence @ overlaps(self.edges, in_mev(edges, "MeV")))

    def summary(self) -> Summary:
        """The groups, and the values of a single spectrum."""
        if self.fluence.ndim > 1:
            return Summary(f"{len(self.fluence)} neutron spectra", [extent(self.edges)])
        groups = zip(self.edges[:-1], self.edges[1:], self.per_lethargy, strict=True)
        rows = [[f"{number:.4g}" for number in group] for group in groups]
        lines = [f"{extent(self.edges)}; fluence {self.fluence.sum():.4g}"]
        return Summary("Neutron spectrum", lines, ("from (MeV)", "to (MeV)", "per lethargy"), rows)
