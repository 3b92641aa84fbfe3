"""Whether absolute errors were evaluated at the data, and how they follow it.

An error that was computed from the measured values contains their point-to-point noise, which no
honest error can know. Both tests are regressions in which the model, its derivatives and a few
smooth curves are free, so that only that noise can be explained.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pertinent.checks.factors import factorise
from pertinent.checks.noise import (
    FALSE_ALARM,
    FEWEST_POINTS,
    Fitted,
    Sample,
    beyond,
    is_proportional,
    is_significant,
)
from pertinent.checks.slopes import Pieces, slopes_of_shifts
from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Poisson, Prediction, Shared, Source

_FEWEST_PROPORTIONAL = 4


@dataclass(frozen=True, eq=False)
class Following(Source):
    """Independent errors, `sigma` at the data, whose variance is a `power` of the prediction."""

    sigma: Array
    power: float

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        # A value within its error of zero says nothing of the scale, so that error stays.
        floor = self.sigma * (np.abs(data) < 3 * self.sigma)
        ratio = divide(np.hypot(at.values, 3 * floor), np.hypot(data, 3 * floor), otherwise=1.0)
        return Covariance(self.sigma**2 * ratio**self.power)

    def selected(self, index: Array, data: Array) -> Source:
        return Following(self.sigma[index], self.power)


class Recovery(NamedTuple):
    """A measurement with some sources made movable, and for each of those what was found."""

    measurement: Measurement
    moved: Mapping[str, str]


def recover(data: Measurement, fitted: Fitted | None = None) -> Recovery | None:
    """Find the sources that were evaluated at the data, and let them follow the prediction.

    A `fitted` model sharpens the tests; without one, only errors that follow exactly are found.
    """
    if len(data) < _FEWEST_PROPORTIONAL:
        return None
    pieces = {name: _pieces(source) for name, source in data.uncertainty.items()}
    dense = [
        name
        for name, source in data.uncertainty.items()
        if type(source) is Matrix and source.motion == "fixed" and not pieces[name]
    ]
    if not any(pieces.values()) and not dense:
        return None
    sample = Sample(data, fitted)
    sources, moved = dict(data.uncertainty), {}
    absolute = {name: p[1] for name, p in pieces.items() if p and p[1] is not None}
    found = slopes_of_shifts(sample, pieces, absolute) if absolute else {}
    few = len(data) < FEWEST_POINTS
    if few and not found:
        return None
    for name in dense:
        if relative := _relative_matrix(sample, cast("Matrix", sources[name]).matrix):
            sources[name], moved[name] = relative, "the matrix goes as the square of the values"
    for name, piece in pieces.items():
        if piece is None:
            continue
        sigma, shifts = piece
        power = None if sigma is None else (_exact_power if few else _power)(sample, sigma)
        if power is None and name not in found:
            continue
        notes, parts = [], []
        if sigma is not None:
            parts.append(
                Independent(sigma) if power is None else _following(sigma, data.values, power)
            )
            if power is not None:
                notes.append(f"the variance goes as the values to the power {power:.2g}")
        if shifts is not None:
            parts.append(_sloped(sources[name], shifts, found.get(name), data.values))
            if name in found:
                sizes = np.linalg.norm(np.atleast_2d(found[name]), axis=1)
                ends = dict.fromkeys(f"{size:.2g}" for size in (sizes.min(), sizes.max()))
                notes.append(f"the shifts follow the values with a slope of {' to '.join(ends)}")
        sources[name] = parts[0]
        if len(parts) > 1:
            sources[f"{name} (correlated)"] = parts[1]
        moved[name] = ", and ".join(notes)
    return Recovery(data.changed(uncertainty=sources), moved) if moved else None


def _pieces(source: Source) -> Pieces | None:
    """The independent errors and the shifts, ``(k, n)``, of an absolute source."""
    if source.motion != "fixed":
        return None
    if type(source) is Independent:
        return (source.sigma, None) if np.ptp(source.sigma) else None
    if type(source) is Shared:
        return None, source.shifts.T
    if type(source) is not Matrix:
        return None
    if np.count_nonzero(source.matrix) <= len(source.matrix):
        return _pieces(Independent(np.sqrt(source.matrix.diagonal())))
    factors = factorise(source.unit)
    if factors is None:
        return None
    return np.sqrt(factors.variance) if factors.variance.any() else None, factors.shifts


def _power(sample: Sample, sigma: Array, correlated: bool = False) -> float | None:
    """The power of the values that the variance follows, if it does."""
    errors, values = sigma[sample.index], sample.values
    usable = (errors > 0) & (values != 0)
    if usable.sum() < FEWEST_POINTS:
        return None
    levels, spreads = np.log(np.abs(values[usable])), 2 * np.log(errors[usable])
    bends = [row[2:] - 2 * row[1:-1] + row[:-2] for row in (levels, spreads)]
    if bends[0] @ bends[1] < 0.1 * (bends[0] @ bends[0]):
        return None  # most errors plainly do not follow, and need no regression to show it
    floor = 1e-3 * np.abs(values[usable]).min()
    controls = np.concatenate([sample.smooth, np.log(np.abs(sample.model) + floor)])[:, usable]
    (noise, spread), freedom = beyond(controls, np.stack([levels, spreads]))
    scatter = float(noise @ noise)
    if scatter < 1e-20 * len(noise):
        return None
    power = float(spread @ noise) / scatter
    explained = power**2 * scatter
    left = float(spread @ spread) - explained
    if not 0.25 < power < 2.5 or not is_significant(explained, 1, left, freedom - 1):
        return None
    # Honest errors follow the truth, so they also follow whatever of it the model misses. Then the
    # scatter that they do not explain is still that of the noise; here it has to be less.
    if correlated:
        # The noise of a point is only what the others cannot predict of it.
        total = sample.data.covariance().selected(sample.index)
        errors = divide(1.0, np.linalg.norm(total.whiten(np.eye(total.size)), axis=1))
    variances = np.minimum((errors / np.abs(values))[usable], 1) ** 2
    expected, part = variances.mean() * freedom, 0.5
    if correlated or scatter > 2 * expected:
        from scipy.special import chdtri

        # The model may well miss something, so less by chance is not enough.
        count = variances.sum() / (variances @ variances) * expected
        part = min(part, chdtri(count, 1 - FALSE_ALARM) / count)
    return power if left / power**2 <= part * expected else None


def _relative_matrix(sample: Sample, matrix: Array) -> Source | None:
    """A matrix that has no few shifts, as fractions, if its errors are fractions of the values."""
    values, sigma = sample.data.values, np.sqrt(matrix.diagonal())
    if not values.all() or np.median(sigma / np.abs(values)) > 1:
        return None  # errors larger than the values excuse any scatter about a power law
    power = _power(sample, sigma, correlated=True)
    if power is None or power < 1.5:
        return None
    return Matrix.trusted(matrix / values / values[:, None], True)


def _exact_power(sample: Sample, sigma: Array) -> float | None:
    """With too few points for a regression, only counts and plain fractions can be told."""
    powers = (p for p in (2.0, 1.0) if is_proportional(sample, sigma ** (2 / p), sigma))
    return next(powers, None)


def _following(sigma: Array, values: Array, power: float) -> Source:
    if abs(power - 2) < 0.05 and values.all():
        return Independent(sigma / np.abs(values), relative=True)
    if abs(power - 1) < 0.05 and values.min() >= 0:
        scale = divide(sigma**2, values)
        return Poisson(np.where(values > 0, scale, np.median(scale[values > 0])))
    return Following(frozen(sigma), power)


def _sloped(source: Source, shifts: Array, slopes: Array | None, values: Array) -> Source:
    whole = source if isinstance(source, Shared) else Shared(shifts.T)
    if slopes is None:
        return whole
    return whole.changed(slopes=np.broadcast_to(slopes, (len(values), len(shifts))))
