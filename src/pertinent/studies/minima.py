"""The minimum of a tune beside that of the generator itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core import parsing
from pertinent.core.arrays import Array
from pertinent.core.display import Displayed, Summary, rounded
from pertinent.core.errors import InputError, listed, unknown
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.smearing import Domain
from pertinent.core.status import Status
from pertinent.fitting.loop import solve
from pertinent.fitting.problem import Problem
from pertinent.fitting.result import Fit
from pertinent.fitting.setup import as_priors
from pertinent.models.base import Model, Predictor
from pertinent.models.universes import Universes
from pertinent.studies.comparison import unpacked

Generator: TypeAlias = Callable[[dict[str, float]], ArrayLike]

_MOST_CHOSEN = 10
# In units of each parameter's error. A generator is dear to call, and may have few digits.
_STEP, _TOLERANCE, _MOST_STEPS = 0.05, 0.02, 50


@dataclass(frozen=True, eq=False, repr=False)
class Minima(Displayed, Record):
    """For each of `names`: the tune's `values` and `errors`, and the generator's own minimum.

    `chi2` is the generator's at the tune's values and at its own minimum, with the data's
    covariance alone and the priors of `names`. `calls` counts its evaluations.
    """

    names: tuple[str, ...]
    values: Array
    errors: Array
    exact: Array
    chi2: tuple[float, float]
    calls: int
    findings: tuple[Finding, ...]

    @property
    def shifts(self) -> Array:
        """The generator's minimum less the tune's, in units of the tune's errors."""
        return np.asarray((self.exact - self.values) / self.errors)

    def summary(self) -> Summary:
        rows = [
            (
                name,
                rounded(self.values[i], self.errors[i]),
                f"{self.exact[i]:.4g}",
                f"{shift:+z.2f}",
            )
            for i, (name, shift) in enumerate(zip(self.names, self.shifts, strict=True))
        ]
        line = "the generator's χ² falls from {:.2f} to {:.2f}".format(*self.chi2)
        header = ("parameter", "tune", "generator", "shift / σ")
        return Summary(
            "Two minima", [f"{line}, in {self.calls} calls"], header, rows, self.findings
        )


class _Calls(Predictor):
    """A generator, with forward differences over steps that it can resolve."""

    precision = 1e-6

    def __init__(self, generator: Generator, domain: Domain, steps: Mapping[str, float]) -> None:
        self.parameters, self._steps = tuple(steps), np.array(list(steps.values()))
        self._generator, self._domain = generator, domain
        self.known: dict[bytes, Array] = {}

    def _one(self, row: Array) -> Array:
        if (key := row.tobytes()) not in self.known:
            values = self._generator(dict(zip(self.parameters, row.tolist(), strict=True)))
            self.known[key] = parsing.prediction_for(self._domain, unpacked(values)[0])
        return self.known[key]

    def predict(self, theta: Array) -> Array:
        return np.array([self._one(row) for row in theta])

    def linearise(self, theta: Array, wanted: Array) -> tuple[Array, Array]:
        values, moves = self.predict(theta), np.diag(self._steps)[wanted]
        moved = np.array([self.predict(row + moves) for row in theta])
        return values, (moved - values[:, None]) / self._steps[wanted, None]


def compare_minima(
    fit: Fit, generator: Generator | Sequence[Generator], names: Sequence[str] | None = None
) -> Minima:
    """Fit the real `generator`, starting from the tune `fit` (arXiv:2509.17945, section III).

    The generator takes a dict of all parameters and returns the true-level prediction; a joint
    tune needs one for each data set. Only `names` vary: by default the parameters that the data
    constrain most, ten at most.
    """
    if not isinstance(fit, Fit) or not all(isinstance(m, Universes) for m in fit.models):
        raise InputError("compare_minima checks a tune: give it a Fit of Universes.")
    generators = list(generator) if isinstance(generator, Sequence) else [generator]
    if len(generators) != len(fit.models) or not all(map(callable, generators)):
        raise InputError(
            f"Give a function of a dict of parameters for each of the {len(fit.models)} data sets."
        )
    for name in (chosen := [names] if isinstance(names, str) else names or _important(fit)):
        if name not in fit.free:
            raise unknown("free parameter", name, fit.free)
    fixed = {name: value for name, value in fit.values.items() if name not in chosen}
    predictors = [
        _Calls(each, data.domain, {name: _step(fit, name) for name in predictor.parameters})
        for each, data, predictor in zip(
            generators, fit.datasets, fit.problem.predictors, strict=True
        )
    ]
    setup = fit.setup.changed(
        models=(Model(),) * len(predictors),  # so that the regression's residual is left out
        priors=as_priors(fit.setup.priors, (), fit.names, fixed),
        fixed=fixed,
    )
    problem = Problem(setup, predictors)
    start = problem.theta(fit.values)
    terms = problem.terms(start)
    first = sum(float(term.local(start).chi2[0]) for term in terms)
    solution = solve(terms, start, problem.bounds, _TOLERANCE, _MOST_STEPS)
    result = Minima(
        problem.free,
        start[0],
        np.array([fit.errors[name] for name in problem.free]),
        solution.theta[0],
        (first, float(solution.chi2[0])),
        sum(len(predictor.known) for predictor in predictors),
        (),
    )
    return result.changed(findings=tuple(_findings(result, Status(solution.status[0]))))


def _important(fit: Fit) -> list[str]:
    left = {
        name: fit.errors[name] ** 2 / variance
        for prior in fit.setup.priors
        for name, variance in zip(prior.names, prior.covariance.diagonal(), strict=True)
    }
    order = sorted(left, key=left.__getitem__)[:_MOST_CHOSEN]
    return [name for name in order if left[name] < 0.9] or order[:1]


def _step(fit: Fit, name: str) -> float:
    """A step toward the further bound, so that the generator is not asked for the unphysical."""
    low, high = fit.setup.bounds.get(name, (-np.inf, np.inf))
    inward = 1.0 if high - fit.values[name] >= fit.values[name] - low else -1.0
    return inward * _STEP * fit.errors[name]


def _findings(minima: Minima, status: Status) -> list[Finding]:
    found = []
    if status != Status.OK:
        message = (
            f"The fit of the generator {status.cause}, so its values are the best point found. "
            "Check that the generator gives the same prediction each time that it is called."
        )
        found.append(Finding("generator_not_converged", "warning", message))
    apart = {n: float(s) for n, s in zip(minima.names, minima.shifts, strict=True) if abs(s) > 1}
    if apart:
        each = listed((f"{name} ({shift:+.1f}σ)" for name, shift in apart.items()), 5)
        message = (
            f"The generator's own minimum is away from the tune's in {each}. The linear model is "
            "too rough there: throw new universes about the generator's minimum, and tune again."
        )
        found.append(Finding("minima_differ", "warning", message, apart))
    return found
