"""The arguments of a measurement, checked against its values and put in one form."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, numbers
from pertinent.core.binning import Bins, as_bins
from pertinent.core.errors import InputError
from pertinent.core.smearing import Domain, Smearing
from pertinent.core.sources import Independent, Matrix, Shared, Source


def column(shape: tuple[int, ...], given: ArrayLike, what: str) -> Array:
    """One finite number for each value, flat."""
    array, size = numbers(given, f"the {what}"), math.prod(shape)
    if array.shape not in (shape, (size,)) and not array.size == size == 1:
        raise InputError(
            f"There are {size} values, but the {what} have shape {array.shape}. "
            "Give one for each value."
        )
    return array.reshape(size)


def bins_for(shape: tuple[int, ...], given: Any) -> Bins | None:
    """The bins of values that have `shape`."""
    size = math.prod(shape)
    if not size:
        raise InputError("A measurement needs at least one value.")
    if given is None:
        return None
    bins = as_bins(given)
    if len(bins) != size or (len(shape) > 1 and bins.ndim > 1 and shape != bins.shape):
        raise InputError(
            f"The values have shape {shape}, but the bins have shape {bins.shape}. Give one more "
            "edge than there are bins, and a grid's values with the first axis first."
        )
    return bins


def points_for(
    shape: tuple[int, ...], given: Any, bins: Bins | None
) -> Array | dict[str, Array] | None:
    """The points: one array, or named columns."""
    if given is None:
        return None
    named = hasattr(given, "keys") and np.ndim(given) != 1
    if not named and np.ndim(given) == 2 and np.size(given) > math.prod(shape):
        raise InputError(
            f"The points have shape {np.shape(given)}. Give several coordinates as named columns: "
            "x={'E': ..., 'angle': ...}."
        )
    labels = list(given.keys()) if named else ["x"]
    columns = {
        str(name): column(shape, given[name] if named else given, f"points {name!r}")
        for name in labels
    }
    for name in () if bins is None else bins.names:
        if name in columns:
            raise InputError(
                f"{name!r} names both points and a coordinate of the bins. Leave out x= to "
                "integrate a model over the bins, or leave out bins= to evaluate it at the points."
            )
    return columns if named else columns["x"]


def sources_for(values: Array, given: Any) -> dict[str, Source]:
    """The named sources, each with one entry for each value."""
    named = given if isinstance(given, Mapping) else {"total": given}
    if given is None or not named:
        raise InputError(
            "A measurement needs an uncertainty: errors, a covariance, or named sources."
        )
    sources = {}
    for name, source in named.items():
        if not isinstance(source, Source):
            array = numbers(source, f"the uncertainty {name!r}")
            is_matrix = array.ndim == 2 and array.shape != values.shape
            source = Matrix(array) if is_matrix else Independent(array)
        sources[str(name)] = source.fitted(values.shape, str(name))
        if isinstance(source, Shared) and callable(source.shifts):
            flat = values.reshape(-1)
            numbers(source.rows(flat, flat).T, f"the shifts of {name!r} at the data")
    return sources


def smearing_for(own: Domain, given: Smearing | ArrayLike) -> Smearing:
    """The smearing of a measurement that lies on `own`, with the domain of its truth settled."""
    smearing = given if isinstance(given, Smearing) else Smearing(given)
    rows, columns = smearing.matrix.shape
    if rows != own.size:
        raise InputError(
            f"There are {own.size} values, but the smearing is {rows} × {columns}. "
            "It must be measured × true: transpose it if it is not."
        )
    if smearing.domain is not None:
        return smearing
    return smearing.changed(domain=own if rows == columns else Domain(columns, {}))


def prediction_for(domain: Domain, given: ArrayLike) -> Array:
    """Predictions on `domain`, flat along their last axis."""
    array = numbers(given, "the prediction")
    if array.ndim == 0 or (domain.bins is not None and array.shape == domain.bins.shape):
        array = np.broadcast_to(array.reshape(-1), (domain.size,))
    if array.shape[-1] != domain.size:
        raise InputError(
            f"The prediction has shape {array.shape}, but {domain.size} values are needed: "
            "one for each bin, before any smearing."
        )
    return array


def index_for(size: int, mask: ArrayLike | slice) -> Array:
    """The indices that a mask, a slice or a list of indices selects."""
    chosen: Any = mask if isinstance(mask, slice) else np.reshape(mask, -1)
    try:
        index: Array = np.arange(size)[chosen]
    except IndexError:
        raise InputError(
            f"Select with a mask of {size} booleans, a slice, or whole numbers below {size}."
        ) from None
    if not index.size:
        raise InputError("The selection leaves no bin. Select at least one.")
    if np.bincount(index).max() > 1:
        raise InputError(
            f"The selection holds bin {np.bincount(index).argmax()} more than once. "
            "For a mask, use booleans rather than zeros and ones."
        )
    return index
