"""Sources that belong to the data from which a measurement was derived."""

from dataclasses import dataclass

import numpy as np

from pertinent.core.arrays import Array, apply
from pertinent.core.covariance import Covariance
from pertinent.core.records import Record
from pertinent.core.sources import Motion, Prediction, Source


@dataclass(frozen=True, eq=False)
class Link(Record):
    """How derived values hang on their parent's.

    `data` are the parent's m values and `jacobian` is ``d(values)/d(data)``: ``(n, m)``, or
    ``(B, n, m)`` for a batch. A true-level prediction t makes the parent expect
    ``base + fold @ t``; a `fold` of None stands for the identity.
    """

    data: Array
    jacobian: Array
    fold: Array | None = None
    base: Array | float = 0.0

    def parent(self, at: Prediction) -> Prediction:
        """The parent's prediction."""
        if at.truth is None:
            return Prediction(self.data)
        folded = at.truth if self.fold is None else apply(self.fold, at.truth)
        return Prediction(folded + self.base, at.truth)

    def take(self, rows: Array) -> "Link":
        """The link for some rows of a batch."""
        arrays = {"jacobian": 3, "fold": 3, "base": 2}
        by_row = {k: v[rows] for k, v in vars(self).items() if np.ndim(v) == arrays.get(k)}
        return self.changed(**by_row) if by_row else self


@dataclass(frozen=True, eq=False)
class Propagated(Source):
    """A source of the parent data, evaluated at the parent's prediction and carried over."""

    source: Source
    link: Link

    @property
    def motion(self) -> Motion:
        return "fixed" if self.source.motion == "fixed" else "other"

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        link = self.link
        return self.source.covariance(link.parent(at), link.data).mapped(link.jacobian)

    def mapped(self, matrix: Array) -> Source:
        return self.changed(link=self.link.changed(jacobian=matrix @ self.link.jacobian))

    def selected(self, index: Array, data: Array) -> Source:
        return self.changed(link=self.link.changed(jacobian=self.link.jacobian[..., index, :]))

    def take(self, rows: Array) -> Source:
        source, link = self.source.take(rows), self.link.take(rows)
        return self if source is self.source and link is self.link else Propagated(source, link)

    def without_functions(self, data: Array) -> Source:
        return self.changed(source=self.source.without_functions(self.link.data))
