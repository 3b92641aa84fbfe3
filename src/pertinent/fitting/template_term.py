"""The likelihood of data whose templates come from finite samples.

Each bin of the prediction μ, whose simulation has the variance V, is scaled by a factor β of its
own, and the μ²/V effective events behind it constrain β as a Poisson count would. That is the
form of Barlow and Beeston's likelihood that Dembinski and Abdelmotteleb gave, and it holds for
weights. The factors are profiled away here, so the loop sees only the model's parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.covariance import Covariance
from pertinent.core.lazy import lazy
from pertinent.core.sources import Poisson, Prediction, Source
from pertinent.core.whitening import Whitener, transposed
from pertinent.fitting import template_scatter as scatter
from pertinent.fitting.parts import Part
from pertinent.fitting.template_scatter import templates_of
from pertinent.fitting.terms import DataTerm, Local
from pertinent.models.templates_predictor import TemplatePredictor
from pertinent.toys.counts import Counter

_FACTOR_ROUNDS = 3
_STEP = 1e-4  # standard deviations


def template_term(parts: Sequence[Part], shared: Sequence[str], published: bool) -> DataTerm:
    """The simplest term that serves these data sets, some of whose models are templates."""
    from pertinent.fitting.template_pooled import PooledTerm, Pooling

    poolings = [None if published else Pooling.of(part) for part in parts]
    if any(poolings):
        return PooledTerm(parts, shared, poolings, partial(_plain, shared=shared, published=False))
    return _plain(parts, shared, published)


def _plain(parts: Sequence[Part], shared: Sequence[str], published: bool) -> DataTerm:
    from pertinent.fitting.template_counts import CountTerm, is_counted

    if len(parts) == 1 and not published and is_counted(parts[0]):
        return CountTerm(parts)
    own = [each for each in map(templates_of, parts) if each is not None]
    if any(each.noisy or each.shifts.size for each in own):
        return TemplateTerm(parts, shared, published)
    return DataTerm(parts, shared, published)


def _bend(excess: Array) -> Array:
    """``(log(1 + x) − x) / x²`` for x = β − 1."""
    small = np.abs(excess) < 1e-4
    safe = np.where(small, 1.0, excess)
    return np.where(small, excess / 3 - 0.5, (np.log1p(safe) - safe) / (safe * safe))


class _Noisy(Prediction):
    """A prediction that knows the variance of its simulation, at the true level."""

    variance: Array | None = None


@dataclass(frozen=True, eq=False)
class _Simulated(Source):
    """The simulation's variance as one of the data's sources."""

    given: Covariance

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        return self.given


class Scatter(NamedTuple):
    """Half the deviance's Hessian H, and the variance J of the score: estimates scatter by
    H⁻¹JH⁻¹. Both hold `priors`, those of the shape systematics, so that they are definite."""

    curvature: Array
    variance: Array
    priors: Array


class TemplateTerm(DataTerm):
    """For data with any sources and smearing."""

    def __init__(self, parts: Sequence[Part], shared: Sequence[str] = (), published: bool = False):
        super().__init__(parts, shared, published)
        self.moves, self.quadratic = True, False
        own = [templates_of(part) for part in parts]
        self._counters = [Counter(each.rates) if each and each.noisy else None for each in own]
        self.calibrated = any(
            each and each.calibrated and (each.noisy or each.shifts.size) for each in own
        )

    def _with(self, predictors: Sequence[TemplatePredictor | None]) -> Self:
        pairs = list(zip(self.parts, predictors, strict=True))
        if all(new is None or new is part.predictor for part, new in pairs):
            return self
        return self.holding([replace(part, predictor=new or part.predictor) for part, new in pairs])

    def take(self, rows: Array) -> Self:
        own = map(templates_of, self.parts)
        return super().take(rows)._with([each and each.take(rows) for each in own])

    def redrawn(self, rng: np.random.Generator) -> Self:
        count, drawn = len(self.parts[0].batch), []
        for each, counter in zip(map(templates_of, self.parts), self._counters, strict=True):
            counted = None if counter is None else partial(counter.draw, count, rng)
            drawn.append(each and each.redrawn(count, rng, counted))
        return self._with(drawn)

    def _noisy(self, predictions: Sequence[Prediction], theta: Array) -> list[Prediction]:
        noisy: list[Prediction] = []
        for part, at in zip(self.parts, predictions, strict=True):
            own, place = templates_of(part), _Noisy(*at)
            if own is not None and own.noisy:
                place.variance = own.variance(part.placement.gather(theta))
            noisy.append(place)
        return noisy

    def predictions(self, theta: Array) -> list[Prediction]:
        return self._noisy(super().predictions(theta), theta)

    def linearise(self, theta: Array) -> tuple[list[Prediction], Array, Array]:
        predictions, expected, slopes = super().linearise(theta)
        return self._noisy(predictions, theta), expected, slopes

    def whitener(self, predictions: Sequence[Prediction]) -> Whitener:
        parts = []
        for part, at in zip(self.parts, predictions, strict=True):
            sources = dict(part.batch.uncertainty.sources)
            if (variance := getattr(at, "variance", None)) is not None:
                sources["\0templates"] = _Simulated(scatter.smeared(part, variance))
            parts.append(replace(part, batch=part.batch.with_sources(sources)))
        return DataTerm(parts, self.shared, self.published).whitener(predictions)

    def local(self, theta: Array) -> Local:
        predictions, expected, slopes = self.linearise(theta)
        residual = self.values - expected
        whitener = first = self.whitener(predictions)
        variances = [getattr(at, "variance", None) for at in predictions]
        reaches = [
            0.0 if v is None else divide(v, np.asarray(at.truth))
            for v, at in zip(variances, predictions, strict=True)
        ]
        factors: list[Array] = [np.ones(1)] * len(self.parts)
        for turn in range(_FACTOR_ROUNDS):
            if turn:
                whitener = self.whitener(list(map(_scaled, self.parts, predictions, factors)))
            force = whitener.solve(residual)
            pieces = np.split(force, np.cumsum([_size(part) for part in self.parts])[:-1], axis=1)
            forces = [
                factor * scatter.unsmeared(part, piece)
                for part, piece, factor in zip(self.parts, pieces, factors, strict=True)
            ]
            factors = [np.maximum(1 + f * r, 1e-12) for f, r in zip(forces, reaches, strict=True)]
        score = np.zeros(theta.shape)
        for part, pull, factor in zip(self.parts, forces, factors, strict=True):
            curve = _bend(factor - 1)
            rows = scatter.true_slopes(part, theta)
            score += apply(rows, pull * (1 + 2 * curve * (factor - 1)))
            if (own := templates_of(part)) is not None and own.noisy:
                score -= 2 * theta * apply(scatter.by_parameter(part, own.noise), curve * pull**2)
        return Local(np.vecdot(residual, force), score, first.gram(slopes), theta, score)

    def rise(self, theta: Array, reference: Array) -> Array:
        """The likelihood's own deviance at θ, less that at `reference`."""
        nodes, weights = np.polynomial.legendre.leggauss(8)
        path = theta - reference
        scores = (self.local(reference + path * (node + 1) / 2).score for node in nodes)
        total = sum(weight * score for weight, score in zip(weights, scores, strict=True))
        return np.asarray(-np.vecdot(total, path))

    def deviance(self, theta: Array, reference: Array) -> Array:
        rise = self.rise(theta, reference)
        if not self.calibrated:
            return rise
        # Scaled along each direction so that intervals have the width of the scatter, as Chandler
        # and Bate adjust a likelihood. The slope that priors and bounds leave is not scaled.
        path = theta - reference
        stiff, loose, held = (np.vecdot(path, apply(m, path)) for m in self._scatter(reference))
        curved = rise + 2 * np.vecdot(path, self.local(reference).score) + held
        return np.asarray(rise + (divide(stiff, loose, 1.0) - 1) * curved)

    def hessian(self, theta: Array) -> Array:
        """Half the Hessian of the deviance, from differences of the score."""
        here = self.local(theta)
        scale = np.abs(np.diagonal(here.information, axis1=1, axis2=2))
        steps = np.broadcast_to(_STEP * divide(1.0, np.sqrt(scale)), theta.shape)
        rows = [
            divide(here.score - self.local(theta + steps * unit).score, steps[:, index, None])
            for index, unit in enumerate(np.eye(theta.shape[1]))
        ]
        matrix = np.stack(rows, axis=1)
        return np.asarray((matrix + transposed(matrix)) / 2)

    @lazy
    def _one_event(self) -> Array:
        """For each free parameter that is a yield of counts, what one event adds; else −∞."""
        least = np.full(self.parts[0].placement.size, -np.inf)
        for part in self.parts:
            sources = part.batch.uncertainty.sources.values()
            counts = next((s for s in sources if isinstance(s, Poisson)), None)
            if (own := templates_of(part)) is not None and counts is not None:
                yields = part.placement.free[part.placement.own < own.classes]
                least[yields] = counts.scale.mean() / np.mean(
                    1 if own.per_bin is None else own.per_bin
                )
        return least

    def _scatter(self, theta: Array) -> Scatter:
        priors = scatter.systematic_priors(self.parts, theta.shape[1])
        curvature = self.hessian(theta) + priors
        least = self._one_event
        on_edge = np.any((theta == 0) & np.isfinite(least), axis=1)
        rows = np.flatnonzero(on_edge | ~scatter.is_definite(curvature))
        raised = np.where(theta < 0, theta, np.maximum(theta, least))
        if rows.size:
            # On a bound the Hessian is no guide: take what is expected of one event or more.
            design = TemplateTerm.design(self.take(rows), raised[rows])
            curvature[rows] = design @ transposed(design) + priors
        if not self.calibrated:
            return Scatter(curvature, curvature, priors)
        variance = scatter.of_score(self.parts, raised, curvature, priors)
        return Scatter(curvature, variance, priors)

    def final(self, theta: Array) -> Array | None:
        curvature, variance, priors = self._scatter(theta)
        if variance is not curvature:
            curvature = curvature @ scatter.inverse(variance) @ curvature
        return np.asarray(curvature - priors)


def _size(part: Part) -> int:
    return int(part.cut(part.batch.values[:1]).shape[-1])


def _scaled(part: Part, at: Prediction, factor: Array) -> Prediction:
    variance = getattr(at, "variance", None)
    if variance is None:
        return at
    place = _Noisy(*part.batch.predict(at.truth * factor))
    place.variance = variance * factor
    return place
