"""Findings that any finished fit may earn."""

import numpy as np

from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.core.sources import Poisson, Prediction
from pertinent.fitting.budget import dataset_label
from pertinent.fitting.goodness import is_ordinary
from pertinent.fitting.result import Fit
from pertinent.fitting.terms import PINNED

_POOR = 1e-3


def findings(fit: Fit) -> list[Finding]:
    """What a reader must know about the minimum."""
    found = [*_bounds(fit), *_idle(fit), *_goodness(fit)]
    complete = fit.ndf + len(fit.free) == sum(map(len, fit.datasets)) + sum(
        len(p.names) for p in fit.setup.priors
    )
    for index, predictor in enumerate(fit.problem.predictors):
        where = f" of {dataset_label(fit.problem, index)}" if fit.setup.joint else ""
        found += [*predictor.findings(), *_empty_bins(fit, index, where)]
        if not complete:
            found += _left_out(fit, index, where)
    return found


def _bounds(fit: Fit) -> list[Finding]:
    held = [
        n
        for n, ends in fit.setup.bounds.items()
        if n not in fit.setup.fixed and fit.values[n] in ends
    ]
    if not held:
        return []
    message = (
        f"{listed(f'{name} = {fit.values[name]:g}' for name in held)} "
        f"{'is at its bound' if len(held) == 1 else 'are at their bounds'}. A symmetric error "
        "ignores the bound: quote the one-sided interval instead."
    )
    return [Finding("at_bound", "warning", message, {name: fit.values[name] for name in held})]


def _idle(fit: Fit) -> list[Finding]:
    idle = [name for name, error in fit.errors.items() if error == np.inf]
    if not idle:
        return []
    message = (
        f"With another parameter at its bound, the prediction does not depend on {listed(idle)}. "
        "Such a value means nothing, and its error is infinite. Fix it to set a limit."
    )
    return [Finding("undetermined", "warning", message, {"parameters": idle})]


def _goodness(fit: Fit) -> list[Finding]:
    if fit.ndf <= 0 or is_ordinary(fit) or fit.p_value is None:
        return []
    numbers = {"chi2": fit.chi2, "ndf": fit.ndf, "p_value": fit.p_value}
    test = f"χ² = {fit.chi2:.4g} for ndf = {fit.ndf}"
    if fit.p_value < _POOR:
        message = (
            f"The model does not describe the data: {test}, p = {fit.p_value:.2g}. The errors "
            "assume that it does, and are not rescaled. Use diagnose to see where the tension lies."
        )
        return [Finding("poor_fit", "warning", message, numbers)]
    if fit.p_value > 1 - _POOR / 10:
        message = (
            f"The fit is too good to be chance: {test}. The errors may be too large, or "
            "correlations may be missing from them."
        )
        return [Finding("too_good", "info", message, numbers)]
    return []


def _empty_bins(fit: Fit, index: int, where: str) -> list[Finding]:
    data, prediction = fit.datasets[index], fit.predictions[index]
    counts = next((s for s in data.uncertainty.values() if isinstance(s, Poisson)), None)
    if counts is None or fit.problem.published or prediction.min() > PINNED * counts.scale.max():
        return []
    impossible = np.flatnonzero((prediction <= 0) & (data.values > 0) & (counts.constant == 0))
    if impossible.size:
        message = (
            f"The model predicts no events in bin {listed(impossible)}{where}, which has some. "
            "Add a background to the model, or leave those bins out."
        )
        return [Finding("impossible_counts", "error", message, {"bins": impossible.tolist()})]
    if fit.models[index].is_template and min(fit.values.values()) >= 0:
        return []
    spread = fit.band(index=index).errors
    pinned = np.flatnonzero(
        (prediction < PINNED * counts.scale) & (spread > 1e3 * PINNED * counts.scale)
    )
    if not pinned.size:
        return []
    message = (
        f"The fit is held where the prediction for bin {listed(pinned)}{where} reaches zero. "
        "Symmetric errors are rough there: quote intervals, or use a model that stays positive."
    )
    return [Finding("prediction_at_zero", "warning", message, {"bins": pinned.tolist()})]


def _left_out(fit: Fit, index: int, where: str) -> list[Finding]:
    data, prediction = fit.problem.measurements[index], fit.predictions[index]
    covariance = data.covariance(
        None if fit.problem.published else Prediction(prediction, fit.truths[index])
    )
    exact = covariance.diagonal() <= 0
    found = []
    if exact.any():
        bins = np.flatnonzero(exact)
        message = (
            f"Bin {listed(bins)}{where} has no uncertainty, so it is left out of the fit and of "
            "ndf. If it is a measurement, give it an error; for counts, use Measurement.counts."
        )
        differs = np.any(data.values[exact] != prediction[exact])
        found.append(
            Finding(
                "bins_without_error",
                "warning" if differs else "info",
                message,
                {"bins": bins.tolist()},
            )
        )
    if covariance.rank < np.count_nonzero(~exact):
        message = (
            f"The covariance{where} is singular: its {len(data)} values hold {covariance.rank} "
            "independent ones, and only those count in χ² and ndf. That is expected after "
            "normalising or regularising; otherwise a source is missing."
        )
        found.append(Finding("singular_covariance", "info", message, {"rank": covariance.rank}))
    return found
