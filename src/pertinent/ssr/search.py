"""A compiled search for the nearest site in each quadrant, which a plain k-d query cannot do."""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import compiled, inlined

_LEAF = 8


@compiled
def _boxes(sites: Array) -> tuple[Array, Array]:
    """A binary tree over sites in k-d order: the range and the bounding box of each node."""
    leaves = 1
    while leaves * _LEAF < len(sites):
        leaves *= 2
    ranges, boxes = np.zeros((2 * leaves, 2), np.int64), np.empty((2 * leaves, 4))
    ranges[1, 1] = len(sites)
    for node in range(1, leaves):
        low, high = ranges[node, 0], ranges[node, 1]
        ranges[2 * node, 0], ranges[2 * node + 1, 1] = low, high
        ranges[2 * node, 1] = ranges[2 * node + 1, 0] = (low + high) // 2
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(2):
            if node >= leaves:
                column = sites[ranges[node, 0] : ranges[node, 1], axis]
                boxes[node, axis], boxes[node, axis + 2] = column.min(), column.max()
            else:
                left, right = boxes[2 * node], boxes[2 * node + 1]
                boxes[node, axis] = min(left[axis], right[axis])
                boxes[node, axis + 2] = max(left[axis + 2], right[axis + 2])
    return ranges, boxes


@inlined
def _reaches(quadrant: int, left: float, bottom: float, right: float, top: float) -> bool:
    """Does a box, given as offsets from the centre, reach into the quadrant?"""
    if quadrant == 0:
        return right > 0 and top >= 0
    if quadrant == 1:
        return left <= 0 and top > 0
    if quadrant == 2:
        return left < 0 and bottom <= 0
    return right >= 0 and bottom < 0


@compiled
def nearest_by_quadrant(sites: Array, centres: Array, tie: float) -> tuple[Array, Array]:
    """For each centre and quadrant, how many sites are nearest; and those sites, in that order.

    `sites` must be in the order of a balanced k-d tree, for speed only. Squared distances within
    the factor `tie` are tied.
    """
    ranges, boxes = _boxes(sites)
    leaves = len(boxes) // 2
    counts = np.zeros((len(centres), 4), np.int64)
    found = [0][:0]
    stack = np.empty(128, np.int64)
    candidates, squares = np.empty(len(sites), np.int64), np.empty(len(sites))
    for index in range(len(centres)):
        x, y = centres[index, 0], centres[index, 1]
        for quadrant in range(4):
            bound, seen, depth, stack[0] = np.inf, 0, 1, 1
            while depth:
                depth -= 1
                node = stack[depth]
                left, bottom = boxes[node, 0] - x, boxes[node, 1] - y
                right, top = boxes[node, 2] - x, boxes[node, 3] - y
                gap = max(left, -right, 0.0) ** 2 + max(bottom, -top, 0.0) ** 2
                if gap > bound or not _reaches(quadrant, left, bottom, right, top):
                    continue
                if node < leaves:
                    first = 2 * node
                    beyond = max(x - boxes[first, 2], y - boxes[first, 3])
                    before = max(boxes[first + 1, 0] - x, boxes[first + 1, 1] - y)
                    nearer = first + int(before < beyond)
                    stack[depth], stack[depth + 1] = nearer ^ 1, nearer
                    depth += 2
                    continue
                for site in range(ranges[node, 0], ranges[node, 1]):
                    u, v = sites[site, 0] - x, sites[site, 1] - y
                    square = u * u + v * v
                    if square <= bound and _reaches(quadrant, u, v, u, v):
                        bound = min(bound, square * tie)
                        candidates[seen], squares[seen] = site, square
                        seen += 1
            for candidate in range(seen):
                if squares[candidate] <= bound:
                    found.append(candidates[candidate])
                    counts[index, quadrant] += 1
    return counts, np.array(found)
