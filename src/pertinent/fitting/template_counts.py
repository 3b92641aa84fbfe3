"""The extended binned likelihood of plain or weighted counts, in closed form."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.lazy import lazy
from pertinent.core.sources import Poisson
from pertinent.core.whitening import transposed, weighted_gram
from pertinent.fitting import template_scatter as scatter
from pertinent.fitting.parts import Part
from pertinent.fitting.template_bins import derivatives
from pertinent.fitting.template_term import TemplateTerm
from pertinent.fitting.terms import Local
from pertinent.models.templates_predictor import TemplatePredictor

_LEAST = 1e-60  # events; a prediction of zero would have no logarithm
_LEAST_YIELD = 1e-6
_WALL = 1e6  # the stiffness with which an empty bin keeps its prediction from going negative
_RIDGE = 1e-8


def is_counted(part: Part) -> bool:
    """Whether the data are counts and no more, in the bins of the templates."""
    source, *others = part.batch.uncertainty.sources.values()
    return (
        not others
        and part.batch.smearing is None
        and isinstance(source, Poisson)
        and (source.plain or (bool(source.scale.all()) and not source.constant.any()))
    )


def _dot(rows: Array, vectors: Array) -> Array:
    return apply(rows[0] if len(rows) == 1 else rows, vectors)


class CountTerm(TemplateTerm):
    """Its χ² is the deviance, and its information the observed one, which makes the loop Newton's.

    Weighted counts are divided by their scale, and so become Poisson numbers (Bohm and Zech).
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__(parts)
        (source,) = parts[0].batch.uncertainty.sources.values()
        assert isinstance(source, Poisson)
        self._per_event = None if source.plain else 1 / source.scale

    def holding(self, parts: Sequence[Part]) -> Self:
        term = super().holding(parts)
        for cached in ("counts", "_totals", "_ridge"):
            vars(term).pop(cached, None)
        return term

    @property
    def templates(self) -> TemplatePredictor:
        """The model."""
        predictor = self.parts[0].predictor
        assert isinstance(predictor, TemplatePredictor)
        return predictor

    def _events(self, array: Array, power: int = 1) -> Array:
        """Values, or with `power` 2 variances, as numbers of events in the bins that count."""
        scaled = array if self._per_event is None else array * self._per_event**power
        return self.parts[0].cut(scaled)

    @lazy
    def counts(self) -> Array:
        """The data, as events."""
        return self._events(self.parts[0].batch.values)

    @lazy
    def _totals(self) -> Array:
        """The events of each row; NaN if some lie where no template has any."""
        own = self.templates
        totals: Array = self.counts @ np.ones(self.counts.shape[1])
        if own.linear and not own.noisy:
            barren = np.flatnonzero(~self.parts[0].cut(own.contents[0, :, :-1]).any(axis=0))
            totals[self.counts[:, barren].any(axis=1)] = np.nan
        return totals

    @lazy
    def _ridge(self) -> Array:
        return np.asarray(_RIDGE / np.fmax(self._totals, 1))

    def _overlap(self, slopes: Array) -> Array:
        """Any row's slopes will do for a ridge, unless they move."""
        rows = slopes[:1] if self.linear else slopes
        return np.asarray(rows @ transposed(rows))

    def expectation(self, theta: Array) -> tuple[Array, Array | None, Array]:
        """The predicted events, the variance of their simulation, and the slopes."""
        part, own = self.parts[0], self.templates
        at, slopes = part.linearise(theta)
        variance = (
            self._events(own.variance(part.placement.gather(theta)), 2) if own.noisy else None
        )
        return self._events(at.values), variance, self._events(slopes)

    def local(self, theta: Array) -> Local:
        chi2, score, information = self._derivatives(theta, definite=True)
        # The deviance is its own coordinate, so a long step is judged by its exact change.
        return Local(chi2, score, information, chi2[:, None], np.full((len(chi2), 1), -0.5))

    def _derivatives(self, theta: Array, definite: bool) -> tuple[Array, Array, Array]:
        if self.templates.noisy:
            # Where only one class has events, μ²/V needs that class's yield to be above zero.
            least = _LEAST_YIELD * self._one_event
            theta = np.where((theta >= 0) & (theta < least), least, theta)
        expected, variance, slopes = self.expectation(theta)
        lowest = expected.min()
        positive = expected if lowest > _LEAST else np.maximum(expected, _LEAST)
        if variance is None:
            chi2, score, hessian = self._exact(positive, slopes)
        else:
            chi2, score, hessian = self._simulated(theta, positive, variance, slopes, definite)
        if lowest < 0:
            below = np.minimum(expected, 0)
            chi2 = chi2 + np.vecdot(below, _WALL * below + 2)
            score = score - _WALL * _dot(slopes, below)
            hessian = hessian + weighted_gram(slopes, _WALL * (below < 0))
        if definite:
            # Bins without data have no curvature, and a class that has only such bins needs some.
            hessian = hessian + self._ridge[:, None, None] * self._overlap(slopes)
        return chi2, score, hessian

    def _exact(self, expected: Array, slopes: Array) -> tuple[Array, Array, Array]:
        counts, ones = self.counts, np.ones(expected.shape[1])
        inverse = 1 / expected
        ratio = counts * inverse
        score = _dot(slopes, ratio) - slopes @ ones
        inverse *= ratio
        ratio += _LEAST
        chi2 = 2 * (np.vecdot(counts, np.log(ratio, out=ratio)) + expected @ ones - self._totals)
        return chi2, score, weighted_gram(slopes, inverse)

    def _simulated(
        self, theta: Array, expected: Array, variance: Array, slopes: Array, definite: bool
    ) -> tuple[Array, Array, Array]:
        noise = self._events(scatter.by_parameter(self.parts[0], self.templates.noise), 2)
        chi2, score, hessian = derivatives(self.counts, expected, variance, slopes, noise, theta)
        if definite and not (good := scatter.is_definite(hessian)).all():
            plain = weighted_gram(slopes, (self.counts + variance) / (expected + variance) ** 2)
            hessian = np.where(good[:, None, None], hessian, plain)
        return chi2, score, hessian

    def design(self, theta: Array) -> Array:
        expected, variance, slopes = self.expectation(theta)
        spread = 0.0 if variance is None else variance
        weights = (self.counts + spread) / (np.maximum(expected, _LEAST) + spread) ** 2
        return np.asarray(slopes * np.sqrt(weights + self._ridge[:, None])[:, None])

    def hessian(self, theta: Array) -> Array:
        return (
            self._derivatives(theta, definite=False)[2] if self.linear else super().hessian(theta)
        )

    def rise(self, theta: Array, reference: Array) -> Array:
        return np.asarray(self.local(theta).chi2 - self.local(reference).chi2)

    def rank(self, theta: Array) -> Array:
        filled = self.parts[0].cut(self.templates.contents[..., :-1]).any(axis=1)
        return np.asarray(np.count_nonzero(filled | (self.counts > 0), axis=1))

    def final(self, theta: Array) -> Array | None:
        settled = self.linear and not self.calibrated and not self.templates.noisy and theta.all()
        return None if settled else super().final(theta)
