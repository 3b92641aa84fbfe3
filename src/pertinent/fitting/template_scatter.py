"""How much fitted yields scatter when their templates come from finite samples.

The likelihood's curvature is not quite the answer. It counts the uncertainty of each sample's sum,
which drops out of a normalised shape. And it takes the noise in the templates for differences
between the classes, which would make them look easier to tell apart than they are.
"""

from collections.abc import Sequence

import numpy as np

from pertinent.core.arrays import Array, apply, divide
from pertinent.core.covariance import Covariance
from pertinent.core.whitening import times, transposed
from pertinent.fitting.parts import Part
from pertinent.models.templates_predictor import TemplatePredictor

# A bin's m events show (m − 1)/m of the noise in its mixture of classes, and bins with fewer than
# two show none. So each stands for this many events more; the number was set with ensembles.
_UNSEEN_EVENTS = 1


def templates_of(part: Part) -> TemplatePredictor | None:
    """The part's predictor, if it is one of templates."""
    return part.predictor if isinstance(part.predictor, TemplatePredictor) else None


def true_slopes(part: Part, theta: Array) -> Array:
    """The derivatives of the true-level prediction, ``(B or 1, p, t)``."""
    if part.batch.smearing is None:
        return part.linearise(theta)[1]
    placement = part.placement
    return placement.spread(part.predictor.linearise(placement.gather(theta), placement.own)[1])


def by_parameter(part: Part, rows: Array) -> Array:
    """Rows for each class, ``(B, k, t)``, as rows for each free parameter; zero for the others."""
    placement, classes = part.placement, rows.shape[1]
    if placement.direct and classes == placement.size:
        return rows
    result, yields = np.zeros((len(rows), placement.size, rows.shape[2])), placement.own < classes
    result[:, placement.free[yields]] = rows[:, placement.own[yields]]
    return result


def smeared(part: Part, variance: Array) -> Covariance:
    """Independent true-level variances, as a covariance of the data."""
    smearing = part.batch.smearing
    return (
        Covariance(variance) if smearing is None else Covariance(variance).mapped(smearing.matrix)
    )


def unsmeared(part: Part, forces: Array) -> Array:
    """Forces on the bins that count, ``(B, n)`` or ``(B, q, n)``, as forces on the true bins."""
    if part.kept is not None:
        whole = np.zeros((*forces.shape[:-1], part.batch.values.shape[-1]))
        whole[..., part.kept] = forces
        forces = whole
    if part.batch.smearing is None:
        return forces
    matrix = part.batch.smearing.matrix
    return apply(transposed(matrix), forces) if forces.ndim == 2 else times(forces, matrix)


def systematic_priors(parts: Sequence[Part], count: int) -> Array:
    """The information that unit priors give the shape systematics, ``(1, p, p)``."""
    held = np.zeros(count)
    for part in parts:
        if (own := templates_of(part)) is not None:
            held[part.placement.free[part.placement.own >= own.classes]] = 1
    return np.diag(held)[None]


def _unit(matrices: Array) -> tuple[Array, Array]:
    """The matrices with a unit diagonal, also for parameters that they do not touch; the scale."""
    diagonal = np.diagonal(matrices, axis1=1, axis2=2)
    scale = divide(1.0, np.sqrt(np.abs(diagonal)))
    outer = scale[:, :, None] * scale[:, None, :]
    unit = matrices * outer
    unit[~np.isfinite(unit)] = 0
    np.einsum("bii->bi", unit)[...] = np.where(diagonal < 0, -1, 1 + 1e-9)
    return unit, outer


