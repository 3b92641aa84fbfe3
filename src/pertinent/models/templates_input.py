"""A template as users give it, and what is known of the sample behind it."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pertinent.core import histograms, parsing
from pertinent.core.arrays import Array, numbers, require
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Poisson

# "unknown" is exact for want of variances, although it looks like neither a shape nor counts.
Origin: TypeAlias = Literal["counted", "weighted", "exact", "unknown"]


class Sample(NamedTuple):
    """One histogram. Its `variances` are zero if it is taken to be exact."""

    contents: Array
    variances: Array
    bins: Bins | None
    origin: Origin


def sample_of(
    given: Any, what: str, variances: Any = None, statistics: bool | None = None
) -> Sample:
    """The template `given`, which `what` names in errors."""
    values, stored, bins = _unpacked(given, what)
    values = np.atleast_1d(values)
    remedy = "A template cannot be negative. Use wider bins, in which the weights sum to more."
    require(values >= 0, values, what, remedy)
    if not values.any():
        raise InputError(f"There is nothing in {what}. Check its range, or leave that class out.")
    if variances is not None:
        stored = parsing.column(values.shape, variances, f"the variances of {what}")
    if statistics is False:
        return Sample(values, np.zeros(values.shape), bins, "exact")
    if stored is not None:
        stored = stored.reshape(values.shape)
        require(stored >= 0, stored, f"the variances of {what}", "A variance cannot be negative.")
        origin: Origin = "counted" if np.array_equal(stored, values) else "weighted"
        return Sample(values, stored, bins, origin if stored.any() else "exact")
    normalised = np.isclose(values.sum(), 1, rtol=1e-3) or (
        bins is not None and np.isclose(values.ravel() @ np.nan_to_num(bins.volumes), 1, rtol=1e-3)
    )
    whole = np.array_equal(values, np.round(values))
    # Bare numbers that are the same wherever they are not zero were typed, not sampled.
    typed = bins is None and np.ptp(values[values > 0]) == 0
    if statistics or (whole and not typed and values.sum() > 1):
        return Sample(values, values, bins, "counted")
    return Sample(
        values, np.zeros(values.shape), bins, "exact" if normalised or typed else "unknown"
    )


def _unpacked(given: Any, what: str) -> histograms.Contents:
    if isinstance(given, Measurement):
        given = _as_contents(given)
        plain = all(isinstance(s, Poisson) and s.plain for s in given.uncertainty.values())
        shape = given.values.shape if given.bins is None else given.bins.shape
        variances = None if plain else given.covariance().base.diagonal()
        return histograms.Contents(given.values.reshape(shape), variances, given.bins)
    if histograms.is_histogram(given) and given.kind == "COUNT" and given.variances() is None:
        return histograms.Contents(numbers(given.values(), what), None, as_bins(tuple(given.axes)))
    return histograms.contents(given, what)


def _as_contents(given: Measurement) -> Measurement:
    if not given.density or given.bins is None:
        return given
    volumes = given.bins.volumes
    errors = np.sqrt(given.covariance().base.diagonal())
    return Measurement(given.values * volumes, errors * volumes, bins=given.bins)


def filled(name: str, events: Any, weights: Any, bins: Bins) -> tuple[Array, Array, int]:
    """The contents and variances of a histogram of `events`, and how many lie outside it."""
    what = f"the events of {name!r}"
    columns = getattr(events, "keys", None)
    if columns is not None:
        missing = [axis for axis in bins.names if axis not in columns()]
        if missing:
            raise InputError(
                f"There is no column {missing[0]!r} in {what}. Name the axes after the columns, "
                "as in bins={'energy': edges}."
            )
        points = numbers([events[axis] for axis in bins.names], what, finite=False).T
    else:
        points = numbers(events, what, finite=False)
        if isinstance(events, tuple) and points.ndim == 2 and len(points) == bins.ndim:
            points = points.T
    if np.isnan(points).any():
        first = np.argwhere(np.isnan(points))[0, 0]
        raise InputError(f"Event {first} of {name!r} is NaN. Leave out events that have no value.")
    place = bins.locate(points) + 1
    if weights is None:
        contents = variances = np.bincount(place, minlength=len(bins) + 1).astype(float)
    else:
        each = parsing.column(place.shape, weights, f"the weights of {name!r}")
        contents, variances = (np.bincount(place, w, len(bins) + 1) for w in (each, each * each))
    inside = (sums[1:].reshape(bins.shape) for sums in (contents, variances))
    return next(inside), next(inside), int(np.count_nonzero(place == 0))
