"""`LearnedPrior`: its settings, and the solver that joins tuning and posterior."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from pertinent.core.arrays import Array, divide, require
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.response import Response
from pertinent.core.status import Status
from pertinent.unfolding import mixture
from pertinent.unfolding.learned_prior.components import Family, Widths
from pertinent.unfolding.learned_prior.posterior import Gaussians, Posterior, combined
from pertinent.unfolding.learned_prior.tuning import AMPLITUDES, Tuner
from pertinent.unfolding.method import Method, Notes, Solution, Solver, first
from pertinent.unfolding.mixture import Information
from pertinent.unfolding.problem import Observed, Problem
from pertinent.unfolding.samples import label_codes, samples

MOST_TRUTH_BINS = 2_000
# The prior probability of a spectrum outside the family, and so the most false alarms there are.
_OUTSIDE = 0.01
_OUTSIDE_AMPLITUDES = np.array([1.0, 2.5, 6.0, 15.0])
_NEGLIGIBLE = 7.0  # the log odds against a component at which it is not worked out
_CACHE_CELLS = 60_000


@dataclass(frozen=True, eq=False, init=False)
class LearnedPrior(Method):
    """The posterior mean, if the spectrum is like one of `shapes` and has any overall scale.

    `shapes` holds contents of the response's truth bins, one spectrum a row, in any normalisation.
    The prior is a mixture of Gaussians, each with the mean and covariance of `neighbours` similar
    shapes. Each also deviates smoothly, by `width` times its own mean and `floor` times the mean
    of all, over `length` (a fraction of the bins along an axis). Settings that are not given are
    chosen by leaving out each shape in turn, together with those that share its label in `groups`.

    Data that lie outside the family get a much wider prior, and a finding.
    """

    shapes: Array
    neighbours: int | None = None
    width: float | None = None
    length: float | None = None
    floor: float | None = None
    groups: Array | None = None
    bins: Bins | None = None

    def __init__(
        self,
        shapes: Any,
        *,
        neighbours: int | None = None,
        width: float | None = None,
        length: float | None = None,
        floor: float | None = None,
        groups: Any = None,
    ) -> None:
        values, _, bins = samples(shapes, "the shapes")
        require(values >= 0, values, "the shapes", "A spectrum cannot be negative: merge bins.")
        if len(values) < 2 and width is None:
            raise InputError(
                "One shape cannot tell how much spectra vary. Give more, or a width; or make it "
                "the response's simulated spectrum and use SmoothPrior."
            )
        if neighbours is not None and not (
            isinstance(neighbours, Integral) and 1 <= neighbours <= len(values)
        ):
            raise InputError(f"neighbours must be from 1 to {len(values)}, not {neighbours!r}.")
        for name, given in (("width", width), ("length", length), ("floor", floor)):
            if given is not None and not (isinstance(given, Real) and 0 <= given < np.inf):
                raise InputError(f"The {name} is a fraction such as 0.1, not {given!r}.")
        if length == 0:
            raise InputError("The length must be above 0. A thousandth makes bins independent.")
        if groups is not None:
            names, groups = label_codes(groups, len(values), "the groups")
            if len(names) < 2:
                raise InputError("All shapes are in one group. Give two or more, or no groups.")
        self._set(shapes=values, neighbours=neighbours, width=width, length=length, floor=floor)
        self._set(groups=groups, bins=bins)

    def prepare(self, response: Response) -> Solver:
        size, bins = response.matrix.shape[1], response.truth_bins
        if size > MOST_TRUTH_BINS:
            raise InputError(f"LearnedPrior takes {MOST_TRUTH_BINS:,} truth bins at most. Rebin.")
        if self.shapes.shape[1] != size:
            raise InputError(
                f"There are {len(self.shapes)} shapes of {self.shapes.shape[1]} bins, but the "
                f"response has {size} truth bins. Give one spectrum a row, on the truth bins."
            )
        if self.bins is not None and bins is not None and not self.bins.matches(bins):
            raise InputError(f"The shapes have {self.bins}. Fill them with the truth {bins}.")
        seen = self.shapes @ response.efficiency
        if not np.all(seen > 0):
            raise InputError(
                f"Shape {np.argmin(seen > 0)} is empty wherever the detector is sensitive, so its "
                "scale could never be measured. Leave it out."
            )
        family = Family(self.shapes / seen[:, None], response)
        if self.neighbours is not None and self.neighbours < family.least_neighbours:
            raise InputError(
                f"The mixture has {family.most_components} components at most, so these shapes "
                f"need neighbours={family.least_neighbours} or more. Give that, or leave it out."
            )
        return _Solver(self, family)


class _Solver:
    """Tunes once for each measurement; pseudo-data like it are then solved with the same prior."""

    def __init__(self, method: LearnedPrior, family: Family) -> None:
        self._method, self._family = method, family
        self._problem: Problem | None = None

    def __call__(self, observed: Observed) -> Solution:
        if observed.problem is not self._problem:
            self._tune(observed.problem)
        levels = _levels(observed)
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
            partial(_notes, self._widths, posterior),
            np.where(empty, Status.BAD_DATA, Status.OK) if empty.any() else None,
        )

    def _tune(self, problem: Problem) -> None:
        family, method = self._family, self._method
        measured = problem.observed().piloted(family.mean[None])
        self._level = float(_levels(measured)[0])
        self._tuner = Tuner(family, measured, self._level)
        settings = {name: getattr(method, name) for name in Widths._fields}
        given = {name: value for name, value in settings.items() if value is not None}
        self._widths, shares = self._tuner.best(given, method.groups)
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
            np.array(_OUTSIDE / len(strange) / len(_OUTSIDE_AMPLITUDES)),
            self._precision,
        )
        self._problem = problem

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
        gain = float(
            divide(np.einsum("bii->bi", information.precision), self._precision.diagonal()).max()
        )
        every = np.ones((len(wanted), len(self._outsiders.means)), dtype=bool)
        return combined(
            self._members.conditioned(information, wanted, gain),
            self._outsiders.conditioned(information, every, gain),
        )


def _levels(observed: Observed) -> Array:
    """The size of each row: its sum, unless that is lost in the noise of a subtraction."""
    values = observed.values
    lost = np.linalg.norm(np.minimum(values, 0), axis=1)
    return np.asarray(np.maximum(values.sum(axis=1), lost))


def _notes(widths: Widths, posterior: Posterior) -> Notes:
    outside = float(posterior.outside[0])
    details = {**widths._asdict(), "components": float(posterior.components[0]), "outside": outside}
    if outside < 0.5:
        return Notes(details)
    message = (
        f"The data are not like any of the training shapes (probability {outside:.0%}), so a much "
        "wider prior was used, and the intervals are wider. Add shapes with the feature that these "
        "lack, or check the data and the response."
    )
    return Notes(
        details, (Finding("outside_training", "warning", message, {"probability": outside}),)
    )
