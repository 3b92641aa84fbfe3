"""From rows of data to posteriors, under a prior that is tuned to the measurement."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.findings import Finding
from pertinent.core.response import Response
from pertinent.core.status import Status
from pertinent.unfolding import mixture
from pertinent.unfolding.identification.identified import IdentifiedResponse
from pertinent.unfolding.learned_prior.components import Family, Widths
from pertinent.unfolding.learned_prior.posterior import Gaussians, Peaked, Posterior, combined
from pertinent.unfolding.learned_prior.tuning import AMPLITUDES, Tuner
from pertinent.unfolding.method import Notes, Solution, first
from pertinent.unfolding.mixture import Information
from pertinent.unfolding.problem import Observed, Problem

# The prior probability of a spectrum outside the family, and so the most false alarms there are.
_OUTSIDE = 0.04
_OUTSIDE_AMPLITUDES = np.array([1.0, 2.5, 6.0, 15.0])
_PEAK_HEIGHTS = np.array([1.5, 6.0])
_NEGLIGIBLE = 7.0  # the log odds against a component at which it is not worked out
_CACHE_CELLS = 60_000


class LearnedSolver:
    """Tunes once for each measurement; pseudo-data like it are then solved with the same prior."""

    def __init__(self, family: Family, fixed: Mapping[str, Any]) -> None:
        self._given, self._fixed = family, fixed
        self._problem: Problem | None = None

    def __call__(self, observed: Observed) -> Solution:
        if observed.problem is not self._problem:
            self._tune(observed.problem)
        levels = self._levels(observed)
        empty = levels == 0
        levels = np.where(empty, self._level, levels)
        odds = self._screened(observed, levels)
        observed = observed.piloted(self._start(mixture.probabilities(odds)))
        # The screening assumed the measurement's own errors; it is trusted less, the less so.
        ratio = np.maximum(levels / self._level, self._level / levels)[:, None]
        wanted = odds >= odds.max(axis=1, keepdims=True) - _NEGLIGIBLE * ratio**2
        noise, size = observed.full_noise, len(self._family.mean)
        information = Information.of(observed, noise).scaled(np.repeat(levels[:, None], size, 1))
        step = max(1, _CACHE_CELLS // size**2)
        # Rows that need as many components are solved together.
        order = np.argsort(wanted.sum(axis=1), kind="stable")
        parts = [
            self._posterior(Information(*(part[rows] for part in information)), wanted[rows])
            for rows in np.split(order, range(step, len(order), step))
        ]
        back = np.argsort(order)
        posterior = Posterior(*(np.concatenate(field)[back] for field in zip(*parts, strict=True)))
        return mixture.posterior_solution(
            observed,
            noise,
            posterior.mean * levels[:, None],
            lambda: posterior.covariance * levels[:, None, None] ** 2,
            partial(_notes, self._widths, posterior, observed.problem.response),
            np.where(empty, Status.BAD_DATA, Status.OK) if empty.any() else None,
        )

    def _tune(self, problem: Problem) -> None:
        given = self._given
        measured = problem.observed().piloted(given.mean[None])
        self._gauge = _gauge(measured, given.mean)
        sizes = np.abs(given.shapes @ measured.matrix.T) @ self._gauge
        family = self._family = Family(given.shapes / sizes[:, None], given.groups, given.response)
        self._level = float(self._levels(measured)[0])
        self._tuner = Tuner(family, measured, self._level)
        self._widths, shares = self._tuner.best(self._fixed)
        self._precision = self._level**2 * first(
            Information.of(measured, measured.full_noise).precision
        )
        near, strange = family.neighbourhoods(self._widths.neighbours), family.outsiders
        self._members = Gaussians.of(
            near.means,
            family.covariances(self._widths, np.eye(len(family.mean))),
            AMPLITUDES,
            (1 - _OUTSIDE) * np.outer(near.shares, shares),
            self._precision,
        )
        self._outsiders = Gaussians.of(
            np.tile(family.mean, (len(strange), 1)),
            strange,
            _OUTSIDE_AMPLITUDES,
            np.array(_OUTSIDE / 4 / len(strange) / len(_OUTSIDE_AMPLITUDES)),
            self._precision,
        )
        smooth = 0.02**2 * np.outer(family.typical, family.typical) * family.kernel(0.1)
        self._peak_base = Gaussians.of(
            family.mean[None],
            family.spread[None] + smooth,
            np.ones(1),
            np.array(_OUTSIDE * 3 / 4),
            self._precision,
        )
        self._problem = problem

    def _levels(self, observed: Observed) -> Array:
        """The size of each row, in units of the shapes; or of its noise, after a subtraction."""
        parts = observed.values * self._gauge
        return np.asarray(
            np.maximum(parts.sum(axis=1), np.linalg.norm(np.minimum(parts, 0), axis=1))
        )

    def _screened(self, observed: Observed, levels: Array) -> Array:
        """Rough log odds of the components, ``(B, K)``."""
        folded = self._tuner.folded(self._widths)
        points = observed.values @ self._tuner.compression.T / levels[:, None]
        parts = np.split(points, range(256, len(points), 256))
        return np.hstack([folded.log_densities(folded.offsets(p)).max(axis=2) for p in parts]).T

    def _start(self, weights: Array) -> Array:
        """A spectrum from which to find the errors: likely, and nowhere empty."""
        mean = self._family.mean
        return np.asarray(weights @ self._members.means + 0.03 * mean + 1e-9 * mean.mean())

    def _posterior(self, information: Information, wanted: Array) -> Posterior:
        own = np.einsum("bii->bi", information.precision)
        gain = divide(own, self._precision.diagonal()).max(axis=1)
        base = self._peak_base.conditioned(information, gain)
        return combined(
            self._members.conditioned(information, gain, wanted),
            self._outsiders.conditioned(information, gain),
            Peaked.of(base, information, self._family.peaks, _PEAK_HEIGHTS),
        )


def _gauge(measured: Observed, shape: Array) -> Array:
    """The weights of reco bins that best measure the scale of `shape`: for counts, equal ones."""
    truth = shape * (measured.pilot.sum() / shape.sum())
    variance = first(measured.noise_at(truth[None]).diagonal(), 1)
    return divide(np.abs(measured.matrix @ truth), variance)


def _notes(widths: Widths, posterior: Posterior, response: Response) -> Notes:
    outside, findings = max(float(posterior.outside[0]), 0.0), []
    if outside > 0.5:
        message = (
            f"The data are not like any of the training shapes (probability {outside:.0%}), so a "
            "much wider prior was used, and the intervals are wider. Add shapes with the feature "
            "that these lack, or check the data and the response."
        )
        findings.append(Finding("outside_training", "warning", message, {"probability": outside}))
    if isinstance(response, IdentifiedResponse):
        settings = response.settings
        if (settings.method, settings.freedom) != ("stepwise", "samples"):
            message = (
                "Under a prior, this identified response is too sparse or too noisy to do its "
                "best. Identify it by method='stepwise' with freedom='samples'."
            )
            findings.append(Finding("response_for_prior", "info", message))
    details = {**widths._asdict(), "components": float(posterior.components[0]), "outside": outside}
    return Notes(details, tuple(findings))
