"""A finished fit, repeated with one mitigation or with each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import FitError, InputError, unknown
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.fitting import run
from pertinent.fitting.result import Fit
from pertinent.mitigation.errors import diagonal, enlarge, enlarge_for
from pertinent.mitigation.quantiles import quantile_map, reorder
from pertinent.mitigation.transforms import logarithm, norm_shape
from pertinent.models.base import Model, Prior
from pertinent.models.universes import Universes
from pertinent.studies.tension import total_weights

METHODS: Mapping[str, Callable[..., Any]] = {
    "enlarge": enlarge_for,
    "diagonal": diagonal,
    "norm_shape": norm_shape,
    "logarithm": logarithm,
    "quantile_map": quantile_map,
    "strict_quantile_map": partial(quantile_map, strict=True),
    "reorder": reorder,
}
_USUAL = ("enlarge", "diagonal", "norm_shape", "quantile_map", "reorder")

Only = int | str | Sequence[int | str] | None


def refit(fit: Fit, method: str, *, only: Only = None, **options: Any) -> Fit:
    """`fit` again, with the mitigation `method` and its `options`, and all else as it was.

    `only` names data sets of a joint fit, or gives their positions; by default it is all.
    """
    if method not in METHODS:
        raise unknown("mitigation", method, METHODS)
    setup, chosen = _checked(fit).repeatable().setup, _chosen(fit, only)
    data, models, priors = list(fit.datasets), list(fit.models), list(setup.priors)
    if method == "enlarge" and len(chosen) < len(data) and "names" in options:
        raise InputError("Priors are common to all data sets. Leave out either names or only.")
    if method == "enlarge" and len(chosen) == len(data):
        (models, priors), chosen = _enlarged(models, priors, options), []
    for index in chosen:
        data[index], models[index] = _applied(fit, index, method, options)
    data = [_set_apart(each, setup.shared) for each in data]
    shared = [name for name in setup.shared if sum(name in d.uncertainty for d in data) > 1]
    return run.refit(
        fit,
        data=data if setup.joint else data[0],
        model=models if setup.joint else models[0],
        priors=priors,
        shared=shared,
        recover=False,
    )


def _checked(fit: Fit) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(f"Give the Fit that is to be mitigated, not {type(fit).__name__}.")
    return fit


def _enlarged(
    models: Sequence[Any], priors: Sequence[Prior], options: Mapping[str, Any]
) -> tuple[list[Model], list[Prior]]:
    """The models with wider priors, and the fit's own priors widened alike."""
    wider = [enlarge(model, **options) for model in models]
    growth: dict[str, float] = {}
    for new, old in zip(wider, models, strict=True):
        growth.update(zip(new.names, new.sigma / old.sigma, strict=True))
    factors = [[growth.get(name, 1.0) for name in prior.names] for prior in priors]
    pairs = zip(priors, factors, strict=True)
    return [*wider], [Prior(p.names, p.centre, p.covariance * np.outer(f, f)) for p, f in pairs]


def _applied(fit: Fit, index: int, method: str, options: Mapping[str, Any]) -> Any:
    """Data set `index` and its model, mitigated."""
    data, model, function = fit.datasets[index], fit.models[index], METHODS[method]
    if function is diagonal:
        return function(data, **options), model
    if function in (norm_shape, logarithm):
        return function(data, model, **options)
    # The tension is that under the fit's own priors and fixed values.
    return function(data, model if function is enlarge_for else fit, **options), model


def _set_apart(data: Measurement, shared: Sequence[str]) -> Measurement:
    """A source that has lost its correlations is no longer one with its namesakes."""
    lost = {n for n in shared if n in data.uncertainty and not data.covariance(None, n).low_rank}
    renamed = {f"{n} (alone)" if n in lost else n: s for n, s in data.uncertainty.items()}
    return data.changed(uncertainty=renamed) if lost else data


def _chosen(fit: Fit, only: Only) -> list[int]:
    names = [data.name for data in fit.datasets]
    if only is None:
        return list(range(len(names)))
    chosen = set()
    for item in [only] if isinstance(only, int | str) else only:
        if isinstance(item, str) and item not in names:
            raise unknown("data set", item, filter(None, names))
        if not isinstance(item, str) and item not in range(len(names)):
            raise InputError(f"There is no data set {item}: the fit has {len(names)}, from 0.")
        chosen.add(names.index(item) if isinstance(item, str) else item)
    return sorted(chosen)


@dataclass(frozen=True, eq=False, repr=False)
class Mitigations(Displayed, Record):
    """One fit under each of `methods`, of which the first is ``"none"``.

    `values` and `errors` are ``(methods, parameters)``. For each of the original `data`,
    `predictions` has one row a method, and `totals` a column of fitted over measured totals.
    """

    data: tuple[Measurement, ...]
    methods: tuple[str, ...]
    names: tuple[str, ...]
    values: Array
    errors: Array
    chi2: Array
    ndf: Array
    predictions: tuple[Array, ...]
    totals: Array
    findings: tuple[Finding, ...]

    def summary(self) -> Summary:
        rows = [
            (method, f"{chi2:.1f} / {ndf}", ", ".join(f"{total:.1%}" for total in totals))
            for method, chi2, ndf, totals in zip(
                self.methods, self.chi2, self.ndf, self.totals, strict=True
            )
        ]
        header = ("mitigation", "χ² / ndf", "fitted total / data's")
        return Summary("Mitigations side by side", (), header, rows, self.findings)


def compare(fit: Fit, methods: Sequence[str] | None = None, *, only: Only = None) -> Mitigations:
    """`fit` beside its repeats with each of `methods`, at their default settings."""
    chosen = _chosen(_checked(fit), only)
    if methods is None:
        tunes = all(isinstance(fit.models[index], Universes) for index in chosen)
        methods = _USUAL if tunes else _USUAL[1:]
    fit.repeatable()
    fits, findings = {"none": fit}, []
    for method in [methods] if isinstance(methods, str) else methods:
        if method not in METHODS:
            raise unknown("mitigation", method, METHODS)
        try:
            fits[method] = refit(fit, method, only=only)
        except (FitError, InputError) as error:
            message = f"The fit with {method} failed, and is left out: {error}"
            findings.append(Finding("mitigation_failed", "warning", message))
        else:
            findings += [f for f in fits[method].findings if f.code == "mapping_limited"]
    thetas = np.array([[each.values[name] for name in fit.free] for each in fits.values()])
    predictions = tuple(part.predict(thetas).values for part in fit.problem.parts)
    totals = [
        divide(rows @ total_weights(data), data.values @ total_weights(data), np.nan)
        for rows, data in zip(predictions, fit.datasets, strict=True)
    ]
    return Mitigations(
        fit.datasets,
        tuple(fits),
        fit.free,
        thetas,
        np.array([[each.errors[name] for name in fit.free] for each in fits.values()]),
        np.array([each.chi2 for each in fits.values()]),
        np.array([each.ndf for each in fits.values()]),
        predictions,
        np.transpose(totals),
        ranked(findings),
    )
