"""One unfolding, from which a result and everything derived from it take their numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pertinent.core.arrays import Array, frozen
from pertinent.core.findings import Finding, ranked
from pertinent.core.lazy import lazy
from pertinent.core.propagation import Link
from pertinent.core.records import Record
from pertinent.core.sources import Source
from pertinent.unfolding import review
from pertinent.unfolding.band import Band
from pertinent.unfolding.carried import carried_sources, linked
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
