"""How the values of a rebinned, summed or normalised result follow from the unfolded contents."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.records import Record


@dataclass(frozen=True, eq=False)
class View(Record):
    """The values are ``matrix @ x / (total @ x)``; either part may be absent."""

    matrix: Array | None = None
    total: Array | None = None

    def then(self, carry: Callable[[Array], Array], size: int) -> "View":
        """This view, of `size` values, followed by a linear map of rows."""
        rows = np.eye(size) if self.matrix is None else self.matrix.T
        return View(carry(rows).T, self.total)

    def normalised(self, volumes: Array) -> "View":
        """This view, divided by its own integral."""
        return View(self.matrix, volumes if self.matrix is None else volumes @ self.matrix)

    def divisor(self, contents: Array) -> Array:
        """What the values are divided by, for contents ``(..., n)``."""
        return (
            np.ones(contents.shape[:-1])
            if self.total is None
            else np.asarray(contents @ self.total)
        )

    def values(self, contents: Array) -> Array:
        """The values for contents ``(..., n)``."""
        values = contents if self.matrix is None else contents @ self.matrix.T
        if self.total is None:
            return values
        return divide(values, self.divisor(contents)[..., None], otherwise=np.nan)

    def slope(self, contents: Array) -> Array | None:
        """d(values)/d(contents), or None for the identity."""
        if self.total is None:
            return self.matrix
        matrix = np.eye(len(self.total)) if self.matrix is None else self.matrix
        numerator = matrix - self.values(contents)[..., None] * self.total
        return divide(numerator, self.divisor(contents)[..., None, None])
