"""The sources and the smearing of an estimate, carried from reco level through its Jacobian."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.covariance import Covariance
from pertinent.core.propagation import Link, Propagated
from pertinent.core.response_sources import SimulationStatistics
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Prediction, Source
from pertinent.core.whitening import times
from pertinent.unfolding.problem import Problem

if TYPE_CHECKING:
    from pertinent.unfolding.origin import Unfolding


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
    problem: Problem, link: Link, estimate: Array, origin: "Unfolding | None" = None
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
    origin: "Unfolding | None"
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
