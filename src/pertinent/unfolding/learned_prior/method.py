"""`LearnedPrior`: training spectra as the prior of an unfolding."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, require
from pertinent.core.binning import Bins
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.unfolding.learned_prior.components import Family, Widths
from pertinent.unfolding.learned_prior.solver import LearnedSolver
from pertinent.unfolding.method import Method, Solver
from pertinent.unfolding.samples import label_codes, samples

MOST_TRUTH_BINS = 2_000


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
        shapes: ArrayLike | Sequence[Any],
        *,
        neighbours: int | None = None,
        width: float | None = None,
        length: float | None = None,
        floor: float | None = None,
        groups: ArrayLike | None = None,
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
        family = Family(self.shapes / self.shapes.sum(axis=1, keepdims=True), self.groups, response)
        if self.neighbours is not None and self.neighbours < family.least_neighbours:
            raise InputError(
                f"The mixture has {family.most_components} components at most, so these shapes "
                f"need neighbours={family.least_neighbours} or more. Give that, or leave it out."
            )
        settings = {name: getattr(self, name) for name in Widths._fields}
        return LearnedSolver(family, {k: v for k, v in settings.items() if v is not None})
