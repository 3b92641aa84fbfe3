"""Whether absolute errors were evaluated at the data, and how they follow it.

An error that was computed from the measured values contains their point-to-point noise, which no
honest error can know. Both tests are regressions in which the model, its derivatives and a few
smooth curves are free, so that only that noise can be explained.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pertinent.checks.factors import factorise
from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Poisson, Prediction, Shared, Source

FEWEST_POINTS = 8
_FEWEST_PROPORTIONAL = 4
_FALSE_ALARM = 1e-4
_MOST_POINTS = 3000  # the tests gain nothing from more


class Fitted(NamedTuple):
    """A fitted prediction, ``(n,)``, and its derivatives, ``(p, n)``; computed if needed."""

    values: Callable[[], Array]
    slopes: Callable[[], Array]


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
    sample = _Sample(data, fitted)
    sources, moved = dict(data.uncertainty), {}
    absolute = {name: p[1] for name, p in pieces.items() if p and p[1] is not None}
    found = _slopes_of_shifts(sample, pieces, absolute) if absolute else {}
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


_Pieces = tuple[Array | None, Array | None]


def _pieces(source: Source) -> _Pieces | None:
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


class _Sample:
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

    @property
    def controls(self) -> Array:
        """Those, and the model's derivatives if they leave enough freedom."""
        slopes = self._fitted.slopes() if self._fitted else None
        if slopes is None or 3 * len(slopes) > len(self.index):
            return self.smooth
        return np.concatenate([self.smooth, slopes[:, self.index]])


def _beyond(controls: Array, rows: Array) -> tuple[Array, int]:
    """The part of `rows` that the controls cannot make, and its degrees of freedom."""
    unit = controls * divide(1.0, np.sqrt(np.vecdot(controls, controls)))[:, None]
    values, vectors = np.linalg.eigh(unit @ unit.T)
    kept = values > 1e-11
    basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ unit
    for _ in range(2):  # the second pass removes what rounding left of the first
        rows = rows - (rows @ basis.T) @ basis
    return rows, rows.shape[-1] - len(basis)


def _is_significant(explained: float, count: int, left: float, freedom: int) -> bool:
    """The F-test of `count` further regressors."""
    if freedom < 3 or explained * freedom < 3 * count * left:
        return False
    from scipy.special import fdtrc

    return left <= 0 or bool(
        fdtrc(count, freedom, explained * freedom / (count * left)) < _FALSE_ALARM
    )


def _power(sample: _Sample, sigma: Array, correlated: bool = False) -> float | None:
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
    (noise, spread), freedom = _beyond(controls, np.stack([levels, spreads]))
    scatter = float(noise @ noise)
    if scatter < 1e-20 * len(noise):
        return None
    power = float(spread @ noise) / scatter
    explained = power**2 * scatter
    left = float(spread @ spread) - explained
    if not 0.25 < power < 2.5 or not _is_significant(explained, 1, left, freedom - 1):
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
        part = min(part, chdtri(count, 1 - _FALSE_ALARM) / count)
    return power if left / power**2 <= part * expected else None


def _relative_matrix(sample: _Sample, matrix: Array) -> Source | None:
    """A matrix that has no few shifts, as fractions, if its errors are fractions of the values."""
    values, sigma = sample.data.values, np.sqrt(matrix.diagonal())
    if not values.all() or np.median(sigma / np.abs(values)) > 1:
        return None  # errors larger than the values excuse any scatter about a power law
    power = _power(sample, sigma, correlated=True)
    if power is None or power < 1.5:
        return None
    return Matrix.trusted(matrix / values / values[:, None], True)


def _is_proportional(sample: _Sample, row: Array, errors: Array) -> bool:
    """Whether `row` is a multiple of the values, more exactly than their noise would allow."""
    if not np.ptp(row) or not errors.all():
        return False
    from scipy.special import chdtr

    white = sample.values / errors
    left, freedom = _beyond((row / errors)[None], white)
    noise = _beyond(sample.model / errors, white)[0]
    beats_model = left @ left < 0.1 * (noise @ noise) - 1e-9
    return bool(beats_model and chdtr(freedom, left @ left) < _FALSE_ALARM)


def _exact_power(sample: _Sample, sigma: Array) -> float | None:
    """With too few points for a regression, only counts and plain fractions can be told."""
    powers = (p for p in (2.0, 1.0) if _is_proportional(sample, sigma ** (2 / p), sigma))
    return next(powers, None)


def _following(sigma: Array, values: Array, power: float) -> Source:
    if abs(power - 2) < 0.05 and values.all():
        return Independent(sigma / np.abs(values), relative=True)
    if abs(power - 1) < 0.05 and values.min() >= 0:
        scale = divide(sigma**2, values)
        return Poisson(np.where(values > 0, scale, np.median(scale[values > 0])))
    return Following(frozen(sigma), power)


