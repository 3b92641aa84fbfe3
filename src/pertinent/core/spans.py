"""The directions that some vectors span."""

import numpy as np

from pertinent.core.arrays import Array, divide


def span(rows: Array, resolution: float = 1e-10) -> Array:
    """Orthonormal rows that span `rows`, whatever the units of each."""
    if not len(rows):
        return rows
    unit = divide(rows, np.linalg.norm(rows, axis=1, keepdims=True))
    vectors, sizes, _ = np.linalg.svd(unit.T, full_matrices=False)
    return np.asarray(vectors.T[sizes > resolution * sizes[0]])
