"""``[dose]``: a neutron spectrum and its dose, from sphere readings."""

from typing import TYPE_CHECKING, Any, Literal

from pertinent.analysis.context import Context
from pertinent.analysis.frame import Forwarding, Spec, Step, located
from pertinent.analysis.steps.unfold import method_from
from pertinent.core.errors import InputError, listed, unknown

if TYPE_CHECKING:
    from pertinent.io.table import Table
    from pertinent.neutron import Field


class Spectra(Spec):
    """Columns of a table against energy."""

    file: str
    columns: str | None = None
    per: Literal["lethargy", "group", "energy"] = "lethargy"
    unit: str | None = None


class Coefficients(Spec):
    """One column of dose coefficients against energy."""

    file: str
    column: str | None = None
    unit: str | None = None
    dose_unit: str = "pSv"


class DoseStep(Step, Forwarding):
    """Runs `pertinent.neutron.dose` on each field in `readings`, or on those that `rows` picks."""

    stage = 30
    response: str
    readings: str | dict[str, float]
    energy_unit: str | None = None
    rows: dict[str, str | float] | None = None
    labels: list[str] | None = None
    method: str | dict[str, Any] | None = None
    default: str | Spectra | None = None
    training: str | Spectra | None = None
    coefficients: dict[str, str | Coefficients] | None = None

    def run(self, context: Context) -> Any:
        from pertinent.io import spheres
        from pertinent.neutron import Field, dose

        with located("response"):
            table = _table(context, self.response)[0]
            spectrometer = spheres.read_spectrometer(table, self.energy_unit)
        with located("readings"):
            if isinstance(self.readings, str):
                table = _table(context, self.readings)[0]
                labels = [*(self.labels or ()), *(self.rows or ())]
                fields = spheres.read_fields(table, spectrometer, labels)
            else:
                fields = [Field(self.readings)]
        fields = self._picked(fields)
        method, shared = self._method(context), self._tables(context)
        for done, field in enumerate(fields):
            context.progress(done, len(fields))
            arguments = field, spectrometer, method
            if len(fields) == 1:
                return context.call(dose, self, *arguments, **shared)
            label = ", ".join([f"{done + 1}", *(field.labels or {}).values()])
            with located(f"row {label}"):
                context.keep(label, context.call(dose, self, *arguments, **shared))
        return None

    def _picked(self, fields: list["Field"]) -> list["Field"]:
        for key, wanted in (self.rows or {}).items():
            if key not in (fields[0].labels or {}):
                raise InputError(f"rows: {unknown('column', key, fields[0].labels or {})}")
            cells = [(field.labels or {})[key] for field in fields]
            text = wanted if isinstance(wanted, str) else f"{wanted:.15g}"
            same = [cell.casefold() == text.casefold() for cell in cells]
            if not any(same):
                present = listed(dict.fromkeys(cells))
                raise InputError(f"rows: no row left has {key} = {text}. They have {present}.")
            fields = [field for field, keep in zip(fields, same, strict=True) if keep]
        return fields

    def _method(self, context: Context) -> Any:
        from pertinent.neutron.job import METHODS

        if isinstance(self.method, str) and self.method.lower() in map(str.lower, METHODS):
            return self.method
        return method_from(self.method, context)

    def _tables(self, context: Context) -> dict[str, Any]:
        from pertinent.io import spheres

        read: dict[str, Any] = {"default": None, "training": None, "coefficients": {}}
        for key, given in (("default", self.default), ("training", self.training)):
            if given is not None:
                spec = Spectra(file=given) if isinstance(given, str) else given
                with located(key):
                    table, columns = _table(context, spec.file)
                    read[key] = spheres.read_spectra(
                        table, spec.columns or columns, per=spec.per, unit=spec.unit
                    )
        for name, entry in (self.coefficients or {}).items():
            one = Coefficients(file=entry) if isinstance(entry, str) else entry
            with located(f"coefficients.{name}"):
                table, column = _table(context, one.file)
                read["coefficients"][name] = spheres.read_coefficients(
                    table, one.column or column, unit=one.unit, dose_unit=one.dose_unit
                )
        return read


def _table(context: Context, reference: str) -> tuple["Table", str | None]:
    """The table that ``file`` or ``file:columns`` names, and those columns."""
    from pertinent.io.table_file import TableFile

    with context.files() as files:
        document, name = files.locate(reference)
        return (
            document.locate(name)
            if isinstance(document, TableFile)
            else (files.table(reference), None)
        )
