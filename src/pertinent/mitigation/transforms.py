"""Non-linear changes of variable, applied alike to the data and to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from pertinent.core.arrays import Array, frozen, require
from pertinent.core.covariance import Covariance
from pertinent.core.errors import FitError, InputError
from pertinent.core.findings import Finding
from pertinent.core.histograms import is_histogram
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.smearing import Domain, Smearing
from pertinent.fitting.run import fit
from pertinent.fitting.setup import as_models
from pertinent.mitigation.errors import diagonal
from pertinent.mitigation.notes import checked, mitigated
from pertinent.models.base import Model, Predictor, Prior
from pertinent.models.function import Function
from pertinent.models.settled import Settled
from pertinent.models.universes import Universes
from pertinent.studies.comparison import unpacked
from pertinent.studies.tension import total_weights


class Transform(Record):
    """A smooth map of n values to n others."""

    def __call__(self, values: Array) -> Array:
        raise NotImplementedError

    def push(self, values: Array, rows: Array) -> Array:
        """Small changes `rows`, ``(..., q, n)``, of `values`, ``(..., n)``, once transformed."""
        raise NotImplementedError

    def carry(self, values: Array, covariance: Covariance) -> Covariance:
        """The covariance of the new variables."""
        return covariance.mapped(self.push(values, np.eye(len(values))).T)

    def check(self, values: Array, what: str) -> None:
        """Refuse values that cannot be transformed."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Logarithm(Transform):
    """The natural logarithm of each value."""

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.log(values))

    def push(self, values: Array, rows: Array) -> Array:
        return np.asarray(rows / values[..., None, :])

    def carry(self, values: Array, covariance: Covariance) -> Covariance:
        return covariance.scaled(1 / values)

    def check(self, values: Array, what: str) -> None:
        require(values > 0, values, what, "A logarithm needs positive values: leave that bin out.")


@dataclass(frozen=True, eq=False)
class NormShape(Transform):
    """Each value but the last over the total, times `alpha`; then the total, by `weights`."""

    weights: Array
    alpha: float

    def __call__(self, values: Array) -> Array:
        total = (values @ self.weights)[..., None]
        return np.concatenate([self.alpha * values[..., :-1] / total, total], axis=-1)

    def push(self, values: Array, rows: Array) -> Array:
        total, change = (values @ self.weights)[..., None, None], (rows @ self.weights)[..., None]
        result = self.alpha / total * (rows - change * values[..., None, :] / total)
        result[..., -1:] = change
        return np.asarray(result)

    def check(self, values: Array, what: str) -> None:
        if np.any(np.abs(values @ self.weights) <= 1e-12 * (np.abs(values) @ self.weights)):
            raise InputError(f"The total of {what} is zero, so there is no shape to take.")


@dataclass(frozen=True, eq=False)
class TransformedModel(Model):
    """`model` on its own `domain`, smeared and then transformed."""

    model: Model
    domain: Domain
    smearing: Smearing | None
    transform: Transform
    start: Mapping[str, float]

    def bind(self, domain: Domain) -> Predictor:
        size = self.domain.size if self.smearing is None else len(self.smearing.matrix)
        if domain.size != size:
            raise InputError(
                f"The model was transformed for {size} bins, but the data have {domain.size}. "
                "Select bins first, then transform."
            )
        return _Transforming(self, self.model.bind(self.domain))

    @property
    def calls_python(self) -> bool:
        return isinstance(self.model, Function)

    def describe(self) -> str:
        return f"{type(self.transform).__name__} of {self.model.describe()}"

    def default_start(self, data: Measurement) -> Mapping[str, float]:
        return self.start

    def default_bounds(self) -> Mapping[str, tuple[float | None, float | None]]:
        return self.model.default_bounds()

    def default_prior(self) -> Prior | None:
        return self.model.default_prior()


class _Transforming(Predictor):
    def __init__(self, model: TransformedModel, inner: Predictor) -> None:
        self._model, self._inner = model, inner
        self.parameters, self.precision = inner.parameters, inner.precision

    def _smeared(self, truth: Array) -> Array:
        return truth if self._model.smearing is None else self._model.smearing.apply(truth)

    def predict(self, theta: Array) -> Array:
        with np.errstate(all="ignore"):  # the loop steps back from what is not finite
            return self._model.transform(self._smeared(self._inner.predict(theta)))

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        truth, slopes = self._inner.linearise(theta, wanted)
        smearing, transform = self._model.smearing, self._model.transform
        values = self._smeared(truth)
        slopes = slopes if smearing is None else slopes @ smearing.matrix.T
        with np.errstate(all="ignore"):
            return transform(values), transform.push(values, slopes)

    def _around(self, inner: Predictor) -> Predictor:
        return self if inner is self._inner else _Transforming(self._model, inner)

    def refined(self, theta: Array) -> Predictor:
        return self._around(self._inner.refined(theta))

    def sharpened(self) -> Predictor:
        return self._around(self._inner.sharpened())

    def findings(self) -> list[Finding]:
        return self._inner.findings()


