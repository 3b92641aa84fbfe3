"""A Gaussian-process prior on the ratio to the simulation, averaged over its own settings."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, apply, divide, numbers, require
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.response import Response
from pertinent.core.whitening import times, transposed
from pertinent.unfolding import geometry, mixture
from pertinent.unfolding.method import Method, Notes, Solution, Solver
from pertinent.unfolding.mixture import Information, Modes
from pertinent.unfolding.problem import Observed

_LENGTHS = (0.8, 0.3, 0.13, 0.06)
_SHORTER = (0.025, 0.01, 0.004)  # where the bins are fine enough to show them
_AMPLITUDES = (0.06, 0.12, 0.24, 0.48, 0.96, 1.92, 3.84, 7.68)
# The RMS over the bins of the prior's tilt: with a simulated spectrum, and with none.
_TILT, _BLIND_TILT = 0.25, 3.0
_FREE = 1e-12  # a precision that holds nothing, yet lets a data set be empty


@dataclass(frozen=True, eq=False)
class SmoothPrior(Method):
    """The posterior mean, if log(truth / simulation) is a constant, a tilt and a smooth function.

    The function's correlation is Matérn 5/2 or Gaussian. Both forms, with each of the `lengths`
    (as fractions of the bins along an axis) and `amplitudes`, are weighted by their evidence, so
    there is nothing to tune. The logarithm is linearised at a rough estimate, so the result is in
    closed form, and can be negative where the data are. The statistical noise of the simulated
    spectrum is part of the prior.
    """

    setting = "amplitude"

    lengths: ArrayLike | None = None
    amplitudes: ArrayLike | None = None

    def __post_init__(self) -> None:
        for name in ("lengths", "amplitudes"):
            if getattr(self, name) is not None:
                grid = numbers(getattr(self, name), f"the {name}").reshape(-1)
                require(grid > 0, grid, f"the {name}", "Each must be positive.")
                if not grid.size:
                    raise InputError(f"Give at least one of the {name}, or leave them out.")
                self._set(**{name: grid})

    def at(self, strength: float) -> Self:
        return replace(self, amplitudes=strength)

    def prepare(self, response: Response) -> Solver:
        spacing, distances = geometry.spacing(response), geometry.distances(response)
        usual = (*_LENGTHS, *(length for length in _SHORTER if length > 0.7 * spacing))
        lengths = np.asarray(usual if self.lengths is None else self.lengths)
        forms = (geometry.matern, _gaussian)
        prior = _Prior(
            lengths,
            np.asarray(_AMPLITUDES if self.amplitudes is None else self.amplitudes),
            [_factor(form(distances / length)) for length in lengths for form in forms],
            *_trends(response),
        )
        return partial(_solve, prior)


def _trends(response: Response) -> tuple[Array, Array]:
    """What all the priors share, as rows, and the precision of their amounts.

    That is a free constant, the tilts, and the noise of a finite simulation's own spectrum, which
    a smooth ratio would copy into the result.
    """
    places, spectrum = geometry.positions(response).T, response.spectrum
    tilt = _BLIND_TILT if response.simulated is None else _TILT
    rows = [np.ones((1, len(spectrum))), tilt * np.sqrt(3.0) * (2 * places - 1)]
    if response.simulated is None and (bins := response.truth_bins) is not None:
        rows.append(_uneven(bins, places, spectrum))
    if response.matched_variance is not None:
        errors = np.sqrt(response.matched_variance.sum(axis=0) + response.missed_variance)
        rows.append(np.diag(np.minimum(divide(errors, spectrum), 1.0)))
    trends = np.vstack(rows)
    stiffness = np.eye(len(trends))
    stiffness[0, 0] = _FREE
    return trends, stiffness


def _uneven(bins: Bins, places: Array, spectrum: Array) -> Array:
    """Trends that are smooth along the axes but jagged from bin to bin, where bins are uneven.

    They are what a tilt in the bins' true middles adds, and a doubt about the jumps in `spectrum`.
    """
    rows = [np.log(spectrum) / 2]
    for low, high, place in zip(bins.low.T, bins.high.T, places, strict=True):
        if np.isfinite(extent := high.max() - low.min()):
            middles = ((low + high) / 2 - low.min()) / extent
            rows.append(_BLIND_TILT * np.sqrt(12.0) * (middles - place))
    return np.array(rows)


class _Prior(NamedTuple):
    """There are two `factors` for each length. `trends` have the prior precision `stiffness`."""

    lengths: Array
    amplitudes: Array
    factors: list[Array]
    trends: Array
    stiffness: Array

    @property
    def scouts(self) -> list[Array]:
        """The Matérn factors of a long length and of the shortest."""
        order = np.argsort(self.lengths)
        return [self.factors[2 * index] for index in {order[0], order[max(len(order) - 2, 0)]}]


class _Posterior:
    """Of ``log(truth / simulated)``, with the truth linearised at `rough`, for some `factors`."""

    def __init__(
        self, prior: _Prior, factors: list[Array], data: Information, simulated: Array, rough: Array
    ) -> None:
        self.rough, self.trends = rough, prior.trends
        ratio = divide(rough, simulated)
        centre = 1 - np.log(np.where(ratio > 0, ratio, 1.0))
        precision, score = data.scaled(rough)
        score = score - apply(precision, centre)

        # The trends are common to all priors, and are integrated out first.
        coupling = self.trends @ precision
        known = times(coupling, self.trends.T) + prior.stiffness
        self.trend_covariance = np.linalg.inv(known)
        trend = apply(self.trend_covariance, score @ self.trends.T)
        self.slopes = self.trend_covariance @ coupling
        precision = precision - transposed(coupling) @ self.slopes
        score = score - apply(transposed(coupling), trend)

        self.families = [Modes.of(factor, precision) for factor in factors]
        updates = (modes.update(score[:, None], prior.amplitudes**2) for modes in self.families)
        evidences, shifts, self.variances = zip(*updates, strict=True)
        weights = mixture.probabilities(np.concatenate(evidences, axis=1))
        self.weights = weights.reshape(len(weights), len(factors), -1)
        self.shifts = np.concatenate(shifts, axis=1)
        self.shift = shift = (weights[:, None] @ self.shifts)[:, 0]
        self.gain = centre + shift + (trend - apply(self.slopes, shift)) @ self.trends

    def within(self) -> Array:
        """The covariance of the truth under each prior, averaged."""
        spread = sum(
            modes.covariance((self.weights[:, index, None] @ self.variances[index])[:, 0])
            for index, modes in enumerate(self.families)
        )
        return self._of_truth(np.asarray(spread), self.trend_covariance)

    def between(self) -> Array:
        """The covariance of the priors' posterior means."""
        weights = self.weights.reshape(len(self.weights), -1)
        return self._of_truth(mixture.scatter(weights, self.shifts - self.shift[:, None]))

    def _of_truth(self, spread: Array, own: Array | float = 0.0) -> Array:
        """A covariance of the smooth function, with the trends that fall as it rises."""
        lean = self.slopes @ spread
        lean -= (lean @ transposed(self.slopes) + own) @ self.trends / 2
        cross, rough = self.trends.T @ lean, self.rough
        return np.asarray((spread - cross - transposed(cross)) * rough[:, :, None] * rough[:, None])


