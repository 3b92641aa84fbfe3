"""Data, background and response, joined into what a method solves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.batch import Uncertainty
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.response import Response
from pertinent.core.response_sources import FakeStatistics, SimulationStatistics
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Prediction, Source
from pertinent.core.whitening import times
from pertinent.unfolding import weights
from pertinent.unfolding.band import Band, regularisation_error
from pertinent.unfolding.method import Method, Solution, Solver

_PILOT_STEPS = 4
_TINY = 1e-120  # below any content, and its inverse squared does not overflow


@dataclass(frozen=True, eq=False)
class Problem(Record):
    """Everything about an unfolding but its method.

    `backgrounds` and `alternatives` are named reco-level sources. `reference` is the method whose
    posterior says how far regularisation has moved any other method's estimate.
    """

    data: Measurement
    response: Response
    background: Array | None
    backgrounds: Mapping[str, Source]
    alternatives: Mapping[str, Source]
    reference: Method

    @lazy
    def base(self) -> Array:
        """What the data would hold without any signal."""
        base = self.response.subtracted
        if self.background is not None:
            base = base + self.background
        correction = self.response.correction
        return base if correction is None else np.where(correction == 0, self.data.values, base)

    @lazy
    def measured(self) -> dict[str, Source]:
        """The sources of the data and the backgrounds."""
        return {**self.data.uncertainty, **self.backgrounds}

    @lazy
    def simulated(self) -> dict[str, Source]:
        """The sources of the response, which need a truth to be evaluated."""
        response = self.response
        sources: dict[str, Source] = {}
        if response.matched_variance is not None:
            sources["response"] = SimulationStatistics(response)
        if response.fakes_variance is not None:
            sources["fakes"] = FakeStatistics(response)
        return {**sources, **response.uncertainty, **self.alternatives}

    @lazy
    def folded(self) -> Measurement:
        """The data with every source, and the response as their smearing."""
        smearing = Smearing.assemble(
            matrix=self.response.folding, offset=self.base, domain=self.response.domain
        )
        sources = self.measured | self.simulated
        return self.data.changed(uncertainty=sources, smearing=smearing, quoted=None)

    @lazy
    def weighing(self) -> tuple[Covariance | None, Uncertainty | None]:
        """Of the measured sources, the sum of the fixed ones, and those that move."""
        data = self.data.values
        fixed, moving = [], {}
        for name, source in self.measured.items():
            if source.motion == "fixed":
                fixed.append(source.covariance(Prediction(data), data))
            else:
                moving[name] = source
        return (
            self.corrected(Covariance.total(fixed, len(data))) if fixed else None,
            Uncertainty(moving, data) if moving else None,
        )

    def at_data(self) -> Covariance:
        """The covariance of the signal from the measured sources, evaluated at the data."""
        (fixed, moving), data = self.weighing, self.data.values
        if moving is None:
            return Covariance(np.zeros(len(data))) if fixed is None else fixed
        part = self.corrected(moving.covariance(Prediction(data)))
        return part if fixed is None else fixed + part

    @lazy
    def solve_reference(self) -> Solver:
        """The prepared reference method."""
        return self.reference.prepare(self.response)

    def predict(self, truth: Array) -> Prediction:
        """The expected data for true spectra."""
        return Prediction(apply(self.response.folding, truth) + self.base, truth)

    def variances(self, truth: Array) -> Array:
        """The variance of each bin's signal from the measured sources, less moving shifts."""
        fixed, moving = self.weighing
        total = np.zeros(1) if fixed is None else fixed.diagonal()
        if moving is not None:
            total = total + self.corrected(moving.covariance(self.predict(truth)).base).diagonal()
        return total

    @property
    def used(self) -> int:
        """The number of reco bins that some truth bin feeds."""
        correction = self.response.correction
        return len(self.data) if correction is None else int(np.count_nonzero(correction))

    def corrected(self, covariance: Covariance) -> Covariance:
        """A covariance of the data, as that of the signal in them."""
        correction = self.response.correction
        return covariance if correction is None else covariance.scaled(correction)

    def uncorrected(self, jacobian: Array) -> Array:
        """A Jacobian with respect to the signal in the data, as one with respect to the data."""
        correction = self.response.correction
        return jacobian if correction is None else jacobian * correction

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "solve_reference"}

    def observed(self, rows: Array | None = None) -> "Observed":
        """The signal in rows of data, ``(B, m)``; by default in the data themselves."""
        raw = self.data.values[None] if rows is None else rows
        correction, net = self.response.correction, raw - self.base
        return Observed(self, raw, net if correction is None else net * correction)


