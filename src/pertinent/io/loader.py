"""The arrays that keys name, brought into the order of a measurement's values."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.io.disk import about
from pertinent.io.document import Document, Item, Wanted, shape_in_words
from pertinent.io.files import Files
from pertinent.io.headers import bin_names
from pertinent.io.rows import concatenated
from pertinent.io.stored_errors import absolute, combined
from pertinent.io.table_roles import boxes


def is_reference(given: object) -> bool:
    """Whether `given` names something in a file."""
    return isinstance(given, str | os.PathLike)


def references(given: object) -> list[Any] | None:
    """`given` as a list of references, if it is one or a list of them."""
    if isinstance(given, list | tuple) and given and all(map(is_reference, given)):
        return list(given)
    return [given] if is_reference(given) else None


class Loader:
    """Loads references, or takes numbers as they are. `home` is the file that bare names are in."""

    def __init__(self, files: Files, home: Document | None, rows: Item | None = None) -> None:
        self.files, self.home = files, home
        self.rows = rows or Item("", np.empty(0))
        self.findings: list[Finding] = list(self.rows.findings)
        self.closing = False
        self.grid: tuple[int, ...] | None = None
        self.fastest: str | None = None

    def locate(self, reference: Any) -> tuple[Document, str | None]:
        """The file and the name within it."""
        return self.files.locate(reference, self.home)

    def item(self, given: Any, key: str) -> Item:
        """The numbers of a reference, of several end to end, or as given."""
        if (each := references(given)) is None:
            return Item(key, numbers(given, key, finite=False))
        items = [document.item(name) for document, name in map(self.locate, each)]
        if len(items) == 1 or all(item.values.ndim == 1 for item in items):
            return concatenated(items)
        if len({item.values.shape[1:] for item in items}) > 1:
            raise InputError(f"The parts of {key} have different numbers of columns.")
        label = f"{items[0].label} and {len(items) - 1} more"
        return Item(
            label, np.concatenate([item.values for item in items]), columns=items[0].columns
        )

    def per_value(self, item: Item, key: str) -> Array:
        """One number, or one number or row of numbers for each value."""
        array, size, present = item.values, self.rows.values.size, self.rows.present
        if array.ndim == 0:
            return array
        if self.grid is not None and array.shape[: len(self.grid)] == self.grid:
            return array.reshape(size, *array.shape[len(self.grid) :])
        if self.closing and len(array) == size + 1:
            array = array[:-1]
        if present is not None and len(array) == len(present):
            array = array[present]
        if len(array) != size:
            raise InputError(
                f"There are {size} values in {self.rows.label}, but {key} has "
                f"{shape_in_words(array.shape)} numbers in {item.label}. Give one for each value."
            )
        return np.asarray(array[self.order(None)])

    def raw_matrix(self, given: Any, key: str, size: int | None, symmetric: bool) -> Array:
        """A matrix, as it is stored."""
        if not is_reference(given):
            matrix = numbers(given, key)
        else:
            document, name = self.locate(given)
            matrix = document.matrix(name, Wanted(size, self.rows, symmetric))
        matrix = np.atleast_2d(matrix) if matrix.size == 1 else matrix
        if matrix.ndim != 2:
            raise InputError(
                f"{key} should be a matrix, but {given if is_reference(given) else 'it'} has "
                f"{shape_in_words(matrix.shape)} numbers."
            )
        return matrix

    def symmetric(self, given: Any, key: str, size: int | None = None) -> Array:
        """A covariance or correlation between the values, or between `size` other things."""
        count = self.rows.values.size if size is None else size
        matrix = self.raw_matrix(given, key, count, True)
        label = key
        if is_reference(given):
            document, name = self.locate(given)
            label = f"{document.title}:{name}" if name else document.title
        present = self.rows.present
        if size is None and present is not None and matrix.shape == (len(present),) * 2:
            matrix = matrix[np.ix_(present, present)]
        if matrix.shape != (count, count):
            raise InputError(
                f"{key} must be {count} × {count}, but {label} is {shape_in_words(matrix.shape)}. "
                "Give all the values that it covers, as a list; then choose some with select."
            )
        lower, upper = np.tril(matrix, -1), np.triu(matrix, 1)
        if lower.any() != upper.any():
            matrix = matrix + lower.T + upper.T
            message = f"One triangle of {label} is zero, so the other was mirrored."
            self.findings.append(Finding("triangle_mirrored", "info", message))
        if size is not None:
            return matrix
        order = self.order(matrix.diagonal() if key.endswith("covariance") else None)
        return np.asarray(matrix[order][:, order])

    def order(self, variances: Array | None) -> Array | slice:
        """Where in a flat list each bin of the grid is. `variances` are such a list."""
        if self.grid is None:
            return slice(None)
        first_fastest = np.arange(np.prod(self.grid)).reshape(self.grid, order="F").ravel()
        if self.fastest is None and self.rows.root_grid:
            self.fastest = self._evident_order(variances, first_fastest)
        return first_fastest if self.fastest == "x" else slice(None)

    def _evident_order(self, variances: Array | None, first_fastest: Array) -> str:
        rows = self.rows
        last = "xyz"[len(self.grid or ()) - 1]
        if variances is not None and rows.errors:
            own = absolute(combined(rows.errors.values(), rows.values, "mean"), rows.values).plus
            misfits = {"x": _misfit(own, variances[first_fastest]), last: _misfit(own, variances)}
            best, other = sorted(misfits, key=misfits.__getitem__)
            if misfits[best] < 0.3 * misfits[other] - 1e-6:
                message = (
                    f"The matrix follows the errors of {rows.label} if the {best} index runs "
                    "fastest in it, so it was read that way. The key fastest overrides this."
                )
                self.findings.append(Finding("order_inferred", "info", message, {"fastest": best}))
                return best
        raise InputError(
            f"{rows.label} is a grid of {shape_in_words(self.grid or ())} bins, which a flat list "
            "or matrix may run through in two ways. Say which index runs fastest, with "
            f'fastest="x" (as ROOT counts) or fastest="{last}".'
        )

    def bins(self, given: Any, key: str) -> Bins:
        """Bins from edges, lower and upper edges, or those for each named axis."""
        if isinstance(given, Mapping):
            axes = {name: self._edges(part, f"{key}.{name}") for name, part in given.items()}
            if all(axis.values.ndim == 1 for axis in axes.values()):
                return as_bins({name: axis.values for name, axis in axes.items()})
            if len({axis.values.shape for axis in axes.values()}) > 1:
                raise InputError(
                    f"Give each axis of {key} as edges, or each as [low, high] columns."
                )
            corners = np.stack([axis.values for axis in axes.values()], axis=1)
            return boxes(corners[..., 0], corners[..., 1], list(axes))
        each = references(given)
        if each is None:
            return as_bins(given)
        if len(each) == 1:
            document, name = self.locate(each[0])
            if (own := document.item(name).bins) is not None:
                return own
        item = self._edges(given, key)
        array = item.values
        with about(item.label):
            if array.ndim == 1:
                return Bins.grid(array)
            if array.ndim > 2:
                return as_bins(array)
            if array.shape[1] % 2:
                if not np.all(np.diff(array[:, 0]) == 1):
                    raise InputError(
                        f"{key} needs a lower and an upper edge for each axis, and there are "
                        f"{array.shape[1]} columns. Name them, as in 'file:low,high'."
                    )
                array = array[:, 1:]  # bin numbers
            names = bin_names(item.columns[-array.shape[1] :]) if array.shape[1] > 2 else None
            return boxes(array[:, 0::2], array[:, 1::2], names)

    def _edges(self, given: Any, key: str) -> Item:
        each: Sequence[Any] = references(given) or ()
        if len(each) == 2:
            low, high = (self.item(part, key) for part in each)
            if low.values.shape == high.values.shape and low.values.ndim == 1:
                return Item(low.label, np.stack([low.values, high.values], axis=1))
        return self.item(given, key)


def _misfit(errors: Array, variances: Array) -> float:
    """How far the two are from being proportional."""
    sigma = np.sqrt(np.abs(variances))
    own, other = (np.log(a / (a.max() or 1) + 1e-6) for a in (errors.ravel(), sigma))
    return float(np.std(own - other))
