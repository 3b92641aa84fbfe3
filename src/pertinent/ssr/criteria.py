"""What a perceptron is trained to minimise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, numbers, require
from pertinent.core.errors import unknown
from pertinent.core.lazy import lazy
from pertinent.ssr.neighbours import Neighbourhoods, coordinates, nearest_neighbours
from pertinent.ssr.signs import whole, working_threshold

NAMES = ("lse", "ps", "ps_lse", "ps_l1")


@dataclass(frozen=True)
class ExternalCriterion:
    """Your own criterion. Both functions see targets `y` and outputs `f` scaled to [0, 1].

    ``loss(y, f)`` judges an epoch. ``factor(i, y, f)`` multiplies the gradient of the output at
    sample i; for least squares it is ``y[i] - f[i]``.
    """

    loss: Callable[[Array, Array], float]
    factor: Callable[[int, Array, Array], float]


class Criterion:
    """A built-in criterion over the samples `inputs`, one a row.

    With S the sum of residual signs over each sample's d × `k` + 1 nearest, the excess is
    Σ max(0, |S| − `threshold`), by default against 0.4 F(n, dk + 1). The losses are: ``"lse"``,
    the mean squared residual; ``"ps"``, the excess; ``"ps_lse"``, the excess plus `penalty` times
    the squared residuals; ``"ps_l1"``, the excess plus `penalty` times the absolute bends.
    """

    def __init__(
        self,
        name: str,
        inputs: ArrayLike,
        *,
        k: int = 10,
        threshold: float | None = None,
        penalty: float = 1e-4,
    ) -> None:
        if name not in NAMES:
            raise unknown("criterion", name, NAMES)
        self.name, self.inputs = name, coordinates(inputs, "the inputs")
        n, dimensions = self.inputs.shape
        self.size = min(dimensions * whole(k, "k", 1) + 1, n)
        bound = working_threshold(n, self.size) if threshold is None else threshold
        settings = numbers([bound, penalty], "the threshold and the penalty")
        require(settings >= 0, settings, "the threshold and the penalty", "Neither is negative.")
        self.threshold, self.penalty = float(bound), float(penalty)

    @lazy
    def neighbourhoods(self) -> Neighbourhoods:
        """The samples nearest to each sample. Least squares needs none."""
        if self.name == "lse":
            empty = np.zeros(0, np.int64)
            return Neighbourhoods(np.zeros(len(self.inputs) + 1, np.int64), empty, np.zeros(0))
        return nearest_neighbours(self.inputs, self.size)

    @lazy
    def bend(self) -> Any:
        """The sparse matrix that turns outputs into bends: changes of slope, zero for any plane.

        A bend is the height of the plane fitted to a neighbourhood above its own sample, over
        the neighbourhood's radius.
        """
        from scipy.sparse import csr_array, diags_array

        near, shape = self.neighbourhoods, (len(self.inputs),) * 2
        radius = np.sqrt(np.bincount(near.centres, near.distances**2) / np.diff(near.starts))
        inverse = divide(1.0, radius)
        offsets = self.inputs[near.members] - self.inputs[near.centres]
        design = np.column_stack([np.ones(len(offsets)), offsets * inverse[near.centres, None]])
        normal = np.stack(
            [np.add.reduceat(design * column[:, None], near.starts[:-1]) for column in design.T], 1
        )
        intercept = np.linalg.pinv(normal, 1e-10, hermitian=True)[:, 0]
        plane = (design * intercept[near.centres]).sum(axis=1) * inverse[near.centres]
        return csr_array((plane, near.members, near.starts), shape) - diags_array(inverse)

    @property
    def squares(self) -> float:
        """The weight of the residual in a step."""
        return {"lse": 1.0, "ps_lse": self.penalty}.get(self.name, 0.0)

    def sums(self, y: Array, f: Array) -> Array:
        """The sum of residual signs over each neighbourhood."""
        return np.asarray(self.neighbourhoods.sums(np.sign(y - f)), float)

    def excess(self, y: Array, f: Array) -> float:
        """By how much the sums of signs exceed the threshold, in all."""
        return float(np.maximum(np.abs(self.sums(y, f)) - self.threshold, 0).sum())

    def loss(self, y: Array, f: Array) -> float:
        """The loss of outputs `f` for targets `y`."""
        squared = float(np.sum((y - f) ** 2))
        if self.name == "lse":
            return squared / len(y)
        bends = float(np.abs(self.bend @ f).sum()) if self.name == "ps_l1" else 0.0
        return self.excess(y, f) + self.squares * squared + self.penalty * bends

    def pull(self, f: Array) -> Array:
        """Minus the derivative of the penalty on bends, for each output."""
        if self.name != "ps_l1":
            return np.zeros(len(f))
        return np.asarray(-self.penalty * (np.sign(self.bend @ f) @ self.bend))

    def factors(self, y: Array, f: Array) -> Array:
        """What multiplies the gradient of each sample's output in a step."""
        from pertinent.ssr.network import PUSH_POWER

        near, residuals = self.neighbourhoods, y - f
        excessive = np.abs(self.sums(y, f)) > self.threshold
        pushed = np.bincount(near.members, excessive[near.centres], len(y)) > 0
        push = pushed * np.sign(residuals) * np.abs(residuals) ** PUSH_POWER
        return np.asarray(push + self.squares * residuals + self.pull(f))
