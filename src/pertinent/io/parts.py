"""A measurement in the plain terms that other programs know: errors, shifts and matrices."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Prediction, Shared, Source


class Part(NamedTuple):
    """Independent errors or one shift, ``(n,)``, or a covariance; in fractions if `relative`."""

    label: str
    kind: Literal["error", "shift", "covariance"]
    numbers: Array
    relative: bool


def is_plain(source: Source) -> bool:
    """Whether `parts` loses nothing of the way in which the source follows the prediction."""
    return isinstance(source, Independent | Matrix | Shared) and source.motion != "other"


def parts(measurement: Measurement) -> list[Part]:
    """The sources, with distinct labels. Those that are not plain are evaluated at the data."""
    found: dict[str, Part] = {}
    for name, source in measurement.uncertainty.items():
        for part in _parts(name, source, measurement.values):
            label = part.label
            while label in found:
                label += "'"
            found[label] = part._replace(label=label)
    return list(found.values())


def _parts(name: str, source: Source, values: Array) -> Iterator[Part]:
    relative = is_plain(source) and source.motion == "proportional"
    covariance = source.covariance(Prediction(np.ones(len(values)) if relative else values), values)
    if isinstance(source, Independent):
        yield Part(name, "error", source.sigma, relative)
    elif covariance.low_rank and covariance.shifts is not None:
        several = len(covariance.shifts) > 1
        for number, shift in enumerate(covariance.shifts, 1):
            yield Part(f"{name} {number}" if several else name, "shift", shift, relative)
    elif covariance.full or covariance.shifts is not None:
        matrix = covariance.dense()
        yield Part(name, "covariance", (matrix + matrix.T) / 2, relative)
    else:
        yield Part(name, "error", np.sqrt(covariance.diagonal()), relative)


def distinct_columns(measurement: Measurement) -> dict[str, Array]:
    """The named points, without an x that only repeats another column."""
    columns = dict(measurement.columns)
    if len(columns) == 2 and "x" in columns and np.array_equal(*columns.values()):
        del columns["x"]
    return columns


def publishable(thing: Any, kind: str) -> dict[str, Measurement]:
    """The measurements to write, by name."""
    named = thing if isinstance(thing, Mapping) else {getattr(thing, "name", None) or "data": thing}
    for name, each in named.items():
        if not isinstance(each, Measurement):
            raise InputError(
                f"{kind} holds measurements, and {name!r} is a {type(each).__name__}. Write it as "
                ".json, which keeps any result whole."
            )
    if not named:
        raise InputError("There is nothing to write. Give a measurement, or a dict of them.")
    return {str(name): each for name, each in named.items()}
