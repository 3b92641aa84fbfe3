"""HEPData submissions. A name is ``table`` or ``table/variable``."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed, unknown
from pertinent.io import hepdata_matrix
from pertinent.io.disk import decoded, reading
from pertinent.io.document import UNLABELLED, Document, Errors, Item, Unsettled, Wanted
from pertinent.io.hepdata_store import INDEX, Store
from pertinent.io.hepdata_table import DataTable, Variable
from pertinent.io.stored import SUFFIX
from pertinent.io.table import matching
from pertinent.io.yaml_text import documents

# The qualifiers with which our own tables say how their errors correlate the bins.
CORRELATION, SMEARING, OFFSET, DENSITY = (
    "correlation of ",
    "smearing",
    "smearing offset",
    "per bin width",
)
NONE, FULL, TABLE, RELATIVE = "none", "full", "covariance in ", " (scales with the prediction)"
RECORD = "whole record"

_KIND = "HEPData's YAML"
_MATRIX = re.compile(
    r"covar|correlation|smearing|regulari[sz]ation matrix|migration|response matrix", re.IGNORECASE
)


class Submission(Document):
    """A folder, an archive, a submission in one file, or a single table."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._store = store = Store(path)
        self.paths = store.paths
        self._tables: dict[str, DataTable] = {}
        self._default: str | None = None
        self._entries: dict[str, dict[str, Any]] = {}
        with reading(path, _KIND):
            if path.is_file() and not store.is_archive and path.name != INDEX:
                self._open_file()
            elif store.has(INDEX):
                self._entries = self._index(documents(store.read(INDEX), f"{path}: {INDEX}"))
            else:
                self._entries = {Path(name).stem: {"data_file": name} for name in store.names}
        if not self._entries:
            inside = sorted(p.name for p in path.iterdir()) if path.is_dir() else []
            choice = f": {listed(map(repr, inside))}" if inside else ""
            raise InputError(
                f"{path} holds no HEPData tables. Give a submission's folder, archive or YAML "
                f"file, or name a file in it{choice}."
            )

    def _open_file(self) -> None:
        found = documents(self._store.read(self.path.name), self.title)
        tables = [d for d in found if isinstance(d, dict) and "dependent_variables" in d]
        if (
            len(tables) > 1
            or (tables and "name" in tables[0])
            or any(isinstance(d, dict) and "data_file" in d for d in found)
        ):
            self._entries = self._index(found)
            return
        self._default = self.path.stem
        self._entries = {self._default: {"data_file": self.path.name}}
        self._tables[self._default] = table = DataTable(found[-1] if found else None, self.title)
        if self._store.has(INDEX) and any(RECORD in v.qualifiers for v in table.dependent):
            self._entries = self._index(documents(self._store.read(INDEX), INDEX)) | self._entries

    @staticmethod
    def _index(found: list[Any]) -> dict[str, dict[str, Any]]:
        entries = [
            d
            for d in found
            if isinstance(d, dict) and {"data_file", "dependent_variables"} & set(d)
        ]
        return {str(entry.get("name", f"Table {n}")): entry for n, entry in enumerate(entries, 1)}

    def table(self, name: str) -> DataTable:
        """The table that has exactly this name."""
        if name not in self._tables:
            entry, label = self._entries[name], f"{self.title}:{name}"
            with reading(label, _KIND):
                if "dependent_variables" not in entry:
                    entry = (documents(self._store.read(entry["data_file"]), label) or [None])[-1]
                self._tables[name] = DataTable(entry, label)
        return self._tables[name]

    def _table_name(self, name: str) -> str | None:
        names = list(self._entries)
        files = [str(entry.get("data_file", "")) for entry in self._entries.values()]
        stems = [Path(file).stem for file in files]
        found = matching(name, names) or matching(name, files) or matching(name, stems)
        return names[found[0]] if len(found) == 1 else None

    def _split(self, name: str | None) -> tuple[str, str | None]:
        """The table, and the name of a variable in it."""
        if name is not None:
            for cut in [len(name), *(slash.start() for slash in re.finditer("/", name))]:
                if (table := self._table_name(name[:cut])) is not None:
                    return table, name[cut + 1 :] or None
        if self._default is not None or len(self._entries) == 1:
            return self._default or next(iter(self._entries)), name
        ours = [n for n, e in self._entries.items() if SUFFIX in str(e.get("additional_resources"))]
        data = ours or [table for table in self._entries if not _MATRIX.search(self._title(table))]
        return self._find(name, data if name is None and data else self._entries, "table"), None

    def _title(self, name: str) -> str:
        """The table's name and the start of its description, which tell whether it is a matrix."""
        return " ".join([name, *str(self._entries[name].get("description", "")).split()[:6]])

    def _variable(self, table: DataTable, name: str | None) -> Variable:
        every = table.dependent
        if name is None:
            useful = [v for v in every if not v.counts_rows] or every
            chosen = [v for v in useful if any(row.get("errors") for row in v.rows[:20])] or useful
            if len(chosen) == 1:
                return chosen[0]
            example = f"{table.label}{':' if table.label == self.title else '/'}1"
            raise Unsettled(
                f"{table.label} has the variables {listed(repr(v.name) for v in every)}. Choose "
                f"one by its name or its number from 1, as in '{example}'."
            )
        every = [*every, *table.independent]
        found = matching(name, (v.name for v in every))
        if len(found) > 1:
            raise InputError(
                f"{table.label} has several variables {name!r}. Choose by number: "
                f"{listed(i + 1 for i in found)}."
            )
        if not found and not (name.isdecimal() and 1 <= int(name) <= len(every)):
            raise InputError(f"{table.label}: {unknown('variable', name, (v.name for v in every))}")
        return every[found[0] if found else int(name) - 1]

    def has(self, name: str) -> bool:
        try:
            table, variable = self._split(name)
            return variable is None or bool(self._variable(self.table(table), variable))
        except InputError:
            return False

    def contents(self) -> dict[str, str]:
        listing = {}
        for name, entry in self._entries.items():
            table = self.table(name)
            about = " ".join(str(entry.get("description", "")).split())
            for number, variable in enumerate(table.dependent, 1):
                with reading(table.label, _KIND):
                    labels = listed(
                        ("unlabelled" if e == UNLABELLED else e for e in variable.errors()), 4
                    )
                single = len(table.dependent) == 1
                words = [
                    f"{table.size} rows",
                    labels and f"errors: {labels}",
                    about if single else variable.name,
                ]
                key = (
                    f"{number}" if name == self._default else name if single else f"{name}/{number}"
                )
                listing[key] = "; ".join(filter(None, words))
        return listing

    def item(self, name: str | None) -> Item:
        title, inner = self._split(name)
        table = self.table(title)
        with reading(table.label, _KIND):
            return table.item(self._variable(table, inner))

    def matrix(self, name: str | None, wanted: Wanted) -> Array:
        title, inner = self._split(name)
        table = self.table(title)
        with reading(table.label, _KIND):
            if inner is None and len(table.independent) < 2 and len(table.dependent) > 1:
                return self._wide(table, wanted)
            parts = [table, *map(self.table, self._continuations(title))]
            columns = [[*part.independent, self._variable(part, inner)] for part in parts]
            *axes, elements = (
                replace(same[0], rows=[row for v in same for row in v.rows])
                if len(same) > 1
                else same[0]
                for same in zip(*columns, strict=True)
            )
            return hepdata_matrix.matrix(axes, elements, wanted, table.label)

    @staticmethod
    def _wide(table: DataTable, wanted: Wanted) -> Array:
        """A variable for each column of the matrix."""
        matrix = np.stack([variable.checked_values() for variable in table.dependent], axis=1)
        if wanted.symmetric and matrix.shape[0] == matrix.shape[1]:
            matrix = np.where(np.isnan(matrix), matrix.T, matrix)
        return matrix

    def _continuations(self, name: str) -> list[str]:
        """A matrix that is too large for one file goes on in ``name (part 2)`` and so on."""
        return [
            other
            for other in self._entries
            if re.fullmatch(rf"{re.escape(name)} \(part \d+\)", other)
        ]

    def shifts(self, name: str | None, rows: Item) -> Mapping[str, Errors] | None:
        title, inner = self._split(name)
        table = self.table(title)
        with reading(table.label, _KIND):
            return table.shifts(rows) if inner is None else None

    def matrices(self, name: str | None, size: int) -> dict[str, str]:
        # Which of them belongs to these values would take reading them all.
        titles = {n: self._title(n) for n in self._entries}
        if len(titles) == 1 and self._default is not None and self._store.has(INDEX):
            whole = Submission(self.path.with_name(INDEX))
            beside = {str(e.get("data_file")): whole._title(n) for n, e in whole._entries.items()}
            titles = beside if self.path.name in beside else titles
        return {n: title for n, title in titles.items() if _MATRIX.search(title)}

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        title, inner = self._split(name)
        item = self.item(name)
        said = self._variable(self.table(title), inner).qualifiers
        own: dict[str, Any] = {**item.keys, "sources": {}}
        errors = dict(item.errors)
        here = self.path.resolve()
        for key, text in said.items():
            label = str(key).removeprefix(CORRELATION)
            if label in errors and text in (NONE, FULL):
                errors[label] = replace(errors[label], shared=text == FULL)
            elif label != key and str(text).startswith(TABLE):
                errors.pop(label, None)
                table = text.removeprefix(TABLE).removesuffix(RELATIVE)
                own["sources"][label] = {"covariance": f"{here}:{table}"}
                if text.endswith(RELATIVE) and item.values.all():
                    matrix = self.matrix(table, Wanted(item.values.size, item, True))
                    fractions = matrix / np.outer(item.values, item.values)
                    own["sources"][label] = {"covariance": fractions, "relative": True}
        if RECORD not in said:
            return replace(item, errors=errors, keys=own)
        if SMEARING in said:
            own["smearing"] = {"matrix": f"{here}:{said[SMEARING]}"}
            own["smearing"] |= {"offset": f"{here}:{said[OFFSET]}"} if OFFSET in said else {}
        own["density"] = said.get(DENSITY) == "yes"
        record = decoded(self._store.read(said[RECORD])) if self._store.has(said[RECORD]) else None
        if "covariance" in keys:  # then all the errors are the quoted ones
            errors = dict(item.errors)
        return replace(item, errors=errors, keys=own, record=record)
