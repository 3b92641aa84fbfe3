"""One unfolding, from which a result and everything derived from it take their numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, apply, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.findings import Finding, ranked
from pertinent.core.lazy import lazy
from pertinent.core.propagation import Link, Propagated
from pertinent.core.records import Record
from pertinent.core.response_sources import SimulationStatistics
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Prediction, Source
from pertinent.core.whitening import times
from pertinent.unfolding import review
from pertinent.unfolding.band import Band
from pertinent.unfolding.method import Method, Notes, Solution, Solver, first
from pertinent.unfolding.problem import Observed, Problem
from pertinent.unfolding.review import Refolding
from pertinent.unfolding.simulation import simulation_covariance

_UNPICKLED = ("observed", "solve", "solution")


@dataclass(frozen=True, eq=False)
class _UnfoldingFields(Record):
    problem: Problem
    method: Method
    values: Array
    link: Link
    band: Band
    simulation: Array | None
    refolding: Refolding
    details: Mapping[str, Any]
    findings: tuple[Finding, ...]


class Unfolding(_UnfoldingFields):
    """The fields after `values` are computed when first read, and all of them are stored."""

    @lazy
    def observed(self) -> Observed:
        """The signal in the data, as a batch of one."""
        return self.problem.observed()

    @lazy
    def solve(self) -> Solver:
        """The prepared method."""
        return self.method.prepare(self.problem.response)

    @lazy
    def solution(self) -> Solution:
        """What the method gave."""
        return self.solve(self.observed)

    @property
    def settled(self) -> Method:
        """The method, with any strength that it left open fixed at its choice for the data."""
        setting = self.method.setting
        is_open = setting is not None and getattr(self.method, setting, 0) is None
        return self.method.at(self.details[str(setting)]) if is_open else self.method

    @lazy
    def _notes(self) -> Notes:
        return self.solution.notes()

    @lazy
    def link(self) -> Link:
        """How the values follow the data."""
        return linked(self.problem, first(self.solution.jacobian))

    @lazy
    def band(self) -> Band:
        """What is known of values − truth."""
        return self.observed.band(self.solution).single()

    @lazy
    def simulation(self) -> Array | None:
        """The covariance from the simulation's statistics."""
        if self.problem.response.matched_variance is None:
            return None
        return frozen(simulation_covariance(self.observed, self.solution))

    @lazy
    def refolding(self) -> Refolding:
        """The values folded again."""
        return review.refolding(self.observed, self.solution)

    @lazy
    def details(self) -> Mapping[str, Any]:
        """What the method found on the way."""
        return self._notes.details

    @lazy
    def findings(self) -> tuple[Finding, ...]:
        """Those of the method, of the result and of its inputs."""
        problem = self.problem
        own = review.findings(self.observed, self.solution, self.band, self.refolding)
        inherited = (*problem.data.findings, *problem.response.findings)
        return ranked((*self._notes.findings, *own, *inherited))

    @lazy
    def sources(self) -> dict[str, Source]:
        """The sources of `values`."""
        return carried_sources(self.problem, self.link, self.values, self)

    def __getstate__(self) -> dict[str, Any]:
        # A solution holds closures, and can be found again.
        return {name: kept for name, kept in vars(self).items() if name not in _UNPICKLED}


def linked(problem: Problem, jacobian: Array) -> Link:
    """The link of estimates that have this Jacobian with respect to the signal."""
    slope = problem.uncorrected(jacobian)
    return Link(problem.data.values, slope, problem.response.folding, problem.base)


def smearing_of(problem: Problem, link: Link, values: Array, data: Array) -> Smearing:
    """The smearing of `values`, linearised at the `data` from which they came."""
    return Smearing.assemble(
        matrix=times(link.jacobian, problem.response.folding),
        offset=values - apply(link.jacobian, data - problem.base),
        domain=problem.response.domain,
    )


def carried_sources(
    problem: Problem, link: Link, estimate: Array, origin: Unfolding | None = None
) -> dict[str, Source]:
    """Every reco-level source, carried through `link`."""
    sources: dict[str, Source] = {name: Propagated(s, link) for name, s in problem.measured.items()}
    for name, source in problem.simulated.items():
        exact = origin if isinstance(source, SimulationStatistics) else None
        sources[name] = FromResponse(source, link, estimate, exact, None)
    return sources


@dataclass(frozen=True, eq=False)
class FromResponse(Propagated):
    """A source of the response. It needs a truth, and at the data that is the `estimate`.

    With an `origin`, it is at the data the exact covariance from the simulation's statistics,
    seen through `view`.
    """

    estimate: Array
    origin: Unfolding | None
    view: Array | None

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        if at.truth is None and self.origin is not None:
            exact = Covariance(matrix=self.origin.simulation)
            return exact if self.view is None else exact.mapped(self.view)
        at = Prediction(at.values, self.estimate) if at.truth is None else at
        if isinstance(self.source, SimulationStatistics):
            return self.source.carried(self.link.parent(at), self.link.jacobian)
        return super().covariance(at, data)

    def mapped(self, matrix: Array) -> Source:
        view = matrix if self.view is None else matrix @ self.view
        return super().mapped(matrix).changed(view=view)

    def selected(self, index: Array, data: Array) -> Source:
        return self.mapped(np.eye(len(data))[index])

    def take(self, rows: Array) -> Source:
        estimate = self.estimate if self.estimate.ndim == 1 else self.estimate[rows]
        return self.changed(link=self.link.take(rows), estimate=estimate)


@dataclass(frozen=True, eq=False)
class Normalised(Source):
    """A source of a normalised result, whose true-level predictions lack the factor `total`."""

    source: Source
    total: Array

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        truth = None if at.truth is None else at.truth * self.total[..., None]
        return self.source.covariance(Prediction(at.values, truth), data)

    def mapped(self, matrix: Array) -> Source | None:
        inner = self.source.mapped(matrix)
        return inner and self.changed(source=inner)

    def selected(self, index: Array, data: Array) -> Source | None:
        return self.mapped(np.eye(len(data))[index])

    def take(self, rows: Array) -> Source:
        total = self.total[rows] if self.total.ndim else self.total
        return Normalised(self.source.take(rows), total)

    def without_functions(self, data: Array) -> Source:
        return self.changed(source=self.source.without_functions(data))
