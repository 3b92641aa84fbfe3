"""Tikhonov regularisation, in the conventions of TUnfold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, divide, numbers, require
from pertinent.core.errors import InputError, unknown
from pertinent.core.response import Response
from pertinent.core.response_input import vector
from pertinent.unfolding import geometry
from pertinent.unfolding.choice import Choice, Criterion, check_criterion
from pertinent.unfolding.linear import Normal, PenaltyPath
from pertinent.unfolding.method import Method, Notes, Solution, Solver
from pertinent.unfolding.problem import Observed

_ROWS: dict[str, Callable[[Response], Array]] = {
    "size": lambda response: np.eye(response.matrix.shape[1]),
    "slope": geometry.slopes,
    "curvature": geometry.curvatures,
}
_QUANTITIES = ("contents", "density", "ratio")
_REFUSAL = (
    "Some combination of truth bins is held neither by the data nor by the penalty, or the "
    "strength is too extreme for the arithmetic. Change the strength, or use penalty='size'."
)


@dataclass(frozen=True, eq=False)
class Tikhonov(Method):
    """The minimum of ``χ² + strength² |L (x − bias)|²``; without a strength, `choose` picks one.

    L is the `penalty` along every axis: ``"size"``, ``"slope"`` with rows (−1, 1), or
    ``"curvature"`` with rows (½, −1, ½). It acts `on` the ``"contents"``, their ``"density"``, or
    their ``"ratio"`` to the simulation. `bias` is a spectrum, or ``"simulation"`` for the simulated
    one at the data's exposure.
    """

    setting = "strength"

    strength: float | None = None
    penalty: Literal["size", "slope", "curvature"] = "curvature"
    bias: Literal["simulation"] | ArrayLike | None = None
    on: Literal["contents", "density", "ratio"] = "contents"
    choose: Criterion = "error"

    def __post_init__(self) -> None:
        check_criterion(self.choose)
        if self.penalty not in _ROWS:
            raise unknown("penalty", self.penalty, _ROWS)
        if self.on not in _QUANTITIES:
            raise unknown("quantity", self.on, _QUANTITIES)
        if self.strength is not None:
            if not isinstance(self.strength, Real) or not 0 <= self.strength < np.inf:
                raise InputError(f"Give a strength of zero or more, not {self.strength!r}.")
            self._set(strength=float(self.strength))
        if isinstance(self.bias, str):
            if self.bias != "simulation":
                raise unknown("bias", self.bias, ["simulation"])
        elif self.bias is not None:
            self._set(bias=numbers(self.bias, "the bias vector"))

    def prepare(self, response: Response) -> Solver:
        rows, size = _ROWS[self.penalty](response), response.matrix.shape[1]
        if not len(rows):
            raise InputError(
                f"Too few truth bins touch to have a {self.penalty}. Use penalty='size'."
            )
        if self.on != "contents":
            rows = divide(rows, self._units(response))
        penalty = geometry.pinned(response, rows.T.dot(rows))
        bias = self.bias
        if bias is not None and not isinstance(bias, str):
            bias = vector(bias, response.truth_bins, size, "bias vector's contents")
        return partial(self._solve, penalty, bias)

    def _units(self, response: Response) -> Array:
        if self.on == "ratio":
            return response.spectrum * (response.scale or 1.0)
        if response.truth_bins is None:
            raise InputError("A density needs bins. Give the response its truth_bins.")
        volumes = response.truth_bins.volumes
        require(np.isfinite(volumes), volumes, "the bin widths", "Use on='contents' or 'ratio'.")
        return volumes

    def _solve(self, penalty: Array, bias: Any, observed: Observed) -> Solution:
        if isinstance(bias, str):
            normal = Normal(observed, observed.expected, observed.expected_slope)
        else:
            normal = Normal(observed, bias)
        if self.strength is not None:
            notes = partial(Notes, {"strength": self.strength})
            return normal.solve(self.strength**2 * penalty, _REFUSAL, notes=notes)
        choice = Choice.of(PenaltyPath(normal, penalty), observed, self.choose)
        notes = partial(choice.notes, "strength", self.choose)
        return normal.solve(choice.strength[:, None, None] ** 2 * penalty, _REFUSAL, notes=notes)
