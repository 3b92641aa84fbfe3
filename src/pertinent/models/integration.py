"""Models over bins: Gauss-Legendre rules on cells, which are halved where the model needs it."""

import itertools
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import TypeAlias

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
    return Integrated(domain, make, bins.low, bins.high, np.arange(domain.size))


@cache
def _rule(dimensions: int) -> tuple[Array, Array]:
    """Nodes in the unit cube, and their weights."""
    nodes, weights = np.polynomial.legendre.leggauss({1: 6, 2: 4, 3: 3}.get(dimensions, 2))
    picks = np.array(list(itertools.product(range(len(nodes)), repeat=dimensions)))
    return (nodes[picks] + 1) / 2, np.prod(weights[picks] / 2, axis=1)


class Integrated(Predictor):
    """The integral or average over each bin. Cell i spans `low` to `high` in bin `owner[i]`."""

    def __init__(self, domain: Domain, make: Maker, low: Array, high: Array, owner: Array) -> None:
        assert domain.bins is not None
        self._domain, self._make = domain, make
        self._low, self._high, self._owner = low, high, owner
        nodes, self._weights = _rule(domain.bins.ndim)
        places = low.T[:, :, None] + (high - low).T[:, :, None] * nodes.T[:, None, :]
        variables = {
            name: column[owner].repeat(len(nodes)) for name, column in domain.columns.items()
        }
        variables |= dict(zip(domain.bins.names, places.reshape(len(places), -1), strict=True))
        self._inner = make(variables, len(owner) * len(nodes))
        self._sizes = np.prod(high - low, axis=1)
        if domain.density:
            self._sizes = self._sizes / domain.bins.volumes[owner]
        self.parameters, self.linear = self._inner.parameters, self._inner.linear
        self.precision = self._inner.precision
        self._error = 0.0

    def _cells(self, values: Array) -> Array:
        sums = values.reshape(-1, len(self._weights)) @ self._weights
        return np.asarray(sums.reshape(*values.shape[:-1], len(self._owner)) * self._sizes)

    def _bins(self, cells: Array) -> Array:
        if len(self._owner) == self._domain.size:
            return cells
        return np.add.reduceat(
            cells, self._owner.searchsorted(np.arange(self._domain.size)), axis=-1
        )

    def predict(self, theta: Array) -> Array:
        return self._bins(self._cells(self._inner.predict(theta)))

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        values, slopes = self._inner.linearise(theta, wanted)
        return self._bins(self._cells(values)), self._bins(self._cells(slopes))

    def sharpened(self) -> Predictor:
        inner = self._inner.sharpened()
        if inner is self._inner:
            return self
        return Integrated(self._domain, _Sharpened(self._make), self._low, self._high, self._owner)

    def _halved(self, chosen: Array) -> "Integrated":
        """Each chosen cell cut in two along every axis, in place."""
        dimensions = self._low.shape[1]
        counts = np.where(chosen, 2**dimensions, 1)
        low, high = self._low.repeat(counts, axis=0), self._high.repeat(counts, axis=0)
        child = np.arange(len(low)) - (np.cumsum(counts) - counts).repeat(counts)
        upper = (child[:, None] >> np.arange(dimensions)) & 1 == 1
        middle, cut = (low + high) / 2, chosen.repeat(counts)[:, None]
        low, high = np.where(cut & upper, middle, low), np.where(cut & ~upper, middle, high)
        return Integrated(self._domain, self._make, low, high, self._owner.repeat(counts))

    def refined(self, theta: Array) -> Predictor:
        current, children = self, 2 ** self._low.shape[1]
        for _ in range(_MOST_HALVINGS):
            count = len(current._owner)
            coarse = current._cells(current._inner.predict(theta[None]))[0]
            finer = current._halved(np.ones(count, dtype=bool))
            fine = finer._cells(finer._inner.predict(theta[None]))[0].reshape(count, -1).sum(axis=1)
            contents = current._bins(np.abs(fine))
            errors = (
                np.abs(fine - coarse) / (contents + 1e-9 * contents.max() + 1e-300)[current._owner]
            )
            poor = errors > _TOLERANCE
            current._error = float(current._bins(errors).max())
            if not poor.any() or count * children * len(self._weights) > _MOST_NODES:
                break
            current = current._halved(poor)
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
