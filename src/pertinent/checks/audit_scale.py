"""Whether the size of the uncertainty fits the values and the errors quoted with them."""

import math

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.findings import Finding, Severity
from pertinent.core.measurement import Measurement
from pertinent.core.sources import Matrix, Shared

_AGREEMENT = 0.05
_GROSS = 5.0  # quoted errors can leave out sources, but hardly by this factor in every bin


def findings(measurement: Measurement) -> list[Finding]:
    """At most one finding: the likeliest reason why the errors have the wrong size."""
    found = _against_quoted(measurement) if measurement.quoted is not None else None
    if found is None and (measurement.quoted is None or not measurement.quoted.any()):
        found = _correlations(measurement, certain=False) or _against_values(measurement)
    elif found is None:
        found = _against_values(measurement)
    return [] if found is None else [found]


def _last_digit(printed: Array) -> Array:
    """The unit of the last digit, if the numbers look rounded to few decimals or few digits."""
    first = 10.0 ** np.floor(np.log10(printed))

    def whole(unit: Array | float) -> bool:
        steps = printed / unit
        return bool(np.all(np.abs(steps - np.round(steps)) < 1e-6))

    decimals = next((u for u in first.min() / 10.0 ** np.arange(3) if whole(u)), 0.0)
    # With few numbers, a single digit is as likely exact as rounded.
    return np.maximum(decimals * (printed.size > 4), first / 10 * whole(first / 10))


def _against_quoted(measurement: Measurement) -> Finding | None:
    assert measurement.quoted is not None
    used = np.flatnonzero((measurement.quoted > 0) & (measurement.errors > 0))
    quoted, errors = measurement.quoted[used], measurement.errors[used]
    if not used.size or np.all(
        np.abs(quoted - errors) <= _AGREEMENT * errors + _last_digit(quoted) / 2
    ):
        return None
    ratio = quoted / errors
    low, high, typical = float(ratio.min()), float(ratio.max()), float(np.median(ratio))
    figures = {"factor": typical, "lowest": low, "highest": high}
    if found := _correlations(measurement, certain=True):
        return found
    if cause := _known_slip(measurement, used):
        return Finding("error_scale", "error", cause, figures)
    steady = high < 1.5 * low
    if max(typical, 1 / typical) > (_GROSS if steady else _GROSS**2):
        factor = _round_factor(typical) if steady else 10.0 ** round(math.log10(typical))
        message = (
            f"The quoted errors are {'' if steady else 'about '}{factor:.3g} times the square root "
            "of the covariance's diagonal, so the two are in different units. If the quoted errors "
            f"are right, multiply the covariance by {factor * factor:.3g} (the key "
            "covariance_scale). If the covariance is right, leave them out (quoted = false)."
        )
        return Finding("error_scale", "error", message, figures | {"factor": factor})
    worst = int(used[np.abs(np.log(ratio)).argmax()])
    if high < 1 + _AGREEMENT:
        cause = "They may leave out a source that the covariance has, such as the systematic part."
    elif low > 1 - _AGREEMENT:
        cause = "The covariance may leave out a source that they have."
    elif np.allclose(np.sort(quoted), np.sort(errors), _AGREEMENT, 0):
        cause = "They are the same numbers in another order: check the order of the matrix's bins."
    else:
        cause = "They may come from different versions of the analysis."
    span = f"{low:.2g}" if f"{low:.2g}" == f"{high:.2g}" else f"{low:.2g} to {high:.2g}"
    message = (
        f"The quoted errors are {span} times the square root of the covariance's diagonal; they "
        f"differ most in bin {worst}. {cause} The covariance is used: check that it is the one "
        "meant."
    )
    return Finding("quoted_errors_differ", "warning", message, figures)


def _round_factor(factor: float) -> float:
    """A power of ten, or the root of one, if the factor is near it."""
    nearest = 10.0 ** (round(2 * math.log10(factor)) / 2)
    return nearest if abs(factor / nearest - 1) < 0.1 else factor


