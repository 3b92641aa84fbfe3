"""`Fit`: the frozen result, and the questions that it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Array, correlation, frozen
from pertinent.core.display import Displayed, Summary, goodness, rounded
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.statistics import ONE_SIGMA
from pertinent.fitting import budget, derived, profile
from pertinent.fitting.minimum import Minimum
from pertinent.fitting.problem import Problem
from pertinent.fitting.setup import Setup, as_models
from pertinent.models.base import Model
from pertinent.models.function import Tangent

if TYPE_CHECKING:
    from pertinent.fitting.experiment import FitExperiment


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed, Record):
    """A fitted model.

    `values` and `errors` are by parameter name, and `covariance` is in their order; a fixed
    parameter has no error. `chi2` is taken with the covariance that the fit used, and includes the
    priors. `predictions` (smeared) and `truths` (not) have one array for each data set.
    """

    values: Mapping[str, float]
    errors: Mapping[str, float]
    covariance: Array
    predictions: tuple[Array, ...]
    truths: tuple[Array, ...]
    chi2: float
    ndf: int
    findings: tuple[Finding, ...]
    setup: Setup

    @classmethod
    def at(cls, minimum: Minimum) -> "Fit":
        """The record of a minimum, as yet without findings."""
        problem, terms, solution, _ = minimum
        placement = problem.placement(problem.names)
        covariance = np.zeros((len(problem.names),) * 2)
        covariance[placement.own[:, None], placement.own] = solution.covariance[0]
        errors = np.zeros(len(problem.names))
        errors[placement.own] = minimum.errors
        predictions = [part.predict(solution.theta) for part in problem.parts]
        result = cls(
            values=dict(
                zip(problem.names, placement.gather(solution.theta)[0].tolist(), strict=True)
            ),
            errors=dict(zip(problem.names, errors.tolist(), strict=True)),
            covariance=frozen((covariance + covariance.T) / 2),
            predictions=tuple(frozen(at.values[0]) for at in predictions),
            truths=tuple(frozen(np.asarray(at.truth)[0]) for at in predictions),
            chi2=max(float(solution.chi2[0]), 0.0),
            ndf=int(sum(term.rank(solution.theta).sum() for term in terms)) - len(problem.free),
            findings=(),
            setup=problem.setup,
        )
        result._set(problem=problem)
        return result

    @property
    def names(self) -> tuple[str, ...]:
        """All parameters, in order."""
        return tuple(self.values)

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters that were fitted."""
        return tuple(name for name in self.values if name not in self.setup.fixed)

    @property
    def datasets(self) -> tuple[Measurement, ...]:
        """The data sets, with any recovered source in its movable form."""
        return self.setup.datasets

    @property
    def models(self) -> tuple[Model, ...]:
        """The model of each data set."""
        return self.setup.models

    @property
    def data(self) -> Any:
        """The measurement; a tuple of them for a joint fit."""
        return self._as_given(self.datasets)

    @property
    def model(self) -> Any:
        """The model; a tuple of them for a joint fit."""
        return self._as_given(self.models)

    @property
    def prediction(self) -> Any:
        """The fitted values, comparable with the data; a tuple of them for a joint fit."""
        return self._as_given(self.predictions)

    def _as_given(self, each: tuple[Any, ...]) -> Any:
        return each if self.setup.joint else each[0]

    @property
    def correlation(self) -> Array:
        """The parameters' correlation matrix."""
        return correlation(self.covariance)

    @lazy
    def p_value(self) -> float | None:
        """The probability of a worse χ², or None when ndf is zero."""
        from pertinent.fitting.goodness import p_value

        return p_value(self)

    @lazy
    def fractions(self) -> Any:
        """For templates, each class's share of the total yield, with their covariance."""
        from pertinent.fitting.template_fractions import fractions

        return fractions(self)

    @lazy
    def problem(self) -> Problem:
        """The models bound to their data, for studies that repeat or vary the fit."""
        pairs = zip(self.models, self.datasets, strict=True)
        problem = Problem(self.setup, [model.bind(data.domain) for model, data in pairs])
        return problem.refined(problem.theta(self.values))

    @property
    def theta(self) -> Array:
        """The free parameters as a batch of one, ``(1, p)``."""
        return np.array([[self.values[name] for name in self.free]])

    @property
    def free_covariance(self) -> Array:
        """The covariance of the free parameters."""
        index = [self.names.index(name) for name in self.free]
        return self.covariance[np.ix_(index, index)]

    def repeatable(self) -> Problem:
        """The problem, for work that needs the model far from the fitted point."""
        for model in self.models:
            if isinstance(model, Tangent):
                raise InputError(
                    f"This fit was read from a file, which keeps only the values and slopes of the "
                    f"function {model.label}. Give it again: fit.with_model({model.label})."
                )
        return self.problem

    def with_model(self, model: Any) -> "Fit":
        """A fit that was read from a file, with its Python function (or a list) given again."""
        models = as_models(model, len(self.models), self.names)
        result = self.changed(setup=self.setup.changed(models=models))
        same = {*result.problem.names} == {*self.names} and all(
            np.allclose(
                part.predict(result.problem.theta(self.values)).values[0],
                old,
                1e-6,
                1e-9 * np.abs(old).max(),
            )
            for part, old in zip(result.problem.parts, self.predictions, strict=True)
        )
        if not same or result.problem.names != self.names:
            raise InputError(
                "That is not the model that was fitted: its parameters or values differ."
            )
        return result

    def _index(self, name: str) -> int:
        if name in self.setup.fixed:
            raise InputError(f"The parameter {name!r} is fixed, so it has no interval.")
        if name not in self.values:
            raise unknown("parameter", name, self.values)
        if self.errors[name] == np.inf:
            raise InputError(f"The parameter {name!r} has no effect here, so it has no interval.")
        return self.free.index(name)

    @lazy
    def _profile(self) -> profile.Profile:
        return profile.Profile.of(self.repeatable(), self.theta)

    def interval(self, name: str, level: float = ONE_SIGMA) -> tuple[float, float]:
        """The lower and upper ends of a parameter's interval, by profiling.

        An end lies on a bound if the interval reaches it, and is infinite if there is none.
        """
        return profile.interval(self._profile, self._index(name), self.errors[name], level)

    def contour(self, first: str, second: str, level: float = ONE_SIGMA, points: int = 48) -> Array:
        """The closed edge, ``(points + 1, 2)``, of the region that holds both at `level`."""
        pair = [self._index(first), self._index(second)]
        if first == second:
            raise InputError("A contour needs two different parameters.")
        return profile.contour(
            self._profile, pair, self.free_covariance[np.ix_(pair, pair)], level, points
        )

    def scan(self, name: str, values: Any) -> Array:
        """The rise of the deviance, Δχ², at each of `values` of one parameter."""
        return profile.scan(self._profile, self._index(name), values)

    @lazy
    def pulls(self) -> Mapping[str, tuple[float, float]]:
        """How many standard deviations the fit moved each shift, and the error that is left."""
        return budget.pulls(self.problem, self.theta, self.free_covariance)

    @lazy
    def shares(self) -> Mapping[str, Mapping[str, float]]:
        """Each source's part of each error, ``shares[parameter][source]``, adding in quadrature."""
        return budget.shares(self.problem, self.theta, self.free_covariance)

    def band(self, like: Measurement | None = None, *, index: int = 0, **place: Any) -> Measurement:
        """The prediction of model `index` with its uncertainty, as a measurement.

        By default it is comparable with the data. Give another measurement to be `like`, or
        ``x=`` or ``bins=`` (and ``density=``) for the unsmeared model anywhere.
        """
        problem = self.problem if like is None and not place else self.repeatable()
        return derived.band(problem, self.theta, self.free_covariance, index, like, place)

    def derive(self, quantity: str | Callable[..., float] | Mapping[str, Any]) -> Measurement:
        """A formula or function of the parameters, or a dict of several, with propagated errors."""
        return derived.quantities(self.values, self.covariance, quantity)

    def experiment(self, truth: Any = None, **options: Any) -> "FitExperiment":
        """This fit as something that `ensemble` can repeat; see `FitExperiment`."""
        from pertinent.fitting.experiment import FitExperiment

        return FitExperiment(self, truth, **options)

    def stored(self) -> Record:
        models = list(self.models)
        for index, model in enumerate(models):
            if model.calls_python:
                predictor = self.problem.predictors[index].sharpened()
                point = np.array([self.values[name] for name in predictor.parameters])
                values, slopes = predictor.linearise(point[None], np.arange(len(point)))
                models[index] = Tangent(
                    model.describe(), predictor.parameters, point, values[0], slopes[0]
                )
        if all(new is old for new, old in zip(models, self.models, strict=True)):
            return self
        return self.changed(setup=self.setup.changed(models=tuple(models)))

    def summary(self) -> Summary:
        rows = [
            (
                name,
                f"{value:.6g} (fixed)"
                if name in self.setup.fixed
                else rounded(value, self.errors[name]),
            )
            for name, value in self.values.items()
        ]
        described = "; ".join(dict.fromkeys(model.describe() for model in self.models))
        title = f"Fit of {described if len(described) < 90 else described[:87] + '...'}"
        return Summary(
            title,
            [goodness(self.chi2, self.ndf, self.p_value)],
            ("parameter", "value"),
            rows,
            self.findings,
        )
