"""Start values: from the user, from the model, or found by a search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import cast

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.batch import Batch
from pertinent.core.errors import InputError
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Independent, Prediction
from pertinent.core.whitening import transposed
from pertinent.fitting.loop import solve
from pertinent.fitting.problem import Problem
from pertinent.fitting.terms import DataTerm, repeated

_CANDIDATES = 256
_SEARCH_VALUES = 300_000  # predictions that a search may cost
_FAR = 30.0  # χ² a point
_MOST_PEAKS = 5
_WIDTHS = (0.005, 0.02, 0.08)  # of a peak, in spans of the axis


def initial(problem: Problem, start: Mapping[str, float]) -> tuple[Array, Array]:
    """θ from the user, the models and the priors, ``(1, p)``; and which of it is a mere guess."""
    setup = problem.setup
    known = {
        n: float(c)
        for prior in setup.priors
        for n, c in zip(prior.names, prior.centre, strict=True)
    }
    for data, model in zip(setup.datasets, setup.models, strict=True):
        known |= model.default_start(data)
    for name, value in start.items():
        low, high = setup.bounds.get(name, (-np.inf, np.inf))
        if not low <= value <= high:
            raise InputError(
                f"{name} = {value:g} is outside its bounds, {low:g} to {high:g}. Change either."
            )
    known |= start
    linear = all(predictor.linear for predictor in problem.predictors)
    theta = problem.theta(dict.fromkeys(problem.free, 0.0 if linear else 1.0) | known)
    return np.clip(theta, problem.low, problem.high), np.array(
        [n not in known for n in problem.free]
    )


class Rough:
    """The problem with plain, fixed error bars.

    It has no false mode, and it makes sense wherever the model is finite, so it is what brings
    a start near enough for the covariance to be evaluated at the model.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        parts = [replace(part, batch=_with_error_bars(part.batch)) for part in problem.parts]
        self.data = [DataTerm([part]) for part in parts]
        self.size = sum(len(data) for data in problem.measurements)
        self.count = int(np.clip(_SEARCH_VALUES / self.size, 8, _CANDIDATES))

    def _white(self, theta: Array, data: bool) -> Array:
        """The predictions, or the residuals of `data`, in units of the error bars."""
        rows = []
        for term in self.data:
            expected = term.expected(term.predictions(theta))
            rows.append(term.whitener([]).whiten(term.values - expected if data else expected))
        return np.concatenate(rows, axis=1)

    def chi2(self, theta: Array) -> Array:
        """χ² of the data, or infinity where the model is not finite."""
        with np.errstate(all="ignore"):
            white = self._white(theta, data=True)
            return np.asarray(np.nan_to_num(np.vecdot(white, white), nan=np.inf, posinf=np.inf))

    def near(self, theta: Array, always: bool = False) -> Array:
        """θ, with its rows fitted roughly: `always`, or if they are far from the data."""
        if not always and self.chi2(theta).max() < _FAR * self.size:
            return theta
        data = self.data
        for _ in range(5):
            terms = repeated([*data, *self.problem.priors], len(theta))
            theta = solve(terms, theta, self.problem.bounds, tolerance=1.0, iterations=60).theta
            # From negative counts, the likelihood's cheapest way out is to shrink the whole model.
            pinned = [
                _pinned(term, theta) if part.batch.uncertainty.counted else term
                for term, part in zip(data, self.problem.parts, strict=True)
            ]
            if pinned == data:
                break
            data = pinned
        return theta

    def linear_among(self, candidates: Array, wanted: Array) -> list[int]:
        """A set of the `wanted` parameters in all of which at once the model is linear.

        It takes several probes: the position of a peak that is off the axis passes for linear.
        """
        finite = np.isfinite(self.chi2(candidates[:16]))
        if not finite.any():
            return []
        probes = candidates[:16][finite][-max(len(candidates) // 32, 2) :]
        steps = np.where(probes == 0, 1.0, probes) * (0.2 + 0.1 * np.cos(np.arange(wanted.size)))
        base = self._white(probes, data=False)
        found: list[int] = []
        for index in np.flatnonzero(wanted).tolist():
            step = steps * np.isin(np.arange(wanted.size), [*found, index])
            near, far = (self._white(probes + k * step, data=False) - base for k in (1, 2.5))
            rounding = 1e-7 * np.abs(near).max(axis=1) + 1e-14 * np.abs(base).max(axis=1)
            if near.any() and (np.abs(far - 2.5 * near).max(axis=1) <= rounding).all():
                found.append(index)
        return found

    def with_linear_solved(self, theta: Array, linear: Sequence[int]) -> Array:
        """Each row with its `linear` parameters at their best values."""
        theta = theta.copy()
        # From zero, rather than by a step from one, so that an answer of 1e-38 keeps its digits.
        theta[:, linear] = 0.0
        base, target = self._white(theta, data=False), self._white(theta, data=True)
        columns = [
            self._white(theta + np.eye(theta.shape[1])[i], data=False) - base for i in linear
        ]
        design = np.nan_to_num(np.stack(columns, axis=1), posinf=0.0, neginf=0.0)
        scale = divide(1.0, np.abs(design).max(axis=2))
        design *= scale[:, :, None]
        normal = np.nan_to_num(design @ transposed(design)) + 1e-10 * np.eye(len(linear))
        theta[:, linear] = np.linalg.solve(normal, apply(design, target)[..., None])[..., 0] * scale
        return np.asarray(np.clip(np.nan_to_num(theta), self.problem.low, self.problem.high))

    def search(self, theta: Array, open_: Array, most: int, rng: np.random.Generator) -> Array:
        """The `most` best of many starts, in which the `open_` parameters take plausible values."""
        count = max(self.count, 2 * most)
        with np.errstate(all="ignore"):
            candidates = self._candidates(theta, open_, count, rng)
            linear = self.linear_among(candidates, open_)
            if len(linear) == open_.sum():
                candidates = candidates[:1]
            if linear:
                candidates = self.with_linear_solved(candidates, linear)
        # The first candidate is the plain start, which wins a tie.
        candidates = candidates[np.sort(np.unique(candidates, axis=0, return_index=True)[1])]
        return candidates[np.argsort(self.chi2(candidates), kind="stable")[:most]]

    def with_missed_peaks(self, theta: Array, open_: Array) -> Array | None:
        """A better start than θ, ``(1, p)``, with peaks where it misses the data; or None.

        Random starts seldom hit a narrow peak, but the residuals point at it.
        """
        found, chi2 = None, self.chi2(theta)[0]
        if chi2 == np.inf or open_.sum() < 2 or 8 * self.size > _SEARCH_VALUES:
            return None
        with np.errstate(all="ignore"):
            probes = self._candidates(theta, open_, self.count, np.random.default_rng(0))
            linear = self.linear_among(probes, open_)
        for _ in range(_MOST_PEAKS):
            with np.errstate(all="ignore"):
                trials = self._peaks(theta, open_, linear)
            if not len(trials):
                break
            terms = repeated([*self.data, *self.problem.priors], len(trials))
            trials = solve(terms, trials, self.problem.bounds, tolerance=1.0, iterations=12).theta
            ends = self.chi2(trials)
            if not ends.min() < 0.95 * chi2 - 1:
                break
            found = theta = trials[[ends.argmin()]]
            chi2 = ends.min()
        return found

    def _peaks(self, theta: Array, open_: Array, linear: Sequence[int]) -> Array:
        """θ with each pair of `open_` parameters in turn as a position and a width."""
        data = self.problem.measurements[0]
        axis = _axis(data)
        pairs = list(permutations(np.setdiff1d(np.flatnonzero(open_), linear), 2))
        if len(axis) != len(data) or not 0 < len(pairs) * self.size < _SEARCH_VALUES / 4:
            return theta[:0]
        missed = np.convolve(self._white(theta, data=True)[0, : len(data)], [1, 2, 1])[1:-1]
        peaks = product(axis[[missed.argmax(), missed.argmin()]], np.ptp(axis) * np.array(_WIDTHS))
        trials = list(product(pairs, peaks))
        candidates = np.repeat(theta, len(trials), axis=0)
        for row, (pair, peak) in zip(candidates, trials, strict=True):
            row[list(pair)] = peak
        candidates = np.clip(candidates, self.problem.low, self.problem.high)
        if linear:
            candidates = self.with_linear_solved(candidates, linear)
        most = int(np.clip(_SEARCH_VALUES / 50 / self.size, 4, 48))
        return candidates[np.argsort(self.chi2(candidates), kind="stable")[:most]]

    def _candidates(
        self, theta: Array, open_: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """Parameters are usually positions, widths or rates on the axis, values, or near one."""
        data = self.problem.measurements[0]
        axis = _axis(data)
        span, shape = np.ptp(axis) or 1.0, (count, theta.size)
        peak = axis[np.argmax(np.abs(data.values))] if len(axis) == len(data) else np.median(axis)
        wide = 10 ** rng.uniform(-1.7, 0.3, shape)
        kinds = [
            rng.choice(axis, shape),
            np.full(shape, peak),
            span * wide,
            1 / (span * wide) * rng.choice([1, 1, -1], shape),
            theta * 10 ** rng.normal(0, 0.5, shape) * rng.choice([1, 1, 1, -1], shape),
            rng.choice(data.values, shape),
        ]
        drawn = np.choose(rng.choice(6, shape, p=[0.15, 0.15, 0.25, 0.15, 0.25, 0.05]), kinds)
        low, high = self.problem.low, self.problem.high
        inside = np.where(np.isfinite(high - low), low + (high - low) * rng.random(shape), theta)
        drawn = np.where((drawn > low) & (drawn < high), drawn, inside)
        drawn[0] = theta
        return np.where(open_, drawn, theta)


def _axis(data: Measurement) -> Array:
    domain = data.domain
    if domain.bins is not None:
        return domain.bins.centres[:, 0]
    return next(iter(domain.columns.values()), np.arange(2.0))


def _pinned(term: DataTerm, theta: Array) -> DataTerm:
    """The term with a far smaller error bar in the filled bin whose prediction is most negative."""
    (part,) = term.parts
    with np.errstate(all="ignore"):
        lowest = np.nan_to_num(part.predict(theta[:1]).values[0]) * (part.batch.values[0] > 0)
    if lowest.min() >= 0:
        return term
    bars = _bars(part.batch) / np.where(lowest == lowest.min(), 30, 1)
    return DataTerm([replace(part, batch=_barred(part.batch, bars))])


def _bars(batch: Batch) -> Array:
    return cast("Independent", batch.uncertainty.sources["bars"]).sigma


def _barred(batch: Batch, sigma: Array) -> Batch:
    return batch.with_sources({"bars": Independent.assemble(sigma=sigma, relative=False)})


def _with_error_bars(batch: Batch) -> Batch:
    """Uncorrelated errors at the data, with the smallest one for bins that have none there."""
    uncertainty = batch.uncertainty
    covariance = uncertainty.covariance(Prediction(uncertainty.data))
    variance = covariance.base.diagonal()
    if not variance.any():
        variance = covariance.diagonal()
    if not variance.all():
        variance = np.maximum(variance, variance[variance > 0].min() if variance.any() else 1.0)
    if uncertainty.moves and len(variance) > 2:
        # One value that fluctuated to near zero must not pin the start there.
        padded = np.concatenate([variance[1:2], variance, variance[-2:-1]])
        variance = np.maximum(variance, np.minimum(padded[:-2], padded[2:]))
    return _barred(batch, np.sqrt(variance))
