"""Compiled loops that relax a curve under a constraint on the signs of its residuals.

A sweep moves each point toward its neighbours. Between two points that the constraint holds,
thousands of sweeps would only creep toward a straight line (L1) or a spline (L2), so `_settle`
moves such a stretch there in one step, and stops where a change of sign is refused.
"""

import heapq
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array
from pertinent.ssr.compiled import compiled, inlined, sign

_OVER_RELAXATION = 1.9
_PLAIN_SWEEPS = 20  # they remove the roughness of the start, which is local
_SPLINE_KNOTS = 8  # a knot's pull on a spline falls fourfold at each further knot
_LONGEST_SPLINE = 2000  # the condition number grows as the fourth power of the length


class Rule(NamedTuple):
    """Which changes of sign are refused. Residuals within `zero` have no sign."""

    runs: bool
    threshold: int
    reach: int
    zero: float


@inlined
def _admits(i: int, new: int, signs: Array, sums: Array, rule: Rule) -> bool:
    if rule.runs:
        low, high = i, i
        while low > 0 and signs[low - 1] == new and i - low < rule.threshold:
            low -= 1
        while high < len(signs) - 1 and signs[high + 1] == new and high - i < rule.threshold:
            high += 1
        return new == 0 or high - low < rule.threshold
    total = abs(sums[i] + new - signs[i])
    return bool(total <= rule.threshold or total < abs(sums[i]))


@inlined
def _flip(i: int, new: int, signs: Array, sums: Array, awake: Array, reach: int) -> None:
    change = new - signs[i]
    signs[i] = new
    for j in range(max(0, i - reach), min(len(signs), i + reach + 1)):
        sums[j] += change
        awake[j] = 2


@inlined
def _gradient(i: int, mu: Array, bending: Array) -> float:
    """(Qμ)ᵢ, from differences so that a constant gives exactly zero."""
    here = mu[i]
    total = bending[i, 1] * (mu[i + 1] - here) + bending[i - 1, 1] * (mu[i - 1] - here)
    if i + 2 < len(mu):
        total += bending[i, 2] * (mu[i + 2] - here)
    if i >= 2:
        total += bending[i - 2, 2] * (mu[i - 2] - here)
    return float(total)


@compiled
def _sweep(
    y: Array, mu: Array, x: Array, bending: Array, rule: Rule,
    signs: Array, sums: Array, held: Array, awake: Array, tolerance: float,
) -> bool:  # fmt: skip
    """Visit each point that is awake. Says whether any moved."""
    moved = False
    for i in range(1, len(y) - 1):
        if not awake[i]:
            continue
        if len(bending):
            proposal = mu[i] - _OVER_RELAXATION * _gradient(i, mu, bending) / bending[i, 0]
        else:
            span = x[i + 1] - x[i - 1]
            share = (x[i] - x[i - 1]) / span if span > 0 else 0.5
            proposal = mu[i - 1] + share * (mu[i + 1] - mu[i - 1])
        new = sign(y[i] - proposal, rule.zero)
        held[i] = new != signs[i] and not _admits(i, new, signs, sums, rule)
        if held[i]:
            continue
        if new != signs[i]:
            _flip(i, new, signs, sums, awake, rule.reach)
        if abs(proposal - mu[i]) > tolerance:
            moved = True
            awake[i - 1] = awake[i] = awake[i + 1] = 2
        mu[i] = proposal
    return moved


@compiled
def _toward_line(low: int, high: int, mu: Array, x: Array, step: Array) -> None:
    span = x[high] - x[low]
    for i in range(low + 1, high):
        share = (x[i] - x[low]) / span if span > 0 else (i - low) / (high - low)
        step[i] = mu[low] + share * (mu[high] - mu[low]) - mu[i]


@compiled
def _toward_spline(
    low: int, high: int, mu: Array, bending: Array, held: Array, step: Array, factor: Array
) -> None:
    """Solve Q step = −Qμ for the free points between `low` and `high`, by banded LDLᵀ."""
    pivot1 = pivot2 = near1 = far1 = far2 = solved1 = solved2 = 0.0
    for i in range(low + 1, high):
        pivot = near = far = solved = step[i] = 0.0
        if not held[i]:
            pivot = bending[i, 0] - near1 * near1 * pivot1 - far2 * far2 * pivot2
            inverse = 1 / max(pivot, 1e-14 * bending[i, 0])
            solved = -_gradient(i, mu, bending) - near1 * solved1 - far2 * solved2
            near = (bending[i, 1] - near1 * far1 * pivot1) * inverse
            far = bending[i, 2] * inverse
            step[i] = solved * inverse
        factor[i - low, 0], factor[i - low, 1] = near, far
        pivot2, far2, solved2 = pivot1, far1, solved1
        pivot1, near1, far1, solved1 = pivot, near, far, solved
    after1 = after2 = 0.0
    for i in range(high - 1, low, -1):
        step[i] -= factor[i - low, 0] * after1 + factor[i - low, 1] * after2
        after1, after2 = step[i], after1


