"""Fine bins added up into coarse ones."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array


class Merge(NamedTuple):
    """Bin j goes, times ``weight[j]``, into bin ``parent[j]`` of `size`."""

    parent: Array
    weight: Array
    size: int

    def add(self, array: Array, power: int = 1) -> Array:
        """The weighted sums along the last axis, with the weights raised to `power`."""
        weighted = np.atleast_2d(array * self.weight**power)
        sums = np.array([np.bincount(self.parent, row, self.size) for row in weighted])
        return sums if np.ndim(array) == 2 else np.asarray(sums[0])
