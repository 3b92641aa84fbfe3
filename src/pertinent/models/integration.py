"""Models over bins: Gauss-Legendre rules on cells, which are halved where the model needs it."""

import itertools
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from pertinent.core.arrays import Array, require
from pertinent.core.findings import Finding
from pertinent.core.smearing import Domain
from pertinent.models.base import Predictor

Maker: TypeAlias = Callable[[Mapping[str, Array], int], Predictor]

_TOLERANCE = 1e-8  # of a bin's content
_MOST_NODES = 2_000_000
_MOST_HALVINGS = 60


def over(domain: Domain, used: Collection[str], make: Maker) -> Predictor:
    """A model of the variables `used` on `domain`; `make` evaluates it at given points."""
    bins = domain.bins
    # A model of named columns alone, such as `a * nominal`, is a value for each bin already.
    tabulated = any(name in used for name in domain.columns)
    if bins is None or (tabulated and not any(name in used for name in bins.names)):
        return make(domain.columns, domain.size)
    remedy = "A model cannot be integrated to infinity: give that bin a far, finite edge."
    require(np.isfinite(bins.volumes), bins.volumes, "the bin widths", remedy)
    # Most models are nearly straight across one of very many bins; `refined` makes sure.
    across = domain.size ** (1 / bins.ndim)
    order = min(2 if across > 1000 else 3 if across > 100 else 6, _highest_order(bins.ndim))
    return Integrated(domain, make, _Cells(bins.low, bins.high, np.arange(domain.size), order))


def _highest_order(dimensions: int) -> int:
    return {1: 6, 2: 4, 3: 3}.get(dimensions, 2)


@cache
def _rule(dimensions: int, order: int) -> tuple[Array, Array]:
    """Nodes in the unit cube, and their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    picks = np.array(list(itertools.product(range(len(nodes)), repeat=dimensions)))
    return (nodes[picks] + 1) / 2, np.prod(weights[picks] / 2, axis=1)


class _Cells(NamedTuple):
    """Cell i spans `low` to `high` in bin `owner[i]`, with `order` nodes along each axis."""

    low: Array
    high: Array
    owner: Array
    order: int

    def halved(self, chosen: Array) -> "_Cells":
        """Each chosen cell cut in two along every axis, in place."""
        dimensions = self.low.shape[1]
        counts = np.where(chosen, 2**dimensions, 1)
        low, high = self.low.repeat(counts, axis=0), self.high.repeat(counts, axis=0)
        child = np.arange(len(low)) - (np.cumsum(counts) - counts).repeat(counts)
        upper = (child[:, None] >> np.arange(dimensions)) & 1 == 1
        middle, cut = (low + high) / 2, chosen.repeat(counts)[:, None]
        low, high = np.where(cut & upper, middle, low), np.where(cut & ~upper, middle, high)
        return _Cells(low, high, self.owner.repeat(counts), self.order)


class Integrated(Predictor):
    """The integral or average over each bin."""

    def __init__(self, domain: Domain, make: Maker, cells: _Cells) -> None:
        assert domain.bins is not None
        self._domain, self._make, self._cells = domain, make, cells
        low, high, owner, order = cells
        nodes, self._weights = _rule(domain.bins.ndim, order)
        # Node by node, so that every array operation runs along the many cells.
        places = low.T[:, None, :] + (high - low).T[:, None, :] * nodes.T[:, :, None]
        variables = {n: np.tile(column[owner], len(nodes)) for n, column in domain.columns.items()}
        variables |= dict(zip(domain.bins.names, places.reshape(len(places), -1), strict=True))
        self._inner = make(variables, len(owner) * len(nodes))
        self._sizes = (high - low).prod(axis=1)
        if domain.density:
            self._sizes = self._sizes / domain.bins.volumes[owner]
        self.parameters, self.linear = self._inner.parameters, self._inner.linear
        self.precision = self._inner.precision
        self._error = 0.0

    def _in_cells(self, values: Array) -> Array:
        by_node = values.reshape(*values.shape[:-1], len(self._weights), len(self._sizes))
        sums: Array = self._weights @ by_node
        sums *= self._sizes
        return sums

    def _in_bins(self, cells: Array) -> Array:
        if len(self._sizes) == self._domain.size:
            return cells
        firsts = self._cells.owner.searchsorted(np.arange(self._domain.size))
        return np.add.reduceat(cells, firsts, axis=-1)

    def predict(self, theta: Array) -> Array:
        return self._in_bins(self._in_cells(self._inner.predict(theta)))

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        values, slopes = self._inner.linearise(theta, wanted)
        return self._in_bins(self._in_cells(values)), self._in_bins(self._in_cells(slopes))

    def sharpened(self) -> Predictor:
        if self._inner.sharpened() is self._inner:
            return self
        return Integrated(self._domain, _Sharpened(self._make), self._cells)

    def _on(self, cells: _Cells) -> "Integrated":
        return Integrated(self._domain, self._make, cells)

    def _errors(self, theta: Array) -> Array:
        """The error in each cell, as a fraction of its bin, from a rule that is finer."""
        cells = self._cells
        finer = self._on(
            cells._replace(order=cells.order + 1)
            if cells.order < _highest_order(cells.low.shape[1])
            else cells.halved(np.ones(len(cells.owner), dtype=bool))
        )
        coarse, fine = (
            each._in_cells(each._inner.predict(theta[None]))[0] for each in (self, finer)
        )
        fine = fine if len(fine) == len(coarse) else fine.reshape(len(coarse), -1).sum(axis=1)
        contents = self._in_bins(np.abs(fine))
        return np.asarray(
            np.abs(fine - coarse) / (contents + 1e-9 * contents.max() + 1e-300)[cells.owner]
        )

    def refined(self, theta: Array) -> Predictor:
        current, dimensions = self, self._cells.low.shape[1]
        highest = _highest_order(dimensions)
        for _ in range(_MOST_HALVINGS):
            cells, errors = current._cells, current._errors(theta)
            poor = errors > _TOLERANCE
            current._error = float(current._in_bins(errors).max())
            if not poor.any() or len(errors) * (2 * cells.order) ** dimensions > _MOST_NODES:
                break
            low_order = cells.order < highest
            current = self._on(cells._replace(order=highest) if low_order else cells.halved(poor))
        return current

    def findings(self) -> list[Finding]:
        if not self._error > 1e-4:
            return []
        message = (
            f"The model's integral over a bin is only good to {self._error:.1g} of itself, because "
            "the model jumps or diverges inside it. Put a bin edge there, or smooth the model."
        )
        return [Finding("inexact_integral", "warning", message, {"relative_error": self._error})]


class _Sharpened:
    def __init__(self, make: Maker) -> None:
        self._make = make

    def __call__(self, variables: Mapping[str, Array], size: int) -> Predictor:
        return self._make(variables, size).sharpened()
