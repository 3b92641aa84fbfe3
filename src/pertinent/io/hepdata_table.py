"""One HEPData table: its variables as values, errors, bins, matrices and shifts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.io import cells
from pertinent.io.disk import about
from pertinent.io.document import UNLABELLED, Errors, Item, is_density
from pertinent.io.headers import identifier
from pertinent.io.hepdata_matrix import positions
from pertinent.io.table_roles import boxes

_ABSENT = {"", "-", "~", "null", ".nan"}


def number(text: str) -> float:
    """A YAML scalar as a number; NaN if it is none. A percentage becomes a fraction."""
    try:
        return float(text)
    except ValueError:
        text = text.strip().lower().replace(".inf", "inf")
        value = cells.to_number(text, ".")
        # Moving the point in decimal gives back the very fraction that was written.
        return (
            float(Decimal(repr(value) if "−" in text else text[:-1]).scaleb(-2))
            if text.endswith("%") and not np.isnan(value)
            else value
        )


def _numbers(texts: Sequence[str]) -> Array:
    try:
        return np.array(texts, dtype=float)
    except ValueError:
        return np.array([number(text) for text in texts], dtype=float)


@dataclass(frozen=True)
class Variable:
    """One column. `where` names it in messages."""

    where: str
    name: str
    unit: str
    qualifiers: Mapping[str, str]
    rows: Sequence[Mapping[str, Any]]

    @classmethod
    def of(cls, content: Mapping[str, Any], label: str) -> "Variable":
        """From its YAML."""
        header = content.get("header", {})
        name = str(header.get("name", ""))
        qualifiers = {q["name"]: q["value"] for q in content.get("qualifiers") or ()}
        return cls(
            f"{label}, {name!r}", name, header.get("units", ""), qualifiers, content["values"] or ()
        )

    @lazy
    def texts(self) -> list[str]:
        """Each row's value as it is written."""
        return [row.get("value", "") for row in self.rows]

    @lazy
    def values(self) -> Array:
        """Each row's value, with NaN where there is none."""
        return _numbers(self.texts)

    def checked_values(self) -> Array:
        """The values, of which only those marked as missing may be NaN."""
        for row in np.flatnonzero(np.isnan(self.values)):
            if self.texts[row].strip().lower() not in _ABSENT:
                raise InputError(
                    f"{self.where}, row {row + 1}: {self.texts[row][:40]!r} is not a number. "
                    "Write '-' for a value that is missing."
                )
        return self.values

    @lazy
    def edges(self) -> Array | None:
        """``(rows, 2)``, if every row is a bin."""
        if not self.rows or not ("low" in self.rows[0] or np.isnan(self.values[0])):
            return None
        pairs = [
            (row["low"], row["high"]) if "low" in row else _range(row.get("value", ""))
            for row in self.rows
        ]
        edges = np.stack([_numbers(side) for side in zip(*pairs, strict=True)], axis=1)
        return edges if np.all(edges[:, 1] > edges[:, 0]) else None

    @lazy
    def places(self) -> Array:
        """``(rows, 2)``: the edges, the value twice, or for labels their order of appearance."""
        if self.edges is not None:
            return self.edges
        values = self.values
        if np.isnan(values).any():
            labels = [
                row.get("value") or f"{row.get('low')} {row.get('high')}" for row in self.rows
            ]
            order = {label: index for index, label in enumerate(dict.fromkeys(labels))}
            values = np.array([order[label] for label in labels], dtype=float)
        return np.stack([values, values], axis=1)

    @property
    def counts_rows(self) -> bool:
        """Whether this only numbers the rows."""
        named = re.fullmatch(
            r"\W*(global\W*)?(bin|index|point)\W*(number|index|id|no)?\W*", self.name, re.IGNORECASE
        )
        return bool(named and np.all(np.diff(self.values) == 1))

    def errors(self) -> dict[str, Errors]:
        """The errors by label. A row that lacks one has none of it."""
        texts: dict[str, dict[int, tuple[str, str | None]]] = {}
        for index, row in enumerate(self.rows):
            seen: dict[str, int] = {}
            for error in row.get("errors") or ():
                label = error.get("label") or UNLABELLED
                seen[label] = count = seen.get(label, 0) + 1
                sides = error.get("asymerror")
                pair = (
                    (error["symerror"], None)
                    if sides is None
                    else (sides.get("plus", ""), sides.get("minus", ""))
                )
                texts.setdefault(label if count == 1 else f"{label} {count}", {})[index] = pair
        return {label: self._errors(label, rows) for label, rows in texts.items()}

    def _errors(self, label: str, rows: Mapping[int, tuple[str, str | None]]) -> Errors:
        sides = np.zeros((2, len(self.rows)))
        percent = np.zeros(sides.shape, dtype=bool)
        for index, (plus, minus) in rows.items():
            for side, text in enumerate((plus, plus if minus is None else minus)):
                sides[side, index] = size = number(text)
                percent[side, index] = text.rstrip().endswith("%")
                if size != size and text.strip().lower() not in _ABSENT:
                    raise InputError(
                        f"{self.where}, row {index + 1}: the error {label!r} is {text[:40]!r}, "
                        "which is not a number."
                    )
            sides[1, index] *= -1 if minus is None else 1
        relative = bool(percent.any() and np.all(percent | (np.nan_to_num(sides) == 0)))
        if not relative:
            sides = np.where(percent, sides * np.nan_to_num(self.values), sides)
        even = all(minus is None for _, minus in rows.values())
        return Errors(sides[0], None if even else sides[1], relative)


