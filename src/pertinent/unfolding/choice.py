"""Choosing the strength of a regularisation from the data."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import unknown
from pertinent.core.findings import Finding
from pertinent.core.statistics import ONE_SIGMA
from pertinent.core.whitening import Dense, times
from pertinent.unfolding.method import Notes, first
from pertinent.unfolding.problem import Observed

Criterion: TypeAlias = Literal["error", "l-curve", "gcv", "sure", "correlation", "coverage"]

_COVERAGE_SLACK = 0.02


class Path:
    """A method's solutions for S strengths, the most regularised first.

    `strengths` is ``(S,)`` or ``(B, S)``, and `values` is ``(B, S, n)``. Where `usable` is
    false, the method broke down.
    """

    strengths: Array
    values: Array
    usable: Array | bool = True

    @property
    def roughness(self) -> Array:
        """What the regularisation holds down, ``(B, S)``."""
        raise NotImplementedError

    def jacobians(self) -> Iterator[Array]:
        """The Jacobian at each strength."""
        raise NotImplementedError

    def freedom(self, observed: Observed) -> Array:
        """The effective number of parameters at each strength."""
        traces = [np.einsum("...ji,ij->...", j, observed.matrix) for j in self.jacobians()]
        return np.stack(traces, axis=-1)

    def chi2(self, observed: Observed) -> Array:
        """The χ² of the refolded solutions, ``(B, S)``."""
        residuals = times(self.values, observed.matrix.T) - observed.values[:, None]
        return np.asarray(np.sum(observed.noise.whiten(residuals) ** 2, axis=-1))


def _error(path: Path, observed: Observed) -> Array:
    """The expected squared distance to the truth, in units of its posterior variance."""
    truth, doubt = observed.belief
    weights = divide(1.0, np.diagonal(doubt, axis1=-2, axis2=-1))
    return np.asarray(1 + np.mean((path.values - truth[:, None]) ** 2 * weights[..., None, :], -1))


def _l_curve(path: Path, observed: Observed) -> Array:
    """Minus the curvature of log roughness against log χ²."""
    x, y = (np.log(np.maximum(part, 1e-300)) for part in (path.chi2(observed), path.roughness))
    if x.shape[1] < 3:
        return x
    dx, dy = np.gradient(x, axis=1), np.gradient(y, axis=1)
    speed = np.hypot(dx, dy)
    # Where the curve has all but stopped, its curvature is that of no corner.
    moving = speed > 1e-2 * speed.max(axis=1, keepdims=True)
    bend = dx * np.gradient(dy, axis=1) - dy * np.gradient(dx, axis=1)
    return divide(bend * moving, speed**3)


def _gcv(path: Path, observed: Observed) -> Array:
    """Generalised cross-validation: the error of predicting a bin that was left out."""
    count = np.asarray(observed.noise.rank)[..., None]
    left = count - path.freedom(observed)
    # With nothing left over the ratio is 0/0, and its limit is no estimate of anything.
    return divide(count * path.chi2(observed), left**2 * (left > 0.5), otherwise=np.inf)


def _sure(path: Path, observed: Observed) -> Array:
    """Stein's unbiased estimate of the refolded solution's χ² to the noiseless data."""
    count = np.asarray(observed.noise.rank)[..., None]
    return np.asarray(path.chi2(observed) + 2 * path.freedom(observed) - count)


def _correlation(path: Path, observed: Observed) -> Array:
    """The mean over bins of the global correlation coefficient."""
    means = []
    for jacobian in path.jacobians():
        covariance = observed.noise.mapped(jacobian)
        factor, variance = Dense(covariance.dense()), covariance.diagonal()
        free = divide(1.0, variance * np.sum(factor.matrix**2, axis=-2), otherwise=1.0)
        whole = factor.rank == np.count_nonzero(variance, axis=-1)
        means.append(np.where(whole, np.sqrt(np.maximum(1 - free, 0)).mean(axis=-1), 1.0))
    return np.stack(means, axis=-1)


def held(errors: Array, bias: Array, doubt: Array | float = 0.0) -> Array:
    """The chance that ±`errors` holds the truth, for a bias that has the variance `doubt`."""
    from scipy.special import ndtr

    spread = np.sqrt(errors**2 + doubt)
    return np.asarray(ndtr(divide(errors - bias, spread)) - ndtr(divide(-errors - bias, spread)))


def _coverage(path: Path, observed: Observed) -> Array:
    """How far the errors alone fall short of covering the truth; ties go to the strongest."""
    shortfalls = []
    for step, jacobian in enumerate(path.jacobians()):
        errors = np.sqrt(observed.noise.mapped(jacobian).diagonal())
        band = observed.bias(path.values[:, step], jacobian)
        short = (ONE_SIGMA - held(errors, band.bias, band.variance)) * (errors > 0)
        shortfalls.append(np.maximum(short.mean(axis=-1), _COVERAGE_SLACK))
    return np.stack(shortfalls, axis=-1)


CRITERIA: dict[str, Callable[[Path, Observed], Array]] = {
    "error": _error,
    "l-curve": _l_curve,
    "gcv": _gcv,
    "sure": _sure,
    "correlation": _correlation,
    "coverage": _coverage,
}


def check_criterion(name: str) -> None:
    """Refuse a name that is no criterion."""
    if name not in CRITERIA:
        raise unknown("criterion", name, CRITERIA)


class Choice(NamedTuple):
    """For each row, the candidate `strengths`, their `scores`, and the index of the `best`."""

    strengths: Array
    scores: Array
    best: Array

    @classmethod
    def of(cls, path: Path, observed: Observed, criterion: str) -> "Choice":
        """Apply a criterion along a path."""
        shape = path.values.shape[:2]
        scores = np.broadcast_to(CRITERIA[criterion](path, observed), shape)
        scores = np.where(path.usable & np.isfinite(scores), scores, np.inf)
        return cls(np.broadcast_to(path.strengths, shape), scores, scores.argmin(axis=1))

    @property
    def strength(self) -> Array:
        """The chosen strength of each row."""
        return np.asarray(self.strengths[np.arange(len(self.best)), self.best])

    def notes(self, setting: str, criterion: str, labels: Array | None = None) -> Notes:
        """The choice for row 0, as the value of the method's `setting`."""
        candidates = first(self.strengths if labels is None else labels, 1)
        index, scores = int(self.best[0]), self.scores[0]
        chosen, tried = candidates[index].item(), np.isfinite(scores)
        details = {setting: chosen, "candidates": candidates[tried], "scores": scores[tried]}
        message = f"The criterion {criterion!r} chose {setting} = {chosen:.4g}."
        findings = [Finding("strength_chosen", "info", message, {setting: chosen})]
        if criterion != "error" and index in (0, len(scores) - 1):
            message = (
                f"The criterion {criterion!r} has no optimum inside the range that was tried, so "
                f"{setting} = {chosen:.4g} is merely its end. Use choose='error', or give a value."
            )
            findings = [Finding("strength_at_limit", "warning", message, {setting: chosen})]
        return Notes(details, tuple(findings))
