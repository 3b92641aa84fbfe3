"""Correction factors from the simulation."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array, divide, require
from pertinent.core.errors import InputError
from pertinent.core.response import Response
from pertinent.unfolding.method import Method, Sensitivity, Solution, Solver
from pertinent.unfolding.problem import Observed


@dataclass(frozen=True, eq=False)
class BinByBin(Method):
    """Multiplies each bin by the simulation's truth / reco, so migration is taken on trust.

    Finer reco bins are summed into the truth bins that hold them.
    """

    @property
    def vectors_only(self) -> bool:
        return True

    def prepare(self, response: Response) -> Solver:
        members = _members(response)
        seen = members @ (response.matrix @ response.spectrum)
        remedy = "A correction factor needs reconstructed events in every bin: merge bins."
        require((seen > 0) | (response.spectrum == 0), seen, "the simulated reco spectrum", remedy)
        return partial(_solve, members, divide(1.0, seen))


def _members(response: Response) -> Array:
    """The matrix that sums reco bins into truth bins."""
    truth, reco, homes = response.truth_bins, response.reco_bins, response.homes
    cause = "Bin-by-bin factors exist only where each truth bin is made up of whole reco bins"
    if homes is None:
        raise InputError(f"{cause}. Give the response such bins, or use another method.")
    if truth is not None and reco is not None and not truth.matches(reco):
        try:
            homes = reco.parents(truth)
        except InputError:
            raise InputError(f"{cause}, and these are not. Use another method.") from None
    return np.asarray(homes == np.arange(response.matrix.shape[1])[:, None], dtype=float)


def _solve(members: Array, inverse: Array, observed: Observed) -> Solution:
    spectrum = observed.problem.response.spectrum
    jacobian = members * (spectrum * inverse)[:, None]
    values = observed.values @ jacobian.T

    def sensitivity() -> Sensitivity:
        by_reco = members * (-values[0] * inverse)[:, None]
        direct = np.diag(divide(values[0], spectrum)) + by_reco @ observed.matrix
        blocks = [(by_reco, np.zeros_like(direct))]
        return Sensitivity(spectrum[None], np.zeros((1, members.shape[1])), blocks, direct)

    return Solution(values, lambda: jacobian, sensitivity=sensitivity)
