"""The test statistics of a comparison, and their p-values."""

from collections.abc import Iterator

import numpy as np

from pertinent.checks.eigenmodes import MOST_EIGENMODES, Basis, BasisName, Modes, live_modes
from pertinent.checks.tails import Mixture, count_pulls, left_out
from pertinent.core.arrays import Array, divide
from pertinent.core.findings import Finding
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Poisson
from pertinent.core.spans import span
from pertinent.core.statistics import chi2_p_value
from pertinent.core.status import Status
from pertinent.fitting.result import Fit
from pertinent.studies.comparison import Comparison
from pertinent.studies.verdict import Total

PValues = tuple[float | None, float | None, str]

_TIE = 1 - 1e-9  # counts give equal statistics, which count as exceeding
_FEW_COUNTS = 100.0
_NUMBERS_AT_ONCE = 500_000


class Tension:
    """A comparison in independent modes of unit variance, less what free parameters absorb."""

    def __init__(self, comparison: Comparison, basis: BasisName | None = None) -> None:
        self.comparison = comparison
        self.basis = Basis(comparison.covariance, basis)
        self._absorbed = span(self.basis.project(comparison.free))
        self._leverage = np.einsum("qk,qk->k", self._absorbed, self._absorbed)
        self.tested = live_modes(self._leverage, self.basis.variances)
        self._residual = comparison.observed - comparison.expected
        self._left = self.left(self._residual)
        self.chi2 = float(self._left @ self._left)
        self.ndf: int = comparison.covariance.rank - len(self._absorbed)
        if comparison.fit is not None:
            self.chi2, self.ndf = comparison.fit.chi2, comparison.fit.ndf

    def left(self, residuals: Array) -> Array:
        """What a fit of the free parameters leaves of `residuals`, mode by mode."""
        modes = self.basis.project(residuals)
        if not len(self._absorbed):
            return modes
        return np.asarray(modes - modes @ self._absorbed.T @ self._absorbed)

    @lazy
    def modes(self) -> Modes:
        """The test of each mode."""
        normal = None if self._counts is None else self.left(self._normal(self._residual))
        return self.basis.modes(self._left, self._leverage, normal)

    def postfit(self) -> Modes | None:
        """The fitted prediction in the same modes, if priors let it move."""
        comparison = self.comparison
        if not (comparison.fitted and len(comparison.spread)):
            return None
        return self.basis.modes(self.basis.project(comparison.observed - comparison.predicted))

    @lazy
    def _counts(self) -> tuple[Array, Array] | None:
        """The bins that hold few counts, and the value of one count in each."""
        comparison = self.comparison
        variance = comparison.noise.variance
        if variance is None or comparison.noise.full or comparison.places[0].truth is None:
            return None
        names = [
            [name for name, source in data.uncertainty.items() if isinstance(source, Poisson)]
            for data in comparison.data
        ]
        if not any(names):
            return None
        each = zip(comparison.data, comparison.at, names, strict=True)
        counted = np.concatenate([data.covariance(at, own).diagonal() for data, at, own in each])
        expected = comparison.predicted
        few = (expected > 0) & (counted > 0.2 * variance) & (expected**2 < _FEW_COUNTS * variance)
        return (np.flatnonzero(few), variance[few] / expected[few]) if few.any() else None

    def _normal(self, residuals: Array) -> Array:
        """`residuals` with the independent part of small counts given normal tails."""
        if self._counts is None:
            return residuals
        comparison, (bins, one) = self.comparison, self._counts
        assert comparison.noise.variance is not None
        variance = comparison.noise.variance[bins]
        own = variance * comparison.covariance.solve(residuals)[..., bins]
        counts = (comparison.expected[bins] + residuals[..., bins]) / one
        pulls = count_pulls(counts, np.maximum(counts - own / one, 1e-300))
        result = residuals.copy()
        result[..., bins] += np.sqrt(variance) * pulls - own
        return result

    @lazy
    def _mixture(self) -> Mixture | None:
        throws = self.comparison.throws
        if throws is None or len(self._left) > MOST_EIGENMODES:
            return None
        left = self.basis.project(throws.residuals)
        spread = self.basis.project(self.comparison.spread)
        noise = np.diag(1.0 * (self.basis.variances > 0))
        noise -= left.T @ left / throws.freedom + spread.T @ spread
        own = divide(left, np.sqrt(np.maximum(1 - throws.leverage, 0) * throws.freedom)[:, None])
        return Mixture(left_out(left + throws.scores @ spread, own), noise)

    def p_values(self) -> PValues:
        """The p-values of the global test and of the worst mode, and where they come from."""
        fit = self.comparison.fit
        p_value = chi2_p_value(self.chi2, self.ndf) if fit is None else fit.p_value
        mode_p_value = self.modes.p_value
        if p_value is None or mode_p_value is None:
            return p_value, mode_p_value, "no degrees of freedom"
        if self._counts is not None:
            if fit is None:
                p_value = self._counts_p_value()
            return p_value, mode_p_value, "allowing for small counts"
        if self._mixture is None:
            return p_value, mode_p_value, "χ² distribution"
        # A few hundred throws can show that tails are heavy, but never that they are light.
        return (
            max(p_value, self._mixture.chi2_p_value(self.chi2)),
            max(mode_p_value, self._mixture.mode_p_value(self.modes.largest**0.5)),
            "allowing for the tails of the universes",
        )

    def _counts_p_value(self) -> float:
        """Pearson's χ² has heavier tails at small counts; match its first three cumulants."""
        assert self._counts is not None
        bins, one = self._counts
        rare = one / self.comparison.predicted[bins]
        variance = 2 * self.ndf + rare.sum()
        third = 8 * self.ndf + (22 * rare + rare**2).sum()
        ndf = 8 * variance**3 / third**2
        matched = ndf + (self.chi2 - self.ndf) * np.sqrt(2 * ndf / variance)
        return chi2_p_value(float(matched), float(ndf)) or 0.0

    def by_toys(self, count: int, rng: np.random.Generator) -> PValues:
        """The same from `count` pseudo-experiments."""
        if self.ndf <= 0:
            return self.p_values()
        comparison, modes = self.comparison, self.modes
        weights = divide(1.0, np.sqrt(np.where(self.tested, 1 - self._leverage, 0)))
        observed = np.array([self._left @ self._left, modes.largest]) * _TIE
        exceeding = np.zeros(2)
        step = max(_NUMBERS_AT_ONCE // len(self._residual), 1)
        for start in range(0, count, step):
            residuals = comparison.draw(min(step, count - start), rng)
            left = self.left(residuals)
            normal = left if self._counts is None else self.left(self._normal(residuals))
            statistics = np.vecdot(left, left), np.square(normal * weights).max(axis=1)
            exceeding += (np.transpose(statistics) >= observed).sum(axis=0)
        p_value, mode_p_value = ((exceeding + 1) / (count + 1)).tolist()
        if comparison.throws is not None:
            p_value = max(p_value, chi2_p_value(self.chi2, self.ndf) or 0.0)
            mode_p_value = max(mode_p_value, modes.p_value or 0.0)
        elif comparison.fit is not None:
            p_value = _refitted_p_value(comparison.fit, count, rng)
        return p_value, mode_p_value, f"{count:,} toys"

    def shape_p_value(self) -> float | None:
        """The p-value if the prediction could be scaled at will."""
        scale = span(self.left(self.comparison.predicted[None]))
        return chi2_p_value(self.chi2 - float(np.sum((scale @ self._left) ** 2)), self.ndf - 1)

    def totals(self) -> tuple[Total, ...]:
        """The total of each data set."""
        comparison, totals, start = self.comparison, [], 0
        for data, at in zip(comparison.data, comparison.at, strict=True):
            own, weights = total_weights(data), np.zeros(len(self._residual))
            weights[start : start + len(data)] = own
            start += len(data)
            measured, predicted = float(own @ data.values), float(own @ at.values)
            error = data.covariance().error_of_sum(own)
            if len(comparison.spread) or len(self._absorbed):
                # The fitted residual is noise × covariance⁻¹ × the residual before the fit.
                scatter = float(np.linalg.norm(self.left(comparison.noise.dot(weights))))
            else:
                scatter = comparison.noise.error_of_sum(weights)
            pull = (measured - predicted) / scatter if scatter > 1e-6 * error else 0.0
            totals.append(Total(measured, error, predicted, pull))
        return tuple(totals)

    def findings(self) -> Iterator[Finding]:
        """What the test had to leave out."""
        comparison = self.comparison
        size, rank = len(self._residual), comparison.covariance.rank
        if rank == size:
            return
        exact = comparison.covariance.diagonal() == 0
        missed = np.flatnonzero(
            exact & ~np.isclose(comparison.observed, comparison.predicted, 1e-9, 0)
        )
        also = (
            f" Among them is bin {missed[0]}, which has no error and which the prediction misses: "
            "give it an error, or leave it out."
            if missed.size
            else ""
        )
        yield Finding(
            "untested_directions",
            "warning" if missed.size else "info",
            f"The covariance is singular: {size - rank} of {size} directions have no variance, and "
            f"are left out of χ² and ndf.{also}",
            {"rank": rank, "size": size},
        )


def _refitted_p_value(fit: Fit, count: int, rng: np.random.Generator) -> float:
    """From whole fits, which feel bounds and curvature. Those that fail count as worse."""
    experiment, better = fit.experiment(intervals="symmetric"), 0
    for start in range(0, count, experiment.batch_size):
        outcome = experiment.run(min(experiment.batch_size, count - start), rng)
        assert outcome.chi2 is not None
        better += int(np.sum((outcome.status == Status.OK) & (outcome.chi2 < fit.chi2 * _TIE)))
    return float(1 - better / (count + 1))


def total_weights(data: Measurement) -> Array:
    """What each value is multiplied by in the total."""
    if data.density and data.bins is not None and np.isfinite(data.bins.volumes).all():
        return data.bins.volumes
    return np.ones(len(data))
