"""The Gaussians that stand for a family of spectra."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.lazy import lazy
from pertinent.core.response import Response
from pertinent.core.whitening import times, transposed
from pertinent.unfolding import geometry

_MOST_COMPONENTS = 256
_MOST_CELLS = 20_000_000  # components × truth bins²
_OVERLAP = 3  # the number of neighbourhoods that a shape belongs to, on average
_CLUSTER_STEPS = 5


class Widths(NamedTuple):
    """The settings of the mixture, as `LearnedPrior` describes them."""

    neighbours: int
    width: float
    length: float
    floor: float


class Neighbourhoods(NamedTuple):
    """K sets of k similar shapes: their `members` ``(K, k)``, and their `shares` of the family.

    `means` is ``(K, n)``. The members' covariance is ``deviationsᵀ deviations``, ``(K, k, n)``.
    """

    members: Array
    shares: Array
    means: Array
    deviations: Array


class Family:
    """Training `shapes`, scaled alike. Those with one label in `groups` are close relatives."""

    def __init__(self, shapes: Array, groups: Array | None, response: Response) -> None:
        self.shapes, self.groups, self.response = shapes, groups, response
        # A group counts once, however many spectra it has.
        weights = np.ones(len(shapes)) if groups is None else 1 / np.bincount(groups)[groups]
        self.weights: Array = weights / weights.sum()
        self.mean: Array = shapes.mean(axis=0)
        self._kernels: dict[float, Array] = {}
        self._neighbourhoods: dict[int, Neighbourhoods] = {}

    @property
    def most_components(self) -> int:
        """As many as time and memory allow."""
        return int(np.clip(_MOST_CELLS // len(self.mean) ** 2, 4, _MOST_COMPONENTS))

    @property
    def least_neighbours(self) -> int:
        """The smallest neighbourhoods that leave no shape out."""
        return -(-len(self.shapes) // self.most_components)

    def kernel(self, length: float) -> Array:
        """The correlation of smooth deviations between truth bins."""
        if length not in self._kernels:
            self._kernels[length] = geometry.correlation(self.response, length)
        return self._kernels[length]

    def neighbourhoods(self, size: int) -> Neighbourhoods:
        """Overlapping sets of `size` shapes, which together cover the family."""
        if size not in self._neighbourhoods:
            members, shares = self._members(size)
            shapes = self.shapes[members]
            means = shapes.mean(axis=1)
            deviations = (shapes - means[:, None]) / np.sqrt(max(size - 1, 1))
            self._neighbourhoods[size] = Neighbourhoods(members, shares, means, deviations)
        return self._neighbourhoods[size]

    def covariances(self, widths: Widths, matrix: Array) -> Array:
        """For each component, the covariance of ``matrix @ spectrum`` at a fixed scale."""
        near, kernel = self.neighbourhoods(widths.neighbours), self.kernel(widths.length)
        local = times(near.deviations, matrix.T)
        own, common = matrix * near.means[:, None], matrix * self.mean
        return np.asarray(
            transposed(local) @ local
            + widths.width**2 * times(own, kernel) @ transposed(own)
            + widths.floor**2 * common @ kernel @ common.T
        )

    @lazy
    def spread(self) -> Array:
        """The covariance of all the shapes."""
        deviations = self.shapes - self.mean
        return np.asarray(deviations.T @ deviations / len(deviations))

    @lazy
    def typical(self) -> Array:
        """The root mean square of each bin."""
        return np.asarray(np.sqrt(self.mean**2 + self.spread.diagonal()))

    @lazy
    def outsiders(self) -> Array:
        """Covariances about the mean shape for spectra that are not of the family.

        They allow fine structure, broad structure, and contents where no training shape has any.
        """
        flat = np.full(len(self.mean), self.typical.mean())
        kinds = ((self.typical, 0.02), (self.typical, 0.15), (flat, 0.04))
        return np.array([self.spread + 0.2**2 * np.outer(u, u) * self.kernel(x) for u, x in kinds])

    @lazy
    def peaks(self) -> Array:
        """For each bin, a narrow peak that is as high as the spectra usually are there."""
        return np.asarray(self.kernel(0.02) * self.typical[:, None])

    def _members(self, size: int) -> tuple[Array, Array]:
        total = len(self.shapes)
        if size == total:
            return np.arange(total)[None], np.ones(1)
        count = min(total, self.most_components, -(-_OVERLAP * total // size))
        if count == total and size == 1:
            return np.arange(total)[:, None], self.weights
        # Between square roots, distance is what counting statistics could resolve.
        points = np.sqrt(self.shapes / self.shapes.sum(axis=1, keepdims=True))
        centres = _spread_out(points, count)
        for _ in range(_CLUSTER_STEPS):
            home = _remoteness(centres, points).argmin(axis=0)
            sizes, sums = np.bincount(home, minlength=len(centres)), np.zeros_like(centres)
            np.add.at(sums, home, points)
            centres, sizes = divide(sums, sizes[:, None])[sizes > 0], sizes[sizes > 0]
        members = np.argpartition(_remoteness(centres, points), size - 1, axis=1)[:, :size]
        return members, np.bincount(home, self.weights)[np.unique(home)]


def _remoteness(centres: Array, points: Array) -> Array:
    """Squared distances ``(centres, points)``, less one, for points of unit length."""
    return np.asarray(np.sum(centres**2, axis=1)[:, None] - 2 * centres @ points.T)


def _spread_out(points: Array, count: int) -> Array:
    """Points that are each farthest from those before: no chance, and no matter of their order."""
    chosen = [int(np.argmax(points @ points.mean(axis=0)))]
    closeness = points @ points[chosen[0]]
    while len(chosen) < count and closeness.min() < 1 - 1e-12:
        chosen.append(int(np.argmin(closeness)))
        closeness = np.maximum(closeness, points @ points[chosen[-1]])
    return points[chosen]
