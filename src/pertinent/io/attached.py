"""The whole record that we store beside a measurement's plain numbers.

The plain numbers are what everyone else reads, so the record counts only while it agrees with them.
"""

import numpy as np

from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement
from pertinent.io import stored
from pertinent.io.document import Item
from pertinent.io.parts import is_plain

_MOST_COMPARED = 2_000


def _record(rows: Item) -> object:
    return stored.loads(rows.record or "", f"The record stored with {rows.label}")


def whole_record(rows: Item, plain: Measurement) -> Measurement | None:
    """The record of `rows`, unless `plain`, which was read from the numbers, has been edited."""
    whole = _record(rows)
    if not isinstance(whole, Measurement) or not np.array_equal(whole.values, plain.values):
        return None
    return whole if _same_places(whole, plain) and _same_errors(whole, plain) else None


def record_findings(rows: Item) -> list[Finding]:
    """What is lost by reading the plain numbers alone."""
    whole = _record(rows)
    if not isinstance(whole, Measurement) or all(map(is_plain, whole.uncertainty.values())):
        return []
    message = (
        f"{rows.label} was read from its plain numbers, since they or the keys differ from the "
        "whole record stored with them. Sources that followed the prediction, through an "
        "unfolding, counts or slopes, are now fixed at the data. To keep them, read it "
        "without keys."
    )
    return [Finding("record_not_used", "warning", message)]


def _same_places(whole: Measurement, plain: Measurement) -> bool:
    if whole.density != plain.density or (whole.smearing is None) != (plain.smearing is None):
        return False
    pairs = [(whole.columns[k], plain.columns[k]) for k in whole.columns.keys() & plain.columns]
    if whole.smearing is not None and plain.smearing is not None:
        pairs += [(whole.smearing.matrix, plain.smearing.matrix)]
        pairs += [(whole.smearing.offset, plain.smearing.offset)]
    if whole.bins is not None and plain.bins is not None:
        pairs += [(whole.bins.low, plain.bins.low), (whole.bins.high, plain.bins.high)]
    return all(np.array_equal(*pair) for pair in pairs)


def _same_errors(whole: Measurement, plain: Measurement) -> bool:
    if not np.allclose(whole.errors, plain.errors, rtol=1e-9, atol=0):
        return False
    return len(whole) > _MOST_COMPARED or bool(
        np.allclose(whole.covariance().correlation(), plain.covariance().correlation(), 0, 1e-9)
    )
