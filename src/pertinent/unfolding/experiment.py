"""An unfolding, repeated on pseudo-data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pertinent import toys
from pertinent.core import parsing
from pertinent.core.arrays import Array, apply
from pertinent.core.batch import Batch, Uncertainty
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.response_sources import SimulationStatistics
from pertinent.core.sources import Prediction
from pertinent.core.status import Status
from pertinent.core.whitening import times
from pertinent.toys.pseudodata import Sampler
from pertinent.unfolding.carried import Normalised, carried_sources, linked, smearing_of
from pertinent.unfolding.result import Unfolded

_CACHE_NUMBERS = 120_000


class Drawer:
    """Draws reco-level data for a `truth` on the domain of `result`.

    Every source varies, the simulation's statistics too, as a difference between the true
    response and the simulated one. The pulls of the `shared` sources come from outside.
    """

    def __init__(self, result: Unfolded, truth: Array, shared: Iterable[str] = ()) -> None:
        self.result, folded = result, result.folded
        at = result.origin.problem.predict(truth * result.view.divisor(result.origin.values))
        self.data = Sampler(folded.uncertainty, at, folded.values, shared)
        self.added: tuple[Sampler, Covariance] | None = None
        if names := result.added:
            at, sources = result.predict(truth), {n: result.uncertainty[n] for n in names}
            self.added = Sampler(sources, at, result.values, shared), result.covariance(at, names)


class Replay:
    """Pseudo-data, each row unfolded as the result was: strengths and weights are found anew."""

    def __init__(
        self,
        drawer: Drawer,
        count: int,
        rng: np.random.Generator,
        pulls: Mapping[str, Array] | None = None,
    ) -> None:
        self.result = result = drawer.result
        self.problem = result.origin.problem
        self.observed = self.problem.observed(drawer.data.values(count, rng, pulls))
        self.solution = result.origin.solve(self.observed)
        self.values = result.view.values(self.solution.values)
        self.added: Covariance | None = None
        if drawer.added is not None:
            sampler, self.added = drawer.added
            self.values = self.values + sampler.values(count, rng, pulls) - sampler.expected
        status = np.where(np.isfinite(self.values).all(axis=1), Status.OK, Status.NOT_FINITE)
        own = self.solution.status
        self.status = status if own is None else np.where(own != 0, own, status)

    @lazy
    def _slope(self) -> Array | None:
        return self.result.view.slope(self.solution.values)

    @lazy
    def _jacobian(self) -> Array:
        jacobian = self.solution.jacobian
        return jacobian if self._slope is None else self._slope @ jacobian

    def batch(self) -> Batch:
        """The rows as data for a fit, each with its own sources and smearing."""
        problem, result, contents = self.problem, self.result, self.solution.values
        link = linked(problem, self._jacobian)
        sources = carried_sources(problem, link, contents)
        shape = result.view.values(contents)
        smearing = smearing_of(problem, link, shape, self.observed.raw)
        if result.view.total is not None:
            totals = result.view.divisor(contents)
            sources = {name: Normalised(source, totals) for name, source in sources.items()}
            matrix = smearing.matrix * totals[:, None, None] + shape[..., None] * result.view.total
            smearing = smearing.changed(matrix=matrix, offset=smearing.offset - shape)
        sources |= {name: result.uncertainty[name] for name in result.added}
        return Batch(self.values, Uncertainty(sources, result.values), smearing, self.status)

    def errors(self) -> Array:
        """The errors of each row, with the sources evaluated at its own data."""
        problem, jacobian = self.problem, self.problem.uncorrected(self._jacobian)
        data, expected = problem.data.values, problem.predict(self.solution.values)
        at_data = Prediction(self.observed.raw)
        measured = Uncertainty(problem.measured, data).covariance(at_data)
        variance = _mapped_diagonal(measured, jacobian)
        for source in problem.simulated.values():
            if isinstance(source, SimulationStatistics):
                variance = variance + source.carried_diagonal(expected, jacobian)
            else:
                variance = variance + _mapped_diagonal(source.covariance(expected, data), jacobian)
        if self.added is not None:
            variance = variance + self.added.diagonal()
        return np.broadcast_to(np.sqrt(np.maximum(variance, 0)), self.values.shape)

    def intervals(self) -> list[tuple[Array, Array]]:
        """The intervals of each row for the true contents, at each of the ensemble's levels."""
        band = self.observed.band(self.solution)
        band = band if self._slope is None else band.mapped(self._slope)
        band = band if self.added is None else band.widened(self.added.dense())
        return [band.interval(self.values, level) for level in toys.LEVELS]


def _mapped_diagonal(covariance: Covariance, matrix: Array) -> Array:
    """The diagonal of ``covariance.mapped(matrix)``, without the rest of it."""
    total = np.zeros(matrix.shape[-2])
    if covariance.variance is not None:
        total = total + apply(matrix * matrix, covariance.variance)
    if covariance.matrix is not None:
        total = total + np.sum(times(matrix, covariance.matrix) * matrix, axis=-1)
    if covariance.shifts is not None:
        total = total + Covariance(shifts=covariance.shifts).mapped(matrix).diagonal()
    return total


@dataclass(frozen=True, eq=False)
class UnfoldingExperiment:
    """What `ensemble` repeats for an `Unfolded`: `truth` is what its values should be."""

    result: Unfolded
    contents: Array
    errors: bool
    intervals: bool

    @classmethod
    def of(
        cls, result: Unfolded, truth: ArrayLike | None, errors: bool, intervals: bool
    ) -> "UnfoldingExperiment":
        """For given true contents; by default the estimate, or a smooth one if it is unphysical."""
        origin = result.origin
        if truth is not None:
            contents = parsing.prediction_for(result.domain, truth)
            if contents.ndim != 1:
                raise InputError(f"Give one true spectrum, not an array of shape {contents.shape}.")
        elif origin.values.min() >= 0:
            contents = origin.values
        else:
            contents = origin.observed.pilot[0]
        return cls(result, contents, errors, intervals)

    @property
    def names(self) -> tuple[str, ...]:
        """The bins."""
        return tuple(self.result.label(index) for index in range(len(self.result)))

    @property
    def truth(self) -> Array:
        """The true contents, as the result would show them."""
        return self.result.view.values(self.contents)

    @property
    def adaptive(self) -> bool:
        """Whether the smearing varies from toy to toy, which adds to the spread but to no error."""
        return self.result.method.adaptive

    @property
    def batch_size(self) -> int:
        """As many rows as keep the work in the cache."""
        reco, truth = self.result.response.matrix.shape
        light = not self.errors and self.result.method.vectors_only
        row = reco + truth if light else truth * max(reco, truth)
        return int(np.clip(_CACHE_NUMBERS // row, 1, 2000))

    @lazy
    def _drawer(self) -> Drawer:
        result = self.result
        return Drawer(result, self.contents / result.view.divisor(result.origin.values))

    def run(self, count: int, rng: np.random.Generator) -> toys.Outcome:
        """Draw and unfold `count` data sets."""
        replay = Replay(self._drawer, count, rng)
        errors = replay.errors() if self.errors else self.result.errors[None]
        misses = None
        if self.intervals:
            misses = np.array([toys.misses_of(*ends, self.truth) for ends in replay.intervals()])
        return toys.Outcome(replay.values, errors, replay.status, misses)
