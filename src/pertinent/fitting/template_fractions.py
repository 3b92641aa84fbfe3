"""Each class's part of the fitted total."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent import toys
from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError, unknown
from pertinent.core.statistics import ONE_SIGMA, sigmas
from pertinent.core.whitening import transposed
from pertinent.fitting.loop import solve
from pertinent.fitting.parts import Placement
from pertinent.fitting.terms import Local, Term
from pertinent.models.templates import Templates

if TYPE_CHECKING:
    from pertinent.fitting.result import Fit


def classes_of(fit: "Fit") -> tuple[str, ...]:
    """The names of all the yields."""
    models = [model for model in getattr(fit, "models", ()) if isinstance(model, Templates)]
    if not models:
        raise InputError("Only a fit of Templates has fractions. For other ratios, use derive.")
    return tuple(dict.fromkeys(name for model in models for name in model.names))


def _divided(yields: Array, covariance: Array) -> tuple[Array, Array]:
    """Fractions and their covariance, for ``(B, k)`` yields; NaN where those sum to zero."""
    inverse = divide(1.0, yields.sum(axis=1, keepdims=True), np.nan)
    parts = yields * inverse
    slopes = (np.eye(yields.shape[1]) - parts[:, :, None]) * inverse[:, :, None]
    return parts, slopes @ covariance @ transposed(slopes)


def _errors(covariance: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(np.diagonal(covariance, axis1=-2, axis2=-1))))


@dataclass(frozen=True, eq=False, repr=False)
class Fractions(Displayed):
    """`values` and `errors` by class, and the `covariance` in their order. They sum to one."""

    values: Mapping[str, float]
    errors: Mapping[str, float]
    covariance: Array
    fit: "Fit"

    def interval(self, name: str, level: float = ONE_SIGMA) -> tuple[float, float]:
        """The ends of one fraction's interval, by profiling; they lie within 0 and 1."""
        from scipy.optimize import brentq

        if name not in self.values:
            raise unknown("class", name, self.values)
        centre, error, reach = self.values[name], self.errors[name], sigmas(level)
        if not error > 0:
            return centre, centre

        def beyond(fraction: float) -> float:
            return float(np.sqrt(max(self._rise(name, fraction), 0))) - reach

        def end(wall: float) -> float:
            inner, step = centre, 1.3 * reach * error
            while inner != wall:
                outer = float(np.clip(wall, centre - step, centre + step))
                if beyond(outer) > 0:
                    return float(brentq(beyond, inner, outer, xtol=1e-5 * error))
                inner, step = outer, 2 * step
            return wall

        return end(min(centre, 0.0)), end(max(centre, 1.0))

    def _rise(self, name: str, fraction: float) -> float:
        """The least deviance where ``yield − fraction × total`` is held at zero."""
        fit, names = self.fit, list(self.values)
        problem, best = fit.repeatable(), fit.theta
        yields = np.array([fit.values[each] for each in names])
        scale = self.errors[name] * yields.sum()
        row = np.array([each == name for each in names]) - fraction
        tie = _Tie(row, problem.placement(names), 1e-3 * scale)
        terms = problem.terms(best)
        theta = solve([*terms, tie], best, problem.bounds, 1e-4).theta
        with np.errstate(all="ignore"):
            rise = sum(term.deviance(theta, best)[0] for term in terms)
        return float(np.nan_to_num(rise + tie.local(theta).chi2[0], nan=1e6))

    def summary(self) -> Summary:
        rows = [(name, rounded(value, self.errors[name])) for name, value in self.values.items()]
        return Summary("Fractions of the total yield", (), ("class", "fraction"), rows)


class _Tie(Term):
    """Holds ``row · yields`` at zero, to within `width`."""

    quadratic = linear = True

    def __init__(self, row: Array, placement: Placement, width: float) -> None:
        self._row, self._placement = row / width, placement
        self._design = placement.spread(self._row[None, placement.own, None])

    def local(self, theta: Array) -> Local:
        white = -self._placement.gather(theta) @ self._row
        score = white[:, None] * self._design[..., 0]
        return Local(white**2, score, self._design @ transposed(self._design), theta, score)

    def design(self, theta: Array) -> Array:
        return self._design

    def take(self, rows: Array) -> "_Tie":
        return self


def fractions(fit: "Fit") -> Fractions:
    """The fractions of a template fit."""
    names = classes_of(fit)
    index = [fit.names.index(name) for name in names]
    yields = np.array([[fit.values[name] for name in names]])
    parts, covariance = _divided(yields, fit.covariance[np.ix_(index, index)])
    return Fractions(
        dict(zip(names, parts[0].tolist(), strict=True)),
        dict(zip(names, _errors(covariance)[0].tolist(), strict=True)),
        frozen(covariance[0]),
        fit,
    )


class WithFractions:
    """The experiment of a template fit, estimating the fractions as well as the parameters."""

    def __init__(self, experiment: toys.Experiment, fit: "Fit") -> None:
        classes = classes_of(fit)
        self._inner, self.batch_size = experiment, experiment.batch_size
        self._placement = fit.problem.placement(classes)
        self.names: Sequence[str] = (*experiment.names, *(f"fraction of {c}" for c in classes))
        yields = self._placement.gather(experiment.truth[None])
        self.truth = np.append(experiment.truth, _divided(yields, np.eye(len(classes)))[0])

    def run(self, count: int, rng: np.random.Generator) -> toys.Outcome:
        """The inner outcome, widened. The fractions' intervals are those of their errors."""
        inner: Any = self._inner.run(count, rng)
        placement = self._placement
        covariance = np.zeros((len(inner.covariance), *placement.values.shape * 2))
        covariance[:, placement.own[:, None], placement.own] = inner.covariance[
            :, placement.free[:, None], placement.free
        ]
        with np.errstate(all="ignore"):
            parts, spread = _divided(placement.gather(inner.estimates), covariance)
        errors, misses = _errors(spread), inner.misses
        if misses is not None:
            truth, reaches = self.truth[-parts.shape[1] :], map(sigmas, toys.LEVELS)
            own = [toys.misses_of(parts - z * errors, parts + z * errors, truth) for z in reaches]
            misses = np.concatenate([misses, own], axis=2)
        own_errors = np.broadcast_to(inner.errors, inner.estimates.shape)
        both = np.hstack([inner.estimates, parts]), np.hstack([own_errors, errors])
        return toys.Outcome(*both, inner.status, misses, inner.chi2)
