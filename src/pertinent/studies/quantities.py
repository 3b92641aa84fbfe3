"""What is derived from a fit, in records that say what it is."""

from dataclasses import dataclass, fields, replace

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


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ModelBand(Measurement):
    """What `Fit.band` gives: the fitted model, whose errors are those of the parameters."""

    @classmethod
    def of(cls, band: Measurement) -> "ModelBand":
        """The same numbers, marked as a model's."""
        return cls.assemble(**{field.name: getattr(band, field.name) for field in fields(cls)})

    def summary(self) -> Summary:
        return replace(super().summary(), title=f"The fitted model at {len(self)} places", lines=())