@overload
def norm_shape(data: Measurement, *, alpha: float | None = None) -> Measurement: ...
@overload
def norm_shape(
    data: Measurement, model: Any, *, alpha: float | None = None
) -> tuple[Measurement, Any]: ...
def norm_shape(data: Measurement, model: Any = None, *, alpha: float | None = None) -> Any:
    """The data as a shape and a total (arXiv:2509.17945, Eqs. 9 to 11), with `model` likewise.

    The last value becomes the total, and the others `alpha` times their share of it. No fit
    depends on `alpha`; by default it is the data's total, so that the values keep their size.

    >>> import pertinent as pt
    >>> norm_shape(pt.Measurement([1.0, 3.0, 4.0], [0.1, 0.1, 0.1]), alpha=1).values
    array([0.125, 0.375, 8.   ])
    """
    weights = total_weights(checked(data))
    if alpha is not None and not 0 < alpha < np.inf:
        raise InputError(f"alpha scales the shape, so it must be positive, not {alpha!r}.")
    transform = NormShape(weights, float(data.values @ weights if alpha is None else alpha))
    what = "values were split into a shape and a total, which changes their correlations"
    return _both(data, model, transform, what, x=None, bins=None)


@overload
def logarithm(data: Measurement) -> Measurement: ...
@overload
def logarithm(data: Measurement, model: Any) -> tuple[Measurement, Any]: ...
def logarithm(data: Measurement, model: Any = None) -> Any:
    """The logarithm of the data, in which relative errors are constants, with that of `model`.

    >>> import pertinent as pt
    >>> errors = {"stat": pt.Independent(0.1, relative=True), "norm": pt.Shared(0.2, relative=True)}
    >>> round(pt.fit(*logarithm(pt.Measurement([1.0, 1.5], errors), "mu")).values["mu"], 4)
    1.2247
    """
    what = "logarithm of the values was taken, which treats their errors as log-normal"
    return _both(checked(data), model, Logarithm(), what)


def _both(data: Measurement, model: Any, transform: Transform, what: str, **place: Any) -> Any:
    transform.check(data.values, "the values")
    sources = {
        name: Settled.of(transform.carry(data.values, data.covariance(sources=name)))
        for name in data.uncertainty
    }
    if model is None and data.smearing is not None:
        raise InputError(
            "These data are smeared, and a model must be smeared before it is transformed. "
            "Give the model too."
        )
    changed = mitigated(
        data,
        what,
        values=frozen(transform(data.values)),
        uncertainty=sources,
        smearing=None,
        density=data.density and not place,
        unit=None,
        **place,
    )
    return changed if model is None else (changed, _model(data, model, transform))


def _model(data: Measurement, model: Any, transform: Transform) -> Any:
    def carried(truth: Array, what: str) -> Array:
        values = data.predict(truth).values
        transform.check(values, what)
        return frozen(transform(values))

    if isinstance(model, Universes):
        model.bind(data.domain)
        return model.changed(
            predictions=carried(model.predictions, "the predictions (universe, bin)"),
            nominal=None if model.nominal is None else carried(model.nominal, "the nominal"),
        )
    if not isinstance(model, str | Model) and (
        isinstance(model, np.ndarray | Sequence) or is_histogram(model)
    ):
        return carried(unpacked(model)[0], "the prediction")
    inner = as_models(model, 1)[0]
    if inner.has_statistics:
        raise InputError(
            "The statistics of templates cannot be carried through this transform. "
            "Give the templates as exact shapes, or choose another mitigation."
        )
    return TransformedModel(inner, data.domain, data.smearing, transform, _start(data, inner))


def _start(data: Measurement, model: Model) -> Mapping[str, float]:
    """Where the untransformed model is near the data: a start of ones may have no logarithm."""
    try:
        return dict(fit(diagonal(data), model).values)
    except FitError:
        return dict(model.default_start(data))
