"""What a user asked `fit` for, checked and put in one form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from pertinent.core.arrays import numbers
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.models.base import Model, Prior
from pertinent.models.formula import Formula
from pertinent.models.function import Function

Mode: TypeAlias = Literal["model", "published"]


@dataclass(frozen=True, eq=False)
class Setup(Record):
    """Everything that defines a fit. `priors` include the models' own, and hold no fixed name."""

    datasets: tuple[Measurement, ...]
    models: tuple[Model, ...]
    bounds: Mapping[str, tuple[float, float]]
    priors: tuple[Prior, ...]
    fixed: Mapping[str, float]
    shared: tuple[str, ...]
    covariance: Mode
    joint: bool


def as_datasets(data: Any) -> tuple[Measurement, ...]:
    """One measurement or several, as a tuple."""
    datasets = tuple(data) if isinstance(data, list | tuple) else (data,)
    if not datasets or not all(isinstance(each, Measurement) for each in datasets):
        raise InputError(
            "The data must be a Measurement, or a list of them. "
            "Make one with Measurement(values, errors, x=x) or Measurement.counts(histogram)."
        )
    return datasets


def as_models(model: Any, count: int, names: Iterable[str] = ()) -> tuple[Model, ...]:
    """A model for each of `count` data sets; `names` are those of a function's ``*args``."""
    given = tuple(model) if isinstance(model, list | tuple) else (model,) * count
    if len(given) != count:
        raise InputError(f"There are {count} data sets but {len(given)} models. Give one for each.")
    return tuple(_as_model(each, tuple(names)) for each in given)


def _as_model(model: Any, names: tuple[str, ...]) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        return Formula(model)
    if callable(model):
        return Function(model, names)
    raise InputError(
        f"A model is a formula, a function, Templates or Universes, not {type(model).__name__}. "
        "To test a fixed prediction, use diagnose."
    )


def by_name(given: Any, keyword: str, names: Sequence[str] | None = None) -> dict[Any, Any]:
    """A keyword that is a dict by parameter name, with every name among `names`."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"Give {keyword} as a dict by parameter name, such as {{'a': ...}}.")
    for name in () if names is None else given:
        if names is not None and name not in names:
            raise InputError(f"In {keyword}: {unknown('parameter', name, names)}")
    return dict(given)


def values_by_name(given: Any, keyword: str, names: Sequence[str]) -> dict[str, float]:
    """A keyword that gives one number for some parameters."""
    values = {}
    for name, value in by_name(given, keyword, names).items():
        number = numbers(value, f"{keyword}[{name!r}]")
        if number.size != 1 or isinstance(value, bool):
            raise InputError(f"Give {keyword}[{name!r}] as one number, not {value!r}.")
        values[name] = number.item()
    return values


def as_bounds(
    given: Any, models: Sequence[Model], names: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """The models' bounds overridden by the user's, with infinity for an open side."""
    pairs = {name: pair for model in models for name, pair in model.default_bounds().items()}
    bounds = {}
    for name, pair in (pairs | by_name(given, "bounds", names)).items():
        try:
            low, high = (None, None) if pair is None else pair
            low, high = (
                -np.inf if low is None else float(low),
                np.inf if high is None else float(high),
            )
        except (TypeError, ValueError):
            low = high = np.nan
        if not low < high:
            raise InputError(
                f"The bounds of {name!r} are {pair!r}. Give (low, high) with low below high and "
                "None for an open side; to hold a parameter still, use fixed."
            )
        bounds[name] = (low, high)
    return bounds


def as_priors(
    given: Any, models: Sequence[Model], names: Sequence[str], fixed: Mapping[str, float]
) -> tuple[Prior, ...]:
    """The user's priors, and the models' own for the parameters that those leave."""
    if isinstance(given, Prior):
        own = [given]
    elif isinstance(given, list | tuple) and all(isinstance(each, Prior) for each in given):
        own = list(given)
    else:
        own = [_prior(key, pair) for key, pair in by_name(given, "priors").items()]
    taken = [name for prior in own for name in prior.names]
    by_name(dict.fromkeys(taken), "priors", names)
    if len(set(taken)) < len(taken):
        twice = {name for name in taken if taken.count(name) > 1}
        raise InputError(f"There is more than one prior on {listed(sorted(twice))}. Keep one.")
    defaults: list[Prior] = []
    for model in models:
        prior = _without(model.default_prior(), taken)
        if prior is None or any(_same(prior, other) for other in defaults):
            continue
        clash = {name for other in defaults for name in other.names} & {*prior.names}
        if clash:
            raise InputError(
                f"The models have different priors on {listed(sorted(clash))}. Give them the same "
                "ones, or say which holds with priors=."
            )
        defaults.append(prior)
    conditioned = (_given(prior, fixed) for prior in (*own, *defaults))
    return tuple(prior for prior in conditioned if prior is not None)


def _prior(key: Any, pair: Any) -> Prior:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(f"Give the prior on {key!r} as (centre, error), not {pair!r}.")
    return Prior(key, *pair)


def _same(one: Prior, other: Prior) -> bool:
    return (
        one.names == other.names
        and np.allclose(one.covariance, other.covariance, rtol=1e-9, atol=0)
        and one.spread.chi2(one.centre - other.centre) < 1e-12
    )


def _without(prior: Prior | None, names: Sequence[str]) -> Prior | None:
    """The marginal prior of the other parameters."""
    if prior is None or not {*names} & {*prior.names}:
        return prior
    rest = [index for index, name in enumerate(prior.names) if name not in names]
    if not rest:
        return None
    return Prior(
        [prior.names[i] for i in rest], prior.centre[rest], prior.covariance[np.ix_(rest, rest)]
    )


def _given(prior: Prior, fixed: Mapping[str, float]) -> Prior | None:
    """The prior of the free parameters, given the values of the fixed ones."""
    held = np.array([name in fixed for name in prior.names])
    if held.all() or not held.any():
        return None if held.all() else prior
    cross = prior.covariance[np.ix_(~held, held)]
    gain = Covariance(matrix=prior.covariance[np.ix_(held, held)]).solve(cross)
    offset = np.array([fixed[name] for name in prior.names if name in fixed]) - prior.centre[held]
    spread = prior.covariance[np.ix_(~held, ~held)] - gain @ cross.T
    return Prior(
        [n for n in prior.names if n not in fixed], prior.centre[~held] + gain @ offset, spread
    )


def as_shared(
    given: str | Iterable[str] | None, datasets: Sequence[Measurement]
) -> tuple[str, ...]:
    """The names of the sources that are one and the same in all data sets that have them."""
    names = tuple(dict.fromkeys([given] if isinstance(given, str) else given or ()))
    for name in names:
        if sum(name in data.uncertainty for data in datasets) < 2:
            known = dict.fromkeys(key for data in datasets for key in data.uncertainty)
            if name not in known:
                raise InputError(f"In shared: {unknown('source', name, known)}")
            raise InputError(
                f"Only one data set has the source {name!r}, so it cannot be shared. "
                "Give it the same name in the others."
            )
    return names
