"""Quantities derived from a fit, with their names."""

from dataclasses import dataclass

from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record


@dataclass(frozen=True, eq=False, repr=False)
class DerivedQuantities(Displayed, Record):
    """What `Fit.derive` gives, `measurement`, with the name and the formula of each value."""

    names: tuple[str, ...]
    formulas: tuple[str, ...]
    measurement: Measurement
    findings: tuple[Finding, ...] = ()

    def summary(self) -> Summary:
        shown = map(rounded, self.measurement.values, self.measurement.errors)
        rows = list(zip(self.names, self.formulas, shown, strict=True))
        return Summary("Derived quantities", (), ("quantity", "formula", "value"), rows)
