"""Maximum likelihood for counts, with contents that cannot be negative."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.response import Response
from pertinent.core.status import Status
from pertinent.core.whitening import Dense, transposed
from pertinent.unfolding.least_squares import UNDETERMINED
from pertinent.unfolding.linear import information, weighted_solution
from pertinent.unfolding.method import Method, Notes, Solution, Solver
from pertinent.unfolding.problem import Observed

_MOST_STEPS, _MOST_QUICK_STEPS = 500, 30
_TOLERANCE = 1e-12  # of χ², in the last step
_FLOOR = 1e-6  # of the pilot: keeps a variance where the prediction reaches zero


@dataclass(frozen=True, eq=False)
class PoissonLikelihood(Method):
    """The non-negative contents that make the counts likeliest, without other regularisation.

    The background is part of the prediction, so bins below it need no care. For other sources
    this is their quasi-likelihood, as in `fit`; for fixed errors, non-negative least squares.
    """

    def prepare(self, response: Response) -> Solver:
        return _solve


def _solve(observed: Observed) -> Solution:
    values, found = _interior(observed)
    status = np.full(len(values), Status.OK)
    for row in np.flatnonzero(~found):
        values[row], status[row] = _maximum(observed.take(slice(row, row + 1)))
    if observed.problem.used < np.count_nonzero(observed.problem.response.efficiency):
        status[:] = Status.SINGULAR
    noise = observed.noise_at(values + _FLOOR * observed.pilot)

    def inverse() -> Array:
        precision, free = information(observed, noise), values > 0
        root = Dense(
            precision if free.all() else precision * free[:, None] * free[..., None]
        ).matrix
        return np.asarray(transposed(root) @ root)

    notes = partial(_notes, values[0])
    return weighted_solution(
        observed, noise, values, inverse, status=status, refusal=UNDETERMINED, notes=notes
    )


def _interior(observed: Observed) -> tuple[Array, Array]:
    """Fisher scoring with the pilot's information, and the rows where it finds positive contents.

    All rows go at once, and each step costs only a folding.
    """
    matrix, truth, noise = observed.matrix, observed.pilot, observed.noise
    root, floor = Dense(information(observed, noise)), _FLOOR * truth
    going = np.broadcast_to(root.rank == matrix.shape[1], len(truth))
    found = np.zeros(len(truth), dtype=bool)
    for _ in range(_MOST_QUICK_STEPS):
        score = noise.solve(observed.values - truth @ matrix.T) @ matrix
        step = root.solve(score)
        going = going & (truth + step > 0).all(axis=1)
        truth = truth + step * going[:, None]
        found |= going & (np.sum(step * score, axis=1) < _TOLERANCE)
        going = going & ~found
        if not going.any():
            break
        noise = observed.noise_at(truth + floor)
    return truth, found


def _maximum(observed: Observed) -> tuple[Array, Status]:
    """Fisher scoring for one row: non-negative least squares, reweighted at each prediction."""
    from scipy.optimize import nnls

    matrix, data, truth = observed.matrix, observed.values[0], observed.pilot[0]
    floor = _FLOOR * truth

    def ascent(at: Array, direction: Array) -> float:
        return float(direction @ observed.noise_at(at + floor).solve(data - matrix @ at))

    for _ in range(_MOST_STEPS):
        noise = observed.noise_at(truth + floor)
        design = noise.whiten(matrix.T)
        units = divide(1.0, np.linalg.norm(design, axis=1))
        try:
            target = units * nnls(design.T * units, noise.whiten(data), maxiter=30 * len(truth))[0]
        except RuntimeError:
            break
        direction = matrix @ (target - truth)
        if noise.chi2(direction) < _TOLERANCE or observed.problem.weighing[1] is None:
            return target, Status.OK
        # The likelihood is concave, so its slope along the step says where to stop.
        start, length = ascent(truth, direction), 1.0
        while (
            length > 1e-6
            and (end := ascent(truth + length * (target - truth), direction)) < -0.2 * start
        ):
            length *= max(start / (start - end), 0.5)
        truth = truth + length * (target - truth)
    return truth, Status.NOT_CONVERGED


def _notes(values: Array) -> Notes:
    bins = np.flatnonzero(values == 0)
    if not bins.size:
        return Notes()
    message = (
        f"Truth bins {listed(bins)} are held at zero, so their errors are zero and mean nothing. "
        "Quote their intervals for the true contents, or merge bins."
    )
    return Notes({}, (Finding("contents_at_zero", "warning", message, {"bins": bins}),))
