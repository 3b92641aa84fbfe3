"""Checks of a measurement against itself, before any model is compared with it."""

from pertinent.checks import audit_matrix, audit_scale
from pertinent.checks.false_mode import evaluated_at_data
from pertinent.core.errors import InputError
from pertinent.core.findings import Finding, ranked
from pertinent.core.measurement import Measurement

_MEANINGLESS = ("error_scale", "correlation_as_covariance")


def audit(measurement: Measurement) -> tuple[Finding, ...]:
    """The traps in a data release, the most severe first; those met in reading it are included.

    >>> from pertinent import Measurement
    >>> [f.code for f in audit(Measurement([400.0], [[1.0]], quoted=[40.0]))]
    ['error_scale']
    """
    if not isinstance(measurement, Measurement):
        raise InputError(
            f"Give a Measurement to audit, not a {type(measurement).__name__}. For a file, use "
            "audit(read(path))."
        )
    scale = audit_scale.findings(measurement)
    structure = audit_matrix.findings(measurement, thorough=True)
    # A fit makes this test itself, more sharply, so it is no part of `guard`.
    moving = evaluated_at_data(measurement)
    return ranked([*measurement.findings, *scale, *structure, *moving])


def guard(measurement: Measurement) -> list[Finding]:
    """The audit's own warnings, for a fit. It raises `InputError` where no fit could mean anything.

    It costs no more than the factorisation that a fit needs anyway.
    """
    found = audit_scale.findings(measurement)
    for finding in found:
        if finding.code in _MEANINGLESS and finding.severity == "error":
            name = f"In {measurement.name!r}: " if measurement.name else ""
            raise InputError(f"{name}{finding.message}")
    found += audit_matrix.findings(measurement, thorough=False)
    return [finding for finding in found if finding.severity != "info"]
