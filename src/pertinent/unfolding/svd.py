"""The SVD method of Höcker and Kartvelishvili."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.unfolding import geometry
from pertinent.unfolding.choice import Choice, Criterion, check_criterion
from pertinent.unfolding.linear import Normal, PenaltyPath
from pertinent.unfolding.method import Method, Notes, Solution, Solver, first, whole_number
from pertinent.unfolding.problem import Observed

_LEAK = 1e-5
_REFUSAL = "The rank is beyond what the data and the response resolve. Give a lower rank."


@dataclass(frozen=True, eq=False)
class SVD(Method):
    """Penalises the curvature of the ratio to the simulation, so that about `rank` modes survive.

    `rank` counts from one, as TSVDUnfold's k does; without it, `choose` picks one.
    """

    setting = "rank"

    rank: int | None = None
    choose: Criterion = "error"

    def __post_init__(self) -> None:
        check_criterion(self.choose)
        if self.rank is not None:
            self._set(rank=whole_number(self.rank, "the rank", 1_000_000))

    def prepare(self, response: Response) -> Solver:
        most = min(response.matrix.shape)
        if most < 2:
            raise InputError(
                "This response has one mode, the total, which SVD would halve. Use SmoothPrior."
            )
        if self.rank is not None and self.rank > most:
            raise InputError(f"This response has {most} modes, so the rank cannot be {self.rank}.")
        curvature, spectrum = geometry.laplacian(response, _LEAK), response.spectrum
        rows = divide(curvature, spectrum)
        penalty = geometry.pinned(response, rows.T @ rows)
        return partial(self._solve, np.linalg.inv(curvature) * spectrum, penalty)

    def _solve(self, shapes: Array, penalty: Array, observed: Observed) -> Solution:
        normal = Normal(observed)
        design = shapes @ observed.noise.whiten(observed.matrix.T)
        singular = np.linalg.svd(design, compute_uv=False)
        if self.rank is None:
            choice = Choice.of(PenaltyPath(normal, penalty, singular), observed, self.choose)
            strength = choice.strength
        else:
            strength = singular[..., self.rank - 1]

        def notes() -> Notes:
            ranks = np.arange(1, singular.shape[-1] + 1)
            own = (
                Notes({"rank": self.rank})
                if self.rank
                else choice.notes("rank", self.choose, ranks)
            )
            modes = np.linalg.svd(first(design), full_matrices=False)[2]
            data = observed.noise.whiten(observed.values[:, None])[0, 0]
            spectrum = {"singular_values": first(singular, 1), "coefficients": np.abs(modes @ data)}
            return Notes({**own.details, **spectrum}, own.findings)

        return normal.solve(strength[..., None, None] ** 2 * penalty, _REFUSAL, notes=notes)
