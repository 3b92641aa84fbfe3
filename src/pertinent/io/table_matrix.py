"""A matrix from a table: full, one triangle, or one element a line."""

import re

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.io import cells
from pertinent.io.table import Table

MOST_ROWS = 30_000

_INDEX = re.compile(r"[ij]|(row|col(umn)?|bin|index|idx)[ _]?[ijxy12]?", re.IGNORECASE)
_COLUMN = re.compile(r"j$|col", re.IGNORECASE)


def table_matrix(table: Table, size: int | None, symmetric: bool) -> Array:
    """The matrix in `table`. `size` is the number of rows that the caller expects, if known."""
    columns = [column for column in table.columns if column.numeric]
    grid = np.array([column.values for column in columns or table.columns]).T
    for row, index in np.argwhere(np.isnan(grid)).tolist() if columns else ():
        typed = columns[index].cells
        if typed is not None and typed[row] and not cells.MISSING.fullmatch(typed[row]):
            raise InputError(
                f"{table.place(row)}: {typed[row][:40]!r} is not a number. Correct it."
            )
    if table.named and len(columns) == 3 and not _INDEX.fullmatch(columns[0].name):
        # The header may say that the element stands before its indices.
        order = [1, 2, 0] if all(_INDEX.fullmatch(c.name) for c in columns[1:]) else [0, 1, 2]
        columns, grid = [columns[i] for i in order], grid[:, order]
    if _lists_elements(grid, size, symmetric):
        _require_all(table, grid)
        turned = _COLUMN.match(columns[0].name) and not _COLUMN.match(columns[1].name)
        i, j, values = grid.T[[1, 0, 2] if turned else [0, 1, 2]]
        return from_elements(i, j, values, table.label, size, symmetric)
    if symmetric and grid.shape == (grid.shape[1] + 1, grid.shape[1]) and _counts(grid[0]):
        grid = grid[1:]  # a header of bin numbers
    elif np.isnan(grid[0, 0]) and _counts(grid[0, 1:]) and _counts(grid[1:, 0]):
        grid = grid[1:]
    if _counts(grid[:, 0]) and len(grid) > 1 and _has_index(table, grid, symmetric):
        grid = grid[:, 1:]
    if symmetric and size is not None and 1 in grid.shape and size > 1:
        return _from_flat(grid.ravel(), size, table.label)
    if symmetric and np.isnan(grid).any() and (triangle := _from_triangle(grid, size)) is not None:
        return triangle
    _require_all(table, grid)
    return grid


def _require_all(table: Table, grid: Array) -> None:
    if np.isnan(grid).any():
        row = int(np.isnan(grid).any(axis=1).argmax()) + len(table) - len(grid)
        raise InputError(f"{table.place(row)}: an element of the matrix is missing. Fill it in.")


def _counts(values: Array) -> bool:
    return len(values) > 0 and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def _has_index(table: Table, grid: Array, symmetric: bool) -> bool:
    if table.named and table.columns[0].numeric:
        first = table.columns[0].name.casefold()
        if first in ("", "bin", "index", "row", "i"):
            return True
    return symmetric and grid.shape[1] == len(grid) + 1


def _lists_elements(grid: Array, size: int | None, symmetric: bool) -> bool:
    if grid.shape[1] != 3 or (len(grid) == 3 and size != 2) or len(grid) < 3:
        return False
    places = grid[:, :2]
    if not np.all((places == np.round(places)) & (places >= 0)):
        return False
    if symmetric and size == 3 and len(grid) == 4 and _counts(grid[0]):
        return False  # a header of bin numbers
    if size is not None:
        return len(grid) != size or bool(np.all(places[:, 0] == places[:, 1]))
    return bool(np.prod(np.ptp(places, axis=0) + 1) == len(grid))


def _from_triangle(grid: Array, size: int | None) -> Array | None:
    present = ~np.isnan(grid)
    lengths, count = present.sum(axis=1), len(grid)
    rising = np.arange(1, count + 1)
    if not (np.array_equal(lengths, rising) or np.array_equal(lengths, rising[::-1])):
        return None
    # Correlations are often listed without their diagonal.
    numbers = grid[present]
    skip = int(size == count + 1 and np.abs(numbers).max() < 1)
    rows, columns = (
        np.tril_indices(count + skip, -skip)
        if lengths[0] == 1
        else np.triu_indices(count + skip, skip)
    )
    matrix = np.eye(count + skip)
    matrix[rows, columns] = matrix[columns, rows] = numbers
    return matrix


def _from_flat(numbers: Array, size: int, label: str) -> Array:
    if len(numbers) != size * size:
        raise InputError(
            f"{label} lists {len(numbers)} numbers, but a matrix for {size} values has "
            f"{size * size}. For a triangle, give each element as row, column and value."
        )
    return numbers.reshape(size, size)


def from_elements(
    rows: Array, columns: Array, values: Array, label: str, size: int | None, symmetric: bool
) -> Array:
    """A matrix from elements whose indices count from 0 or 1. Those not listed are zero."""
    first = min(rows.min(), columns.min())
    last = max(rows.max(), columns.max())
    if last > MOST_ROWS:
        raise InputError(f"{label} has an index of {last:g}; a matrix may have {MOST_ROWS:,} rows.")
    base = min(first, 1)
    i, j = (rows - base).astype(int), (columns - base).astype(int)
    shape = (int(last - base) + 1,) * 2 if symmetric else (i.max() + 1, j.max() + 1)
    if symmetric and size is not None and shape[0] > 2 * size + 2:
        raise InputError(f"{label} has an index of {last:g}, but there are {size} values.")
    return filled(i, j, values, shape, label, symmetric)


def filled(
    i: Array, j: Array, values: Array, shape: tuple[int, ...], label: str, symmetric: bool
) -> Array:
    """A matrix with `values` at ``(i, j)``; a symmetric one needs each pair only once."""
    known = ~np.isnan(values)
    i, j, values = i[known], j[known], values[known]
    matrix, given = np.zeros(shape), np.zeros(shape, dtype=bool)
    matrix[i, j], given[i, j] = values, True
    if (clash := matrix[i, j] != values).any():
        k = clash.argmax()
        raise InputError(
            f"{label} gives element ({i[k]}, {j[k]}) twice, as {values[k]:g} and "
            f"{matrix[i[k], j[k]]:g} (counting from 0). Keep one."
        )
    return np.where(given, matrix, matrix.T) if symmetric else matrix