def _solve(prior: _Prior, observed: Observed) -> Solution:
    noise, simulated = observed.full_noise, observed.scaled
    data = Information.of(observed, noise)
    # One step with a long and a short length takes the pilot's own noise out of the linearisation.
    rough = _Posterior(prior, prior.scouts, data, simulated, observed.pilot)
    smooth = observed.pilot * np.exp(np.clip(rough.gain - 1, -2, 1))
    found = _Posterior(prior, prior.factors, data, simulated, smooth)
    notes = partial(_notes, prior, found.weights[0].reshape(len(prior.lengths), 2, -1).sum(axis=1))
    return mixture.posterior_solution(
        observed,
        noise,
        smooth * found.gain,
        found.within,
        notes,
        between=found.between,
        proportional=True,
    )


def _notes(prior: _Prior, weights: Array) -> Notes:
    by_length, by_amplitude = weights.sum(axis=1), weights.sum(axis=0)
    details = {
        "length": float(np.exp(by_length @ np.log(prior.lengths))),
        "amplitude": float(np.exp(by_amplitude @ np.log(prior.amplitudes))),
        "weights": weights,
    }
    if len(by_amplitude) == 1 or by_amplitude[np.argmax(prior.amplitudes)] < 0.9:
        return Notes(details)
    message = (
        "The data's shape is so far from the simulation's that the largest amplitude of the "
        "prior is too small. Reweight the simulation toward the data, or add amplitudes."
    )
    return Notes(details, (Finding("far_from_simulation", "warning", message),))


def _gaussian(distance: Array) -> Array:
    # The tail is cut before its products become subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(distance**2 / 2, 60.0)))


def _factor(kernel: Array) -> Array:
    """F, with as few rows as will do, such that FᵀF is `kernel`."""
    from scipy.linalg import lapack

    upper, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=1e-10, overwrite_a=True)
    return np.asarray(np.triu(upper[:rank])[:, np.argsort(pivots)])