def is_definite(matrices: Array) -> Array:
    """Whether each has no negative direction."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.eigvalsh(_unit(matrices)[0])[:, 0] > 0)
    return np.ones(len(matrices), dtype=bool)


def inverse(matrices: Array) -> Array:
    """The inverses of matrices that have no negative direction, but may have a null one."""
    unit, outer = _unit(matrices)
    return np.asarray(np.linalg.inv(unit) * outer)


def of_score(parts: Sequence[Part], theta: Array, curvature: Array, priors: Array) -> Array:
    """The variance of the score, from the `curvature`, which includes the `priors`."""
    added, removed = np.zeros((2, *curvature.shape))
    for part in parts:
        own = templates_of(part)
        if own is None or not own.calibrated:
            continue
        view = _View(part, own, theta)
        if own.noisy:
            added += view.mixture_noise()
            removed += view.sum_noise(curvature - priors if len(parts) == 1 else None)
        if own.shifts.size:
            added += view.marginal_noise()
    if is_definite(whole := curvature + added - removed).all():
        return np.asarray(whole)
    wide = np.where(is_definite(curvature + added)[:, None, None], curvature + added, curvature)
    return np.where(is_definite(wide - removed)[:, None, None], wide - removed, wide)


class _View:
    """One data set at θ, as its true bins see it."""

    def __init__(self, part: Part, own: TemplatePredictor, theta: Array) -> None:
        self.part, self.own, self.theta = part, own, theta
        self.values = part.placement.gather(theta)
        self.yields = self.values[:, : own.classes]
        at = part.predict(theta)
        self.truth, self.slopes = np.asarray(at.truth), true_slopes(part, theta)
        self.variance = own.variance(self.values)
        whole = part.batch.covariance(at) + smeared(part, self.variance)
        self.covariance = whole if part.kept is None else whole.selected(part.kept)

    def _weights(self) -> Array:
        """What the data know of each true bin, were all the others known."""
        part = self.part
        if part.batch.smearing is None:
            return unsmeared(part, divide(1.0, self.covariance.base.diagonal()))
        white = self.covariance.whiten(part.cut(transposed(part.batch.smearing.matrix)))
        return np.asarray(np.vecdot(white, white))

    def _gain(self) -> Array:
        """The change of the score for a change of each true bin, ``(B, p, t)``."""
        whitener, slopes = self.covariance.whitener, self.part.linearise(self.theta)[1]
        return unsmeared(self.part, whitener.adjoint(whitener.whiten(self.part.cut(slopes))))

    def mixture_noise(self) -> Array:
        """The part of the information that is only noise in each bin's mixture of classes."""
        events, noise = self.own.events, by_parameter(self.part, self.own.noise)
        weights = self._weights() * divide(events + _UNSEEN_EVENTS, (events - 1) * (events > 1.5))
        inverse_truth = divide(1.0, self.truth)
        weighted = self.slopes * (weights * inverse_truth)[:, None]
        cross = weighted @ transposed(noise) * self.theta[:, None]
        weighted *= (self.variance * inverse_truth)[:, None]
        matrix = weighted @ transposed(self.slopes) - cross - transposed(cross)
        np.einsum("bii->bi", matrix)[...] += apply(noise, weights)
        return np.asarray(matrix)

    def sum_noise(self, curvature: Array | None) -> Array:
        """What the uncertainty of the samples' sums put into the curvature."""
        own, placement = self.own, self.part.placement
        free = placement.own < own.classes
        total = own.total_noise[:, None]
        # With equal weights, the noise of a template has the template's own shape.
        uneven: Array | float = 0.0
        if curvature is None or free.sum() < own.classes or own.contents is not own.variances:
            gain, shapes = self._gain(), own.shapes(self.values)
            columns = gain @ transposed(shapes)
            noise = own.noise if own.per_bin is None else own.noise / own.per_bin
            uneven = (gain @ transposed(noise) - columns * total) * self.yields[:, None]
        else:
            columns = np.empty((*self.theta.shape, own.classes))
        if curvature is not None:
            columns[:, :, placement.own[free]] = curvature[:, :, placement.free[free]]
        columns *= self.yields[:, None]
        half = columns @ transposed(columns * total / 2 + uneven)
        return np.asarray(half + transposed(half))

    def marginal_noise(self) -> Array:
        """What the uncertainty of shapes that were made from marginals does to the score."""
        shifts = self.own.shifts
        moved = times(self._gain(), shifts.reshape(-1, shifts.shape[-1]).T)
        moved *= np.repeat(self.yields, shifts.shape[1], axis=1)[:, None]
        return np.asarray(moved @ transposed(moved))
