"""The refolding check, and the findings that every unfolding can have."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.display import goodness
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.sources import Prediction
from pertinent.core.statistics import chi2_p_value
from pertinent.core.whitening import transposed
from pertinent.unfolding.band import Band
from pertinent.unfolding.method import Solution, first
from pertinent.unfolding.problem import Observed, Problem


@dataclass(frozen=True, eq=False)
class Refolding(Record):
    """An estimate folded again, background included, and its χ² to the data.

    `freedom` is the effective number of parameters, and `ndf` the χ² that noise alone would leave.
    """

    prediction: Array
    chi2: float
    ndf: float
    freedom: float
    p_value: float | None

    def __str__(self) -> str:
        return goodness(self.chi2, cast(int, round(self.ndf, 1)), self.p_value)


def refolding(observed: Observed, solution: Solution) -> Refolding:
    """The check for row 0."""
    noise, matrix, jacobian = observed.full_noise, observed.matrix, first(solution.jacobian)
    values = solution.values[0]
    chi2 = float(noise.chi2(observed.values - matrix @ values)[0])
    freedom = float(np.sum(jacobian * matrix.T))
    white = first(noise.whiten(matrix.T))
    refitted = float(np.sum(first(noise.mapped(jacobian).dense()) * (white @ transposed(white))))
    ndf = max(float(np.max(noise.rank)) - 2 * freedom + refitted, 0.0)
    p_value = chi2_p_value(chi2, max(ndf, 1.0)) if ndf > 1e-6 else None
    return Refolding(observed.problem.predict(values).values, chi2, ndf, freedom, p_value)


def findings(
    observed: Observed, solution: Solution, band: Band, check: Refolding
) -> Iterator[Finding]:
    """What a reader of row 0 must know."""
    yield from _input_findings(observed)
    problem, values, jacobian = observed.problem, solution.values[0], first(solution.jacobian)
    if check.p_value is not None and check.p_value < 1e-3:
        message = (
            f"Folded again, the result does not describe the data: {check}. Regularise less. If "
            "that does not help, the response or the background is wrong, or the truth bins are "
            "too wide for the simulation's shape inside them: unfold finer bins, and rebin."
        )
        yield Finding("poor_refolding", "warning", message, {"chi2": check.chi2, "ndf": check.ndf})

    scatter = first(observed.carried(jacobian, observed.pilot).diagonal(), 1)
    if scatter.any():
        ratio = float(
            np.sqrt(np.median((band.variance + band.bias**2)[scatter > 0] / scatter[scatter > 0]))
        )
        if ratio > 1.3:
            message = (
                f"With the regularisation bias, the truth is {ratio:.2g} times as uncertain "
                "as the errors say (median over bins). Quote the intervals for the true contents, "
                "and compare models only through the smearing, as a fit does."
            )
            yield Finding("regularisation_bias", "info", message, {"ratio": ratio})

    if (negative := np.flatnonzero(values < -1e-12 * np.abs(values).max())).size:
        message = (
            f"The estimate is negative in truth bins {listed(negative)}. It is kept so, because "
            "clipping would bias sums and fits. Merge bins, or use PoissonLikelihood."
        )
        yield Finding("negative_contents", "info", message, {"bins": negative})

    if "response" in problem.simulated:
        measured = observed.noise.diagonal()
        share = float(np.median(divide(observed.full_noise.diagonal(), measured, 1.0))) - 1
        if share > 1:
            message = (
                f"The simulation's statistics adds {share:.2g} times the data's variance. It is "
                "in the errors, but only to first order. Simulate more events, or merge bins."
            )
            yield Finding("small_simulation", "warning", message, {"share": share})


def _input_findings(observed: Observed) -> Iterator[Finding]:
    problem, response = observed.problem, observed.problem.response
    blind = ~response.matrix.any(axis=0)
    if blind.any():
        bins = np.flatnonzero(blind)
        message = (
            f"Nothing from truth bins {listed(bins)} is ever reconstructed, so the data say "
            "nothing about them. Check the order and units of the simulation's columns; or merge "
            "these bins with their neighbours, or leave them out."
        )
        yield Finding("unseen_truth_bins", "warning", message, {"bins": bins})

    fed = response.matrix.any(axis=1)
    if not fed.all() and (bins := np.flatnonzero(~fed & _beyond_background(problem))).size:
        message = (
            f"Reco bins {listed(bins)} hold data that neither the simulation nor a background can "
            "produce, so they are not used. Check the order and units of the simulation's columns; "
            "or widen the truth range, or give the background."
        )
        yield Finding("unexplained_data", "warning", message, {"bins": bins})

    exact = fed & (first(problem.variances(observed.pilot), 1) == 0)
    if (bins := np.flatnonzero(exact)).size:
        message = (
            f"Reco bins {listed(bins)} have no independent error, and add none to the result's. "
            "Empty ones were weighted as counts, others as exact. Give counts with "
            "Measurement.counts, or give these bins errors."
        )
        yield Finding("bins_without_errors", "warning", message, {"bins": bins})


def _beyond_background(problem: Problem) -> Array:
    """Which reco bins hold data, but no fakes, and no background or five errors too little."""
    data, fakes = problem.data.values, problem.response.fakes
    beyond = data != 0
    if (background := problem.background) is not None:
        at = Prediction(data)
        variance = sum(s.covariance(at, data).diagonal() for s in problem.measured.values())
        beyond &= (background == 0) | (data - background > 5 * np.sqrt(variance))
    return np.asarray(beyond if fakes is None else beyond & (fakes == 0))
