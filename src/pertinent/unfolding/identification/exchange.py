"""Fedorov's exchange: the D-optimal matrix among candidate rows."""

import numpy as np

from pertinent.core.arrays import Array, divide

_RIDGE = 1e-8  # lets the search start from a singular matrix, and leave it first
_LEAST_GAIN = 1e-6


def d_optimal(candidates: Array, allowed: Array) -> Array:
    """For each reco bin, which of its `candidates` makes det(PᵀP) largest.

    `candidates` is ``(m, c, n)``, already divided by the bins' errors, and `allowed` is ``(m, c)``.
    The search starts from candidate 0, and always makes the exchange that gains most.
    """
    bins = np.arange(len(candidates))
    rows = divide(candidates, np.sqrt(np.sum(candidates**2, axis=(0, 1))))
    choice = np.zeros(len(rows), dtype=int)
    solved = rows @ np.linalg.inv(rows[:, 0].T @ rows[:, 0] + _RIDGE * np.eye(rows.shape[-1]))
    for _ in range(allowed.size):
        leverage = np.einsum("mcn,mcn->mc", solved, rows)
        overlap = np.einsum("mcn,mn->mc", solved, rows[bins, choice])
        ratio = (1 + leverage) * (1 - leverage[bins, choice, None]) + overlap**2
        index, best = np.unravel_index(np.argmax(ratio * allowed), ratio.shape)
        if ratio[index, best] < 1 + _LEAST_GAIN:
            break
        for candidate, sign in ((best, 1), (choice[index], -1)):
            row, image = rows[index, candidate], solved[index, candidate]
            solved = solved - (solved @ row)[..., None] * (image / (sign + image @ row))
        choice[index] = best
    return choice
