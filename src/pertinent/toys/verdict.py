"""What the figures of an ensemble mean. A fault must be both beyond chance and large enough."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import listed
from pertinent.core.findings import Finding, ranked
from pertinent.core.statistics import sigmas
from pertinent.toys.experiment import LEVELS
from pertinent.toys.result import Ensemble

_FALSE_ALARM = 1e-3  # for each kind of fault, over all quantities together
_BIAS = 0.1  # of the spread
_ERROR_SIZE = 0.05
_COVERAGE = np.array([[0.02], [0.01]])
_LOPSIDED = 0.04
_MANY_FAILURES = 0.05
_FEWEST = 30

_FAULTS = {
    "ensemble_bias": "the estimates are biased",
    "ensemble_errors_small": "the errors are too small",
    "ensemble_errors_large": "the errors are too large",
    "ensemble_undercoverage": "the intervals miss the truth too often",
    "ensemble_failures": "some pseudo-experiments failed",
}


def judged(study: Ensemble, adaptive: bool = False) -> Ensemble:
    """The ensemble with findings and a verdict. If `adaptive`, each toy chose its smoothing."""
    good = study.n - study.failed
    found = list(_failures(study))
    if good < _FEWEST:
        verdict = f"No verdict: {good} pseudo-experiments succeeded, and it takes {_FEWEST}."
        return study.changed(verdict=verdict, findings=tuple(found))
    reach = sigmas(1 - _FALSE_ALARM / len(study.names))
    found += [*_bias(study, reach), *_coverage(study, reach, good)]
    found += _error_size(study, reach, adaptive)
    findings = ranked(found)
    faults = [_FAULTS[finding.code] for finding in findings if finding.severity != "info"]
    size = max(_ERROR_SIZE, reach / (2 * good) ** 0.5)
    if faults:
        verdict = f"Not sound: {listed(faults)}."
    elif np.isnan(study.truth).all():
        verdict = (
            f"The errors match the spread (tested to {size:.0%}). The model that made the data has "
            "no true values for these quantities, so bias and coverage are not judged."
        )
    elif adaptive:
        verdict = "Sound: the intervals hold the truth as often as they should, or more often."
    else:
        bias = f"no bias (tested to {max(_BIAS, reach / good**0.5):.2f} of the spread), "
        verdict = (
            f"Sound: {'' if study.regularised else bias}the errors match the spread "
            f"(tested to {size:.0%}), and the intervals cover."
        )
    return study.changed(verdict=verdict, findings=findings)


def _worst(study: Ensemble, flagged: Array, size: Array) -> tuple[int, str]:
    """The flagged quantity of the largest `size`, and words that name it."""
    index, others = int(np.argmax(np.where(flagged, size, -np.inf))), int(flagged.sum()) - 1
    name = f"bin {study.names[index]}" if study.regularised else repr(study.names[index])
    return index, f"{name} (the worst of {others + 1})" if others else name


def _flagged(study: Ensemble, flagged: Array) -> tuple[str, ...]:
    return tuple(study.names[index] for index in np.flatnonzero(flagged))


def _failures(study: Ensemble) -> Iterator[Finding]:
    if study.failed:
        causes = listed(f"{count:,} × “{cause}”" for cause, count in study.failures.items())
        message = (
            f"Of {study.n:,} pseudo-experiments, {study.failed:,} failed: {causes}. The figures "
            "are those of the others, and may flatter the analysis. Bound or constrain the "
            "parameters, or use wider bins."
        )
        many = study.failed > _MANY_FAILURES * study.n
        numbers = {"failed": study.failed, "n": study.n}
        yield Finding("ensemble_failures", "error" if many else "warning", message, numbers)


def _bias(study: Ensemble, reach: float) -> Iterator[Finding]:
    size, rounding = np.abs(study.bias), 1e-12 * np.abs(study.truth)
    flagged = size > np.maximum(reach * study.mc_error["bias"], _BIAS * study.spread) + rounding
    if not flagged.any():
        return
    relative = divide(study.bias, study.spread, np.inf)
    index, name = _worst(study, flagged, np.abs(relative))
    remedy = (
        "Regularisation does that. Quote interval(), which allows for it, or fit through the "
        "smearing."
        if study.regularised
        else "Look for a model that differs from what made the data, errors that were evaluated "
        "at the data, or a truth near a bound; or correct the result."
    )
    message = (
        f"The estimate of {name} is off by {study.cell('bias', index)} on average, which is "
        f"{abs(relative[index]):.2f} of its spread. {remedy}"
    )
    numbers = {"names": _flagged(study, flagged), "bias_over_spread": float(relative[index])}
    yield Finding("ensemble_bias", "info" if study.regularised else "warning", message, numbers)


def _error_size(study: Ensemble, reach: float, adaptive: bool) -> Iterator[Finding]:
    # The scatter of the errors themselves widens the estimates, so compare with their rms.
    good = study.n - study.failed
    quoted = np.hypot(study.mean_error, study.mc_error["mean_error"] * good**0.5)
    noise = np.hypot(study.mc_error["spread"], study.mc_error["mean_error"])
    noise = np.maximum(noise, study.mean_error / (2 * good) ** 0.5)
    margin = np.maximum(reach * noise, _ERROR_SIZE * study.mean_error) + 1e-12 * np.abs(study.mean)
    ratio = divide(study.spread, study.mean_error, np.inf)
    for small, flagged in (
        (True, study.spread - quoted > margin),
        (False, study.mean_error - study.spread > margin),
    ):
        if not flagged.any():
            continue
        index, name = _worst(study, flagged, ratio if small else -ratio)
        numbers = {"names": _flagged(study, flagged), "spread_over_error": float(ratio[index])}
        fact = f"The spread of {name} is {ratio[index]:.2f} times its mean quoted error."
        if adaptive:
            message = (
                f"{fact} The smoothing is chosen from the data, and the errors are those about "
                "each result's own smeared truth. The intervals allow for the choice."
            )
            yield Finding("ensemble_adaptive", "info", message, numbers)
        elif small:
            remedy = "The errors leave out a source, or the problem is far from linear."
            message = f"{fact} {remedy} Quote intervals, and look at their coverage."
            yield Finding("ensemble_errors_small", "warning", message, numbers)
        else:
            message = f"{fact} A bound or a prior holds the estimate, or a source is counted twice."
            yield Finding("ensemble_errors_large", "warning", message, numbers)


def _coverage(study: Ensemble, reach: float, good: int) -> Iterator[Finding]:
    levels = np.array(LEVELS)[:, None]
    excess = np.array([study.coverage, study.coverage_95]) - levels
    # Misses are few at 95%, so their count has a longer tail than a normal one.
    chance = reach * np.sqrt(levels * (1 - levels) / good) + reach**2 / (6 * good)
    margin = np.maximum(chance, _COVERAGE)
    side: Literal[-1, 1]
    for side in (-1, 1):
        flagged = (side * excess > margin).any(axis=0)
        if not flagged.any():
            continue
        index, name = _worst(study, flagged, (side * excess / margin).max(axis=0))
        fact = (
            f"The 68% and 95% intervals of {name} hold the truth in "
            f"{study.coverage[index]:.1%} and {study.coverage_95[index]:.1%} of cases."
        )
        numbers = {"names": _flagged(study, flagged), "coverage": float(study.coverage[index])}
        if side < 0:
            remedy = "Regularise less" if study.regularised else "Remove any bias"
            message = f"{fact} {remedy}, or widen them."
            yield Finding("ensemble_undercoverage", "warning", message, numbers)
        else:
            message = f"{fact} They are wider than they need be."
            yield Finding("ensemble_overcoverage", "info", message, numbers)
    gap = np.abs(study.above[0] - study.below[0])
    flagged = gap > np.maximum(reach * np.sqrt((1 - study.coverage) / good), _LOPSIDED)
    if flagged.any() and not study.regularised:
        index, name = _worst(study, flagged, gap)
        message = (
            f"The 68% interval of {name} lies below the truth in {study.below[0, index]:.1%} of "
            f"cases, and above it in {study.above[0, index]:.1%}. Do not use one end as a limit."
        )
        yield Finding("ensemble_lopsided", "info", message, {"names": _flagged(study, flagged)})