@compiled
def _advance(
    low: int, high: int, y: Array, mu: Array, step: Array, rule: Rule,
    signs: Array, sums: Array, awake: Array, tolerance: float,
) -> tuple[int, bool]:  # fmt: skip
    """Go along `step` until a change of sign is refused. Gives that point (or −1), and `moved`."""
    margin = 2 * rule.zero
    crossings = [
        (max(abs(y[i] - mu[i]) - margin, 0.0) / abs(step[i]), i)
        for i in range(low + 1, high)
        if step[i] != 0 and sign(y[i] - mu[i] - step[i], rule.zero) != signs[i]
    ]
    heapq.heapify(crossings)
    blocker, fraction, flipped = -1, 1.0, [0][:0]
    while crossings:
        moment, i = heapq.heappop(crossings)
        new = sign(y[i] - mu[i] - step[i], rule.zero)
        if not _admits(i, new, signs, sums, rule):
            blocker, fraction = i, moment
            break
        _flip(i, new, signs, sums, awake, rule.reach)
        flipped.append(i)
    largest = 0.0
    for i in range(low + 1, high):
        mu[i] += fraction * step[i]
        largest = max(largest, abs(step[i]))
    for i in flipped:
        # Points that cross at the very moment of the stop must end on their new side.
        if sign(y[i] - mu[i], rule.zero) != signs[i]:
            mu[i] = y[i] - signs[i] * margin
    moved = fraction * largest > tolerance
    if moved:
        awake[max(low - 1, 0) : high + 2] = 2
    return blocker, moved


@compiled
def _settle(
    y: Array, mu: Array, x: Array, bending: Array, rule: Rule, signs: Array, sums: Array,
    held: Array, awake: Array, tolerance: float, step: Array,
) -> bool:  # fmt: skip
    """Move each stretch that is awake toward its limit. Says whether any moved."""
    last, spline = len(y) - 1, len(bending) > 0
    knots, longest = (_SPLINE_KNOTS, _LONGEST_SPLINE) if spline else (1, last)
    factor = np.empty((min(longest, last) + 1 if spline else 0, 2))
    low, any_moved = 0, False
    while low < last:
        high, found, restless, following = low, 0, False, low + longest // 2
        while high < last and found < knots and high - low < longest:
            high += 1
            restless |= awake[high] > 0
            found += held[high]
            if held[high] and found == (knots + 1) // 2:
                following = high
        blocker = -1
        if restless:
            if spline:
                _toward_spline(low, high, mu, bending, held, step, factor)
            else:
                _toward_line(low, high, mu, x, step)
            blocker, moved = _advance(low, high, y, mu, step, rule, signs, sums, awake, tolerance)
            any_moved |= moved
        if blocker >= 0:
            held[blocker] = True
            awake[blocker] = 2
        else:
            low = last if high == last else following
    return any_moved


@compiled
def relax(
    y: Array, mu: Array, x: Array, bending: Array, rule: Rule,
    sweeps: int, tolerance: float, settle: bool,
) -> tuple[int, bool]:  # fmt: skip
    """Relax `mu` in place. Gives the number of sweeps made, and whether the last moved nothing.

    `bending` holds the three upper bands of Q for L2, and has no rows for L1.
    """
    n = len(y)
    signs, sums = np.zeros(n, np.int8), np.zeros(n, np.int32)
    held = np.zeros(n, np.bool_)
    awake = np.full(n, 2, np.int8)  # the sweeps left before a point is left alone
    step = np.zeros(n)
    for i in range(n):
        _flip(i, sign(y[i] - mu[i], rule.zero), signs, sums, awake, rule.reach)
    for sweep in range(sweeps):
        moved = _sweep(y, mu, x, bending, rule, signs, sums, held, awake, tolerance)
        if settle and sweep < _PLAIN_SWEEPS and moved:
            awake[:] = 2
            continue
        if settle:
            moved |= _settle(y, mu, x, bending, rule, signs, sums, held, awake, tolerance, step)
        if not moved:
            return sweep + 1, True
        if settle:
            for i in range(n):
                awake[i] = max(awake[i] - 1, 0)
    return sweeps, False
