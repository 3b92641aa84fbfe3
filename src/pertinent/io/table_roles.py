"""Which columns of a table are values, errors, bins and points, where the user has not said."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.io import headers
from pertinent.io.cells import is_word
from pertinent.io.disk import about
from pertinent.io.document import UNLABELLED, Errors, Item, Unsettled, is_density, x_errors_unused
from pertinent.io.headers import bare_words, identifier, words
from pertinent.io.table import Table, plain, split_unit


def is_percent(table: Table, index: int) -> bool:
    """Whether a column's cells or its name say that it holds percentages."""
    return table.columns[index].percent or bool(headers.PERCENT & set(words(table.names[index])))


def closing_blank(table: Table) -> bool:
    """Whether the last row holds nothing but the edge that closes the bins."""
    if not math.isnan(table.columns[-1].values[-1]):
        return False
    last = [column.values[-1] for column in table.columns if column.numeric]
    if len(table) < 3 or len(last) < 2 or not all(map(math.isnan, last[1:])):
        return False
    return bool(np.all(np.diff(next(c for c in table.columns if c.numeric).values) > 0))


class Roles:
    """The roles of the columns, found from the header, or from the order x, y, error."""

    def __init__(self, table: Table, keys: Mapping[str, Any], taken: Collection[int]) -> None:
        self._table, self._keys = table, keys
        self._names = [column.name for column in table.columns]
        self._by_name = {plain(split_unit(n)[0]): i for i, n in enumerate(self._names) if n}
        self._rows = len(table) - closing_blank(table)
        self._free = [
            i
            for i, column in enumerate(table.columns)
            if i not in taken and (column.numeric or self._is_damaged(i))
        ]
        self._of_points: list[int] = []
        self._told: list[tuple[str, list[int]]] = []

    def item(self, chosen: int | None) -> Item:
        """The measurement, whose values are in column `chosen` if that is given."""
        table, names = self._table, self._names
        self._take(i for i in self._free if i == chosen)
        self._of_points += self._take(i for i in self._free if headers.is_x_error(names[i]))
        errors = self._take(i for i in self._free if self._is_error(i))
        ranges = self._ranges()
        counters = self._take(i for i in self._free if table.named and self._is_counter(i))
        index = chosen if chosen is not None else self._values(errors, bool(ranges or counters))
        if index is None:
            index, errors = self._by_position(errors, bool(ranges or counters))
        errors = self._own_errors(index, errors, chosen is not None)
        stored = self._errors(index, errors)
        keys: dict[str, Any] = {}
        counted = headers.COUNTS & set(words(names[index]))
        if counted and all(map(self._is_variance, errors)):
            if not errors:
                self._require_whole(index)
            keys["counts"] = True
        if ranges and is_density(names[index]):
            keys["density"] = True
        bins = self._bins(ranges) if "bins" not in self._keys else None
        points = [] if chosen is not None and not table.named else self._free
        x = self._points(points, bins) if "x" not in self._keys else None
        findings = [Finding("rows_left_out", "warning", note) for note in table.notes]
        if self._of_points and bins is None and "bins" not in self._keys:
            findings.append(x_errors_unused(table.label))
        if (
            chosen is None
            and not headers.VALUES & set(words(names[index]))
            and len(table.columns) > 1
        ):
            roles = [("values", [index]), *self._told]
            told = listed(f"{role} from {self._called(indices)}" for role, indices in roles)
            message = (
                f"{table.label} was read with {told}. If that is wrong, name the "
                "columns with the keys values, errors, x and bins."
            )
            findings.append(Finding("columns_assumed", "info", message))
        if self._rows < len(table) and "bins" not in self._keys and not ranges:
            bins, x = Bins.grid(table.column(table.numeric[0])), None
        elif chosen is None and bins is None and not {"x", "bins"} & set(self._keys):
            self._refuse_closing_zeros(index, errors)
        return Item(
            f"{table.label}:{table.names[index]}",
            self._column(index),
            stored,
            bins,
            x,
            unit=split_unit(names[index])[1],
            findings=tuple(findings),
            keys=keys,
        )

    def _is_damaged(self, index: int) -> bool:
        """Values or errors that are empty or unreadable must be reported, and not passed over."""
        name = self._names[index]
        needed = headers.is_error(name) and not {"errors", "covariance"} & set(self._keys)
        if not needed and " ".join(bare_words(name)) not in headers.VALUES:
            return False
        return not any(map(is_word, self._table.columns[index].cells or ()))

    def _require_whole(self, index: int) -> None:
        counts = self._column(index)
        if {"counts", "variances", "errors", "covariance", "sources"} & set(self._keys):
            return
        if (broken := counts != counts.round()).any():
            row = int(broken.argmax())
            raise Unsettled(
                f"{self._table.place(row)}: {counts[row]:g} is not a whole count. If its point "
                'groups thousands, say decimal=","; if the counts are weighted, give variances; '
                "otherwise say counts = true."
            )

    def _take(self, chosen: Any) -> list[int]:
        found = list(chosen)
        if gone := set(found):
            self._free = [i for i in self._free if i not in gone]
        return found

    def _column(self, index: int) -> Array:
        return self._table.column(index + 1, self._rows)

    def _called(self, indices: Collection[int]) -> str:
        names = (repr(self._names[i]) if self._names[i] else str(i + 1) for i in indices)
        return f"column{'s' * (len(indices) > 1)} {listed(names)}"

    def _is_variance(self, index: int) -> bool:
        return " ".join(bare_words(self._names[index])) in headers.VARIANCES

    def _is_error(self, index: int) -> bool:
        name = self._names[index]
        if not name:
            return False
        return headers.is_error(name) or self._is_variance(index) or self._owner(index) is not None

    def _owner(self, index: int) -> int | None:
        """The column whose name this one repeats as that of its error, as in dT or T_err."""
        name = self._names[index]
        other = (
            "".join(headers.subject(name)) if headers.is_error(name) else headers.differenced(name)
        )
        found = self._by_name.get(other or "")
        return None if found == index else found

    def _is_counter(self, index: int) -> bool:
        named = headers.INDEX.fullmatch("".join(words(self._names[index])))
        return bool(named and np.all(np.diff(self._table.columns[index].values) == 1))

    def _ranges(self) -> dict[str, tuple[int, int]]:
        """Pairs of columns such as ``E_low`` and ``E_high``, by what their names share."""

        def stems(marks: set[str]) -> dict[tuple[str, ...], int]:
            spelled = ((i, bare_words(self._names[i])) for i in self._free)
            return {
                tuple(w for w in ws if w not in marks): i for i, ws in spelled if marks & set(ws)
            }

        lows = stems(headers.LOW)
        highs = stems(headers.HIGH) if lows else {}
        ranges: dict[str, tuple[int, int]] = {}
        for stem in (stem for stem in lows if stem in highs):
            name = headers.axis_name(self._names[lows[stem]]) or "xyzuvw"[len(ranges) % 6]
            ranges[name] = lows[stem], highs[stem]
            self._take(ranges[name])
        return ranges

    def _values(self, errors: list[int], placed: bool) -> int | None:
        """The one column that is named as values, or else the one before the errors."""
        for known in (headers.VALUES, headers.COUNTS):
            named = [i for i in self._free if known & set(bare_words(self._names[i]))]
            if len(named) > 1:
                raise self._undecided()
            if named:
                return self._take(named)[0]
        placed = placed or bool({"x", "bins"} & set(self._keys))
        first = " ".join(bare_words(self._names[errors[0]])) if errors else ""
        if first in headers.CROSS_SECTIONS and len(self._free) == (not placed):
            if len(errors) > 1:
                return errors.pop(0)
            if placed or np.all(np.diff(self._column(self._free[0])) > 0):
                raise self._undecided()
        before = [
            i - 1 for i in errors if i - 1 in self._free and self._names[i - 1].lower() != "x"
        ]
        if len(before) > 1:
            raise self._undecided()
        return self._take(before)[0] if before else None

    def _by_position(self, errors: list[int], placed: bool) -> tuple[int, list[int]]:
        free = self._free
        placed = placed or bool({"x", "bins"} & set(self._keys))
        rest = free if placed or len(free) == 1 else free[1:]
        if not rest or len(rest) > (1 if errors or "errors" in self._keys else 2):
            raise self._undecided()
        first = self._table.columns[free[0]].values
        steady = np.all(np.diff(first) >= 0) or np.all(np.diff(first) <= 0)
        if len(free) == 2 and not placed and not steady and self._names[free[0]].lower() != "x":
            raise self._undecided()  # as likely values and errors as points and values
        # Under a header, a third column that is not called an error is as likely a second series.
        if len(rest) == 2 and self._table.named:
            raise self._undecided()
        self._take(rest)
        return rest[0], errors or rest[1:]

    def _undecided(self) -> InputError:
        table = self._table
        above = f" (the line {table.heading[:60]!r} does not name each)" if table.heading else ""
        header = listed(map(repr, table.names)) if table.named else f"with no header{above}"
        return Unsettled(
            f"{table.label} has {len(table.columns)} columns, {header}, and it is not clear which "
            "holds the values. Name the columns, or count them from 1, with the keys values, "
            "errors, and x or bins."
        )

    def _own_errors(self, index: int, errors: list[int], chosen: bool) -> list[int]:
        """Where a table has several series, only the errors that follow the values are theirs."""
        for error in list(errors):
            if (owner := self._owner(error)) is not None and owner != index and owner not in errors:
                errors = [i for i in errors if i != error]
                self._of_points += [error] * (owner < index and not chosen)
                self._take([owner] * (owner > index))
        if not any(i - 1 in self._free for i in errors):
            return errors
        following: list[int] = []
        while index + len(following) + 1 in errors:
            following.append(index + len(following) + 1)
        if not following and not chosen:
            return errors
        self._take(i - 1 for i in errors)
        return following

    def _errors(self, values: int, indices: list[int]) -> dict[str, Errors]:
        sides: dict[str, dict[bool, int]] = {}
        for index in indices:
            name = self._names[index]
            found = bare_words(name)
            kept = [w for w in headers.subject(name) if w not in words(self._names[values])]
            label = "_".join(kept) if headers.is_error(name) and kept else UNLABELLED
            down = bool(headers.MINUS & set(found))
            if down in sides.setdefault(label, {}):
                raise Unsettled(
                    f"{self._table.label} has errors in {self._called(indices)}. Say which to "
                    "use, with errors= or sources=."
                )
            sides[label][down] = index
        stored = {}
        for label, pair in sides.items():
            first = pair.get(False, pair.get(True, 0))
            percent = is_percent(self._table, first) and not is_percent(self._table, values)
            unit = 100 if percent else 1
            plus = self._column(first) / unit
            if label == UNLABELLED and False in pair and plus.min() < 0:
                raise InputError(
                    f"{self._table.place(int(plus.argmin()))}: {self._called([first])} has a "
                    "negative error. Correct it; if these are signed shifts, name them in sources."
                )
            plus = np.sqrt(plus) if self._is_variance(first) else plus
            minus = -np.abs(self._column(pair[True])) / unit if len(pair) == 2 else None
            relative = percent or bool(headers.RELATIVE & set(words(self._names[first])))
            stored[label] = Errors(plus, minus, relative)
        if indices:
            self._told.append(("errors", indices))
        return stored

    def _bins(self, ranges: dict[str, tuple[int, int]]) -> Bins | None:
        if not ranges:
            return None
        self._told.append(("bins", [i for pair in ranges.values() for i in pair]))
        low, high = (
            np.stack([self._column(pair[side]) for pair in ranges.values()], 1) for side in (0, 1)
        )
        with about(self._table.label):
            return boxes(low, high, list(ranges))

    def _points(self, indices: list[int], bins: Bins | None) -> Array | dict[str, Array] | None:
        """The other columns, by name. One that stands alone is also x."""
        if len(indices) > 1:
            columns = self._table.columns
            needed = [i for i in indices if self._names[i].lower() == "x"]
            indices = [
                i
                for i in indices
                if i in needed or np.isfinite(columns[i].values[: self._rows]).all()
            ]
        named = {identifier(split_unit(self._names[i])[0]): i for i in indices}
        named = {"x" if name == "X" else name: i for name, i in named.items()}
        if bins is not None or "bins" in self._keys:
            return None
        if len(indices) == 1:
            named = {"x": indices[0]} | named
        points = {name: self._column(i) for name, i in named.items() if name}
        if points:
            self._told.append(("points", indices))
        return points["x"] if list(points) == ["x"] else points or None

    def _refuse_closing_zeros(self, values: int, errors: list[int]) -> None:
        if not errors or len(self._free) != 1 or self._rows < 3:
            return
        spread = self._table.columns[errors[0]].values
        if self._table.columns[values].values[-1] == 0 == spread[-1] and spread[:-1].all():
            column = self._table.names[self._free[0]]
            raise Unsettled(
                f"The last row of {self._table.label} is zero with no error, so it may only close "
                f"the bins. If column {column} holds lower edges, give bins={column!r}; if it "
                f"holds points, give x={column!r}."
            )


def boxes(low: Array, high: Array, names: list[str] | None) -> Bins:
    """Bins from their corners, as a grid if they are one in C order."""
    bins = Bins.boxes(low, high, names)
    if bins.edges is None and bins.ndim > 1:
        lines = [np.unique(line) for line in np.concatenate([bins.low, bins.high]).T]
        if np.prod([len(line) - 1.0 for line in lines]) == len(bins):
            grid = Bins.grid(*lines, names=bins.names)
            return grid if grid.matches(bins) else bins
    return bins
