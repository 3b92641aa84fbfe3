"""A set of named detectors, with their responses."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.binning import Bins
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError, unknown
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.neutron.energy import edges_around, extent, lethargy_widths, tabulated

MOST_DETECTORS = 200
MOST_GROUPS = 2000
_COLDEST = 2e-12  # MeV; evaluated libraries begin at 1e-11
_WIDEST_STEP = 0.25  # decades between points; wider steps could not hold a peak


@lru_cache(4 * MOST_DETECTORS)
def detector_key(name: str) -> str:
    """`name` without what does not tell detectors apart.

    >>> {detector_key(name) for name in ["8in", "8 IN", '8"', "8.0_inch"]}
    {'8in'}
    """
    key = re.sub(r"[\s_]+", "", str(name)).casefold()
    key = re.sub(r"(?<=\d),(?=\d)", ".", key)
    key = re.sub(r"(?<=\d)(inches|inch|in\.|\"|''|″|”)", "in", key)
    key = re.sub(r"\d*\.?\d+", lambda number: f"{float(number[0]):.10g}", key)
    return "bare" if key in ("0in", "0cm", "0mm") else key


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Spectrometer(Record, Displayed):
    """Detectors by name, each with its reading per unit fluence (cm²) at `energies` in `unit`.

    `energies` are points, edges or pairs of edges, in any order. Each point stands for a group
    around it; where points are over a quarter of a decade apart, more are interpolated in lethargy.
    """

    names: tuple[str, ...]
    edges: Array
    matrix: Array

    def __init__(
        self, energies: ArrayLike, responses: Mapping[str, ArrayLike], *, unit: str = "MeV"
    ) -> None:
        if not hasattr(responses, "keys"):
            raise InputError("Give the responses by name, as {detector name: row of numbers}.")
        rows = {
            str(name): numbers(responses[name], f"the response of {name!r}") for name in responses
        }
        if not 0 < len(rows) <= MOST_DETECTORS:
            raise InputError(f"Give 1 to {MOST_DETECTORS} responses by name, not {len(rows)}.")
        size = next(iter(rows.values())).size
        for name, row in rows.items():
            if row.shape != (size,) or not row.any():
                raise InputError(f"The response of {name!r} needs {size} numbers, not all zero.")
            require(row >= 0, row, f"the response of {name!r}", "It cannot be negative.")
        _require_distinct(rows, "responses")
        points, edges, matrix = tabulated(energies, np.array(list(rows.values())), unit)
        if (lowest := (edges if points is None else points)[0]) < _COLDEST:
            raise InputError(
                f"In {unit}, the responses begin at {lowest * 1e6:.2g} eV, far below thermal "
                "neutrons (0.025 eV). Give the right unit, such as MeV."
            )
        if points is not None:
            logs = np.log10(points)
            parts = np.ceil(np.diff(logs) / _WIDEST_STEP - 1e-3).clip(1)
            fine = np.interp(np.arange(parts.sum() + 1), np.append(0, np.cumsum(parts)), logs)
            edges = edges_around(10**fine)
            matrix = np.array([np.interp(fine, logs, row) for row in matrix])
        if len(edges) > MOST_GROUPS + 1:
            raise InputError(
                f"A response may have {MOST_GROUPS} energy groups at most. Merge some."
            )
        self._set(names=tuple(rows), edges=frozen(edges), matrix=frozen(matrix))

    @property
    def energies(self) -> Array:
        """The middle of each group in lethargy, in MeV."""
        return np.asarray(np.sqrt(self.edges[1:] * self.edges[:-1]))

    def rows(self, names: Iterable[str], what: str = "readings") -> list[int]:
        """Where each of `names` is among the detectors, whatever its case, spaces or inch sign."""
        wanted = list(names)
        _require_distinct(wanted, what)
        known = {detector_key(name): row for row, name in enumerate(self.names)}
        for name in wanted:
            if detector_key(name) not in known:
                raise unknown("detector", name, self.names)
        return [known[detector_key(name)] for name in wanted]

    def select(self, names: Iterable[str]) -> Self:
        """Some of the detectors, in the order given."""
        rows = self.rows(names)
        return self.changed(names=tuple(self.names[i] for i in rows), matrix=self.matrix[rows])

    def below(self, energy: float) -> Self:
        """Only the groups that begin below `energy` in MeV, for a field known to end there."""
        count = np.count_nonzero(self.edges[:-1] < numbers(energy, "the highest energy"))
        if count < 2 or not self.matrix[:, :count].any(axis=1).all():
            raise InputError(f"Some detectors see nothing below {energy:g} MeV. Raise that limit.")
        return self.changed(edges=self.edges[: count + 1], matrix=self.matrix[:, :count])

    def fold(self, fluence: ArrayLike) -> dict[str, float]:
        """The readings that a `fluence` in each group would give."""
        contents = numbers(fluence, "the fluence")
        if contents.shape != self.energies.shape:
            raise InputError(f"Give the fluence in each of the {len(self.energies)} groups.")
        return dict(zip(self.names, (self.matrix @ contents).tolist(), strict=True))

    def response(self, default: ArrayLike | None = None) -> Response:
        """What `unfold` takes. The `default` fluence in each group is flat in lethargy if None."""
        start = lethargy_widths(self.edges) if default is None else default
        bins = Bins.grid(self.edges, names=["energy"])
        return Response(self.matrix, truth_bins=bins, simulated=start)

    def summary(self) -> Summary:
        """The detectors and the range of energies."""
        return Summary(
            f"Spectrometer of {len(self.names)} detectors",
            [", ".join(self.names), extent(self.edges)],
        )


def _require_distinct(names: Iterable[str], what: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (key := detector_key(name)) in seen:
            raise InputError(
                f"The {what} {seen[key]!r} and {name!r} name the same detector. Keep one."
            )
        seen[key] = name
