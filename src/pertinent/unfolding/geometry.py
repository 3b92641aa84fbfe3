"""Which truth bins are neighbours, and how far apart the others are."""

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.response import Response

_CURVATURE, _NEIGHBOURS = np.array([0.5, -1.0, 0.5]), np.array([1.0, 0.0, 1.0])


def _in_line(response: Response) -> bool:
    """Whether each truth bin touches the next and no other, which spares looking for neighbours."""
    bins = response.truth_bins
    ordered = not response.domain.columns if bins is None else len(bins.edges or ()) == 1
    return ordered and response.filled


def _bands(rows: int, stencil: Array) -> Array:
    """The matrix whose row i holds three numbers, from column i on."""
    # Read in rows that are one shorter, each row starts one place later.
    skewed = np.zeros((rows, rows + 3))
    skewed[:, :3] = stencil
    return skewed.ravel()[: rows * (rows + 2)].reshape(rows, rows + 2)


def _cells(response: Response) -> tuple[Array, Array]:
    """The corners of the truth bins, ``(n, d)``, counted in distinct edges along each axis."""
    bins = response.truth_bins
    if bins is None and (points := response.domain.columns):
        low = np.stack([np.unique(c, return_inverse=True)[1] for c in points.values()], axis=1)
        return low, low + 1
    if bins is None or len(bins.edges or ()) == 1:
        low = np.arange(response.matrix.shape[1])[:, None]
        return low, low + 1
    ranks = []
    for corners in np.concatenate([bins.low, bins.high]).T:
        edges, place = np.unique(corners, return_inverse=True)
        # Edges that differ by rounding alone are one edge.
        distinct = ~np.isclose(edges[1:], edges[:-1], rtol=1e-9, atol=0)
        ranks.append(np.append(0, np.cumsum(distinct))[place])
    low, high = np.split(np.stack(ranks, axis=1), 2)
    return low, high


def positions(response: Response) -> Array:
    """The middles of the truth bins, from 0 to 1 along each axis.

    Distance is counted in bins, since whoever chose them made them narrow where the spectrum or
    the resolution changes fast.
    """
    low, high = _cells(response)
    return np.asarray((low + high) / (2 * high.max(axis=0)))


def distances(response: Response) -> Array:
    """Between the `positions` of every two truth bins."""
    return np.asarray(np.sqrt(sum((axis[:, None] - axis) ** 2 for axis in positions(response).T)))


def spacing(response: Response) -> float:
    """The distance between neighbouring bins, along the axis that has most."""
    return 1 / float(_cells(response)[1].max())


def matern(distance: Array) -> Array:
    """The Matérn 5/2 correlation, at a distance in units of its length."""
    scaled = np.sqrt(5.0) * distance
    return np.asarray((1 + scaled * (1 + scaled / 3)) * np.exp(-np.minimum(scaled, 60.0)))


def correlation(response: Response, length: float) -> Array:
    """The Matérn 5/2 correlation between truth bins, for a `length` in units of `positions`."""
    return matern(distances(response) / length)


def successors(response: Response) -> list[Array]:
    """For each axis, the matrix that is true at [a, b] if bin b touches the upper face of a.

    A bin that the simulation leaves empty is outside the spectrum, and has no neighbours.
    """
    (low, high), filled = _cells(response), response.spectrum > 0
    overlaps = [(a[:, None] < b) & (b[:, None] > a) for a, b in zip(low.T, high.T, strict=True)]
    overlaps.append(filled[:, None] & filled)
    return [
        np.logical_and.reduce(
            [high[:, axis, None] == low[:, axis], *overlaps[:axis], *overlaps[axis + 1 :]]
        )
        for axis in range(low.shape[1])
    ]


def pinned(response: Response, penalty: Array) -> Array:
    """`penalty`, with a term that holds each bin that the simulation leaves empty."""
    if response.filled:
        return penalty
    return np.asarray(penalty + np.diag((response.spectrum == 0) * (penalty.max() or 1.0)))


def slopes(response: Response) -> Array:
    """One row (−1, 1) for each pair of neighbours."""
    lower, upper = np.nonzero(np.logical_or.reduce(successors(response)))
    rows, index = np.zeros((len(lower), response.matrix.shape[1])), np.arange(len(lower))
    rows[index, lower], rows[index, upper] = -1.0, 1.0
    return rows


def curvatures(response: Response) -> Array:
    """One row (½, −1, ½) for each bin and axis with neighbours on both sides.

    Several neighbours on one side share their half.
    """
    size, blocks = response.matrix.shape[1], []
    if _in_line(response):
        return _bands(max(size - 2, 0), _CURVATURE)
    for after in successors(response):
        above, below = after.sum(axis=1), after.sum(axis=0)
        rows = divide(after, 2 * above[:, None]) + divide(after.T, 2 * below[:, None])
        np.fill_diagonal(rows, -1.0)
        blocks.append(rows[(above > 0) & (below > 0)])
    return np.concatenate(blocks)


def laplacian(response: Response, leak: float) -> Array:
    """Second differences with reflecting ends, made invertible by `leak` on the diagonal."""
    if _in_line(response):
        matrix = _bands(response.matrix.shape[1], _NEIGHBOURS)[:, 1:-1]
    else:
        after = np.logical_or.reduce(successors(response))
        matrix = (after | after.T).astype(float)
    np.fill_diagonal(matrix, leak - matrix.sum(axis=1))
    return np.asarray(matrix)
