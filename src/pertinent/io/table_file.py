"""Text tables, workbooks and NumPy files as documents."""

import re
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.io.disk import checked, read_text, reading, within_archive
from pertinent.io.document import Document, Item, Unsettled, Wanted, shape_in_words
from pertinent.io.stored import SUFFIX
from pertinent.io.table import Table, matching, plain
from pertinent.io.table_bulk import long_table, plain_table
from pertinent.io.table_declared import declared
from pertinent.io.table_matrix import table_matrix
from pertinent.io.table_roles import Roles, closing_blank, is_percent
from pertinent.io.table_text import Dialect, parse_tables
from pertinent.io.workbook import WORKBOOKS, workbook_tables


def companion(path: Path) -> Path:
    """Where the whole record lies beside a CSV file that cannot hold all of it."""
    return path.with_suffix(SUFFIX)


def _text_tables(path: Path, dialect: Dialect) -> list[Table]:
    """There are several if headings stand between runs of numbers."""
    text = read_text(path)
    start = text[:4096]
    if start.count("\0") + start.count("\ufffd") > len(start) // 8 + 2:
        raise InputError(
            f"{path} is not text. Give a table, or a file whose ending tells its format: "
            ".root, .npz, .xlsx, .yaml, .zip, .tar.gz or .json."
        )
    regular = plain_table(text, path.name, dialect)
    regular = long_table(text, path.name, dialect) if regular is None else regular
    with reading(path, "a text table"):
        return parse_tables(text, path.name, dialect) if regular is None else [regular]


