"""Many regressions through the origin at once, each from its weighted cross products."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide

# Cross products square the condition number, so shares of a sum of squares below these are noise.
_COLLINEAR = 1e-10
_EXACT = 1e-13


class Rows(NamedTuple):
    """The `coefficients` ``(..., n)`` of each regression, and the `chi2` that they leave."""

    coefficients: Array
    chi2: Array


class FTest(NamedTuple):
    """With l elements in a row, the test has ``freedom − l`` degrees of freedom, or else one."""

    enter: float
    leave: float
    freedom: int
    samples: int

    def allowance(self, size: Array) -> Array:
        """The share of χ² that one element must explain, per unit of F, in a row of `size`."""
        return np.asarray(1 / np.maximum(self.freedom - size, 1))


def least_squares(products: Array) -> Rows:
    """With every element. `products` is ``(P, n + 1, n + 1)``, and the outcome comes last."""
    table, norms = _normalised(products)
    size = table.shape[-1] - 1
    solved = np.linalg.solve(table[:, :-1, :-1] + _EXACT * np.eye(size), table[:, :-1, -1:])[..., 0]
    return _restored(solved, table[:, -1, -1] - np.sum(solved * table[:, -1, :-1], axis=1), norms)


def stepwise(products: Array, first: Array, test: FTest) -> Rows:
    """From the elements `first`, by forward and backward steps until no step passes its test."""
    table, norms = _normalised(products)
    inside = np.zeros((len(table), table.shape[-1] - 1), dtype=bool)
    active = np.flatnonzero(table[np.arange(len(table)), first, first] > 0)
    _sweep(table, inside, active, first[active])
    # With F to leave no larger than F to enter no set comes back; the bound is against rounding.
    for _ in range(4 * inside.shape[1]):
        if not active.size:
            break
        moved = np.zeros(len(active), dtype=bool)
        for step in (_forward, _backward):
            pivots = np.einsum("pii->pi", table)[active]
            change = divide(table[active, -1, :-1] ** 2, np.abs(pivots[:, :-1]))
            passed, element = step(change, pivots, inside[active], test)
            _sweep(table, inside, active[passed], element[passed])
            moved |= passed
        active = active[moved]
    return _restored(np.where(inside, table[:, -1, :-1], 0.0), table[:, -1, -1], norms)


def _forward(change: Array, pivots: Array, inside: Array, test: FTest) -> tuple[Array, Array]:
    gains = np.where(~inside & (pivots[:, :-1] > _COLLINEAR), change, 0.0)
    gain, size = gains.max(axis=1), inside.sum(axis=1) + 1
    significant = gain > test.enter * test.allowance(size) * (pivots[:, -1] - gain)
    return significant & (gain > _EXACT) & (size < test.samples), gains.argmax(axis=1)


def _backward(change: Array, pivots: Array, inside: Array, test: FTest) -> tuple[Array, Array]:
    losses = np.where(inside, change, np.inf)
    loss, size = losses.min(axis=1), inside.sum(axis=1)
    needless = loss < np.maximum(test.leave * test.allowance(size) * pivots[:, -1], _EXACT / 2)
    return needless & (size > 1), losses.argmin(axis=1)


def _sweep(table: Array, inside: Array, problems: Array, element: Array) -> None:
    """Move one element of each of `problems` into its regression, or out of it.

    Afterwards the last row holds the coefficients of the elements inside, and its end the χ².
    """
    column = table[problems, element]
    pivot = column[np.arange(len(problems)), element][:, None]
    table[problems] -= column[:, :, None] * (column / pivot)[:, None, :]
    table[problems, element] = table[problems, :, element] = column / np.abs(pivot)
    table[problems, element, element] = -1 / pivot[:, 0]
    inside[problems, element] ^= True


def _normalised(products: Array) -> tuple[Array, Array]:
    norms = np.sqrt(np.maximum(np.einsum("pii->pi", products), 0))
    inverse = divide(1.0, norms)
    table = products * inverse[:, :, None]
    table *= inverse[:, None, :]
    return table, norms


def _restored(coefficients: Array, chi2: Array, norms: Array) -> Rows:
    return Rows(
        coefficients * divide(norms[:, -1:], norms[:, :-1]), np.maximum(chi2, 0) * norms[:, -1] ** 2
    )
