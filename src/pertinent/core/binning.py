"""Bins: a line of edges, a grid, or irregular boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, frozen, numbers, require
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.lazy import lazy
from pertinent.core.records import Record

MOST_BINS = 100_000_000
_EDGE_TOLERANCE = 1e-6  # of a bin's width: edges that were computed, or stored in single precision
_MOST_LOOKUP_CELLS = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Bins(Record):
    """Boxes with corners `low` and `high`, each ``(bins, dimensions)``.

    A line or a grid also has `edges`, and its bins are in C order: the last axis runs fastest.
    A bin holds its lower edge; the last bin of an axis holds its upper edge too. `names` are the
    coordinates that a formula uses: x, y, z, or x0, x1, … above three dimensions.
    """

    low: Array
    high: Array
    edges: tuple[Array, ...] | None
    names: tuple[str, ...]

    @classmethod
    def grid(cls, *edges: ArrayLike, names: Sequence[str] | None = None) -> "Bins":
        """One array of rising edges for each axis."""
        axes = tuple(numbers(axis, "the bin edges", finite=False) for axis in edges)
        for axis in axes:
            if axis.ndim != 1 or axis.size < 2:
                raise InputError(f"An axis needs a row of two or more edges, not {axis.shape}.")
            remedy = "Each edge must be above the one before it."
            require(axis[1:] > axis[:-1], axis[1:], "the upper bin edges", remedy)
        if math.prod(axis.size - 1 for axis in axes) > MOST_BINS:
            raise InputError(f"A grid may have {MOST_BINS:,} bins at most. Use fewer edges.")

        def corners(part: slice) -> Array:
            if len(axes) == 1:
                return axes[0][part, None]
            mesh = np.meshgrid(*(axis[part] for axis in axes), indexing="ij")
            return frozen(np.stack([plane.ravel() for plane in mesh], axis=1))

        return cls(corners(slice(-1)), corners(slice(1, None)), axes, _names(names, len(axes)))

    @classmethod
    def boxes(cls, low: ArrayLike, high: ArrayLike, names: Sequence[str] | None = None) -> "Bins":
        """Irregular bins, from their lower and upper corners: ``(n,)`` or ``(n, dimensions)``."""
        lower = numbers(low, "the lower bin edges", finite=False)
        upper = numbers(high, "the upper bin edges", finite=False)
        if lower.shape != upper.shape or lower.ndim not in (1, 2) or not lower.size:
            raise InputError(
                f"Lower edges of shape {lower.shape} and upper edges of shape {upper.shape} do not "
                "make bins. Give both as (bins,) or (bins, dimensions)."
            )
        require(upper > lower, upper, "the upper bin edges", "It must be above the lower edge.")
        lower, upper = lower.reshape(len(lower), -1), upper.reshape(len(upper), -1)
        if lower.shape[1] == 1 and np.array_equal(lower[1:], upper[:-1]):
            return cls.grid(np.append(lower, upper[-1]), names=names)
        return cls(lower, upper, None, _names(names, lower.shape[1]))

    def __len__(self) -> int:
        return len(self.low)

    def __repr__(self) -> str:
        spans = zip(self.names, self.low.min(axis=0), self.high.max(axis=0), strict=True)
        ranges = ", ".join(f"{name} from {low:g} to {high:g}" for name, low, high in spans)
        return f"Bins({' × '.join(map(str, self.shape))}; {ranges})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The edges of a line of bins; otherwise boxes, as ``(n, dimensions, 2)``."""
        if self.edges is not None and self.ndim == 1:
            return np.array(self.edges[0], dtype=dtype)
        return np.stack([self.low, self.high], axis=-1, dtype=dtype)

    @property
    def ndim(self) -> int:
        """The number of coordinates."""
        return len(self.names)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of bins along each axis of a grid, or ``(n,)`` for boxes."""
        return (len(self),) if self.edges is None else tuple(len(e) - 1 for e in self.edges)

    @lazy
    def volumes(self) -> Array:
        """The width, area or volume of each bin."""
        return frozen(np.prod(self.high - self.low, axis=1))

    @lazy
    def centres(self) -> Array:
        """The middle of each bin, ``(n, dimensions)``."""
        return frozen((self.low + self.high) / 2)

    def label(self, index: int) -> str:
        """One bin in words."""
        spans = zip(self.names, self.low[index], self.high[index], strict=True)
        return ", ".join(f"{name} {low:g} to {high:g}" for name, low, high in spans)

    def matches(self, other: "Bins") -> bool:
        """Whether `other` has the same bins in the same order, up to rounding."""
        if other is self or self.low.shape != other.low.shape:
            return other is self
        pairs = (self.low, other.low), (self.high, other.high)
        return all(a.tobytes() == b.tobytes() or self._near(a, b).all() for a, b in pairs)

    def select(self, index: Array) -> "Bins":
        """The bins at `index`."""
        return Bins.boxes(self.low[index], self.high[index], self.names)

    def locate(self, points: ArrayLike) -> Array:
        """The bin of each point, ``(m,)`` or ``(m, dimensions)``; −1 for NaN or outside."""
        places = np.asarray(points, dtype=float)
        places = places[:, None] if places.ndim == 1 else places
        if places.ndim != 2 or places.shape[1] != self.ndim:
            raise InputError(
                f"The bins have {self.ndim} dimensions, but the points have shape {places.shape}. "
                "Give one row for each point and one column for each dimension."
            )
        if self.edges is not None:
            return _cells(self.edges, places)
        lines, owners = self._lookup
        found: Array = owners[_cells(lines, places)]
        return found

    def on_own_axes(self, given: Any) -> "Bins":
        """Other bins, with axes matched to these by name. Those that a dict leaves out stay."""
        if isinstance(given, dict):
            for name in given:
                if name not in self.names:
                    raise unknown("axis", name, self.names)
            given = dict(zip(self.names, self.edges or (), strict=False)) | given
        other = as_bins(given)
        if other.ndim != self.ndim:
            raise InputError(f"Give edges for each of the axes {listed(self.names)}.")
        if not isinstance(given, Bins | dict):
            return other.changed(names=self.names)
        if other.names == self.names or {*other.names} != {*self.names}:
            return other
        order = [other.names.index(name) for name in self.names]
        if other.edges is None:
            return Bins.boxes(other.low[:, order], other.high[:, order], self.names)
        return Bins.grid(*(other.edges[axis] for axis in order), names=self.names)

    def parents(self, coarser: "Bins") -> Array:
        """For each bin, the bin of `coarser` that holds it, or −1. They must tile those exactly."""
        bounded = np.clip([self.low, self.high], -1e300, 1e300)
        parent = coarser.locate(bounded.mean(axis=0))
        low, high = coarser.low[parent], coarser.high[parent]
        inside = ((low <= self.low) | self._near(self.low, low)) & (
            (high >= self.high) | self._near(self.high, high)
        )
        held = parent >= 0
        cut = np.flatnonzero(held & ~inside.all(axis=1))
        if cut.size:
            raise InputError(
                f"The new bins cut through bin {cut[0]} ({self.label(cut[0])}). "
                "Choose new edges from the existing ones."
            )
        filled = np.bincount(parent[held], self.volumes[held], len(coarser))
        wrong = np.flatnonzero(~np.isclose(filled, coarser.volumes, rtol=1e-5, atol=0))
        if wrong.size:
            raise InputError(
                f"The existing bins do not fill new bin {wrong[0]} ({coarser.label(wrong[0])}) "
                "exactly once. Choose new edges from the existing ones."
            )
        return parent

    def _near(self, own: Array, other: Array) -> Array:
        widths = np.nan_to_num(self.high - self.low, posinf=0.0)
        with np.errstate(invalid="ignore"):
            slack = _EDGE_TOLERANCE * widths + np.minimum(2e-7 * np.abs(own), 1e-3 * widths)
            near: Array = (own == other) | (np.abs(own - other) <= slack)
        return near

    @lazy
    def _lookup(self) -> tuple[tuple[Array, ...], Array]:
        """The grid of all the boxes' edges, and the box that owns each of its cells."""
        lines = tuple(map(np.unique, np.concatenate([self.low, self.high]).T))
        shape = [len(line) - 1 for line in lines]
        if math.prod(shape) > _MOST_LOOKUP_CELLS:
            raise InputError(
                f"The boxes' edges cut space into more than {_MOST_LOOKUP_CELLS:,} cells. "
                "Let neighbouring boxes share their edges."
            )
        owners = np.full(shape, -1, dtype=np.int32)
        for index, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            spans = zip(lines, low, high, strict=True)
            cells = owners[tuple(slice(*line.searchsorted((a, b))) for line, a, b in spans)]
            if cells.max() >= 0:
                raise InputError(
                    f"Bins {cells.max()} and {index} ({self.label(index)}) overlap, so a point "
                    "has no single bin. Select one distribution, or correct the edges."
                )
            cells[...] = index
        return lines, np.append(owners, -1)


