"""The pairs of true and reconstructed spectra from which a response is identified."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pertinent.core import parsing
from pertinent.core.arrays import Array, divide, frozen, require
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.lazy import lazy
from pertinent.core.records import Record
from pertinent.core.smearing import Domain
from pertinent.unfolding.samples import samples


@dataclass(frozen=True, eq=False)
class Training(Record):
    """`truths` ``(q, n)`` and their `recos` ``(q, m)``, with `variances` if those are weighted.

    Pairs with the same number in `origins` are realisations of one spectrum.
    """

    truths: Array
    recos: Array
    variances: Array | None
    origins: Array
    truth_bins: Bins | None
    reco_bins: Bins | None
    truth_points: Array | Mapping[str, Array] | None

    @classmethod
    def of(
        cls,
        truths: Any,
        recos: Any,
        variances: Any = None,
        truth_bins: Any = None,
        reco_bins: Any = None,
        truth_points: Any = None,
    ) -> "Training":
        """From users' arrays or lists of histograms."""
        true = samples(truths, "the true spectra", truth_bins)
        seen, spread, bins = reconstructed(recos, variances, reco_bins)
        if len(true.values) != len(seen):
            raise InputError(
                f"There are {len(true.values)} true spectra, but {len(seen)} reconstructed ones. "
                "Give one pair for each row: transpose them if they are columns."
            )
        remedy = "A true spectrum cannot be negative: merge that bin with a neighbour."
        require(true.values >= 0, true.values, "the true spectra", remedy)
        if not (filled := true.values.any(axis=1)).all():
            raise InputError(f"True spectrum {np.argmin(filled)} is empty. Leave that pair out.")
        points = parsing.points_for(true.values.shape[1:], truth_points, true.bins)
        origins = frozen(np.arange(len(seen)))
        return cls(true.values, seen, spread, origins, true.bins, bins, points)

    def __len__(self) -> int:
        return len(self.truths)

    @property
    def domain(self) -> Domain:
        """The bins or points of the truths."""
        points = self.truth_points
        columns = points if isinstance(points, Mapping) else {} if points is None else {"x": points}
        return Domain(self.truths.shape[1], columns, self.truth_bins)

    @lazy
    def levels(self) -> Array:
        """The size of each true spectrum, over that of the mean one."""
        totals = self.truths.sum(axis=1)
        return np.asarray(totals / totals.mean())

    @lazy
    def noise_known(self) -> bool:
        """Whether the recos are counts or have variances; else `noise` holds only in shape."""
        return self.variances is not None or _whole(self.recos)

    @lazy
    def generated(self) -> bool:
        """Whether the truths count the very events that were reconstructed, noise included."""
        counted = self.variances is None and _whole(self.truths) and self.noise_known
        return bool(counted and np.all(self.recos.sum(axis=1) <= self.truths.sum(axis=1)))

    def noise(self, predictions: Array | None = None) -> Array:
        """The variance of each reconstructed count, at `predictions` or else at the mean shape.

        Weights taken from the counts themselves would favour those that fell low.
        """
        typical = self.levels[:, None] * np.abs(self.recos).mean(axis=0)
        expected = typical if predictions is None else np.maximum(predictions, 0.1 * typical)
        return np.asarray(expected * event_weights(self.recos, self.variances))


def _whole(values: Array) -> bool:
    return bool(np.array_equal(values, np.rint(values)))


def reconstructed(recos: Any, variances: Any, bins: Any) -> tuple[Array, Array | None, Bins | None]:
    """Users' reconstructed spectra as rows, with their variances and bins."""
    what = "the reconstructed spectra"
    values, spread, boxes = samples(recos, what, bins)
    if variances is not None:
        spread = samples(variances, "the variances", boxes).values
        if spread.shape != values.shape:
            raise InputError(
                f"The variances have shape {spread.shape}, but {what} have {values.shape}. "
                "Give one variance for each count."
            )
    if spread is None:
        require(values >= 0, values, what, "For weighted counts, give their variances.")
    else:
        require(spread >= 0, spread, "the variances", "A variance cannot be negative.")
        if not (known := spread.any(axis=1)).all():
            raise InputError(
                f"The variances of spectrum {np.argmin(known)} are all zero. Give the sums of "
                "squared weights, or leave the variances out."
            )
    if not (filled := values.any(axis=1)).all():
        raise InputError(f"Reconstructed spectrum {np.argmin(filled)} is empty. Leave it out.")
    return values, spread, boxes


def event_weights(recos: Array, variances: Array | None) -> Array:
    """Variance over content, smoothed into one factor for each sample times one for each bin."""
    if variances is None:
        return np.ones(recos.shape)
    by_sample = (variances.sum(axis=1) / np.abs(recos).sum(axis=1))[:, None]
    by_bin = divide(variances.sum(axis=0), np.sum(by_sample * np.abs(recos), axis=0))
    return np.asarray(by_sample * np.where(by_bin > 0, by_bin, 1.0))