def _slopes_of_shifts(
    sample: _Sample, pieces: Mapping[str, _Pieces | None], absolute: Mapping[str, Array]
) -> dict[str, Array]:
    """For each source whose shifts follow the data, their slopes: ``(k,)`` or ``(n, k)``."""
    data, index = sample.data, sample.index
    others = [name for name, piece in pieces.items() if piece is None]
    parts = [Covariance(p[0] ** 2) for p in pieces.values() if p and p[0] is not None]
    rest = Covariance.total([data.covariance(sources=others), *parts], len(data))
    rest = rest if len(index) == len(data) else rest.selected(index)
    if not rest.diagonal().any():
        return {}
    errors = np.sqrt(rest.diagonal())
    if len(data) < FEWEST_POINTS:
        return _exact_slopes(sample, absolute, errors)
    shifts = np.concatenate([rows[:, index] for rows in absolute.values()])
    white = rest.whiten(np.concatenate([sample.values[None], shifts]))
    rough, freedom = _beyond(rest.whiten(sample.controls), white)
    noise, rough = rough[0], rough[1:]
    freedom -= len(index) - rest.rank
    # Rounding of the printed digits, and of the factor analysis, is not roughness.
    weights = _reproducing(
        rough, noise, freedom, 1e-6 * np.sqrt(np.vecdot(white[1:], white[1:]).max())
    )
    if weights is None:
        # No fixed combination reproduces the noise if the fractions vary much along the axis.
        if not _are_fractions(sample, shifts, errors):
            return {}
        return {
            name: _fractions(data, rows, np.zeros(len(rows))) for name, rows in absolute.items()
        }
    # If one combination of the shifts is all that follows the data, these are its slopes, and a
    # rough systematic beside it is left alone even when it is pulled. Otherwise each shift has its
    # own slope, which varies from point to point, and a regression gives the mean of each.
    slopes = weights / (weights @ weights)
    floor = 0.03 * np.linalg.norm(slopes) * np.linalg.norm(noise)
    exact = np.linalg.norm(weights @ rough - noise) < 0.03 * np.linalg.norm(noise)
    if (
        not exact
        or _reproducing(rough - np.outer(slopes, noise), noise, freedom, floor) is not None
    ):
        slopes = rough @ noise / (noise @ noise)
    cuts = np.cumsum([len(rows) for rows in absolute.values()])[:-1]
    each = zip(absolute, np.split(slopes, cuts), strict=True)
    return {
        name: _fractions(data, absolute[name], own)
        if _are_fractions(sample, absolute[name][:, index], errors, own)
        else own
        for name, own in each
        if np.abs(own).max() > 0.01 * np.abs(slopes).max()
    }


def _exact_slopes(
    sample: _Sample, absolute: Mapping[str, Array], errors: Array
) -> dict[str, Array]:
    """With too few points for a regression, only a plain normalisation can be told."""
    values = sample.values
    slopes = {
        name: rows @ values * [_is_proportional(sample, row, errors) for row in rows]
        for name, rows in absolute.items()
    }
    return {name: own / (values @ values) for name, own in slopes.items() if own.any()}


def _are_fractions(
    sample: _Sample, shifts: Array, errors: Array, slopes: Array | None = None
) -> bool:
    """Whether the shifts are smooth fractions of the values: far smoother than with `slopes`.

    Without slopes nothing is known to follow yet, so that must also be beyond chance.
    """
    values = sample.values
    plain = divide(shifts, values)
    weights = divide(np.abs(values), errors * np.linalg.norm(plain, axis=0))
    if not errors.all() or np.count_nonzero(weights) < FEWEST_POINTS:
        return False
    noise = _beyond(sample.controls / errors, values / errors)[0] * errors
    sloped = divide(shifts if slopes is None else shifts - np.outer(slopes, noise), values - noise)
    rough, freedom = _beyond(sample.smooth * weights, np.concatenate([plain, sloped]) * weights)
    left, rival = (float(np.vdot(each, each)) for each in np.split(rough, 2))
    if slopes is not None:
        return left < 0.3 * rival
    if rival < 1e-9 * len(values) or left > 0.01 * rival:
        return False
    from scipy.special import chdtr

    return bool(chdtr(freedom - np.sum(weights == 0), left) < _FALSE_ALARM)


def _fractions(data: Measurement, shifts: Array, otherwise: Array) -> Array:
    values = data.values[:, None]
    return np.where(values == 0, otherwise, divide(shifts.T, values))


def _reproducing(rough: Array, noise: Array, freedom: int, floor: float) -> Array | None:
    """The shortest combination of the shifts that reproduces the noise, if there is one."""
    directions, strengths, patterns = np.linalg.svd(rough, full_matrices=False)
    real = strengths > floor
    along, count = patterns[real] @ noise, int(real.sum())
    total, explained = float(noise @ noise), float(along @ along)
    left, freedom = max(total - explained, 0.0), freedom - count
    if (
        total < 1e-9 * len(noise)
        or not count
        or not _is_significant(explained, count, left, freedom)
    ):
        return None
    from scipy.special import chdtr

    # A real systematic explains a residual too, but it leaves the noise.
    return (
        None
        if chdtr(freedom, left) > _FALSE_ALARM
        else directions[:, real] @ (along / strengths[real])
    )


def _sloped(source: Source, shifts: Array, slopes: Array | None, values: Array) -> Source:
    whole = source if isinstance(source, Shared) else Shared(shifts.T)
    if slopes is None:
        return whole
    return whole.changed(slopes=np.broadcast_to(slopes, (len(values), len(shifts))))
