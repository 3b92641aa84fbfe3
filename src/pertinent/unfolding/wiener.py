"""Wiener-SVD unfolding, after Tang, Li, Qian, Wei and Zhang."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pertinent.core.arrays import Array, apply, divide, numbers
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.core.response_input import vector
from pertinent.core.whitening import transposed
from pertinent.unfolding import geometry
from pertinent.unfolding.method import Method, Notes, Sensitivity, Solution, Solver, first
from pertinent.unfolding.problem import Observed

_LEAK = 1e-6


@dataclass(frozen=True, eq=False)
class WienerSVD(Method):
    """Filters each mode by the signal-to-noise ratio that a `model` expects in it.

    The modes are those of the `derivative` (0, 1 or 2) of ``contents / model**norm_power``. The
    model is by default the simulation at the data's exposure.
    """

    setting = "derivative"

    derivative: int = 2
    norm_power: float = 0.0
    model: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.derivative not in (0, 1, 2):
            raise InputError(f"The derivative is 0, 1 or 2, not {self.derivative!r}.")
        self._set(norm_power=float(numbers(self.norm_power, "norm_power")))
        if self.model is not None:
            self._set(model=numbers(self.model, "the model"))

    def prepare(self, response: Response) -> Solver:
        size, model = response.matrix.shape[1], self.model
        if model is not None:
            model = vector(model, response.truth_bins, size, "model's contents")
        elif response.simulated is None:
            raise InputError(
                "The Wiener filter needs a model, and the response has none. Give model=."
            )
        shape = response.spectrum if model is None else model
        if self.norm_power and not np.all(shape > 0):
            raise InputError(
                f"Truth bin {np.argmin(shape)} of the model is empty, so nothing can be divided by "
                "it. Merge that bin, or use norm_power=0."
            )
        operator = self._operator(response)
        # The filter does not depend on the scale of the operator, so the shape alone will do.
        units = (shape / np.abs(shape).max()) ** self.norm_power
        inverse = np.linalg.inv(operator) if self.derivative else operator
        return partial(_solve, self.derivative, operator / units, inverse * units[:, None], model)

    def _operator(self, response: Response) -> Array:
        identity = np.eye(response.matrix.shape[1])
        if self.derivative != 1:
            return geometry.laplacian(response, _LEAK) if self.derivative else identity
        steps = [
            divide(after, after.sum(axis=1)[:, None]) - identity
            for after in geometry.successors(response)
        ]
        # Only CᵀC matters, so the differences along several axes make one square matrix.
        return steps[0] if len(steps) == 1 else np.asarray(np.linalg.qr(np.vstack(steps), "r"))


def _solve(
    derivative: int, operator: Array, inverse: Array, model: Array | None, observed: Observed
) -> Solution:
    whitener = observed.noise.whitener
    design = inverse.T @ whitener.whiten(observed.matrix.T)
    modes, singular, patterns = np.linalg.svd(design, full_matrices=False)
    expected = observed.expected if model is None else model
    power = apply(transposed(modes), expected @ operator.T) ** 2
    left = power / (singular**2 * power + 1)
    shapes = inverse @ modes
    jacobian = (shapes * (left * singular)[..., None, :]) @ whitener.adjoint(patterns)
    values = apply(jacobian, observed.values)

    def differentiate() -> Array:
        if model is not None or observed.expected_slope is None:
            return np.asarray(jacobian)
        # The model is scaled to the data's total, and the filter opens as that grows.
        amounts = apply(patterns, whitener.whiten(observed.values[:, None])[:, 0]) * singular
        growth = apply(shapes, 2 * amounts * left / (singular**2 * power + 1))
        return np.asarray(
            jacobian + divide(growth, observed.values.sum(axis=1)[:, None])[..., None]
        )

    def sensitivity() -> Sensitivity:
        """With the filter's expectation of the signal held, as a prior would be."""
        pulls = observed.noise.solve(observed.values - values @ observed.matrix.T)
        posterior = first((shapes * left[..., None, :]) @ transposed(shapes))
        return Sensitivity(values[:1], pulls[:1], [(-first(jacobian), posterior)])

    notes = partial(Notes, {"derivative": derivative, "filter": first(singular**2 * left, 1)})
    return Solution(values, differentiate, sensitivity=sensitivity, notes=notes)
