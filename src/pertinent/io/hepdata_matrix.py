"""Matrices in HEPData, whose elements are placed by bin numbers, edges, points or labels."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.io.document import Item, Wanted
from pertinent.io.table_matrix import MOST_ROWS, filled

if TYPE_CHECKING:
    from pertinent.io.hepdata_table import Variable

_TRUE_LEVEL = re.compile(r"tru(e|th)|gen|particle|parton", re.IGNORECASE)


def matrix(axes: Sequence["Variable"], elements: "Variable", wanted: Wanted, label: str) -> Array:
    """The matrix whose rows go by the first half of `axes`, and whose columns by the second."""
    if not axes or len(axes) % 2:
        raise InputError(
            f"{label} has {len(axes)} independent variables, so it is no matrix: that needs as "
            "many for its rows as for its columns."
        )
    half = len(axes) // 2
    first, second = axes[:half], axes[half:]
    if half > 1 and _alike(axes[::2], axes[1::2]) and not _alike(first, second):
        first, second = axes[::2], axes[1::2]
    values = elements.checked_values()
    if wanted.symmetric:
        # Both sides are placed together, since a triangle without its diagonal lacks a bin on each.
        both = _placed(np.concatenate([_keys(first), _keys(second)]), wanted.rows, label, True)
        i, j = np.split(both, 2)
        if _is_labelled(first):
            i, j = _by_label(first, second)
        shape = (max(i.max(), j.max()) + 1,) * 2
    else:
        if _TRUE_LEVEL.search(first[0].name) and not _TRUE_LEVEL.search(second[0].name):
            first, second = second, first
        i, j = (_placed(_keys(side), wanted.rows, label, False) for side in (first, second))
        shape = (i.max() + 1, j.max() + 1)
    if max(shape) > MOST_ROWS:
        raise InputError(
            f"{label} would have {max(shape):,} rows; a matrix may have {MOST_ROWS:,}."
        )
    kept = (i >= 0) & (j >= 0)
    return filled(i[kept], j[kept], values[kept], shape, label, wanted.symmetric)


def positions(axes: Sequence["Variable"], rows: Item, label: str) -> Array:
    """For each row of a table, the value among `rows` that it is about, or −1."""
    return _placed(_keys(axes), rows, label, True)


def _keys(axes: Sequence["Variable"]) -> Array:
    """``(rows, axes, 2)``."""
    return np.stack([variable.places for variable in axes], axis=1)


def _alike(first: Sequence["Variable"], second: Sequence["Variable"]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(np.array_equal(np.unique(a.places), np.unique(b.places)) for a, b in pairs)


def _is_labelled(axes: Sequence["Variable"]) -> bool:
    return len(axes) == 1 and axes[0].edges is None and bool(np.isnan(axes[0].values).any())


def _by_label(first: Sequence["Variable"], second: Sequence["Variable"]) -> list[Array]:
    """Labels take the order in which the table first meets them."""
    pairs = zip(first[0].texts, second[0].texts, strict=True)
    order = {text: n for n, text in enumerate(dict.fromkeys(t for pair in pairs for t in pair))}
    return [np.array([order[text] for text in side[0].texts]) for side in (first, second)]


def _placed(keys: Array, rows: Item | None, label: str, strict: bool) -> Array:
    distinct, inverse = _distinct(keys)
    own = _own_places(rows, keys.shape[1], bool(np.any(distinct[..., 0] != distinct[..., 1])))
    if own is not None:
        found = _matched(distinct, own)
        # A matrix that is not symmetric may have further true bins, which must not be lost.
        if np.unique(found[found >= 0]).size == len(own) and (strict or found.min() >= 0):
            return np.asarray(found[inverse])
    low, widths = distinct[:, 0, 0], distinct[:, 0, 1] - distinct[:, 0, 0]
    numbered = (
        keys.shape[1] == 1
        and np.all((widths == 0) | (widths == 1))
        and np.all(low * 2 == np.round(low * 2))
    )
    if own is not None and strict and not (numbered and np.all(np.diff(low) == 1)):
        lacking = int(np.setdiff1d(np.arange(len(own)), found)[0])
        edges = ", ".join(f"{a:g} to {b:g}" if a != b else f"{a:g}" for a, b in own[lacking])
        raise InputError(
            f"{label} has no entry for bin {lacking} ({edges}) of {rows and rows.label}. Check "
            "that the two tables belong together."
        )
    return inverse


def _distinct(keys: Array) -> tuple[Array, Array]:
    """The different keys in rising order, and which of them each row has."""
    flat = keys.reshape(len(keys), -1)
    code = np.zeros(len(flat), dtype=np.int64)
    for column in flat.T:
        levels, level = np.unique(column, return_inverse=True)
        _, first, code = np.unique(
            code * len(levels) + level, return_index=True, return_inverse=True
        )
    return keys[first], code


def _own_places(rows: Item | None, axes: int, binned: bool) -> Array | None:
    """The values' bins or points as keys, if they are of that kind and tell the values apart."""
    if rows is None:
        return None
    own = None
    if binned and rows.bins is not None and rows.bins.ndim == axes:
        own = np.stack([rows.bins.low, rows.bins.high], axis=-1)
    elif not binned and rows.x is not None and rows.bins is None:
        columns = list(rows.x.values()) if isinstance(rows.x, Mapping) else [rows.x]
        own = np.stack([np.stack(columns[:axes], axis=1)] * 2, axis=-1)
    usable = own is not None and own.shape[1] == axes and len(_distinct(own)[0]) == len(own)
    return own if usable else None


def _matched(keys: Array, own: Array) -> Array:
    """For each key the index of the same one in `own`, to five digits, or −1."""
    found = np.full(len(keys), -1)
    flat = np.clip(own.reshape(len(own), -1), -1e300, 1e300)
    for index, key in enumerate(np.clip(keys.reshape(len(keys), -1), -1e300, 1e300)):
        gaps = np.abs(flat - key)
        near = np.flatnonzero(
            (
                gaps
                <= 1e-4 * np.abs(key) + 1e-12 * np.abs(flat[np.abs(flat) < 1e300]).max(initial=0)
            ).all(axis=1)
        )
        if near.size:
            found[index] = near[gaps[near].sum(axis=1).argmin()]
    return found
