"""Tables of sphere responses and readings, of neutron spectra, and of dose coefficients."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed, unknown
from pertinent.io.disk import PathLike
from pertinent.io.files import read_table
from pertinent.io.table import Table, split_unit
from pertinent.io.table_roles import is_percent
from pertinent.neutron.coefficients import DoseCoefficients
from pertinent.neutron.energy import NeutronSpectrum, Per, in_mev
from pertinent.neutron.readings import Field
from pertinent.neutron.spectrometer import Spectrometer, detector_key
from pertinent.neutron.units import SECONDS

_UNIT = re.compile(r"(?<![a-z])[mkg]?ev(?![a-z])", re.IGNORECASE)
_ENERGY = re.compile(
    r"e(n|nergy|nergies)?[\s_]*(low|lo|min|high|hi|max|lower|upper)?", re.IGNORECASE
)
_ERROR = re.compile(r"err|unc|sig|σ|std|^sd|^u$|±|%", re.IGNORECASE)
_TIME = re.compile(r"(((live|count|counting)[\s_]*)?(t|time|duration)[\s_/]+)?")
_COUNTS = re.compile(r"(net[\s_]*)?(counts?|cts|n)", re.IGNORECASE)


def read_spectrometer(source: PathLike | Table, unit: str | None = None) -> Spectrometer:
    """A table with a column of energies (or two of group edges), and one for each detector.

    The energy `unit` is by default the one in the header, as in ``E_MeV`` or ``Energy (eV)``.
    """
    table, energies, unit, names = _against_energy(source, unit)
    responses = {split_unit(name)[0]: table.column(name) for name in names}
    if len(responses) < len(names):
        raise InputError(f"{table.label} names a detector twice: {listed(names)}.")
    return Spectrometer(energies, responses, unit=unit)


def read_spectra(
    source: PathLike | Table, columns: str | None = None, *, per: Per = "lethargy",
    unit: str | None = None,
) -> NeutronSpectrum:  # fmt: skip
    """The spectra in `columns` (``a``, ``a,b`` or ``t4*``; by default all), against energy."""
    table, energies, unit, names = _against_energy(source, unit, columns)
    values = np.array([table.column(name) for name in names])
    return NeutronSpectrum(energies, values[0] if len(names) == 1 else values, per=per, unit=unit)


def read_coefficients(
    source: PathLike | Table, column: str | None = None, *, unit: str | None = None,
    dose_unit: str = "pSv",
) -> DoseCoefficients:  # fmt: skip
    """One `column` of conversion coefficients, in `dose_unit` cm², against energy."""
    table, energies, unit, names = _against_energy(source, unit, column)
    if len(names) > 1:
        raise InputError(f"{table.label} has coefficients {listed(names)}. Name one column.")
    return DoseCoefficients(energies, table.column(names[0]), unit=unit, dose_unit=dose_unit)


def read_fields(
    source: PathLike | Table, spectrometer: Spectrometer, labels: Iterable[str] = ()
) -> list[Field]:
    """Readings, with a row for each detector (name, reading, perhaps error) or for each field.

    In the first form, a column ``counts`` may come with a column ``time (s)``. In the second,
    columns that are not detectors label the fields. While a detector has no column, those that
    hold numbers must be named in `labels`.
    """
    table = source if isinstance(source, Table) else read_table(source)
    known = {detector_key(name) for name in spectrometer.names}
    bare = [split_unit(name)[0] for name in table.names]
    detectors = [i for i, name in enumerate(bare) if table.named and detector_key(name) in known]
    if len(detectors) < 2:
        return [_listed_field(table, spectrometer, known)]
    others = [i for i in range(len(bare)) if i not in detectors]
    # A misspelt detector must not pass for a label.
    declared = {table.index(name) for name in labels}
    complete = len(spectrometer.rows(bare[i] for i in detectors)) == len(known)
    for i in others:
        doubtful = not complete or bare[i][0].isdigit() or _ERROR.search(bare[i])
        if table.columns[i].numeric and doubtful and i not in declared:
            raise InputError(
                f"{table.label}: {unknown('detector', bare[i], spectrometer.names)} If that "
                "column only describes the field, name it in `labels`."
            )
    texts = {table.names[i]: table.text(i + 1) for i in others}
    cells = {i: table.text(i + 1) for i in detectors}
    fields = []
    for row in range(len(table)):
        # An empty cell is a detector that was not used in that field.
        used = [i for i in detectors if cells[i][row].strip()]
        readings = {bare[i]: float(table.columns[i].values[row]) for i in used}
        for i in used:
            if np.isnan(readings[bare[i]]):
                raise InputError(
                    f"{table.place(row)}: {bare[i]!r} has {cells[i][row]!r}, which is no number."
                )
        fields.append(Field(readings, labels={name: text[row] for name, text in texts.items()}))
    return fields


def _listed_field(table: Table, spectrometer: Spectrometer, known: set[str]) -> Field:
    numbered = range(1, len(table.columns) + 1)
    hits = [sum(detector_key(cell) in known for cell in table.text(i)) for i in numbered]
    naming = 1 + int(np.argmax(hits))
    names = table.text(naming)
    try:
        spectrometer.rows(names)
    except InputError as error:
        raise InputError(f"{table.label}: {error}") from None
    # Errors or times typed as "300 s" must be refused, not taken for remarks.
    numeric = [
        i
        for i, column in enumerate(table.columns, 1)
        if i != naming and (column.numeric or _seconds(column.name) or _ERROR.match(column.name))
    ]
    errors = [i for i in numeric if _ERROR.search(table.columns[i - 1].name)]
    errors = errors if table.named else numeric[1:]
    clocks = {i: unit for i in numeric if (unit := _seconds(table.names[i - 1]))}
    values = [i for i in numeric if i not in errors and i not in clocks]
    # A rate has been divided by its time already.
    counted = all(_COUNTS.fullmatch(table.names[i - 1]) for i in values)
    timed = len(clocks) == 1 and counted
    if len(values) != 1 or len(errors) > 1 or (clocks and not timed):
        raise InputError(
            f"{table.label} has the numeric columns {listed(table.names[i - 1] for i in numeric)}. "
            "Keep one of readings, and at most one called 'error' or 'error (%)'. Readings "
            "called 'counts' may also have a 'time (s)'."
        )

    def by_name(column: int, factor: float = 1.0) -> dict[str, float]:
        return dict(zip(names, (table.column(column) * factor).tolist(), strict=True))

    field = Field(by_name(values[0]), times=by_name(*clocks.popitem()) if clocks else None)
    if not errors:
        return field._replace(counts=counted)
    if is_percent(table, errors[0] - 1) or "%" in table.names[errors[0] - 1]:
        return field._replace(relative_error=by_name(errors[0], 0.01))
    if re.search("rel|frac", table.names[errors[0] - 1], re.IGNORECASE):
        return field._replace(relative_error=by_name(errors[0]))
    return field._replace(errors=by_name(errors[0]))


def _seconds(header: str) -> float | None:
    """The seconds in one unit of a column of counting times, such as ``live time (min)``."""
    words = re.sub(r"[()\[\]]", " ", header).strip().lower()
    for name, seconds in SECONDS.items():
        if words.endswith(name) and _TIME.fullmatch(words.removesuffix(name)):
            return seconds
    return None


def _against_energy(
    source: PathLike | Table, unit: str | None, columns: str | None = None
) -> tuple[Table, Array, str, Sequence[str]]:
    """The table, its energies or group edges with their unit, and its other columns' names."""
    table = source if isinstance(source, Table) else read_table(source)
    # In "fluence (1/MeV)" the unit does not make the column one of energies.
    words = {name: _UNIT.sub("", name).strip(" _/()[],") for name in table.names}
    energy = [name for name, word in words.items() if not word or _ENERGY.fullmatch(word)]
    energy = energy or table.names[:1]
    words_only = any(np.isnan(table.columns[table.index(name)].values).all() for name in energy)
    if len(energy) > 2 or words_only or not set(table.numeric) - set(energy):
        raise InputError(
            f"{table.label} needs one column of energies, or two of group edges, beside its "
            f"values, with a row for each energy. It has the columns {listed(table.names)}."
        )
    labelled = {match[0] for name in energy if (match := _UNIT.search(name))}
    units = [*labelled, *([] if unit is None else [unit])]
    if len({float(in_mev(1.0, name)) for name in units}) != 1:
        cause = f"is given as {listed(units)}" if units else "is not given"
        raise InputError(
            f"The unit of {energy[0]!r} in {table.label} {cause}. Put one in the header, as in "
            "'E (MeV)', or give it as the unit."
        )
    # A column without a single digit holds remarks.
    names = [
        name
        for name, column in zip(table.names, table.columns, strict=True)
        if name not in energy and (column.numeric or re.search(r"\d", "".join(column.cells or ())))
    ]
    if columns is not None:
        names = [table.names[i] for i in table.indices(columns)]
    edges = np.column_stack([table.column(name) for name in energy])
    return table, edges[:, 0] if len(energy) == 1 else edges, units[0], names
