"""Whether correlated shifts contain the noise of the data, and the slopes with which they do."""

from collections.abc import Mapping

import numpy as np

from pertinent.checks.noise import (
    FEWEST_POINTS,
    Sample,
    beyond,
    is_less_than_noise,
    is_proportional,
    is_significant,
)
from pertinent.core.arrays import Array, divide
from pertinent.core.covariance import Covariance
from pertinent.core.measurement import Measurement

# The independent errors and the shifts, (k, n), of an absolute source.
Pieces = tuple[Array | None, Array | None]


def slopes_of_shifts(
    sample: Sample, pieces: Mapping[str, Pieces | None], absolute: Mapping[str, Array]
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
    rough, freedom = beyond(rest.whiten(sample.controls), white)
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


def _exact_slopes(sample: Sample, absolute: Mapping[str, Array], errors: Array) -> dict[str, Array]:
    """With too few points for a regression, only a plain normalisation can be told."""
    values = sample.values
    slopes = {
        name: rows @ values * [is_proportional(sample, row, errors) for row in rows]
        for name, rows in absolute.items()
    }
    return {name: own / (values @ values) for name, own in slopes.items() if own.any()}


def _are_fractions(
    sample: Sample, shifts: Array, errors: Array, slopes: Array | None = None
) -> bool:
    """Whether the shifts are smooth fractions of the values: far smoother than with `slopes`.

    Without slopes nothing is known to follow yet, so that must also be beyond chance.
    """
    values = sample.values
    plain = divide(shifts, values)
    weights = divide(np.abs(values), errors * np.linalg.norm(plain, axis=0))
    if not errors.all() or np.count_nonzero(weights) < FEWEST_POINTS:
        return False
    noise = beyond(sample.controls / errors, values / errors)[0] * errors
    sloped = divide(shifts if slopes is None else shifts - np.outer(slopes, noise), values - noise)
    rough, freedom = beyond(sample.smooth * weights, np.concatenate([plain, sloped]) * weights)
    left, rival = (float(np.vdot(each, each)) for each in np.split(rough, 2))
    if slopes is not None:
        return left < 0.3 * rival
    if rival < 1e-9 * len(values) or left > 0.01 * rival:
        return False
    return is_less_than_noise(left, freedom - int(np.sum(weights == 0)))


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
        or not is_significant(explained, count, left, freedom)
    ):
        return None
    # A real systematic explains a residual too, but it leaves the noise.
    if not is_less_than_noise(left, freedom):
        return None
    return np.asarray(directions[:, real] @ (along / strengths[real]))
