"""Start values for yields, near the answer: a step of the fitting loop costs ten of these."""

import numpy as np

from pertinent.core.arrays import Array, divide

_SAFE_ROUNDS = 2
_QUICK_ROUNDS = 5
_LEAST = 1e-6  # of an even share


def rough_yields(seen: Array, shapes: Array) -> Array:
    """Positive yields for values `seen`, taken as counts, in bins that some shape reaches."""
    reach = shapes.sum(axis=1)
    even = seen.sum() / reach.sum() if seen.any() else 1.0
    seen, yields, per_reach = seen / even, np.ones(len(reach)), divide(1.0, reach)
    for _ in range(_SAFE_ROUNDS):  # expectation-maximisation, which stays positive
        gain = shapes @ (seen / (yields @ shapes + 1e-300)) * per_reach
        yields = np.maximum(yields * gain, _LEAST)
    for _ in range(_QUICK_ROUNDS):  # Newton's method, for as long as it stays well inside
        inverse = 1 / (yields @ shapes + 1e-100)
        ratio = seen * inverse
        try:
            step = np.linalg.solve(shapes * (ratio * inverse) @ shapes.T, shapes @ ratio - reach)
        except np.linalg.LinAlgError:
            break
        size = np.abs(step / yields).max()
        if not size < 0.9:
            break
        yields = yields + step
        if size < 1e-5:
            break
    return np.asarray(yields * even)
