"""A fit's intervals, scans and contours, gathered in a record that can be stored and reported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, frozen
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.statistics import ONE_SIGMA, sigmas
from pertinent.fitting.result import Fit

CONTOUR_LEVELS = (ONE_SIGMA, 0.95)
_SCAN_POINTS = 31
_SAME = 0.05


@dataclass(frozen=True, eq=False)
class Contour(Record):
    """The closed edges, ``(levels, points, 2)``, of regions that hold two parameters."""

    names: tuple[str, str]
    levels: tuple[float, ...]
    edges: Array


@dataclass(frozen=True, eq=False, repr=False)
class Profiles(Displayed, Record):
    """`intervals` at `level` by parameter name, beside the fit's `values` and `errors`.

    `scans` hold ``(2, points)``: values of the parameter, and the rise of the deviance there.
    """

    values: Mapping[str, float]
    errors: Mapping[str, float]
    level: float
    intervals: Mapping[str, tuple[float, float]]
    scans: Mapping[str, Array]
    contours: tuple[Contour, ...]
    findings: tuple[Finding, ...] = ()

    @property
    def skewed(self) -> list[str]:
        """The parameters whose interval is not what their error implies, within 5%."""
        return [
            name
            for name in self.intervals
            if not np.allclose(self.sides(name), sigmas(self.level) * self.errors[name], _SAME, 0)
        ]

    def sides(self, name: str) -> tuple[float, float]:
        """How far a parameter's interval reaches down and up."""
        low, high = self.intervals[name]
        return self.values[name] - low, high - self.values[name]

    def summary(self) -> Summary:
        shown = self.skewed if self.level == ONE_SIGMA else list(self.intervals)
        rows = [(name, rounded(self.values[name], *self.sides(name))) for name in shown]
        title = f"{100 * self.level:.4g}% intervals by profiling"
        if len(shown) < len(self.intervals):
            title += f" ({'the others' if shown else 'all'} match the errors within {_SAME:.0%})"
        return Summary(title, (), ("parameter", "interval"), rows, self.findings)


def profiles(
    fit: Fit,
    names: Iterable[str] | None = None,
    *,
    level: float = ONE_SIGMA,
    contours: Iterable[Sequence[str]] = (),
) -> Profiles:
    """Profile the parameters in `names` (by default all), and each pair in `contours`.

    The contours are those of 68.27% and 95%.
    """
    chosen = fit.free if names is None else [names] if isinstance(names, str) else names
    intervals = {name: fit.interval(name, level) for name in chosen}
    regions = []
    for pair in contours:
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(
                f"Give contours as pairs of names, such as [('a', 'b')], not {pair!r}."
            )
        edges = np.array([fit.contour(pair[0], pair[1], each) for each in CONTOUR_LEVELS])
        regions.append(Contour((pair[0], pair[1]), CONTOUR_LEVELS, frozen(edges)))
    scans = {name: _scan(fit, name, ends, level) for name, ends in intervals.items()}
    return Profiles(fit.values, fit.errors, level, intervals, scans, tuple(regions))


def _scan(fit: Fit, name: str, ends: tuple[float, float], level: float) -> Array:
    value = fit.values[name]
    sides = np.subtract(ends, value) / sigmas(level)
    sides = np.where(np.isfinite(sides), sides, np.sign(sides) * 3 * fit.errors[name])
    reach = value + max(2.2, 1.2 * sigmas(level)) * sides
    low, high = np.clip(reach, *fit.setup.bounds.get(name, (-np.inf, np.inf)))
    points = np.linspace(low, high, _SCAN_POINTS)
    return frozen(np.array([points, fit.scan(name, points)]))
