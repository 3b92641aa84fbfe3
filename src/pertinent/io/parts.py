"""A measurement in the plain terms that other programs know: errors, shifts and matrices."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide, require
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Matrix, Prediction, Shared, Source
from pertinent.io.document import UNLABELLED
from pertinent.io.stored_errors import is_total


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
        # Beside other errors, any reader would take one that is called total for their sum.
        is_part = len(measurement.uncertainty) > 1 and (is_total(name) or name == UNLABELLED)
        for part in _parts("main" if is_part else name, source, measurement.values):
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


def proportional(name: str, source: Source, values: Array) -> Source:
    """A source in the units of the values, as the fractions of them that it is."""
    if source.motion != "fixed":
        return source
    each = list(_parts(name, source.fitted(values.shape, name), values))
    sizes = [p.numbers.diagonal() if p.kind == "covariance" else p.numbers for p in each]
    remedy = f"The source {name!r} cannot be proportional to it. Leave that bin out of the file."
    require((values != 0) | ~np.any(sizes, axis=0), values, "the values", remedy)
    inverse = divide(1.0, values)
    if each[0].kind == "covariance":
        return Matrix(each[0].numbers * np.outer(inverse, inverse), relative=True)
    if each[0].kind == "error":
        return Independent(each[0].numbers * np.abs(inverse), relative=True)
    return Shared(np.stack([part.numbers * inverse for part in each], axis=1), relative=True)


def true_limits(measurement: Measurement) -> dict[str, Array]:
    """The 68% limits of an unfolded result's true contents, which its errors do not give."""
    if not hasattr(measurement, "interval"):
        return {}
    return dict(zip(("lower", "upper"), measurement.interval(), strict=True))


def distinct_columns(measurement: Measurement) -> dict[str, Array]:
    """The named points, without an x that only repeats another column."""
    columns = dict(measurement.columns)
    others = [column for name, column in columns.items() if name != "x"]
    if len(columns) == 2 and len(others) == 1 and np.array_equal(columns["x"], others[0]):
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
