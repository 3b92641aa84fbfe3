"""What a dosimetrist must be told about a result."""

from collections.abc import Iterator, Mapping

import numpy as np

from pertinent.core.arrays import Array, divide
from pertinent.core.errors import listed
from pertinent.core.findings import Finding, Severity
from pertinent.neutron.coefficients import DoseCoefficients
from pertinent.neutron.energy import NeutronSpectrum
from pertinent.neutron.spectrometer import Spectrometer
from pertinent.neutron.suspects import Suspect

# These are true of every field, and are said better by the intervals and by `unseen_dose`.
REPLACED = frozenset({"regularisation_bias", "unseen_truth_bins", "negative_contents"})
_NOTABLE, _SERIOUS = 0.002, 0.02  # shares of a dose
_CASCADE_END = 200.0  # MeV
_CERTAIN = 25.0  # in χ²


def suspect_reading(
    suspect: Suspect, names: tuple[str, ...], value: float, expected: float, dose_ratio: float
) -> Finding:
    """`expected` is what the other readings predict; they give `dose_ratio` times the H*(10)."""
    name, rivals = names[suspect.row], [names[row] for row in suspect.rivals]
    doubt = f" A fault in {listed(map(repr, rivals))} could also explain it." if rivals else ""
    message = (
        f"The reading of {name!r}, {value:.4g}, contradicts the others, which predict "
        f"{expected:.3g}: without it the best χ² falls by {suspect.gain:.0f}, and H*(10) changes "
        f"by {dose_ratio - 1:+.0%}.{doubt} It is still in the result. Check it, or exclude it."
    )
    facts = {"detector": name, "reading": value, "expected": expected, "chi2": suspect.gain}
    severity: Severity = "error" if suspect.gain > _CERTAIN else "warning"
    return Finding("suspect_reading", severity, message, facts | {"rivals": tuple(rivals)})


def spectrum_findings(
    spectrometer: Spectrometer, fluence: Array, coefficients: Mapping[str, DoseCoefficients]
) -> Iterator[Finding]:
    """Dose from energies that no sphere sees or no table covers, and negative fluence."""
    edges, unseen = spectrometer.edges, ~spectrometer.matrix.any(axis=0)
    doses = {name: np.abs(fluence) * table.averaged(edges) for name, table in coefficients.items()}
    shares = {name: divide(dose, dose.sum()) for name, dose in doses.items()}
    yield from _untabulated(edges, shares, coefficients)
    name = next(iter(shares))
    if (blind := float(shares[name] @ unseen)) > _SERIOUS:
        message = (
            f"{blind:.0%} of {name} lies at energies that no sphere responds to, so it comes "
            "from the prior alone. Give responses that reach further, or a highest energy."
        )
        yield Finding("unseen_dose", "warning", message, {"share": blind})
    if (negative := float(shares[name] @ (fluence < 0))) > _SERIOUS:
        message = (
            f"Groups with negative fluence hold {negative:.0%} of {name}. They are kept, since "
            "clipping would bias the dose; for a positive spectrum, use SSR or MAXED."
        )
        yield Finding("negative_fluence", "info", message, {"share": negative})


def _untabulated(
    edges: Array, shares: Mapping[str, Array], coefficients: Mapping[str, DoseCoefficients]
) -> Iterator[Finding]:
    """One finding for each range of energies, since the six effective doses share theirs."""
    by_range: dict[str, dict[str, float]] = {}
    for name, table in coefficients.items():
        if (beyond := float(shares[name] @ table.untabulated(edges))) > _NOTABLE:
            low, high = table.energies[[0, -1]]
            by_range.setdefault(f"{low:.3g} to {high:.3g} MeV", {})[name] = beyond
    for energies, doses in by_range.items():
        name, beyond = max(doses.items(), key=lambda item: item[1])
        others = listed(other for other in doses if other != name)
        message = (
            f"{beyond:.1%} of {name}{others and f', and less of {others},'} comes from outside "
            f"{energies}, where its coefficients are tabulated. The nearest one was used; give "
            "coefficients that reach further."
        )
        severity: Severity = "warning" if beyond > _SERIOUS else "info"
        yield Finding("untabulated_dose", severity, message, {"dose": name, "share": beyond})


def cut_short(edges: Array, max_energy: float | None) -> Iterator[Finding]:
    """Say so if the responses end below a field that is said to reach high energies."""
    if (top := float(edges[-1])) < (max_energy or _CASCADE_END):
        message = (
            f"The field reaches high energies, but the responses end at {top:.3g} MeV. Fluence "
            "above that is not counted, so the doses are too low. Extend the responses."
        )
        yield Finding("field_beyond_response", "warning", message, {"energy": top})


def left_outside(spectra: NeutronSpectrum, edges: Array, what: str) -> Iterator[Finding]:
    """Say so if given spectra reach beyond the groups of the response."""
    inside = divide(spectra.regrouped(edges).sum(axis=-1), spectra.fluence.sum(axis=-1), 1.0)
    if (lost := 1 - float(np.mean(inside))) > _SERIOUS:
        message = (
            f"{lost:.0%} of the fluence of {what} lies outside {edges[0]:.3g} to {edges[-1]:.3g} "
            "MeV, the range of the response, and is left out. Check the energy unit."
        )
        yield Finding("spectrum_outside_response", "warning", message, {"share": lost})
