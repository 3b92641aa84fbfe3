"""A table of columns, which may hold numbers or text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from pertinent.core.arrays import Array, frozen
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.lazy import lazy

_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")


@lru_cache(4096)
def plain(name: str) -> str:
    """`name` without the case, spaces and underscores that do not tell names apart."""
    return re.sub(r"[\s_]+", "", name).casefold()


@lru_cache(4096)
def split_unit(name: str) -> tuple[str, str | None]:
    """``"E (MeV)"`` as ``("E", "MeV")``."""
    match = _UNIT.search(name)
    return (name[: match.start()], match[1]) if match and match.start() else (name, None)


def matching(name: str, known: Iterable[str]) -> list[int]:
    """Where `name` is among `known`: exactly, or else in any case, or else without a unit."""
    names = list(known)
    for form in (str, plain, lambda text: plain(split_unit(text)[0])):
        wanted = name if form is str else plain(name)
        if found := [i for i, other in enumerate(names) if form(other) == wanted]:
            return found
    return []


@dataclass(frozen=True)
class Column:
    """`values` is NaN where a cell holds no number. `cells` is the text, if it was kept."""

    name: str
    values: Array
    cells: Sequence[str] | None = None
    percent: bool = False

    @property
    def numeric(self) -> bool:
        """Whether this is meant as a column of numbers, even if some are missing."""
        return self.cells is None or self._mostly_numbers

    @lazy
    def _mostly_numbers(self) -> bool:
        numbers = int(np.count_nonzero(~np.isnan(self.values)))
        return 2 * numbers >= max(sum(map(bool, self.cells or ())), 1)


@dataclass(frozen=True)
class Table:
    """Columns by name (in any letter case), or by number counting from 1.

    `heading` is the text above the table. `lines` are the rows' line numbers in the file.
    `ragged` says why the cells do not line up in columns, as in a triangle, if they do not.
    """

    label: str
    columns: Sequence[Column]
    heading: str = ""
    lines: Sequence[int] | None = None
    ragged: str | None = None
    notes: Sequence[str] = field(default_factory=tuple)

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @lazy
    def named(self) -> bool:
        """Whether the table has a header."""
        return any(column.name for column in self.columns)

    @lazy
    def names(self) -> list[str]:
        """The header as typed; a column without a name goes by its number."""
        return [column.name or str(i + 1) for i, column in enumerate(self.columns)]

    @property
    def numeric(self) -> list[str]:
        """The names of the columns that hold numbers."""
        return [name for name, c in zip(self.names, self.columns, strict=True) if c.numeric]

    def index(self, key: str | int) -> int:
        """The position of a column, from 0."""
        count = len(self.columns)
        if isinstance(key, int) and 1 <= key <= count:
            return key - 1
        found = [] if isinstance(key, int) else matching(key, (c.name for c in self.columns))
        if len(found) > 1:
            raise InputError(
                f"{self.label} has {len(found)} columns called {key!r}. Choose one by its "
                f"number: {listed(i + 1 for i in found)}."
            )
        if found:
            return found[0]
        if isinstance(key, int) or re.fullmatch(r"#?\d{1,9}", key):
            number = int(str(key).lstrip("#"))
            if not 1 <= number <= count:
                raise InputError(f"{self.label} has columns 1 to {count}, so no column {number}.")
            return number - 1
        if self.named:
            raise InputError(f"{self.label}: {unknown('column', key, self.names)}")
        above = f" The line {self.heading[:80]!r} does not name each one." if self.heading else ""
        raise InputError(
            f"{self.label} has no column {key!r}, since its {count} columns have no header.{above}"
            " Give the column's number, counting from 1."
        )

    def indices(self, keys: str) -> list[int]:
        """The positions of one column, or of several: ``a,b``, ``a..d`` or ``sys_*``."""
        if matching(keys, self.names):
            return [self.index(keys)]
        found: list[int] = []
        for key in map(str.strip, keys.split(",")):
            first, dots, last = key.partition("..")
            pattern = key.casefold().replace("[", "[[]")
            like = [i for i, name in enumerate(self.names) if fnmatchcase(name.casefold(), pattern)]
            if dots:
                start, stop = sorted((self.index(first), self.index(last)))
                found += range(start, stop + 1)
            else:
                found += like if like and "*" in key else [self.index(key)]
        return found

    def place(self, row: int) -> str:
        """A row, as the user can find it in the file."""
        where = f"row {row + 1} of the numbers" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.label}, {where}"

    def column(self, key: str | int, rows: int | None = None) -> Array:
        """The numbers of a column, or of its first `rows`. Every cell must hold one."""
        self._require_columns()
        index = self.index(key)
        column = self.columns[index]
        values = column.values[:rows]
        if np.count_nonzero(gaps := np.isnan(values)):
            row = int(gaps.argmax())
            cell = "nan" if column.cells is None else column.cells[row]
            found = f"{cell[:40]!r}, which is not a number" if cell else "an empty cell"
            remedy = (
                "Save the file as UTF-8" if "\ufffd" in cell else "Correct it, or remove the row"
            )
            raise InputError(
                f"{self.place(row)}: column {self.names[index]!r} has {found}. {remedy}."
            )
        return frozen(np.ascontiguousarray(values))

    def text(self, key: str | int) -> list[str]:
        """The cells of a column as text."""
        self._require_columns()
        column = self.columns[self.index(key)]
        return [f"{v:.15g}" for v in column.values] if column.cells is None else list(column.cells)

    def numbers(self) -> Array:
        """All the numeric columns, as ``(rows, columns)``."""
        kept = [i + 1 for i, column in enumerate(self.columns) if column.numeric]
        return np.stack([self.column(number) for number in kept or [1]], axis=1)

    def _require_columns(self) -> None:
        if self.ragged:
            raise InputError(self.ragged)
