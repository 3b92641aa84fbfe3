"""Spectra as rows, from an array or from a list of histograms."""

from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, frozen, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError
from pertinent.core.histograms import contents, is_histogram

MOST_SAMPLES = 200_000


class Samples(NamedTuple):
    """`values` and `variances` are ``(samples, bins)``."""

    values: Array
    variances: Array | None
    bins: Bins | None


def samples(given: Any, what: str, bins: Any = None) -> Samples:
    """Unpack `given`, which has one spectrum a row. Spectra on a grid are flattened."""
    boxes = None if bins is None else as_bins(bins)
    variances = None
    if isinstance(given, list | tuple) and given and all(map(is_histogram, given)):
        each = [contents(histogram, what) for histogram in given]
        boxes = boxes or each[0].bins
        for index, histogram in enumerate(each):
            assert boxes is not None and histogram.bins is not None
            if not histogram.bins.matches(boxes):
                raise InputError(
                    f"Histogram {index} of {what} has {histogram.bins}, not {boxes}. "
                    "Fill them all with the same bins."
                )
        given = [h.values for h in each]
        if any(h.variances is not None for h in each):
            spreads = [h.values if h.variances is None else h.variances for h in each]
            variances = frozen(np.reshape(spreads, (len(each), -1)))
    array = numbers(given, what)
    if array.ndim < 2 or not array.size:
        raise InputError(f"Give {what} with one spectrum a row, not with shape {array.shape}.")
    if len(array) > MOST_SAMPLES:
        raise InputError(f"There may be {MOST_SAMPLES:,} of {what} at most. Use a random part.")
    if boxes is not None and array.shape[1:] not in (boxes.shape, (len(boxes),)):
        raise InputError(
            f"There are {len(boxes)} bins, but {what} have shape {array.shape}. "
            "Give one spectrum a row: transpose them if they are columns."
        )
    return Samples(array.reshape(len(array), -1), variances, boxes)


def label_codes(labels: Any, count: int, what: str) -> tuple[tuple[str, ...], Array]:
    """The distinct `labels` as text, and the place of each of the `count` samples among them."""
    if np.shape(labels) != (count,):
        raise InputError(
            f"There are {count} spectra, but {what} have shape {np.shape(labels)}. "
            "Give one label for each spectrum."
        )
    names, codes = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    return tuple(names.tolist()), frozen(codes)