@dataclass(eq=False)
class Observed:
    """Rows of `values` with background and fakes taken off, which expect ``matrix @ truth``.

    Every covariance here is that of `values`. It has a batch axis only if it differs by row.
    """

    problem: Problem
    raw: Array
    values: Array
    start: Array | None = None

    @property
    def matrix(self) -> Array:
        """The response matrix."""
        return self.problem.response.matrix

    def take(self, rows: Array | slice) -> "Observed":
        """Some of the rows."""
        start = None if self.start is None else self.start[rows]
        return Observed(self.problem, self.raw[rows], self.values[rows], start)

    def piloted(self, start: Array) -> "Observed":
        """The same rows, with a pilot that sets out from `start`, ``(B, n)``."""
        return Observed(self.problem, self.raw, self.values, start)

    @lazy
    def _positive(self) -> tuple[Array, Array]:
        """The response without its negative elements, and its efficiency."""
        response = self.problem.response
        matrix = self.matrix if response.positive else np.maximum(self.matrix, 0)
        return matrix, response.efficiency if response.positive else matrix.sum(axis=0)

    @lazy
    def scaled(self) -> Array:
        """The simulated truth, or the `start`, at the level of each row; never negative."""
        start = self.problem.response.spectrum if self.start is None else self.start
        level = np.abs(self.values).sum(axis=1) / (start @ self._positive[1])
        return np.asarray(start * level[:, None])

    @lazy
    def pilot(self) -> Array:
        """A rough, smooth and positive truth for each row, at which errors can be evaluated.

        It is a few Bayes steps away from `scaled`, toward those deviations of the data that exceed
        their noise. Weights that followed the noise would favour bins that came out low.
        """
        (matrix, efficiency), truth, size = self._positive, self.scaled, np.abs(self.values)
        expected = truth.dot(matrix.T)
        if np.count_nonzero(size) < size.size:
            # An empty bin must not come out as expecting nothing, which would make it exact.
            least = np.where(size > 0, size, size.max(axis=1, keepdims=True)).min(axis=1)
            size = np.where(size > 0, size, 0.3 * np.minimum(expected, least[:, None]))
        excess = size - expected
        doubt = 4 * self.problem.variances(truth) / (excess * excess + _TINY)
        size = size - excess * (doubt / np.hypot(1, doubt)) ** 2
        inverse = 1 / (efficiency + _TINY)
        for _ in range(_PILOT_STEPS):
            truth = truth * inverse * (size / (truth.dot(matrix.T) + _TINY)).dot(matrix)
        return np.asarray(np.where(efficiency, truth, self.scaled))

    @lazy
    def expected(self) -> Array:
        """The simulated truth at the data's exposure: by its `scale`, or with each row's total."""
        response = self.problem.response
        if response.scale is not None:
            return response.scale * response.spectrum
        level = self.values.sum(axis=1, keepdims=True) / (response.efficiency @ response.spectrum)
        return np.asarray(level * response.spectrum)

    @property
    def expected_slope(self) -> Array | None:
        """How `expected` follows the total of `values`, if it does."""
        response = self.problem.response
        total = response.efficiency @ response.spectrum
        return response.spectrum / total if response.scale is None else None

    @lazy
    def noise(self) -> Covariance:
        """The weights for a method: `noise_at` the pilot, so that no bin weighs itself."""
        fixed, moving = self.problem.weighing
        if moving is None and fixed is not None and weights.is_definite(fixed, self.problem.used):
            return fixed
        return self.noise_at(self.pilot)

    def noise_at(self, truth: Array) -> Covariance:
        """The covariance from data and backgrounds, as `weights` makes it fit to weigh with.

        What is left out here still reaches the result's errors.
        """
        problem = self.problem
        (noise, moving), response, at = problem.weighing, problem.response, problem.predict(truth)
        if not response.positive:
            # Negative elements must not cancel a prediction, which would make its bin exact.
            least = 0.3 * apply(np.maximum(response.folding, 0), truth) + problem.base
            at = Prediction(np.maximum(at.values, least), truth)
        if moving is not None:
            part = problem.corrected(weights.without_rescaling(moving.covariance(at), at.values))
            noise = part if noise is None else part + noise
        assert noise is not None
        if weights.is_definite(noise, problem.used):
            return noise
        used = True if response.correction is None else response.correction != 0
        return weights.made_definite(noise, problem.data.values, at.values, np.asarray(used))

    @lazy
    def full_noise(self) -> Covariance:
        """`noise` with that of the response, which a method must not mistake for structure."""
        problem = self.problem
        sources = [s for name, s in problem.simulated.items() if name not in problem.alternatives]
        if not sources:
            return self.noise
        at = problem.predict(self.pilot)
        parts = [
            Covariance(source.diagonal(at))
            if isinstance(source, SimulationStatistics)
            else source.covariance(at, problem.data.values)
            for source in sources
        ]
        return self.noise + problem.corrected(Covariance.total(parts, self.noise.size))

    def total(self, truth: Array) -> Covariance:
        """The covariance from every source, for true spectra ``(B, n)``."""
        problem = self.problem
        return problem.corrected(problem.folded.covariance(problem.predict(truth)))

    def carried(self, jacobian: Array, truth: Array) -> Covariance:
        """The covariance of ``jacobian @ values`` from every source, for true spectra."""
        problem = self.problem
        at, slope = problem.predict(truth), problem.uncorrected(jacobian)
        parts = [
            source.carried(at, slope)
            if isinstance(source, SimulationStatistics)
            else source.covariance(at, problem.data.values).mapped(slope)
            for source in problem.folded.uncertainty.values()
        ]
        return Covariance.total(parts, jacobian.shape[-2])

    @lazy
    def reference(self) -> Solution:
        """The reference method's solution, which has a `band`."""
        return self.problem.solve_reference(self)

    @lazy
    def belief(self) -> tuple[Array, Array]:
        """The mean and covariance of the truth, according to the reference method."""
        if self.reference.band is None:
            raise InputError(
                f"{self.problem.reference.label} has no posterior, so it cannot judge a bias. "
                "Give SmoothPrior or LearnedPrior as the reference."
            )
        band = self.reference.band()
        return self.reference.values - band.bias, band.covariance

    def bias(self, values: Array, jacobian: Array) -> Band:
        """The band of smeared truth − truth, for estimates that have this Jacobian."""
        offset = values - apply(jacobian, self.values)
        return regularisation_error(times(jacobian, self.matrix), offset, *self.belief)

    def band(self, solution: Solution) -> Band:
        """The band of estimate − truth: the method's own, or its scatter and its bias."""
        if solution.band is not None:
            return solution.band()
        scatter = self.carried(solution.jacobian, self.pilot).dense()
        if solution.unbiased:
            return Band(np.zeros_like(solution.values), scatter)
        return self.bias(solution.values, solution.jacobian).widened(scatter)
