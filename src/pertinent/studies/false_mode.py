"""`false_mode`: how near a fit is to Peelle's Pertinent Puzzle, and why."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pertinent.checks.false_mode import Eigenspectrum, eigenspectrum, normalisation
from pertinent.core.arrays import Array, divide
from pertinent.core.display import Displayed, Summary
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.records import Record
from pertinent.core.sources import Prediction
from pertinent.fitting.result import Fit
from pertinent.fitting.run import refit


@dataclass(frozen=True, eq=False, repr=False)
class FalseMode(Displayed, Record):
    """One data set, fitted with its covariance at the model (`irls`) and at the data (`gls`).

    `at_data` and `at_model` are the spectra of those two covariances. `chi2` has, for each fit,
    its χ² under the covariance at the data and under that at its own prediction.

    `chi2_zero` is the χ² of predicting nothing at all (Eq. 36), `chi2_zero_approximate` the same
    from the top eigenvalue (Eq. 28), and `chi2_flat` that of the best flat line, `flat`. Above
    `threshold` (Eq. 39) the `normalisation` error makes that false mode the global minimum, and
    by then the estimate is already halved: `expected_ratio` is what GLS keeps of the signal.
    """

    irls: Fit
    gls: Fit
    index: int
    at_data: Eigenspectrum
    at_model: Eigenspectrum
    chi2: Mapping[str, tuple[float, float]]
    chi2_zero: float
    chi2_zero_approximate: float
    flat: float
    chi2_flat: float
    normalisation: float
    threshold: float
    expected_ratio: float
    findings: tuple[Finding, ...]

    @property
    def values(self) -> Array:
        """The data."""
        return self.irls.datasets[self.index].values

    def summary(self) -> Summary:
        spectrum = self.at_data
        lines = [
            f"eigenvalues that left the bulk: {spectrum.escaped}",
            *(
                f"  {value:.4g}, with cosines {data:.4f} to the data and {model:.4f} to the model"
                for value, data, model in zip(
                    spectrum.eigenvalues, spectrum.with_data, spectrum.with_model, strict=False
                )
            ),
            f"χ² at the data of zero: {self.chi2_zero:.4g}; of the best flat line: "
            f"{self.chi2_flat:.4g}",
            f"correlated error that follows the data: {self.normalisation:.1%}; threshold: "
            f"{self.threshold:.1%}",
            f"plain GLS is expected to keep {self.expected_ratio:.1%} of the signal",
        ]
        rows = [
            (name.upper(), f"{data:.4g}", f"{model:.4g}")
            for name, (data, model) in self.chi2.items()
        ]
        header = ("fit", "χ², covariance at the data", "χ², covariance at the fit")
        return Summary("False-mode diagnosis", lines, header, rows, self.findings)


def false_mode(fit: Fit, *, start: Mapping[str, float] | None = None, index: int = 0) -> FalseMode:
    """Compare a fit with its counterpart, as published or at the model, and explain the gap.

    A false mode can hide behind a shallow minimum near the data, so the counterpart starts from
    `start`, else where the fit found the published result, else from the fitted values. In a joint
    fit, `index` chooses the data set.
    """
    if not 0 <= index < len(fit.datasets):
        raise InputError(f"There is no data set {index}: the fit has {len(fit.datasets)}.")
    at_data = fit.problem.published or any(
        f.code in ("false_mode", "covariance_at_data") for f in fit.findings
    )
    moved = (f.numbers["published"] for f in fit.findings if f.code == "moved_to_model")
    other = refit(fit, start or next(moved, None), covariance="model" if at_data else "published")
    irls, gls = (other, fit) if at_data else (fit, other)
    data = irls.problem.measurements[index]
    values, published = data.values, data.covariance()
    places = {
        name: Prediction(f.predictions[index], f.truths[index])
        for name, f in (("irls", irls), ("gls", gls))
    }
    chi2 = {
        name: (
            float(published.chi2(values - at.values)),
            float(data.covariance(at).chi2(values - at.values)),
        )
        for name, at in places.items()
    }
    model = places["irls"]
    spectrum = eigenspectrum(published, values, model.values)
    ones = np.ones(len(data))
    flat = float(divide(published.solve(ones) @ values, published.chi2(ones)))
    fraction, power, top = normalisation(data, model), float(values @ values), spectrum.bulk[1]
    threshold = float(np.sqrt(max(1 / len(data) - top / power, 0)))
    ratio = 1 / (1 + fraction**2 * chi2["irls"][1])
    return FalseMode(
        irls,
        gls,
        index,
        spectrum,
        eigenspectrum(data.covariance(model), values, model.values),
        chi2,
        chi2_zero=float(published.chi2(values)),
        chi2_zero_approximate=power / (top + fraction**2 * power),
        flat=flat,
        chi2_flat=float(published.chi2(values - flat)),
        normalisation=fraction,
        threshold=threshold,
        expected_ratio=ratio,
        findings=_verdict(fraction, threshold, ratio),
    )


def _verdict(fraction: float, threshold: float, ratio: float) -> tuple[Finding, ...]:
    if not fraction:
        message = (
            "No correlated error is known to follow the values, so no false mode is expected. If "
            "one does, declare it relative or give its slopes."
        )
        return (Finding("no_false_mode", "info", message),)
    side = "above" if fraction > threshold else "below"
    message = (
        f"A correlated error of {fraction:.1%} follows the values, which is {side} the threshold "
        f"of {threshold:.1%} for a false global minimum. With the covariance at the data, expect "
        f"a fit to lose {1 - ratio:.1%} of the signal. Quote the fit with the covariance at the "
        "model."
    )
    numbers = {"normalisation": fraction, "threshold": threshold, "expected_ratio": ratio}
    return (Finding("expected_gls_bias", "warning" if ratio < 0.9 else "info", message, numbers),)
