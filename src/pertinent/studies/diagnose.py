"""Whether a prediction describes the data, and if not, where the tension lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pertinent.checks.audit import guard
from pertinent.checks.eigenmodes import BasisName, Modes
from pertinent.core.arrays import Array, Seed
from pertinent.core.display import Displayed, Summary, goodness
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement
from pertinent.core.records import Record
from pertinent.studies.comparison import Comparison, compare
from pertinent.studies.tension import Tension
from pertinent.studies.verdict import Total, Verdict, explain, failed, stray_totals

MOST_TOYS = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Displayed, Record):
    """Two calibrated tests, the totals, and one verdict.

    `chi2`, `ndf` and `p_value` are the global test, and `modes` and `mode_p_value` the test of the
    worst mode. Both hold the model's uncertainty. `calibration` says where the p-values come from.
    After a fit with priors, `postfit` has the fitted prediction in the same modes; its χ² is lower
    than a χ² variable, so it is no test. `prediction` is smeared, with data sets end to end.
    """

    data: tuple[Measurement, ...]
    prediction: Array
    fitted: bool
    chi2: float
    ndf: int
    p_value: float | None
    modes: Modes
    mode_p_value: float | None
    postfit: Modes | None
    totals: tuple[Total, ...]
    verdict: Verdict
    alpha: float
    calibration: str
    findings: tuple[Finding, ...]

    @property
    def postfit_chi2(self) -> float | None:
        """The χ² of the fitted prediction, with the model's uncertainty from before the fit."""
        return None if self.postfit is None else float(self.postfit.chi2.sum())

    @property
    def grown(self) -> tuple[int, ...]:
        """The modes whose χ² the fit raised by more than one, the most raised first."""
        if self.postfit is None:
            return ()
        growth = self.postfit.chi2 - self.modes.chi2
        raised = np.flatnonzero(growth > 1)
        return tuple(raised[np.argsort(-growth[raised])].tolist())

    def label(self, index: int) -> str:
        """A bin's number; in a joint fit, within its data set."""
        if len(self.data) == 1:
            return str(index)
        starts = np.cumsum([0, *map(len, self.data)])
        which = int(np.searchsorted(starts, index, side="right")) - 1
        return f"{index - starts[which]} of {self.data[which].name or f'data set {which}'}"

    def summary(self) -> Summary:
        lines = [f"{goodness(self.chi2, self.ndf, self.p_value)} ({self.calibration})"]
        if self.mode_p_value is not None and self.ndf > 1:
            lines.append(
                f"worst of {self.modes.tests} modes: χ² = {self.modes.largest:.2f}, "
                f"corrected p = {self.mode_p_value:.2g}"
            )
        for index, (data, total) in enumerate(zip(self.data, self.totals, strict=True)):
            which = f" of {data.name or f'data set {index}'}" if len(self.data) > 1 else ""
            lines.append(f"total{which}: {total}")
        return Summary(f"Diagnosis: {self.verdict}", lines, findings=self.findings)


def diagnose(
    data: Measurement | Sequence[Measurement] | Any,
    prediction: Any = None,
    *,
    alpha: float = 0.05,
    basis: BasisName | None = None,
    toys: int = 0,
    rng: Seed = None,
) -> Diagnosis:
    """Test `prediction` against `data`, with every source evaluated at the prediction.

    The prediction is a true-level array or histogram, `Universes`, or a `Fit`; the data's smearing
    is applied to it. ``diagnose(fit)`` tests a fit against its own data. A test fails below the
    p-value `alpha`. `basis` chooses the modes: those of the ``"covariance"``, of the
    ``"correlation"`` matrix, or the decorrelated ``"bins"``. With `toys`, the p-values come from
    that many pseudo-experiments.

    >>> import pertinent as pt
    >>> diagnose(pt.Measurement([10.0, 12.0, 9.0], [1.0, 1.0, 1.0]), [10.0, 10.0, 10.0])
    Diagnosis: consistent
      χ² = 5.00 for ndf = 3, p = 0.17 (χ² distribution)
      worst of 3 modes: χ² = 4.00, corrected p = 0.13
      total: 96.8% of the data's 31.0 ± 1.7
    """
    comparison = guarded(compare(data, prediction))
    return diagnosis_of(comparison, alpha=alpha, basis=basis, toys=toys, rng=rng)


def guarded(comparison: Comparison) -> Comparison:
    """`comparison`, once its data have passed the checks that a fit makes, with their warnings."""
    warnings = [finding for data in comparison.data for finding in guard(data)]
    return replace(comparison, findings=[*comparison.findings, *warnings])


def diagnosis_of(
    comparison: Comparison,
    *,
    alpha: float = 0.05,
    basis: BasisName | None = None,
    toys: int = 0,
    rng: Seed = None,
) -> Diagnosis:
    """`diagnose`, for data and a prediction that are already set side by side."""
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha is the p-value below which a test fails, like 0.05, not {alpha}.")
    if not isinstance(toys, int | np.integer) or not 0 <= toys <= MOST_TOYS:
        raise InputError(f"Give toys as a whole number up to {MOST_TOYS:,}, not {toys!r}.")
    tension = Tension(comparison, basis)
    p_value, mode_p_value, calibration = (
        tension.by_toys(toys, np.random.default_rng(rng)) if toys else tension.p_values()
    )
    totals = tension.totals()
    rejected = failed(p_value, alpha) or failed(mode_p_value, alpha)
    strays = stray_totals(totals, alpha, rejected)
    verdict: Verdict = "tension in shape" if rejected else "consistent"
    # Without a fit there is no puzzle to fall into, and the total is to blame only if it is all.
    if strays and (comparison.fitted or not failed(tension.shape_p_value(), alpha)):
        verdict = "normalisation puzzle"
    result = Diagnosis(
        comparison.data,
        comparison.predicted,
        comparison.fitted,
        tension.chi2,
        tension.ndf,
        p_value,
        tension.modes,
        mode_p_value,
        tension.postfit(),
        totals,
        verdict,
        alpha,
        calibration,
        (),
    )
    found = [*explain(result, strays), *tension.findings()]
    return result.changed(findings=ranked([*found, *comparison.findings]))
