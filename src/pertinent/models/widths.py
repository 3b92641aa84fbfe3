"""A prediction per unit width, given for data whose smearing starts from contents."""

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.findings import Finding
from pertinent.core.measurement import Measurement

# The χ² of the other reading must be this many times lower, and lower by this much.
_TIMES, _MARGIN = 4.0, 25.0


def mistaken_for_contents(data: Measurement, truth: Array) -> list[Finding]:
    """A finding if `truth` describes `data` far better as a density, as after `per_width`."""
    domain = data.domain
    if not data.density or domain.density or domain.bins is None:
        return []
    if not np.isfinite(volumes := domain.bins.volumes).all():
        return []
    both = data.predict(np.array([truth, truth * volumes])).values
    given, other = data.covariance().chi2(data.values - both)
    if _TIMES * other + _MARGIN > given:
        return []
    message = (
        f"The prediction seems to be per unit width: χ² would be {other:.3g}, not {given:.3g}. The "
        "smearing of these data divides by the widths itself, so give the contents of the truth "
        "bins: multiply the prediction by the bin widths."
    )
    return [Finding("prediction_per_width", "error", message, {"chi2": float(other)})]
