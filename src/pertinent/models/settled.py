"""An uncertainty that was worked out from others, and is to be taken as it stands."""

from dataclasses import dataclass
from typing import Any

from pertinent.core.arrays import Array
from pertinent.core.covariance import Covariance
from pertinent.core.lazy import lazy
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Motion, Prediction, Source


def plain(data: Measurement, **changes: Any) -> Measurement:
    """`data` with `changes`, as a bare measurement: an unfolded one redraws its old sources."""
    kept = {name: getattr(data, name) for name in Measurement.__dataclass_fields__}
    return Measurement.assemble(**kept | {"quoted": None} | changes)


@dataclass(frozen=True, eq=False)
class Settled(Source):
    """The parts of a `Covariance`. A fit neither moves them nor looks in them for the data."""

    variance: Array | None = None
    matrix: Array | None = None
    shifts: Array | None = None

    @classmethod
    def of(cls, covariance: Covariance) -> "Settled":
        """The source with this covariance."""
        return cls(covariance.variance, covariance.matrix, covariance.shifts)

    @property
    def motion(self) -> Motion:
        return "fixed"

    @lazy
    def _whole(self) -> Covariance:
        return Covariance(self.variance, self.matrix, self.shifts)

    def covariance(self, at: Prediction, data: Array) -> Covariance:
        return self._whole

    def selected(self, index: Array, data: Array) -> Source:
        return Settled.of(self._whole.selected(index))

    def mapped(self, matrix: Array) -> Source:
        return Settled.of(self._whole.mapped(matrix))

    def take(self, rows: Array) -> Source:
        # A matrix for each row of a batch, as unfolded pseudo-data have, maps it to one for each.
        parts = {"matrix": self.matrix, "shifts": self.shifts}
        by_row = {k: part[rows] for k, part in parts.items() if part is not None and part.ndim > 2}
        return self.changed(**by_row) if by_row else self