def as_bins(given: Any) -> Bins:
    """Bins from edges, one row of edges an axis, ``(n, 2)`` intervals, ``(n, d, 2)`` boxes,
    a dict of named edges, or the axes of a histogram."""
    if isinstance(given, Bins):
        return given
    if isinstance(given, dict):
        return Bins.grid(*given.values(), names=list(given))
    if hasattr(given, "traits"):
        given = [given]
    if isinstance(given, list | tuple) and given:
        if all(hasattr(axis, "traits") for axis in given):
            return Bins.grid(*map(_axis_edges, given))
        # Rows of two are intervals: a grid with one bin along every axis would be no grid.
        if np.ndim(given[0]) == 1 and any(np.size(row) != 2 for row in given):
            return Bins.grid(*given)
    array = numbers(given, "the bin edges", finite=False)
    if array.ndim <= 1:
        return Bins.grid(array)
    if array.shape[-1] == 2:
        return Bins.boxes(array[..., 0], array[..., 1])
    return Bins.grid(*array)


def _axis_edges(axis: Any) -> Array:
    if axis.traits.discrete:
        return np.arange(len(axis) + 1.0)
    return np.array([axis[0][0], *(axis[index][1] for index in range(len(axis)))])


def _names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple("xyz"[:count]) if count <= 3 else tuple(f"x{i}" for i in range(count))
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"The bins need {count} different names, not {list(names)}.")
    return tuple(names)


def _cells(edges: tuple[Array, ...], places: Array) -> Array:
    """The flat index of each point in a grid, or −1."""
    flat = np.zeros(len(places), dtype=np.intp)
    inside = np.ones(len(places), dtype=bool)
    for axis, column in zip(edges, places.T, strict=True):
        inside &= (column >= axis[0]) & (column <= axis[-1])
        flat = flat * (len(axis) - 1) + axis[1:-1].searchsorted(column, side="right")
    return np.where(inside, flat, -1)
