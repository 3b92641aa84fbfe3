"""The point-to-point noise of data: what neither a model nor a smooth curve can make."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement

FEWEST_POINTS = 8
FALSE_ALARM = 1e-4
_MOST_POINTS = 3000  # the tests gain nothing from more


class Fitted(NamedTuple):
    """A fitted prediction, ``(n,)``, and its derivatives, ``(p, n)``; computed if needed."""

    values: Callable[[], Array]
    slopes: Callable[[], Array]


class Sample:
    """The points that are tested, and what may explain them without any error having moved."""

    def __init__(self, data: Measurement, fitted: Fitted | None) -> None:
        self.data, self._fitted = data, fitted
        self.index = np.arange(0, len(data), -(-len(data) // _MOST_POINTS))
        self.values = data.values[self.index]

    @lazy
    def model(self) -> Array:
        """The fitted values as one row, or no row."""
        return self._fitted.values()[None, self.index] if self._fitted else self.values[None][:0]

    @lazy
    def smooth(self) -> Array:
        """Polynomials in the points' rank along the axis, and the model."""
        data, count = self.data, len(self.index)
        axis = next(iter(data.columns.values()), None)
        if data.bins is not None and data.bins.ndim == 1:
            axis = data.bins.low[:, 0]
        rank = (
            np.arange(count)
            if axis is None
            else np.unique(axis[self.index], return_inverse=True)[1]
        )
        place = np.arccos(2 * rank / max(rank.max(), 1) - 1)
        return np.concatenate(
            [np.cos(np.arange(np.clip(count // 6, 2, 12))[:, None] * place), self.model]
        )

    @lazy
    def controls(self) -> Array:
        """Those, and the model's derivatives if they leave enough freedom."""
        slopes = self._fitted.slopes() if self._fitted else None
        if slopes is None or 3 * len(slopes) > len(self.index):
            return self.smooth
        return np.concatenate([self.smooth, slopes[:, self.index]])


def beyond(controls: Array, rows: Array) -> tuple[Array, int]:
    """The part of `rows` that the controls cannot make, and its degrees of freedom."""
    unit = controls * divide(1.0, np.sqrt(np.vecdot(controls, controls)))[:, None]
    values, vectors = np.linalg.eigh(unit @ unit.T)
    kept = values > 1e-11
    basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ unit
    for _ in range(2):  # the second pass removes what rounding left of the first
        rows = rows - (rows @ basis.T) @ basis
    return rows, rows.shape[-1] - len(basis)


def is_significant(explained: float, count: int, left: float, freedom: int) -> bool:
    """The F-test of `count` further regressors."""
    if freedom < 3 or explained * freedom < 3 * count * left:
        return False
    from scipy.special import fdtrc

    return left <= 0 or bool(
        fdtrc(count, freedom, explained * freedom / (count * left)) < FALSE_ALARM
    )


def is_less_than_noise(chi2: float, freedom: int) -> bool:
    """Whether a χ² is too small to be chance."""
    from scipy.special import chdtr

    return bool(chdtr(freedom, chi2) < FALSE_ALARM)


def is_proportional(sample: Sample, row: Array, errors: Array) -> bool:
    """Whether `row` is a multiple of the values, more exactly than their noise would allow."""
    if not np.ptp(row) or not errors.all():
        return False
    white = sample.values / errors
    left, freedom = beyond((row / errors)[None], white)
    noise = beyond(sample.model / errors, white)[0]
    beats_model = left @ left < 0.1 * (noise @ noise) - 1e-9
    return bool(beats_model and is_less_than_noise(float(left @ left), freedom))
