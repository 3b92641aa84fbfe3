"""Compiled loops that relax a surface under a constraint on the signs of its residuals."""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import compiled, inlined, sign


@inlined
def _conflicts(
    i: int, change: int, starts: Array, holders: Array, sums: Array, threshold: float
) -> bool:
    """Would a neighbourhood that holds site i exceed the threshold after this change of sign?"""
    worst = 0
    for entry in range(starts[i], starts[i + 1]):
        worst = max(worst, abs(sums[holders[entry]] + change))
    return worst > threshold


@inlined
def _flip(i: int, new: int, starts: Array, holders: Array, signs: Array, sums: Array) -> None:
    for entry in range(starts[i], starts[i + 1]):
        sums[holders[entry]] += new - signs[i]
    signs[i] = new


@compiled
def relax(
    z: Array, mu: Array, starts: Array, holders: Array, threshold: float,
    around: tuple[Array, Array, Array], followers: tuple[Array, Array],
    sweeps: int, tolerance: float, zero: float,
) -> tuple[int, bool]:  # fmt: skip
    """Relax `mu` in place. Gives the number of sweeps made, and whether the last moved nothing.

    `starts` and `holders` list the neighbourhoods that hold each site. `around` lists each site's
    quadrant neighbours with their weights, and `followers` the sites that have it as one.
    """
    n = len(z)
    (first, neighbours, weights), (first_follower, follower) = around, followers
    signs, sums = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for i in range(n):
        _flip(i, sign(z[i] - mu[i], zero), starts, holders, signs, sums)
    for i in range(n):
        if _conflicts(i, 0, starts, holders, sums, threshold):
            mu[i] = z[i]
            _flip(i, 0, starts, holders, signs, sums)
    awake = np.ones(n, np.bool_)
    for sweep in range(sweeps):
        moved, complete = False, awake.all()
        for i in range(n):
            if not awake[i] or first[i] == first[i + 1]:
                continue
            awake[i] = False
            proposal = 0.0
            for entry in range(first[i], first[i + 1]):
                proposal += weights[entry] * mu[neighbours[entry]]
            new = sign(z[i] - proposal, zero)
            if new != signs[i]:
                if _conflicts(i, new - signs[i], starts, holders, sums, threshold):
                    proposal, new = z[i], 0
                if new != signs[i]:
                    _flip(i, new, starts, holders, signs, sums)
                    for entry in range(starts[i], starts[i + 1]):
                        awake[holders[entry]] = True
            if abs(proposal - mu[i]) > tolerance:
                moved = True
                for entry in range(first_follower[i], first_follower[i + 1]):
                    awake[follower[entry]] = True
            mu[i] = proposal
        if not moved:
            if complete:
                return sweep + 1, True
            awake[:] = True  # only a sweep over every site proves that nothing moves
    return sweeps, False
