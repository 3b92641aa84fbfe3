"""Neighbourhoods of scattered sites, and the weighted means over them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, numbers
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.ssr.signs import whole

# Distances within this share are tied, so that rounding cannot break a grid's symmetry.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """A set of sites for each centre. ``neighbourhoods[i]`` lists those of centre i.

    `members` and their `distances` hold all the sets end to end; set i begins at ``starts[i]``.
    """

    starts: Array
    members: Array
    distances: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, centre: int) -> Array:
        centre = range(len(self))[centre]
        return self.members[self.starts[centre] : self.starts[centre + 1]]

    @lazy
    def centres(self) -> Array:
        """The centre to which each entry of `members` belongs."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def sums(self, values: ArrayLike) -> Array:
        """The sum of the sites' `values` over each set."""
        return np.bincount(self.centres, np.asarray(values)[self.members], len(self))

    def weights(self, kernel: str = "exponential") -> Array:
        """Weights e^(−d) or, if `kernel` is ``"inverse"``, 1/d. They sum to 1 in each set.

        A site at the centre itself has none, unless the set holds no other.
        """
        if kernel not in ("exponential", "inverse"):
            raise InputError(f"The kernel is 'exponential' or 'inverse', not {kernel!r}.")
        away = np.where(self.distances > 0, self.distances, np.inf)
        nearest = np.full(len(self), np.inf)
        np.minimum.at(nearest, self.centres, away)
        # Measured from the nearest site, the weights cannot all underflow.
        floor = nearest[self.centres]
        alone = np.isinf(floor)
        away[alone] = floor[alone] = 1.0
        raw = np.exp(floor - away) if kernel == "exponential" else floor / away
        weights: Array = raw / np.bincount(self.centres, raw, len(self))[self.centres]
        return weights

    def means(self, values: ArrayLike, kernel: str = "exponential") -> Array:
        """The weighted mean of the sites' `values` over each set; NaN for an empty one."""
        terms = self.weights(kernel) * np.asarray(values)[self.members]
        return divide(np.bincount(self.centres, terms, len(self)), np.diff(self.starts) > 0, np.nan)

    def inverted(self) -> "Neighbourhoods":
        """For each site, the centres whose set contains it. The centres must be the sites."""
        from scipy.sparse import csr_array

        shape = (len(self), len(self))
        turned = csr_array((self.distances, self.members, self.starts), shape).tocsc()
        return Neighbourhoods(
            turned.indptr.astype(np.int64), turned.indices.astype(np.int64), turned.data
        )


def nearest_neighbours(sites: ArrayLike, count: int, *, ties: bool = True) -> Neighbourhoods:
    """The `count` sites nearest to each site, itself included, nearest first, in any dimension.

    With `ties`, any that are as near as the last of them are included too.
    """
    from scipy.spatial import KDTree

    points = coordinates(sites, "the sites")
    n = len(points)
    count = min(whole(count, "the number of neighbours", 1), n)
    tree = KDTree(points)
    asked = min(count + ties, n)
    while True:
        distances, members = (found.reshape(n, -1) for found in tree.query(points, asked))
        inside = distances <= distances[:, [count - 1]] * (1 + _TIE)
        if not ties or asked == n or not inside[:, -1].any():
            break
        asked = min(asked + max(8, asked // 2), n)
    starts = np.concatenate([[0], np.cumsum(inside.sum(axis=1))])
    return Neighbourhoods(starts, members[inside].astype(np.int64), distances[inside])


def quadrant_neighbours(sites: ArrayLike, at: ArrayLike | None = None) -> Neighbourhoods:
    """The nearest site (all, if tied) in each quadrant about each point of `at`, or each site.

    They are listed anticlockwise from the north-east. A site at the centre is in no quadrant.
    """
    points = coordinates(sites, "the sites", 2)
    return _by_quadrant(points, points if at is None else coordinates(at, "the points", 2))[0]


def patch_means(sites: ArrayLike, values: ArrayLike, at: ArrayLike) -> Array:
    """The bilinear patch through the four quadrant neighbours; NaN where a quadrant is empty."""
    points, centres = coordinates(sites, "the sites", 2), coordinates(at, "the points", 2)
    around, counts = _by_quadrant(points, centres)
    complete = counts.all(axis=1)
    # Tied sites stand in as their centroid, so that their order cannot matter.
    slot = np.repeat(np.arange(counts.size), counts.ravel())
    columns = np.column_stack([points, np.asarray(values)])[around.members].T
    totals = np.stack([np.bincount(slot, column, counts.size) for column in columns], axis=-1)
    corners = totals.reshape(-1, 4, 3)[complete] / counts[complete][..., None]
    here, heights = corners[..., :2] - centres[complete, None], corners[..., 2].T
    following = np.roll(here, -1, axis=1)
    area = np.abs(here[..., 0] * following[..., 1] - here[..., 1] * following[..., 0])
    north, west, south, east = (area / np.linalg.norm(following - here, axis=-1)).T
    alpha, beta = divide(west, west + east, 0.5), divide(south, south + north, 0.5)
    lower = (1 - alpha) * heights[2] + alpha * heights[3]
    upper = (1 - alpha) * heights[1] + alpha * heights[0]
    patch = np.full(len(centres), np.nan)
    patch[complete] = (1 - beta) * lower + beta * upper
    return patch


def coordinates(given: ArrayLike, what: str, dimensions: int | None = None) -> Array:
    """`given` as points, one a row. A flat list is one column, or one point of `dimensions`."""
    points = numbers(given, what)
    if points.ndim < 2:
        points = points.reshape(1, -1) if points.size == dimensions else points.reshape(-1, 1)
    if points.ndim != 2 or not points.size or dimensions not in (None, points.shape[1]):
        raise InputError(
            f"Give {what} as rows of {dimensions or 'equally many'} coordinates, "
            f"not with shape {np.shape(given)}."
        )
    return points


def _by_quadrant(sites: Array, centres: Array) -> tuple[Neighbourhoods, Array]:
    from scipy.spatial import KDTree

    from pertinent.ssr.search import nearest_by_quadrant

    order = KDTree(sites, leafsize=4).indices
    counts, found = nearest_by_quadrant(sites[order], np.array(centres, order="C"), 1 + 2 * _TIE)
    sizes, members = counts.sum(axis=1), order[found].astype(np.int64)
    distances = np.linalg.norm(sites[members] - np.repeat(centres, sizes, axis=0), axis=1)
    return Neighbourhoods(np.concatenate([[0], np.cumsum(sizes)]), members, distances), counts
