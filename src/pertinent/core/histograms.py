"""Contents, variances and bins from an array or any UHI histogram."""

from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError


class Contents(NamedTuple):
    """A histogram without its flow bins. The arrays keep the histogram's shape."""

    values: Array
    variances: Array | None
    bins: Bins | None


def is_histogram(given: object) -> bool:
    """Whether `given` follows the UHI plotting protocol."""
    return all(hasattr(given, name) for name in ("values", "variances", "axes"))


def contents(given: Any, what: str = "the counts") -> Contents:
    """Unpack an array, the result of `numpy.histogram`, or a UHI histogram.

    The variances are None where the input has none of its own: where they only repeat the
    contents, they may have been invented by the library that holds them.
    """
    if isinstance(given, tuple) and len(given) > 1 and _from_numpy(given):
        values, *edges = given
        axes = edges[0] if isinstance(edges[0], list | tuple) else edges
        return Contents(numbers(values, what), None, Bins.grid(*axes))
    if not is_histogram(given):
        return Contents(numbers(given, what), None, None)
    if given.kind != "COUNT":
        raise InputError(
            f"The histogram of {what} is a profile of means. Use a histogram of counts, or give "
            "its values and errors to Measurement."
        )
    values, variances = numbers(given.values(), what), given.variances()
    bins = as_bins(tuple(given.axes))
    if variances is None:
        raise InputError(
            f"The histogram of {what} was weighted or scaled, but keeps no variances. Fill it with "
            "Weight storage, or give its values and their variances as arrays."
        )
    if np.array_equal(variances, values):
        return Contents(values, None, bins)
    return Contents(values, numbers(variances, f"the variances of {what}"), bins)


def _from_numpy(parts: tuple[Any, ...]) -> bool:
    values, first = parts[:2]
    edges = first[0] if isinstance(first, list | tuple) and first else first
    return (
        isinstance(values, np.ndarray) and values.ndim > 0 and np.shape(edges) == (len(values) + 1,)
    )