def _known_slip(measurement: Measurement, used: Array) -> str | None:
    """A mistake that would give just these errors."""
    assert measurement.quoted is not None
    quoted, errors = measurement.quoted[used], measurement.errors[used]
    size = np.abs(measurement.values[used])
    if used.size < 3 or np.ptp(np.log(quoted / errors)) < 4 * _AGREEMENT:
        return None
    slips = {
        "The covariance is relative, in squared fractions. Say relative = true.": errors * size,
        "The covariance is relative, in squared percent. Say relative = true and "
        "covariance_scale = 1e-4.": errors * size / 100,
        "The diagonal of the covariance holds errors, or the quoted errors are variances. "
        "Correct whichever it is.": errors**2,
    }
    for cause, expected in slips.items():
        if np.allclose(quoted, expected, _AGREEMENT, 0):
            return f"The quoted errors do not match the covariance. {cause}"
    if np.allclose(quoted * size / 100, errors, _AGREEMENT, 0):
        return "The quoted errors match the covariance only as percentages. Say percent = true."
    covariance = measurement.covariance()
    if covariance.full and used.size <= 2_000:
        inverse = covariance.solve(np.eye(len(measurement))).diagonal()[used]
        if np.allclose(quoted**2, inverse, 2 * _AGREEMENT, 0):
            return "The matrix is the inverse of the covariance. Give the covariance itself."
    return None


def _correlations(measurement: Measurement, certain: bool) -> Finding | None:
    for name, source in measurement.uncertainty.items():
        if not isinstance(source, Matrix) or len(source.matrix) < 2:
            continue
        diagonal = source.matrix.diagonal()
        level = float(diagonal.max())
        uniform = np.ptp(diagonal) <= 1e-3 * level and np.count_nonzero(source.matrix) > len(
            diagonal
        )
        # A scale factor may hide the ones, but quoted errors that vary give it away.
        quoted = measurement.quoted
        hidden = quoted is not None and not source.relative and quoted.max() > 1.5 * quoted.min()
        if uniform and (min(abs(level - 1), abs(level / 100 - 1)) < 1e-3 or (certain and hidden)):
            absurd = (
                np.abs(measurement.values).max() < 1e-6 * level**0.5 and measurement.values.any()
            )
            message = (
                f"The covariance {name!r} has {level:.3g} all along its diagonal, so it "
                f"{'holds' if certain or absurd else 'may hold'} correlations. If so, give it as "
                "correlation, together with the errors."
            )
            severity: Severity = "error" if certain or absurd else "warning"
            return Finding("correlation_as_covariance", severity, message, {"source": name})
    return None


def _against_values(measurement: Measurement) -> Finding | None:
    """Without quoted errors, only a gross mismatch shows."""
    values, errors = measurement.values, measurement.errors
    step = len(values) // 10_000 + 1
    size, spread = np.abs(values[::step]), errors[::step]
    used = (size > 0) & (spread > 0)
    if not used.any():
        return None
    ratio = spread[used] / size[used]
    low, high = ratio.min(), ratio.max()
    if high > 1e-16 and (low < 5 or (low < 1e6 and used.sum() < 6)):
        return None
    typical = float(np.median(ratio))
    if low >= 5:
        # A loose shared shift, such as a free offset, makes every error large and is no mistake.
        own = [n for n, source in measurement.uncertainty.items() if not isinstance(source, Shared)]
        if own and np.any(
            measurement.covariance(sources=own).diagonal()[::step][used] < 25 * size[used] ** 2
        ):
            return None
    # Errors are usually between a few percent and a few tenths of the values.
    factor = 10.0 ** round(math.log10(0.1 / typical))
    hint = (
        "; if they are percentages, say percent = true"
        if np.median(spread[used]) < 100
        and low >= 5
        and np.median(spread[used]) > 0.05
        and low < 1e6
        else ""
    )
    message = (
        f"The errors are about {typical:.1g} times the values, so the two are probably in "
        f"different units. Errors {factor:.0e} times as large, which is a covariance_scale of "
        f"{factor * factor:.0e}, would be near a tenth of the values. Look up the units{hint}."
    )
    severity: Severity = "warning" if 5 <= low < 1e6 else "error"
    return Finding("error_scale", severity, message, {"factor": factor, "relative_error": typical})
