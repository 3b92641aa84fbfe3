"""Readings of ten idealised spheres in a moderated fission field. The responses are invented."""

from pathlib import Path

import numpy as np

from pertinent import neutron

DIAMETERS = (0, 2, 3, 4, 5, 6, 8, 10, 12, 18)  # inches
ENERGIES = np.logspace(-9, 1.4, 53)  # MeV


def response(diameter):
    """A thicker moderator moves the peak of the response to a higher energy, and narrows it."""
    if not diameter:
        return 1.2 / np.sqrt(1 + ENERGIES / 2.53e-8)
    peak = np.interp(
        diameter, (2, 3, 4, 5, 6, 8, 10, 12, 18), (-6, -5, -3.5, -1.5, -0.6, 0, 0.3, 0.6, 1.1)
    )
    distance = np.log10(ENERGIES) - peak
    below = 0.35 * np.exp(-diameter / 6 + distance / 8) + np.exp(
        -0.5 * (distance * diameter / 13) ** 2
    )
    above = (0.35 * np.exp(-diameter / 6) + 1) * np.exp(
        -0.5 * (distance / (0.8 - 0.3 * min(peak, 0))) ** 2
    )
    return 2 * np.where(distance < 0, below, above)


def field():
    """Fluence rate per unit lethargy: a thermal peak, a 1/E part and a degraded fission peak."""
    thermal = (ENERGIES / 2.53e-8) ** 2 * np.exp(-ENERGIES / 2.53e-8)
    slowing = -np.expm1(-((ENERGIES / 1e-7) ** 2)) * ENERGIES**0.03 * np.exp(-ENERGIES / 0.5)
    fission = (ENERGIES / 0.7) ** 1.3 * np.exp(-ENERGIES / 0.7)
    return neutron.NeutronSpectrum(ENERGIES, 40 * thermal + 6 * slowing + 50 * fission)


def generate(folder: Path):
    responses = {f"{diameter}in": response(diameter) for diameter in DIAMETERS}
    table = np.column_stack([ENERGIES, *responses.values()])
    header = ",".join(["E (MeV)", *responses])
    np.savetxt(folder / "response.csv", table, "%.6g", ",", header=header, comments="")

    rng = np.random.default_rng(1)
    expected = neutron.Spectrometer(ENERGIES, responses).fold(field().fluence)
    rows = [f"{name},{rate * rng.normal(1, 0.02):.4g},2" for name, rate in expected.items()]
    (folder / "readings.csv").write_text("\n".join(["detector,rate,error (%)", *rows, ""]))
