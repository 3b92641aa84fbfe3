"""Tail probabilities, without the cost of importing scipy.stats."""

import math
from statistics import NormalDist

from pertinent.core.errors import InputError

ONE_SIGMA = 0.6826894921370859
_LONGEST_SUM = 1_000_000


def chi2_p_value(chi2: float, ndf: float) -> float | None:
    """The probability of a larger χ², or None without degrees of freedom."""
    if ndf <= 0:
        return None
    if not 0 < chi2 < math.inf:
        return math.nan if math.isnan(chi2) else float(chi2 <= 0)
    if ndf % 1 or ndf > _LONGEST_SUM:
        from scipy.special import chdtrc

        return float(chdtrc(ndf, chi2))
    # For a whole ndf the tail is a finite sum, which spares a short program the import of SciPy.
    half, odd = chi2 / 2, ndf % 2 / 2
    peak, reach = int(min(half, ndf // 2)), int(9 * math.sqrt(ndf / 2)) + 20
    powers = (i + odd for i in range(max(peak - reach, 0), min(peak + reach, int(ndf) // 2)))
    terms = (math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(sum(terms, math.erfc(math.sqrt(half)) if odd else 0.0), 1.0)


def sigmas(level: float) -> float:
    """The half-width, in standard deviations, of a central normal interval at `level`."""
    if not 0 < level < 1:
        raise InputError(f"A level is a probability between 0 and 1, such as 0.95, not {level!r}.")
    return -NormalDist().inv_cdf((1 - level) / 2)
