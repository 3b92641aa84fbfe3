"""Many data sets of one kind: the unit that estimators solve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.covariance import Covariance
from pertinent.core.lazy import lazy
from pertinent.core.propagation import Link, Propagated
from pertinent.core.smearing import Smearing
from pertinent.core.sources import Poisson, Prediction, Source


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Named sources, with the measured values `data` to which their slopes refer.

    What does not move, or only scales with the prediction, is summed and factorised once.
    """

    sources: Mapping[str, Source]
    data: Array

    @lazy
    def moves(self) -> bool:
        """Whether the covariance depends on the prediction."""
        return any(source.motion != "fixed" for source in self.sources.values())

    @lazy
    def counted(self) -> bool:
        """Whether the values are counts, whose prediction cannot be negative."""
        return any(isinstance(source, Poisson) for source in self.sources.values())

    def _sum(self, motion: str, at: Prediction) -> Covariance | None:
        group = [source for source in self.sources.values() if source.motion == motion]
        parts = [source.covariance(at, self.data) for source in group]
        return Covariance.total(parts, len(self.data)) if parts else None

    @lazy
    def _fixed(self) -> Covariance | None:
        return self._sum("fixed", Prediction(self.data))

    @lazy
    def _fractions(self) -> Covariance | None:
        return self._sum("proportional", Prediction(np.ones(len(self.data))))

    def covariance(self, at: Prediction) -> Covariance:
        """The sum of all sources at a prediction."""
        if len(self.sources) == 1:
            (source,) = self.sources.values()
            if source.motion == "other":
                return source.covariance(at, self.data)
        if self.counted and at.truth is not None and at.values.min() < 0:
            # A fraction of negative counts would let a shift explain away the wall at zero.
            at = at._replace(values=np.maximum(at.values, 0))
        scaled = None if self._fractions is None else self._fractions.scaled(at.values)
        parts = [self._fixed, scaled, self._sum("other", at)]
        return Covariance.total((part for part in parts if part is not None), len(self.data))

    def take(self, rows: Array) -> "Uncertainty":
        """The same for some rows of a batch."""
        taken = {name: source.take(rows) for name, source in self.sources.items()}
        same = all(taken[name] is source for name, source in self.sources.items())
        return self if same else Uncertainty(taken, self.data)

    def mapped(self, matrix: Array, smearing: Smearing | None) -> dict[str, Source]:
        """The sources of ``matrix @ values``, for values that have `smearing`."""
        fold = () if smearing is None else (smearing.matrix, smearing.offset)
        link = Link(self.data, matrix, *fold)
        return {
            name: source.mapped(matrix) or Propagated(source, link)
            for name, source in self.sources.items()
        }


@dataclass(frozen=True, eq=False)
class Batch:
    """Data sets as rows of `values`, ``(B, n)``.

    The sources and the smearing are common to all rows, unless their arrays have a batch axis.
    `status` holds a `Status` for each row where some may have failed already, as in an unfolding.
    """

    values: Array
    uncertainty: Uncertainty
    smearing: Smearing | None = None
    status: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def predict(self, truth: Array) -> Prediction:
        """True-level predictions, ``(B, t)``, together with their smeared values."""
        return Prediction(truth if self.smearing is None else self.smearing.apply(truth), truth)

    def covariance(self, at: Prediction) -> Covariance:
        """The covariance of each row at its prediction."""
        return self.uncertainty.covariance(at)

    def take(self, rows: Array) -> "Batch":
        """Some of the rows."""
        return Batch(
            self.values[rows],
            self.uncertainty.take(rows),
            None if self.smearing is None else self.smearing.take(rows),
            None if self.status is None else self.status[rows],
        )

    def with_sources(self, sources: Mapping[str, Source]) -> "Batch":
        """The same rows with other sources."""
        return replace(self, uncertainty=Uncertainty(sources, self.uncertainty.data))