class TableFile(Document):
    """Names are ``column`` or, among several tables, ``heading`` and ``heading/column``."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path)
        read = workbook_tables if path.suffix.lower() in WORKBOOKS else _text_tables
        self.tables = read(path, dialect)
        if not self.tables:
            raise InputError(f"{path} holds no rows of numbers. Check that it is the right file.")

    def contents(self) -> dict[str, str]:
        if len(self.tables) > 1:
            sizes = (shape_in_words((len(t), len(t.columns))) for t in self.tables)
            return {
                name: f"table, {size}" for name, size in zip(self._headings, sizes, strict=True)
            }
        (table,) = self.tables
        if len(table.columns) > 12 and not table.named:
            return {f"1..{len(table.columns)}": f"{len(table)} rows of numbers"}
        return {
            name: f"{len(table)} {'numbers' if column.numeric else 'labels'}"
            for name, column in zip(table.names, table.columns, strict=True)
        }

    @property
    def _headings(self) -> list[str]:
        headings = [table.heading for table in self.tables]
        counts = Counter(headings)
        return [
            heading if heading and counts[heading] == 1 else f"table {number}"
            for number, heading in enumerate(headings, 1)
        ]

    def _section(self, name: str) -> Table | None:
        """The table whose heading is `name`, or is the only one to start with it."""
        if len(self.tables) == 1 and self.path.suffix.lower() not in WORKBOOKS:
            return None
        headings = self._headings
        found = (
            matching(name, headings)
            or matching(name, (f"table {i + 1}" for i in range(len(headings))))
            or [i for i, heading in enumerate(headings) if plain(heading).startswith(plain(name))]
        )
        return self.tables[found[0]] if len(found) == 1 else None

    def locate(self, name: str | None) -> tuple[Table, str | None]:
        """The table that `name` points into, and the part of `name` that names columns."""
        if name is not None:
            holding = [
                table for table in self.tables if table.named and matching(name, table.names)
            ]
            if len(holding) == 1:
                return holding[0], name
            if (table := self._section(name)) is not None:
                return table, None
            for slash in re.finditer("/", name):
                if (table := self._section(name[: slash.start()])) is not None:
                    return table, name[slash.end() :]
        if len(self.tables) == 1:
            return self.tables[0], name
        heading = self._find(name, self._headings, "table")
        return self.tables[self._headings.index(heading)], None

    def verify(self) -> None:
        if all(len(t) < 3 and 2 * len(t.numeric) < len(t.columns) for t in self.tables):
            raise InputError(
                f"{self.path} is prose, and no table. Check that it is the right file."
            )
        for table in self.tables:
            if not _is_triangle(table):
                for number, column in enumerate(table.columns, 1):
                    if column.numeric:
                        table.column(number, len(table) - closing_blank(table))

    def has(self, name: str) -> bool:
        try:
            table, columns = self.locate(name)
            return columns is None or bool(table.indices(columns))
        except InputError:
            return False

    def item(self, name: str | None) -> Item:
        table, columns = self.locate(name)
        label = table.label if name is None else f"{self.title}:{name}"
        if columns is None:
            array = table.numbers()
            names = tuple(column.name for column in table.columns if column.numeric)
            return Item(label, array.ravel() if 1 in array.shape else array, columns=names)
        indices = table.indices(columns)
        edges = table.numeric[:1]
        rows = len(table) - (closing_blank(table) and [table.names[i] for i in indices] != edges)
        arrays = [table.column(i + 1, rows) for i in indices]
        return Item(
            label,
            arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=1),
            percent=all(is_percent(table, i) for i in indices),
            columns=tuple(table.columns[i].name for i in indices),
        )

    def matrix(self, name: str | None, wanted: Wanted) -> Array:
        table, columns = self.locate(name)
        if columns is not None:
            kept = [table.columns[i] for i in table.indices(columns)]
            table = replace(table, columns=kept)
        return table_matrix(table, wanted.size, wanted.symmetric)

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        table, columns = self.locate(name)
        if columns is None and len(table) == 1 and not table.named:
            return self.item(name)
        if table.ragged and _is_triangle(table):
            raise Unsettled(
                f"{table.label} is one triangle of a matrix. Give it as the covariance or "
                "correlation of some values."
            )
        used: set[int] = set()
        for other in taken:
            with suppress(InputError):
                home, part = self.locate(other)
                used.update(table.indices(part) if home is table and part else ())
        chosen = None if columns is None else table.index(columns)
        if (own := declared(table, chosen)) is None:
            return Roles(table, keys, used).item(chosen)
        if not (beside := companion(self.path)).is_file():
            return own
        self.paths.append(beside)
        return replace(own, record=read_text(beside))


def _is_triangle(table: Table) -> bool:
    with suppress(InputError):
        return len(table) > 2 and table_matrix(table, None, True).shape == (len(table),) * 2
    return False


_USUAL_NAMES = {
    "values": ("values", "value", "data", "y", "counts"),
    "errors": ("errors", "error", "sigma", "yerr", "err", "dy"),
    "covariance": ("covariance", "cov"),
    "correlation": ("correlation", "corr"),
    "variances": ("variances", "sumw2"),
    "bins": ("bins", "edges", "binedges"),
    "x": ("x",),
    "smearing": ("smearing", "ac", "regularization", "regularisation"),
}


class ArrayFile(Document):
    """NumPy's .npz, or the single array of an .npy file. Pickles are never read."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path, "a NumPy file"), checked(path).open("rb") as file:
            self._single = file.read(6) == b"\x93NUMPY"
            self._names = ["values"]
            if not self._single:
                with zipfile.ZipFile(file) as archive:
                    within_archive([member.file_size for member in archive.infolist()], path)
                    self._names = [name.removesuffix(".npy") for name in archive.namelist()]

    def raw(self, name: str | None) -> Array:
        """The array as it is stored, which may be text."""
        key = self._find(name, self._names, "array")
        with reading(f"{self.path}:{key}", "an array of numbers"), self.path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return np.asarray(loaded if self._single else loaded[key])

    def has(self, name: str) -> bool:
        return bool(matching(name, self._names))

    def contents(self) -> dict[str, str]:
        return {name: f"array, {shape_in_words(self.raw(name).shape)}" for name in self._names}

    def item(self, name: str | None) -> Item:
        array = self.raw(name)
        label = self.title if name is None else f"{self.title}:{name}"
        if array.dtype.kind not in "biuf":
            raise InputError(f"{label} holds {array.dtype}, and not real numbers.")
        return Item(label, array.astype(float, copy=False))

    def measured(self, name: str | None, keys: Mapping[str, Any], taken: Collection[str]) -> Item:
        found = {
            key: [other for other in self._names if plain(other) in usual and other not in taken]
            for key, usual in _USUAL_NAMES.items()
        }
        values = found.pop("values")
        if name is None and len(values) == 1:
            name = values[0]
        item = self.item(name)
        if [name] != values:
            # Errors in the file belong to its data, and not to whichever array was asked for.
            found = {key: found[key] for key in ("bins", "x")}
        if clash := [key for key in found if len(found[key]) > 1 and key not in keys]:
            raise Unsettled(
                f"{self.path} holds {listed(map(repr, found[clash[0]]))}. Choose with {clash[0]}=."
            )
        own: dict[str, Any] = {k: f"{self.path.resolve()}:{v[0]}" for k, v in found.items() if v}
        if "bins" in own or "bins" in keys:
            own.pop("x", None)
        if "covariance" in own:
            own.pop("correlation", None)
        if name == "counts" and not {"errors", "covariance"} & set(own):
            own["counts"] = True
        roles = [f"{key} from {found[key][0]!r}" for key in own if key in found and key not in keys]
        message = (
            f"{item.label} was read with {listed(roles)}. If that is wrong, give those keys; "
            "smearing = false leaves one out."
        )
        smeared = "smearing" in own and "smearing" not in keys
        notes = (Finding("columns_assumed", "info", message),) if smeared else ()
        return replace(item, keys=own, findings=notes)
