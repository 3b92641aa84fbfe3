"""A p-value that holds at low counts.

There χ² no longer has its distribution, so counts are tested by their deviance. Its first three
cumulants are summed exactly, bin by bin, given the fitted parameters, and a shifted χ²
distribution with those cumulants gives the tail. At high counts that is the usual test.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.sources import Poisson, Shared
from pertinent.core.statistics import chi2_p_value
from pertinent.fitting.terms import DataTerm

if TYPE_CHECKING:
    from pertinent.fitting.result import Fit

_FEW = 25.0  # expected events
_VAGUEST = 0.5
_BLOCK = 4096


class _Counts(NamedTuple):
    """Each bin's events are `trials` × `chance` on average: binomial, and Poisson in the limit.

    Their `deviance` includes the pulls of any `shifts`. `slopes` and `shifts` are in events.
    """

    deviance: float
    mean: Array
    chance: Array
    slopes: Array
    shifts: Array


def _counting(term: DataTerm) -> Poisson | None:
    """The source of a term that holds counts, and otherwise only shifts."""
    batch = term.parts[0].batch
    rest = [s for s in batch.uncertainty.sources.values() if not isinstance(s, Shared)]
    if len(term.parts) > 1 or term.published or len(rest) != 1 or not isinstance(rest[0], Poisson):
        return None
    return rest[0] if rest[0].scale.all() and not rest[0].constant.any() else None


def has_few_counts(fit: "Fit") -> bool:
    """Whether χ² and ndf alone would give the wrong p-value."""
    problem = fit.problem
    return any(
        (source := _counting(term)) is not None
        and np.any(fit.predictions[group[0]] < _FEW * source.scale)
        for term, group in zip(problem.data_terms(), problem.groups, strict=True)
    )


def is_ordinary(fit: "Fit") -> bool:
    """Whether the fit is plainly neither poor nor too good, judged without its p-value."""
    if not has_few_counts(fit):
        return bool(abs(fit.chi2 - fit.ndf) < 2 * np.sqrt(2 * abs(fit.ndf)))
    data, *others = fit.problem.measurements
    source, *shifts = data.uncertainty.values()
    if others or shifts or fit.setup.priors or not isinstance(source, Poisson):
        return False
    mean = np.maximum(fit.predictions[0] / source.scale, 1e-60)
    deviances = [2 * _half_deviance(np.maximum(data.values, 0) / source.scale, mean).sum()]
    if fit.models[0].has_statistics:
        deviances.append(fit.chi2)
    means, levels, variances = _table()
    place = np.clip(np.log(mean / means[0]) / np.log(means[1] / means[0]), 0, len(means) - 1)
    nearest = (place + 0.5).astype(np.intp)
    level, variance = levels[nearest].sum(), variances[nearest].sum() - 2 * len(fit.free)
    return all((each - level + len(fit.free)) ** 2 < 6 * variance for each in deviances)


@cache
def _table() -> tuple[Array, Array, Array]:
    """Poisson means, the mean deviance, and the variance of it that no fit can take away."""
    means = np.geomspace(1e-7, 100, 512)
    d, zz, dz, dd, *_ = _moments(means, np.zeros(len(means)))
    return means, d, dd - dz**2 / zz


def p_value(fit: "Fit") -> float | None:
    """The probability of a worse fit, or None without degrees of freedom."""
    if fit.ndf <= 0 or not has_few_counts(fit):
        return chi2_p_value(fit.chi2, fit.ndf)
    theta, count = fit.theta, len(fit.free)
    statistic, normal, information, counted = 0.0, 0, np.zeros((count, count)), []
    with np.errstate(all="ignore"):
        for whole in fit.problem.terms(theta):
            term = getattr(whole, "pooled", whole)
            source = _counting(term) if isinstance(term, DataTerm) else None
            if isinstance(term, DataTerm) and source is not None:
                counted.append(_counts(term, source, theta))
                statistic += counted[-1].deviance
            else:
                local = term.local(theta)
                statistic += float(local.chi2[0])
                normal += int(term.rank(theta).sum())
                information += local.information[0]
        # A parameter on its bound absorbs nothing.
        loose = (theta[0] != fit.problem.low) & (theta[0] != fit.problem.high)
        counted = [each._replace(slopes=each.slopes[loose]) for each in counted]
        mean, variance, third = _cumulants(counted, information[np.ix_(loose, loose)], normal)
    if not variance > 1e-9:
        return None
    third = max(third, 0.01 * variance**1.5)  # without upward skew, nearly normal
    ndf = 8 * variance**3 / third**2
    return chi2_p_value(ndf + (statistic - mean) * np.sqrt(2 * ndf / variance), ndf)


def _counts(term: DataTerm, source: Poisson, theta: Array) -> _Counts:
    predictions, expected, slopes = term.linearise(theta)
    (at,), whole = predictions, term.parts[0].batch.uncertainty
    shifts = whole.covariance(at).shifts
    shifts = np.zeros((0, expected.size)) if shifts is None else shifts.reshape(-1, expected.size)
    pulls = shifts @ term.whitener(predictions).solve(term.values - expected)[0]
    counts = np.maximum(term.values[0], 0) / source.scale
    mean = np.maximum((expected[0] + pulls @ shifts) / source.scale, 1e-60)
    # With simulated templates, data and simulation share each bin's events between them.
    variance = getattr(at, "variance", None)
    if variance is None or term.parts[0].batch.smearing is not None:
        chance, own, factor = np.zeros(len(mean)), 0.0, np.ones(len(mean))
    else:
        simulated = mean**2 / np.maximum(variance[0] / source.scale**2, 1e-9 * mean)
        chance, factor = mean / (mean + simulated), (counts + simulated) / (mean + simulated)
        own = simulated @ (factor - 1 - np.log1p(np.maximum(factor - 1, 1e-15 - 1)))
    mean = mean * factor
    deviance = 2 * (_half_deviance(counts, mean).sum() + own) + np.dot(pulls, pulls)
    scale = factor * (1 - chance) / source.scale
    return _Counts(float(deviance), mean, chance, slopes[0] * scale, shifts * scale)


def _half_deviance(counts: Array, mean: Array) -> Array:
    return np.asarray(counts * np.log(divide(counts, mean) + (counts == 0)) - counts + mean)


def _cumulants(counted: list[_Counts], information: Array, normal: int) -> Array:
    """Those of the whole statistic, with `normal` further terms that have this `information`."""
    mean, chance = (np.concatenate([getattr(c, f) for c in counted]) for f in ("mean", "chance"))
    pulls, count = sum(len(c.shifts) for c in counted), len(information)
    design, row, column = np.zeros((count + pulls, len(mean))), count, 0
    for each in counted:
        bins = slice(column, column + len(each.mean))
        design[:count, bins], design[row : row + len(each.shifts), bins] = each.slopes, each.shifts
        row, column = row + len(each.shifts), bins.stop
    moments = np.hstack(
        [
            _moments(mean[i : i + _BLOCK], chance[i : i + _BLOCK])
            for i in range(0, len(mean), _BLOCK)
        ]
    )
    d, zz, dz, dd, zzz, dzz, ddz, ddd = moments
    weights = divide(1.0, zz * (zz > 1e-12))
    total = (design * weights) @ design.T
    total[:count, :count] += information
    total[count:, count:] += np.eye(pulls)
    scale = divide(1.0, np.sqrt(total.diagonal()))
    gain = (
        np.linalg.pinv(total * scale * scale[:, None]) * scale * scale[:, None] @ (design * weights)
    )
    leverage = np.sum(gain * design, axis=0)
    # The fit holds the score at zero, so what of each bin's deviance follows the score is gone.
    slope = (design @ (weights * dz)) @ gain
    bent = (dzz - slope * zzz) * weights / 2
    second = dd - 2 * slope * dz + slope**2 * zz
    third = ddd - 3 * slope * ddz + 3 * slope**2 * dzz - slope**3 * zzz
    spare = normal - count + leverage.sum()
    # The expansion fails in a bin whose prediction is less certain than its own size.
    leverage = np.minimum(leverage, _VAGUEST * zz)
    return np.array([
        d.sum() - leverage @ bent + spare,
        max(second.sum() - 2 * (leverage @ bent**2 - spare), (second.sum() + 2 * spare) / 4),
        third.sum() - 8 * (leverage @ bent**3 - spare),
    ])  # fmt: skip


def _moments(mean: Array, chance: Array) -> Array:
    """For each bin, the mean of its deviance d, and the central moments of d and its count z."""
    trials = divide(mean, chance, np.inf)
    flipped = chance > 0.5
    mean, chance = np.where(flipped, trials - mean, mean), np.minimum(chance, 1 - chance)
    spread = mean * (1 - chance)
    # Williams's correction serves where there are many events.
    level = 1 + (1 - chance + chance**2) / (6 * np.maximum(spread, 1))
    zero, skew = np.zeros(len(mean)), spread * (1 - 2 * chance)
    result = np.array([level, spread, zero, 2 * level**2, skew, 2 * spread, zero, 8 * level**3])
    few = np.flatnonzero(mean < _FEW)
    if few.size:
        result[:, few] = _summed(mean[few, None], chance[few, None], trials[few, None])
    result[[2, 4, 6]] *= np.where(flipped, -1, 1)
    return result


def _summed(mean: Array, chance: Array, trials: Array) -> Array:
    counts = np.arange(mean.max() + 7 * np.sqrt(mean.max()) + 7)
    ratios = np.maximum(mean - chance * counts[:-1], 0) / ((1 - chance) * counts[1:])
    weights = np.cumprod(np.hstack([np.ones_like(mean), ratios]), axis=1)
    weights /= weights.sum(axis=1, keepdims=True)
    finite = np.minimum(trials, 1e9)
    others = _half_deviance(np.maximum(finite - counts, 0), finite - mean) * (trials < 1e7)
    deviance = 2 * (_half_deviance(counts, mean) + others)
    level = np.vecdot(weights, deviance)
    d, z = deviance - level[:, None], counts - (weights @ counts)[:, None]
    wd, wz = weights * d, weights * z
    pairs = ((wz, z), (wd, z), (wd, d), (wz, z * z), (wd, z * z), (wd, d * z), (wd, d * d))
    return np.array([level, *(np.vecdot(*pair) for pair in pairs)])
