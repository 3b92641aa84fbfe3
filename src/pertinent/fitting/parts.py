"""One data set with its model, and where that model's parameters stand among the fit's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.batch import Batch
from pertinent.core.lazy import lazy
from pertinent.core.sources import Prediction
from pertinent.core.whitening import times, transposed
from pertinent.models.base import Predictor


class Placement(NamedTuple):
    """Where some parameters stand among the `size` free ones: number ``own[i]`` is free parameter
    ``free[i]``, and the others keep their `values`."""

    values: Array
    own: Array
    free: Array
    size: int
    direct: bool

    @classmethod
    def of(cls, names: Sequence[str], free: Sequence[str], fixed: dict[str, float]) -> "Placement":
        """The placement of `names`."""
        place = {name: index for index, name in enumerate(free)}
        own = [index for index, name in enumerate(names) if name in place]
        return cls(
            np.array([fixed.get(name, 0.0) for name in names]),
            np.array(own, dtype=np.intp),
            np.array([place[names[index]] for index in own], dtype=np.intp),
            len(free),
            tuple(names) == tuple(free),
        )

    def gather(self, theta: Array) -> Array:
        """These parameters' values, from the free ones."""
        if self.direct:
            return theta
        values = np.tile(self.values, (len(theta), 1))
        values[:, self.own] = theta[:, self.free]
        return values

    def spread(self, rows: Array) -> Array:
        """Derivatives by `own`, ``(B, w, n)``, as derivatives by all the free parameters."""
        if self.direct:
            return rows
        result = np.zeros((len(rows), self.size, rows.shape[-1]))
        result[:, self.free] = rows
        return result


@dataclass(frozen=True, eq=False)
class Part:
    """One data set with its model. Only the bins at `kept` count, if it is given."""

    batch: Batch
    predictor: Predictor
    placement: Placement
    kept: Array | None = None

    @property
    def linear(self) -> bool:
        """Whether the derivatives are the same at any θ and for every row."""
        smearing = self.batch.smearing
        return self.predictor.linear and (smearing is None or smearing.matrix.ndim == 2)

    def predict(self, theta: Array) -> Prediction:
        """The prediction for all bins."""
        return self.batch.predict(self.predictor.predict(self.placement.gather(theta)))

    def linearise(self, theta: Array) -> tuple[Prediction, Array]:
        """The prediction, and the derivatives of its smeared values: ``(B or 1, p, n)``."""
        if self.linear:
            return self.predict(theta), self._slopes
        return self._linearise(theta)

    @lazy
    def _slopes(self) -> Array:
        return self._linearise(np.zeros((1, self.placement.size)))[1]

    def _linearise(self, theta: Array) -> tuple[Prediction, Array]:
        truth, slopes = self.predictor.linearise(self.placement.gather(theta), self.placement.own)
        if self.batch.smearing is not None:
            slopes = times(slopes, transposed(self.batch.smearing.matrix))
        return self.batch.predict(truth), self.placement.spread(slopes)

    def cut(self, array: Array) -> Array:
        """The kept bins of `array`."""
        return array if self.kept is None else array[..., self.kept]

    def holding(self, batch: Batch) -> "Part":
        """The same model with other data sets."""
        part = replace(self, batch=batch)
        if "_slopes" in self.__dict__ and part.linear and _same_smearing(batch, self.batch):
            part.__dict__["_slopes"] = self._slopes
        return part


def _same_smearing(one: Batch, other: Batch) -> bool:
    return getattr(one.smearing, "matrix", None) is getattr(other.smearing, "matrix", None)
