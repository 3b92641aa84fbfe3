"""The finding that every mitigated data set carries into its fits."""

from typing import Any

from pertinent.core.errors import InputError
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.models.settled import plain


def checked(data: object) -> Measurement:
    """`data`, if it is one measurement."""
    if not isinstance(data, Measurement):
        raise InputError(
            f"A mitigation takes one Measurement first, not {type(data).__name__}. In a joint fit, "
            "apply it to each data set that needs it."
        )
    return data


def mitigated(data: Measurement, what: str, *more: Finding, **changes: Any) -> Measurement:
    """`data` with `changes`, as a plain measurement that says `what` was done to it."""
    note = Finding(
        "mitigated",
        "warning",
        f"{f'In {data.name!r}, the' if data.name else 'The'} {what}. This eases a mismatch without "
        "removing its cause: say so when you quote the result.",
    )
    return plain(data, findings=(*data.findings, note, *more), **changes)
