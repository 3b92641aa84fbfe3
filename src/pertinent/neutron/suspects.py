"""Readings that the other spheres contradict."""

from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array
from pertinent.unfolding.few_readings import least_chi2

_SIGNIFICANT = 10.8  # the fall in χ² when one reading is left out: one in a thousand
_CLOSE = 4.0  # in χ², between two explanations that the readings cannot tell apart
_FEWEST_LEFT = 3
_SCATTER = 0.05  # of a real field's readings about those of a similar shape
_WIDTH = 0.3  # decades: the narrowest feature that a field is allowed in this test


class Suspect(NamedTuple):
    """Without reading `row`, the best χ² falls by `gain`. Leaving out a `rival` does as well."""

    row: int
    gain: float
    rivals: tuple[int, ...]


def suspects(
    matrix: Array, energies: Array, shapes: Array, values: Array, sigma: Array
) -> list[Suspect]:
    """The readings without which a positive spectrum fits far better, the worst first.

    The spectrum may be any sum of `shapes` and of broad peaks, so no method has a say in this.
    """
    logs = np.log10(energies)
    peaks = np.exp(
        -0.5 * ((logs[:, None] - np.arange(logs[0], logs[-1], _WIDTH / 2)) / _WIDTH) ** 2
    )
    typical = matrix @ shapes.T
    columns = np.hstack([typical, matrix @ peaks])
    kept, found = np.flatnonzero(sigma > 0), []

    def misfit(rows: Array) -> float:
        return least_chi2(columns[rows], values[rows], sigma[rows])[1]

    def strangeness(rows: Array) -> float:
        ratios = np.log(
            np.maximum(values[rows, None], sigma[rows, None]) / (typical[rows] + 1e-300)
        )
        # Every shape that is near has a say, since the nearest alone is a matter of chance.
        return -float(np.logaddexp.reduce(-0.5 * len(rows) * ratios.var(axis=0) / _SCATTER**2))

    while len(kept) > _FEWEST_LEFT and (chi2 := misfit(kept)) > _SIGNIFICANT:
        without = np.array([misfit(kept[kept != row]) for row in kept])
        if chi2 - without.min() < _SIGNIFICANT or without.min() > 0.6 * chi2:
            break
        candidates = kept[without < without.min() + _CLOSE].tolist()
        row, *rivals = sorted(candidates, key=lambda row: strangeness(kept[kept != row]))
        found.append(Suspect(row, chi2 - float(without[kept == row][0]), tuple(rivals)))
        kept = kept[kept != row]
    return found
