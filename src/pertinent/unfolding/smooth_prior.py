"""A Gaussian-process prior on the ratio to the simulation, averaged over its own settings."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np

from pertinent.core.arrays import Array, apply, numbers, require
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.response import Response
from pertinent.unfolding import geometry, mixture
from pertinent.unfolding.method import Method, Notes, Solution, Solver
from pertinent.unfolding.mixture import Information, Modes
from pertinent.unfolding.problem import Observed

_LENGTHS = (0.8, 0.3, 0.13, 0.06)
_SHORTER = (0.025, 0.01, 0.004)  # where the bins are fine enough to show them
_AMPLITUDES = (0.06, 0.12, 0.24, 0.48, 0.96, 1.92, 3.84, 7.68)


@dataclass(frozen=True, eq=False)
class SmoothPrior(Method):
    """The posterior mean, if truth / simulation is a free constant plus a smooth random function.

    Its correlation is Matérn 5/2 or Gaussian. Both forms, with each of the `lengths` (as fractions
    of the bins along an axis) and `amplitudes` (as fractions of the constant), are weighted by
    their evidence, so there is nothing to tune.
    """

    setting = "amplitude"

    lengths: Any = None
    amplitudes: Any = None

    def __post_init__(self) -> None:
        for name in ("lengths", "amplitudes"):
            if getattr(self, name) is not None:
                grid = numbers(getattr(self, name), f"the {name}").reshape(-1)
                require(grid > 0, grid, f"the {name}", "Each must be positive.")
                if not grid.size:
                    raise InputError(f"Give at least one of the {name}, or leave them out.")
                self._set(**{name: tuple(grid.tolist())})

    def at(self, strength: float) -> Self:
        return replace(self, amplitudes=(strength,))

    def prepare(self, response: Response) -> Solver:
        spacing, distances = geometry.spacing(response), geometry.distances(response)
        lengths = self.lengths or (*_LENGTHS, *(s for s in _SHORTER if s > 0.7 * spacing))
        factors = [
            _factor(form(distances / length))
            for length in lengths
            for form in (geometry.matern, _gaussian)
        ]
        trends = _trends(geometry.positions(response)) if response.simulated is None else None
        return partial(_solve, _Grid(lengths, self.amplitudes or _AMPLITUDES, factors, trends))


class _Grid(NamedTuple):
    """The priors for one response; there are two `factors` for each length."""

    lengths: tuple[float, ...]
    amplitudes: tuple[float, ...]
    factors: list[Array]
    trends: Array | None


def _solve(grid: _Grid, observed: Observed) -> Solution:
    factors, trends = grid.factors, grid.trends
    response, noise = observed.problem.response, observed.full_noise
    unit = response.spectrum if trends is None else _trend(trends, observed.pilot)
    information = Information.of(observed, noise).scaled(unit)
    rest, level, level_variance, slope = mixture.free_scale(information)
    rough = (observed.pilot @ response.efficiency) / (unit @ response.efficiency)
    variances = (rough[:, None] * grid.amplitudes) ** 2
    families = [Modes.of(factor, rest.precision) for factor in factors]
    updates = [modes.update(rest.score[:, None], variances) for modes in families]
    evidence, shifts = (np.concatenate([u[part] for u in updates], axis=1) for part in (0, 1))
    weights = mixture.probabilities(evidence)
    shift = (weights[:, None] @ shifts)[:, 0]
    mean = unit * (shift + (level - np.sum(slope * shift, axis=-1))[:, None])
    table = weights.reshape(len(weights), len(factors), -1)
    outer = unit[..., :, None] * unit[..., None, :]

    def of_truth(spread: Array) -> Array:
        """A covariance of the deviations, with the constant that falls as they rise."""
        lean = apply(spread, np.broadcast_to(slope, shift.shape))
        lean -= np.sum(lean * slope, axis=-1, keepdims=True) / 2
        return np.asarray((spread - lean[:, :, None] - lean[:, None]) * outer)

    def within() -> Array:
        spread = sum(
            modes.covariance((table[:, index, None] @ update[2])[:, 0])
            for index, (modes, update) in enumerate(zip(families, updates, strict=True))
        )
        return np.asarray(of_truth(np.asarray(spread)) + level_variance[..., None, None] * outer)

    def between() -> Array:
        return of_truth(mixture.scatter(weights, shifts - shift[:, None]))

    notes = partial(_notes, grid, table[0].reshape(len(grid.lengths), 2, -1).sum(axis=1))
    return mixture.posterior_solution(observed, noise, mean, within, notes, between=between)


def _notes(grid: _Grid, weights: Array) -> Notes:
    by_length, by_amplitude = weights.sum(axis=1), weights.sum(axis=0)
    details = {
        "length": float(np.exp(by_length @ np.log(grid.lengths))),
        "amplitude": float(np.exp(by_amplitude @ np.log(grid.amplitudes))),
        "weights": weights,
    }
    if len(by_amplitude) == 1 or by_amplitude[np.argmax(grid.amplitudes)] < 0.9:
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

    upper, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=1e-9, overwrite_a=True)
    return np.asarray(np.triu(upper[:rank])[:, np.argsort(pivots)])


def _trends(places: Array) -> Array:
    """The projection onto quadratics, or onto less where those would take most of the freedom."""
    terms = [np.ones(len(places))]
    for degree in (1, 2):
        more = [np.prod(axes, axis=0) for axes in combinations_with_replacement(places.T, degree)]
        if 3 * (len(terms) + len(more)) > len(places):
            break
        terms += more
    basis = np.stack(terms, axis=1)
    return np.asarray(basis @ np.linalg.pinv(basis))


def _trend(trends: Array, pilot: Array) -> Array:
    """What stands in for a simulated spectrum: the broadest features of the data's own."""
    floor = 1e-12 * pilot.max(axis=1, keepdims=True) + 1e-150
    return np.asarray(np.exp(np.log(np.maximum(pilot, floor)) @ trends))
