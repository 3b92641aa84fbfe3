"""The covariance by which a method weighs the data, which is not quite that of their errors."""

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.covariance import Covariance

# What stands in for no error at all, as a fraction of a value or of its error.
_EXACT = 1e-4


def without_rescaling(covariance: Covariance, prediction: Array) -> Covariance:
    """A covariance that follows the prediction, less its freedom to rescale that prediction.

    A penalty would use the freedom to shrink the spectrum, which is Peelle's puzzle. Shifts are
    left out, and a dense part keeps only the normalisation error that each bin's own noise makes.
    """
    part = covariance.base
    if not part.full or np.any(part.rank < part.size):
        return part
    loose = divide(1.0, part.chi2(prediction))
    alone = part.whiten(prediction[..., None] * np.eye(part.size))
    tight = divide(1.0, np.sum(alone**2, axis=(-1, -2)))
    shift = prediction * np.sqrt(np.maximum(loose - tight, 0))[..., None]
    return Covariance(matrix=part.dense() - shift[..., :, None] * shift[..., None, :])


def independent(covariance: Covariance) -> Array | None:
    """The variances, if there is nothing else."""
    return None if covariance.full or covariance.shifts is not None else covariance.variance


def is_definite(covariance: Covariance, count: int) -> bool:
    """Whether there is a variance in every direction of the `count` bins that are used."""
    variance = covariance.variance
    if variance is not None and not covariance.full and np.count_nonzero(variance) == variance.size:
        return True
    return bool(covariance.whitener.rank.min() >= count)


def made_definite(
    covariance: Covariance, data: Array, prediction: Array, used: Array
) -> Covariance:
    """A singular covariance, with a variance in every direction of the `used` bins.

    Its pseudo-inverse would ignore what is known best, such as the sum of normalised data. An empty
    bin without an error is not exact, though: it counts events as the other bins do.
    """
    variance = covariance.diagonal()
    sizes = np.abs(data)
    per_event = divide(variance.sum(axis=-1), sizes.sum(axis=-1))[..., None]
    exact = (_EXACT * np.where(sizes > 0, sizes, sizes.max(axis=-1, keepdims=True))) ** 2
    lacking = np.where((sizes == 0) & (per_event > 0), per_event * np.abs(prediction), exact)
    rounding = max(100 * _EXACT**2, -3 * getattr(covariance.whitener, "lowest", 0.0))
    return covariance + Covariance(np.where(variance > 0, rounding * variance, lacking) * used)
