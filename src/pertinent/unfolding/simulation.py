"""The exact first-order error of an estimate from the simulation's statistics."""

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.response_sources import fake_slope
from pertinent.unfolding.method import Sensitivity, Solution, first
from pertinent.unfolding.problem import Observed

_FEW_TERMS = 6
_Terms = list[tuple[Array, Array]]


def simulation_covariance(observed: Observed, solution: Solution) -> Array:
    """The covariance of row 0 when each matched and missed count varies on its own.

    The derivative by a count N[i, j] is ``Σ A[:, i] u[j] + Σ B[:, j] v[i]`` in a few terms, so the
    truth × reco × truth tensor is never made.
    """
    response, jacobian = observed.problem.response, first(solution.jacobian)
    variance, missed = response.matched_variance, response.missed_variance
    assert variance is not None and missed is not None
    reco, truth = variance.shape
    if solution.sensitivity is None:
        blocks = [(-jacobian, np.zeros((truth, truth)))]
        sensitivity = Sensitivity(solution.values[:1], np.zeros((1, reco)), blocks)
    else:
        sensitivity = solution.sensitivity()
    by_reco, by_truth = _gathered(sensitivity, reco, truth)

    # R = N / t, where t sums a column of N and its missed events: any count moves its whole column.
    inverse = divide(1.0, response.spectrum)
    by_reco = [(block, u * inverse) for block, u in by_reco]
    by_truth = [(block * inverse, v) for block, v in by_truth]
    column = -sum((block @ response.matrix) * u for block, u in by_reco)
    column = column - sum(block * (v @ response.matrix) for block, v in by_truth)
    if sensitivity.spectrum is not None:
        column = column + sensitivity.spectrum
    by_truth.append((np.asarray(column), np.ones(reco)))
    if (slope := fake_slope(response)) is not None:
        purer = slope * response.signal_fraction * observed.values[0]
        by_reco.append((jacobian * purer, np.ones(truth)))

    half = (column * missed) @ np.transpose(column) / 2
    for block, u in by_reco:
        partner = sum(other * (variance @ (u * w)) for other, w in by_reco) / 2
        half += block @ np.transpose(partner)
    for block, v in by_truth:
        partner = sum(other * ((v * w) @ variance) for other, w in by_truth) / 2
        weighted = variance * v[:, None]
        mixed = sum((other @ weighted) * u for other, u in by_reco)
        half += block @ np.transpose(partner + mixed)
    return np.asarray(half + half.T)


def _gathered(sensitivity: Sensitivity, reco: int, truth: int) -> tuple[_Terms, _Terms]:
    """The terms (A, u) and (B, v), with those of many like iterations merged into a few."""
    if len(sensitivity.truths) <= _FEW_TERMS:
        blocks = list(sensitivity.blocks)
        return (
            [(a, u) for (a, _), u in zip(blocks, sensitivity.truths, strict=True) if u.any()],
            [(b, v) for (_, b), v in zip(blocks, sensitivity.recos, strict=True) if v.any()],
        )
    (u_shares, us), (v_shares, vs) = _basis(sensitivity.truths), _basis(sensitivity.recos)
    by_reco = [(np.zeros((truth, reco)), u) for u in us]
    by_truth = [(np.zeros((truth, truth)), v) for v in vs]
    for step, (a, b) in enumerate(sensitivity.blocks):
        for block, terms, shares in ((a, by_reco, u_shares), (b, by_truth, v_shares)):
            for (total, _), share in zip(terms, shares[step], strict=True):
                total += share * block
    return by_reco, by_truth


def _basis(rows: Array) -> tuple[Array, Array]:
    """Shares and as few basis rows as make up `rows`."""
    # The start has a scale of its own, and bins differ by orders of magnitude.
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    scaled = divide(rows, sizes)
    units = np.abs(scaled).max(axis=0)
    left, values, right = np.linalg.svd(divide(scaled, units), full_matrices=False)
    kept = values > 1e-11 * values[0]
    return sizes * left[:, kept] * values[kept], right[kept] * units
