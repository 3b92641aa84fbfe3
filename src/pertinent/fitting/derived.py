"""The parameters' covariance, carried to predictions and to other quantities."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, correlation
from pertinent.core.binning import as_bins
from pertinent.core.covariance import square_root
from pertinent.core.errors import InputError, unknown
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Shared
from pertinent.fitting.parts import Part
from pertinent.fitting.problem import Problem
from pertinent.models.base import Predictor
from pertinent.models.expression import parse
from pertinent.models.formula import Evaluated
from pertinent.models.function import Called


def _propagated(values: Array, slopes: Array, covariance: Array, **place: Any) -> Measurement:
    root = np.sqrt(covariance.diagonal())[:, None] * square_root(correlation(covariance))
    return Measurement(values, {"fit": Shared(slopes.T @ root)}, **place)


def part_like(problem: Problem, theta: Array, index: int, like: Measurement) -> Part:
    """Model `index` of the problem, bound to another measurement."""
    predictor = problem.setup.models[index].bind(like.domain)
    for name in predictor.parameters:
        if name not in problem.names:
            raise InputError(
                f"The model needs the points {name!r}. Give them as x={{{name!r}: ...}}."
            )
    placement = problem.placement(predictor.parameters)
    return Part(like.batch(), predictor.refined(placement.gather(theta)[0]), placement)


def band(
    problem: Problem,
    theta: Array,
    covariance: Array,
    index: int,
    like: Measurement | None,
    place: Mapping[str, Any],
) -> Measurement:
    """The prediction for the data, for another measurement, or at the points or bins in `place`."""
    if not 0 <= index < len(problem.parts):
        raise InputError(f"There is no model {index}: the fit has {len(problem.parts)}.")
    if place:
        for key in place.keys() - {"x", "bins", "density"}:
            raise unknown("keyword", key, ("x", "bins", "density"))
        points: Any = place.get("x")
        first = next(iter(points.values())) if isinstance(points, Mapping) else points
        size = np.size(first) if place.get("bins") is None else len(as_bins(place["bins"]))
        like = Measurement(np.zeros(size), 1.0, **place)
    part = problem.parts[index] if like is None else part_like(problem, theta, index, like)
    like = problem.measurements[index] if like is None else like
    at, slopes = part.linearise(theta)
    where = {"x": like.x, "bins": like.bins, "density": like.density, "unit": like.unit}
    fitted = _propagated(at.values[0], slopes[0], covariance, **where)
    own = problem.setup.models[index].own_sources(like, problem.setup.models)
    return fitted.with_sources(own) if own else fitted


def quantities(values: Mapping[str, float], covariance: Array, given: Any) -> Measurement:
    """One value for each formula or function of the parameters, in the order given."""
    each = list(given.values()) if isinstance(given, Mapping) else [given]
    names = list(values)
    results, slopes = np.zeros(len(each)), np.zeros((len(names), len(each)))
    for column, quantity in enumerate(each):
        predictor: Predictor
        if isinstance(quantity, str):
            predictor = Evaluated(parse(quantity), {}, 1)
        else:
            arguments = list(inspect.signature(quantity).parameters)
            predictor = Called(
                lambda _, *a, f=quantity: f(*a), ["", *arguments], (), {}, 1
            ).sharpened()
        for name in predictor.parameters:
            if name not in values:
                raise unknown("parameter", name, names)
        point = np.array([[values[name] for name in predictor.parameters]])
        value, slope = predictor.linearise(point, np.arange(point.size))
        if not np.isfinite(value.item() + slope.sum()):
            raise InputError(
                f"The quantity {getattr(quantity, '__name__', quantity)!r}, or its slope, is not "
                "finite at the fitted values. Check it for a division by zero."
            )
        results[column] = value.item()
        slopes[[names.index(name) for name in predictor.parameters], column] = slope.reshape(-1)
    label = (
        ", ".join(map(str, given))
        if isinstance(given, Mapping)
        else given
        if isinstance(given, str)
        else None
    )
    return _propagated(results, slopes, covariance, name=label)
