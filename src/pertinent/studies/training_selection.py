"""Simulated reco spectra against the data: which to train on, and whether a result refolds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pertinent.core.arrays import Array, divide, frozen
from pertinent.core.covariance import Covariance
from pertinent.core.display import Displayed, Summary, goodness
from pertinent.core.errors import InputError, listed
from pertinent.core.findings import Finding
from pertinent.core.histograms import contents
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.core.sources import Prediction
from pertinent.core.statistics import chi2_p_value
from pertinent.unfolding.identification.training import event_weights, reconstructed
from pertinent.unfolding.samples import label_codes

_CACHE_NUMBERS = 4_000_000
_NEAREST = 25  # a model is linearised over this many of its spectra, those closest to the data


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Displayed, Record):
    """A χ² test of the `data` against a simulated `prediction` that was scaled to them.

    `errors` hold the uncertainty of both.
    """

    data: Measurement
    prediction: Array
    errors: Array
    chi2: float
    ndf: int
    p_value: float | None
    findings: tuple[Finding, ...] = ()

    def summary(self) -> Summary:
        line = goodness(self.chi2, self.ndf, self.p_value)
        return Summary("The data against a simulated spectrum", [line], findings=self.findings)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Displayed, Record):
    """The indices of the training spectra that were `kept`, and each one's test against the data.

    `models` holds the goodness of fit of each model, by name.
    """

    kept: Array
    chi2: Array
    p_values: Array
    models: Mapping[str, Agreement]
    findings: tuple[Finding, ...]

    def summary(self) -> Summary:
        title = f"Selection of {len(self.kept)} of {len(self.chi2)} training spectra"
        kept = self.chi2[self.kept]
        line = f"their χ² against the data: {kept.min():.1f} to {kept.max():.1f}"
        rows = [(name, goodness(a.chi2, a.ndf, a.p_value)) for name, a in self.models.items()]
        return Summary(title, [line], ("model", "goodness of fit"), rows, self.findings)


def select_training(
    data: Measurement,
    recos: Any,
    *,
    keep: int | None = None,
    level: float | None = None,
    models: Any = None,
    model_level: float = 0.01,
    variances: Any = None,
) -> Selection:
    """Choose, among simulated `recos` (one a row), those that resemble the `data` in shape.

    `models` labels each row with the model that made it. Each model is fitted to the data, and is
    dropped if its p-value is below `model_level`. Of the rest, a spectrum stays if the p-value of
    its χ² is at least `level`, and if it is among the `keep` best. Give any of the three.
    """
    if keep is None and level is None and models is None:
        raise InputError("Say what to select by: keep=, level= or models=.")
    for name, given in (("level", level), ("model_level", model_level)):
        if given is not None and not 0 <= given < 1:
            raise InputError(f"{name} is the least p-value, from 0 up to 1, not {given!r}.")
    if keep is not None and not (isinstance(keep, int | np.integer) and keep > 0):
        raise InputError(f"keep is a number of spectra, not {keep!r}.")
    data, rows, weights = _checked(data, recos, variances)
    tests = _compared(data, rows, weights)
    p_values = _p_values(tests.chi2, tests.ndf)
    order = np.lexsort((tests.chi2 / np.maximum(tests.ndf, 1), -p_values))
    passed, fits = p_values >= (level or 0), {}
    if models is not None:
        names, codes = label_codes(models, len(rows), "the models")
        for code, name in enumerate(names):
            own = order[codes[order] == code][:_NEAREST]
            fits[name] = _fitted(data, rows[own], weights[own])
            if _rejected(fits[name], model_level):
                passed &= codes != code
    kept = np.sort(order[passed[order]][:keep])
    if not kept.size:
        raise InputError(
            f"No training spectrum passes: the closest has p = {p_values.max():.2g}. Lower the "
            "levels, or simulate spectra that are more like the data."
        )
    findings = tuple(_findings(p_values, fits, model_level))
    return Selection(frozen(kept), frozen(tests.chi2), frozen(p_values), fits, findings)


def check_refolding(
    data: Measurement, simulated: Any, *, parameters: int = 1, variances: Any = None
) -> Agreement:
    """Test the `data` against the reco spectrum that your simulator makes of a fitted result.

    Unlike `Unfolded.refolding`, this does not trust the response. The simulated counts may have
    any exposure. `parameters` is the number that the fit had, its normalisation included.
    """
    values, stored, _ = contents(simulated, "the simulated spectrum")
    spread = stored if variances is None else variances
    data, rows, weights = _checked(data, values[None], None if spread is None else [spread])
    test = _compared(data, rows, weights)
    if not 1 <= parameters <= test.ndf[0] + 1:
        raise InputError(f"parameters must be from 1 to {test.ndf[0] + 1}, not {parameters!r}.")
    chi2, ndf = float(test.chi2[0]), int(test.ndf[0]) + 1 - parameters
    prediction = rows[0] * data.values.sum() / rows.sum()
    result = Agreement(data, prediction, test.errors[0], chi2, ndf, chi2_p_value(chi2, ndf))
    message = (
        "Simulated again, the fitted spectrum does not describe the data: "
        f"{goodness(chi2, ndf, result.p_value)}. The fitted model, or the response for this "
        "spectrum, is wrong: train on spectra like it."
    )
    finding = Finding("poor_simulated_refolding", "warning", message, {"chi2": chi2, "ndf": ndf})
    return result.changed(findings=(finding,)) if _rejected(result, 1e-3) else result


class _Tests(NamedTuple):
    chi2: Array
    ndf: Array
    errors: Array


def _checked(data: Any, recos: Any, variances: Any) -> tuple[Measurement, Array, Array]:
    """The data, the simulated rows, and their variance for each unit of content."""
    data = data if isinstance(data, Measurement) else Measurement.counts(data)
    rows, spread, _ = reconstructed(recos, variances, data.bins)
    if data.density:
        raise InputError("The data are per unit width. Give their contents, as the simulation has.")
    if rows.shape[1] != len(data):
        raise InputError(
            f"The data have {len(data)} bins, but the simulated spectra have {rows.shape[1]}. "
            "Give one spectrum a row, in the bins of the data."
        )
    if not (data.values.sum() > 0 and np.all(rows.sum(axis=1) > 0)):
        raise InputError("Shapes are compared, so the data and each spectrum need a positive sum.")
    return data, rows, event_weights(rows, spread)


def _compared(data: Measurement, rows: Array, weights: Array) -> _Tests:
    """The test of two histograms for one shape; for plain counts it is Pearson's."""
    total, measured = data.values.sum(), data.covariance()
    step, parts = max(1, _CACHE_NUMBERS // len(data) ** (1 + measured.full)), []
    for start in range(0, len(rows), step):
        own, weight = rows[start : start + step], weights[start : start + step]
        scale = total / own.sum(axis=1, keepdims=True)
        # Both sets of errors are evaluated at the common shape, so that neither weighs itself.
        noise = scale**2 * np.sum(weight * np.abs(own), axis=1, keepdims=True)
        share = noise / (noise + measured.base.diagonal().sum())
        pooled = share * data.values + (1 - share) * scale * own
        covariance = data.covariance(Prediction(pooled)) + Covariance(scale * weight * abs(pooled))
        residual, shape = covariance.whiten(
            np.stack([data.values - scale * own, pooled], 1)
        ).swapaxes(0, 1)
        free = divide(np.sum(residual * shape, axis=1) ** 2, np.sum(shape**2, axis=1))
        chi2 = np.maximum(np.sum(residual**2, axis=1) - free, 0)
        parts.append((chi2, covariance.rank - 1, np.sqrt(covariance.diagonal())))
    return _Tests(*map(np.concatenate, zip(*parts, strict=True)))


def _fitted(data: Measurement, rows: Array, weights: Array) -> Agreement:
    """Fit the data with every way in which these spectra differ beyond their own noise."""
    scale = data.values.sum() / rows.sum(axis=1, keepdims=True)
    shapes = rows * scale
    prediction = np.abs(shapes.mean(axis=0))
    sigma = np.sqrt(prediction * np.mean(scale * weights, axis=0))
    _, values, modes = np.linalg.svd(divide(shapes, sigma), full_matrices=False)
    # Pure noise gives no singular value above this (Marchenko and Pastur).
    count = max(1, np.count_nonzero(values > np.sqrt(len(rows)) + np.sqrt(len(data))))
    modes, noise = modes[:count] * sigma, np.zeros(len(data))
    floor = 0.1 * np.maximum(prediction, 0.1 * np.abs(data.values))
    for _ in range(4):
        covariance = data.covariance(Prediction(np.maximum(prediction, floor))) + Covariance(noise)
        white = covariance.whiten(modes)
        amounts = np.linalg.lstsq(white.T, covariance.whiten(data.values))[0]
        prediction, noise = amounts @ modes, sigma**2 * np.sum((amounts / values[:count]) ** 2)
    chi2, ndf = float(covariance.chi2(data.values - prediction)), int(covariance.rank - count)
    errors = np.sqrt(covariance.diagonal())
    return Agreement(data, prediction, errors, chi2, ndf, chi2_p_value(chi2, ndf))


def _p_values(chi2: Array, ndf: Array) -> Array:
    from scipy.special import chdtrc

    return np.where(ndf > 0, chdtrc(np.maximum(ndf, 1), chi2), 1.0)


def _rejected(test: Agreement, level: float) -> bool:
    return test.p_value is not None and test.p_value < level


def _findings(p_values: Array, fits: Mapping[str, Agreement], level: float) -> Iterator[Finding]:
    if dropped := [name for name, fit in fits.items() if _rejected(fit, level)]:
        message = (
            f"The models {listed(map(repr, dropped))} do not fit the data (p < {level:g}), so "
            "their spectra are left out. Lower model_level to keep them."
        )
        yield Finding("models_rejected", "info", message, {"models": tuple(dropped)})
    if p_values.max() < 1e-3:
        message = (
            f"No training spectrum is compatible with the data: the closest has p = "
            f"{p_values.max():.2g}. Simulate a second sample around the closest ones."
        )
        yield Finding("no_close_spectrum", "info", message, {"p_value": float(p_values.max())})
