"""The scale of weighted counts, freed from the noise of each bin's own weights.

A bin's Σw²/Σw is small when its sum fluctuated down for want of large weights. A fit that takes it
at face value trusts those bins most, and comes out low: Peelle's puzzle again. So the scales are
replaced by a smooth trend, in every bin that differs from the trend by no more than noise.
"""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.binning import Bins
from pertinent.core.sources import Poisson

_FEWEST_BINS = 5
_MOST_CANCELLED = 0.2  # of the bins; with more, as for sWeights, the variance follows no scale
_NOISIEST = 4.0  # the variance of a scale's logarithm, times the bin's effective events
_REACH = 5.0  # standard deviations
_DEGREES = (1, 2, 3, 5)


def steadied(source: Poisson, values: Array, bins: Bins | None) -> Poisson:
    """`source` of the sums `values`, for a fit; itself if its scales hold no noise."""
    cancelled = source.constant > 0
    filled = (values > 0) & (source.scale > 0) & ~cancelled
    count = np.count_nonzero(filled)
    if count < _FEWEST_BINS or np.count_nonzero(cancelled) > _MOST_CANCELLED * count:
        return source
    logs, events = np.log(source.scale[filled]), values[filled] / source.scale[filled]
    # Second differences see the noise, but neither a trend nor, in the median, a few steps.
    spread = 1 / events[:-2] + 4 / events[1:-1] + 1 / events[2:]
    noise = min(float(np.median(np.diff(logs, 2) ** 2 / spread)) / 0.455, _NOISIEST)
    if noise < 1e-3:
        return source
    places = ranks(bins, values.shape)
    places = 2 * places / np.maximum(places.max(axis=1, keepdims=True), 1) - 1
    trend = _trend(logs, events, places, filled, noise)
    scale = np.where(cancelled, source.scale, np.exp(trend))
    # One event may have a weight near zero, so a low scale is judged by its ratio, not its log.
    gap = logs - trend[filled]
    apart = events * np.where(gap < 0, np.expm1(np.minimum(gap, 0)), gap) ** 2 > _REACH**2 * noise
    scale[filled] = np.where(apart, source.scale[filled], scale[filled])
    return source.changed(scale=scale)


def ranks(bins: Bins | None, shape: tuple[int, ...]) -> Array:
    """Each bin's rank on each axis, ``(axes, bins)``. Without `bins`, on a grid of `shape`."""
    if bins is None or bins.edges is not None:
        shape = shape if bins is None else bins.shape
        return np.indices(shape).reshape(len(shape), -1)
    return np.array([np.unique(axis, return_inverse=True)[1] for axis in bins.centres.T])


def _trend(logs: Array, events: Array, places: Array, filled: Array, noise: float) -> Array:
    """The logarithm of the scale in all bins: the lowest polynomial that the scales ask for."""
    best, least = np.zeros(0), np.inf
    for degree in (0, *_DEGREES):
        powers = (places ** (power + 1) for power in range(degree))
        design = np.vstack([np.ones(places.shape[1]), *powers]).T
        if degree and 3 * design.shape[1] > len(logs):
            break
        trend = np.clip(design @ _fitted(design[filled], logs, events), logs.min(), logs.max())
        cost = events @ (logs - trend[filled]) ** 2 / noise + 6 * design.shape[1]
        if cost < least:
            best, least = trend, cost
    return best


def _fitted(design: Array, logs: Array, events: Array) -> Array:
    """Coefficients at which Σw² matches scale × Σw, which holds even for one event a bin."""

    def solved(weights: Array, pulls: Array) -> Array:
        return np.asarray(np.linalg.lstsq(design.T * weights @ design, pulls @ design)[0])

    coefficients = solved(events, events * logs)
    for _ in range(8):
        ratio = np.exp(np.clip(logs - design @ coefficients, -20, 3))
        weights = events * ratio
        coefficients += solved(weights * (1 + ratio) / 2, weights * (ratio - 1)) / 1.5
    return np.asarray(coefficients)