def _range(text: str) -> tuple[str, str]:
    pair = cells.PAIR.fullmatch(text.strip())
    return (pair[1], pair[3]) if pair and pair[2].lower() in ("-", "–", "to") else ("", "")


class DataTable:
    """The independent and dependent variables of one table."""

    def __init__(self, content: Any, label: str) -> None:
        self.label = label
        if not isinstance(content, dict) or not {
            "dependent_variables",
            "independent_variables",
        } <= set(content):
            raise InputError(
                f"{label} is not a HEPData table, or is cut short: it needs dependent_variables "
                "and independent_variables."
            )
        self.independent, self.dependent = (
            [Variable.of(part, label) for part in content[f"{kind}_variables"] or ()]
            for kind in ("independent", "dependent")
        )
        sizes = {len(variable.rows) for variable in (*self.independent, *self.dependent)}
        if len(sizes) != 1 or not self.dependent or sizes == {0}:
            raise InputError(
                f"The variables of {label} have {listed(sorted(sizes)) or 0} rows. They need the "
                "same number, and some must be values: the file may be cut short."
            )
        self.size = sizes.pop()

    def item(self, variable: Variable) -> Item:
        """A dependent variable, without the rows in which it is missing."""
        values = variable.checked_values()
        present = ~np.isnan(values)
        if not present.any():
            raise InputError(f"{variable.where} holds no numbers. Name another variable.")
        findings = []
        if not present.all():
            missing = np.flatnonzero(~present) + 1
            message = (
                f"Rows {listed(missing.tolist())} of {self.label} have no value, and were left out."
            )
            findings.append(Finding("rows_left_out", "info", message, {"rows": missing}))
        errors = {
            label: Errors(
                e.plus[present], None if e.minus is None else e.minus[present], e.relative
            )
            for label, e in variable.errors().items()
        }
        with about(self.label):
            bins, x = self._places(present)
        return Item(
            self.label,
            values[present],
            errors,
            bins,
            x,
            axes=tuple(axis.name for axis in self.independent),
            unit=variable.unit.strip() or None,
            percent=variable.unit.strip() in ("%", "PCT"),
            findings=tuple(findings),
            keys={"density": True}
            if bins and is_density(f"{variable.name} [{variable.unit}]")
            else {},
            present=None if present.all() else present,
        )

    def _places(self, present: Array) -> tuple[Bins | None, dict[str, Array] | None]:
        """Axes are x, y and z, in order. Points keep their own names too, where a formula can."""
        useful = [variable for variable in self.independent if not variable.counts_rows]
        binned = [v.edges[present] for v in useful if v.edges is not None]
        points = [v for v in useful if v.edges is None and np.isfinite(v.values).all()]
        x = {identifier(v.name) or f"x{i + 1}": v.values[present] for i, v in enumerate(points)}
        if not binned:
            return None, ({"x": points[0].values[present]} | x if len(points) == 1 else x) or None
        corners = np.stack(binned, axis=1)
        bins = boxes(corners[..., 0], corners[..., 1], None)
        return bins, {name: column for name, column in x.items() if name not in bins.names} or None

    def shifts(self, rows: Item) -> dict[str, Errors]:
        """Shifts by name: a variable for each, or rows of bin, source, up and perhaps down."""
        names = [v for v in self.independent if v.edges is None and np.isnan(v.values).all()]
        places = [v for v in self.independent if not any(v is other for other in names)]
        sides = [v for v in self.dependent if not v.counts_rows]
        size = rows.values.size
        index = positions(places, rows, self.label) if places else np.arange(self.size)
        if index.max() + 1 != size:
            raise InputError(
                f"{self.label} has shifts for {index.max() + 1} bins, but there are {size} values."
            )

        def spread(variable: Variable, chosen: Array) -> Array:
            shift = np.full(size, np.nan)
            chosen = chosen & (index >= 0)
            if np.bincount(index[chosen]).max() > 1:
                raise InputError(
                    f"{self.label} gives a source's shift twice for one bin. Is it a matrix?"
                )
            shift[index[chosen]] = variable.checked_values()[chosen]
            return shift / 100 if variable.unit.strip() == "%" and not in_text(variable) else shift

        def in_text(variable: Variable) -> bool:
            return any(text.endswith("%") for text in variable.texts)

        def errors(variables: Sequence[Variable], chosen: Array) -> Errors:
            up, *down = (spread(variable, chosen) for variable in variables)
            relative = variables[0].unit.strip() == "%" or in_text(variables[0])
            return Errors(up, down[0] if down else None, relative, shared=True)

        if not names:
            return {v.name: errors([v], np.ones(self.size, dtype=bool)) for v in sides}
        if len(names) > 1 or len(sides) > 2:
            raise InputError(
                f"{self.label} needs one column of source names, and one or two of shifts."
            )
        sides.sort(key=lambda v: bool(re.search("down|minus|low", v.name, re.IGNORECASE)))
        labels = np.array(names[0].texts)
        return {label: errors(sides, labels == label) for label in dict.fromkeys(names[0].texts)}
