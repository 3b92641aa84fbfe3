"""Unfolding without regularisation."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError, listed
from pertinent.core.response import Response
from pertinent.unfolding import geometry
from pertinent.unfolding.linear import Normal
from pertinent.unfolding.method import Method, Solution, Solver
from pertinent.unfolding.problem import Observed

UNDETERMINED = (
    "Some combination of truth bins has no effect on the weighted data, as when there are fewer "
    "reco bins than truth bins. Merge truth bins, or use a regularised method such as SmoothPrior."
)


@dataclass(frozen=True, eq=False)
class LeastSquares(Method):
    """Weighted least squares: matrix inversion, for any number of reco bins. It has no bias."""

    def prepare(self, response: Response) -> Solver:
        size = response.matrix.shape[1]
        if np.count_nonzero(response.efficiency) < size:
            _require_seen(response)
        return partial(_solve, geometry.pinned(response, np.zeros((size, size))))


def _require_seen(response: Response) -> None:
    unseen = np.flatnonzero(~response.matrix.any(axis=0) & (response.spectrum != 0))
    if unseen.size:
        raise InputError(
            f"Nothing from truth bins {listed(unseen)} is ever reconstructed, so least squares "
            "cannot estimate them. Merge them with their neighbours, or use SmoothPrior."
        )


def _solve(penalty: Array, observed: Observed) -> Solution:
    return Normal(observed).solve(penalty, UNDETERMINED, unbiased=True)
