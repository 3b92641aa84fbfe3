"""Correction factors from the simulation."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array, divide, require
from pertinent.core.covariance import Covariance
from pertinent.core.errors import InputError
from pertinent.core.merge import Merge
from pertinent.core.response import Response
from pertinent.unfolding.method import Method, Sensitivity, Solution, Solver
from pertinent.unfolding.problem import Observed
from pertinent.unfolding.weights import independent


@dataclass(frozen=True, eq=False)
class BinByBin(Method):
    """Multiplies each bin by the simulation's truth / reco, so migration is taken on trust.

    Finer reco bins are summed into the truth bins that hold them.
    """

    @property
    def vectors_only(self) -> bool:
        return True

    def prepare(self, response: Response) -> Solver:
        homes, spectrum = response.homes, response.spectrum
        if homes is None or not response.nested:
            raise InputError(
                "Bin-by-bin factors exist only where each truth bin is made up of whole reco bins. "
                "Give the response such bins, or use another method."
            )
        members = Merge(np.maximum(homes, 0), homes >= 0, len(spectrum))
        seen = members.add(response.matrix.dot(spectrum))
        if seen.min() > 0:
            return partial(_solve, members, 1 / seen)
        remedy = "A correction factor needs reconstructed events in every bin: merge bins."
        require((seen > 0) | (spectrum == 0), seen, "the simulated reco spectrum", remedy)
        return partial(_solve, members, divide(1.0, seen))


def _solve(members: Merge, inverse: Array, observed: Observed) -> Solution:
    spectrum = observed.problem.response.spectrum
    factors = spectrum * inverse
    values = members.add(observed.values) * factors

    def spread(each: Array) -> Array:
        """The matrix that sums reco bins into truth bins, and multiplies those by `each`."""
        own = members.parent == np.arange(members.size)[:, None]
        return np.asarray((own & members.weight) * each[:, None])

    def sensitivity() -> Sensitivity:
        by_reco = spread(-values[0] * inverse)
        direct = np.diag(divide(values[0], spectrum)) + by_reco @ observed.matrix
        blocks = [(by_reco, np.zeros_like(direct))]
        return Sensitivity(spectrum[None], np.zeros((1, len(members.parent))), blocks, direct)

    def summed(covariance: Covariance) -> Covariance | None:
        variance = independent(covariance)
        return None if variance is None else Covariance(members.add(variance) * factors**2)

    return Solution(values, partial(spread, factors), sensitivity=sensitivity, shortcut=summed)
