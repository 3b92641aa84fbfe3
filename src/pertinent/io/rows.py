"""The values of a measurement, from one item or several, with their flow bins settled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.io.document import Errors, Item
from pertinent.io.stored_errors import absolute


def concatenated(items: Sequence[Item]) -> Item:
    """Items end to end. They keep bins or points only if all have the same kind."""
    if len(items) == 1:
        return items[0]
    errors = {}
    for label in dict.fromkeys(label for item in items for label in item.errors):
        relative = all(item.errors[label].relative for item in items if label in item.errors)
        parts = [_part(item, label, relative) for item in items]
        plus = np.concatenate([part.plus.ravel() for part in parts])
        minus = np.concatenate([(-p.plus if p.minus is None else p.minus).ravel() for p in parts])
        even = all(part.minus is None for part in parts)
        errors[label] = Errors(plus, None if even else minus, relative, parts[0].shared)
    bins = [item.bins for item in items if item.bins is not None]
    same_bins = (
        len(bins) == len(items)
        and len({(b.names, i.axes) for b, i in zip(bins, items, strict=True)}) == 1
    )
    points = [{"x": item.x} if isinstance(item.x, np.ndarray) else item.x or {} for item in items]
    x = {
        name: np.concatenate([columns[name] for columns in points])
        for name in points[0]
        if all(name in columns for columns in points)
    }
    present = [np.ones(i.values.size, bool) if i.present is None else i.present for i in items]
    units = {item.unit for item in items}
    return Item(
        f"{items[0].label} and {len(items) - 1} more",
        np.concatenate([item.values.ravel() for item in items]),
        errors,
        Bins.boxes(
            np.concatenate([b.low for b in bins]),
            np.concatenate([b.high for b in bins]),
            bins[0].names,
        )
        if same_bins
        else None,
        x if x and len({item.axes for item in items}) == 1 else None,
        unit=units.pop() if len(units) == 1 else None,
        findings=tuple(finding for item in items for finding in item.findings),
        keys={
            k: v
            for k, v in items[0].keys.items()
            if k in ("density", "counts") and all(i.keys.get(k) == v for i in items)
        },
        present=np.concatenate(present),
    )


def _part(item: Item, label: str, relative: bool) -> Errors:
    errors = item.errors.get(label, Errors(np.zeros(item.values.shape), relative=relative))
    return errors if relative else absolute(errors, item.values)


def taken(item: Item, index: Array | slice) -> Item:
    """The flat values at `index`, with their errors and points. The bins stay as they are."""

    def rows(array: Array) -> Array:
        return np.asarray(array.reshape(-1)[index])

    errors = {
        label: replace(e, plus=rows(e.plus), minus=None if e.minus is None else rows(e.minus))
        for label, e in item.errors.items()
    }
    x = item.x
    if x is not None:
        x = (
            {name: rows(column) for name, column in x.items()}
            if isinstance(x, Mapping)
            else rows(x)
        )
    return replace(item, values=rows(item.values), errors=errors, x=x)
