"""Unfolding without regularisation."""

from dataclasses import dataclass

from pertinent.core.response import Response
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
        return _solve


def _solve(observed: Observed) -> Solution:
    return Normal(observed).solve(None, UNDETERMINED, unbiased=True)
