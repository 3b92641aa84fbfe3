"""Tail probabilities, without the cost of importing scipy.stats."""

from statistics import NormalDist

from pertinent.core.errors import InputError

ONE_SIGMA = 0.6826894921370859


def chi2_p_value(chi2: float, ndf: float) -> float | None:
    """The probability of a larger χ², or None without degrees of freedom."""
    from scipy.special import chdtrc

    return float(chdtrc(ndf, max(chi2, 0.0))) if ndf > 0 else None


def sigmas(level: float) -> float:
    """The half-width, in standard deviations, of a central normal interval at `level`."""
    if not 0 < level < 1:
        raise InputError(f"A level is a probability between 0 and 1, such as 0.95, not {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)
