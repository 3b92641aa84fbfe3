"""A toy neutrino generator, and two measurements of its visible-energy spectrum."""

from pathlib import Path

import numpy as np

EDGES = np.linspace(0.2, 2.2, 26)
ENERGY = np.linspace(0.1, 4, 200)
DIALS = ("quasielastic", "two_body", "resonant", "binding", "suppression")


def flux(pulls=(0, 0, 0)):
    """Its three uncertainties are the total, the place of the peak, and the tail."""
    total, peak, tail = pulls
    scaled = ENERGY / (0.22 * (1 + 0.04 * peak))
    shape = scaled**4 * np.exp(-scaled) + 0.25 * (1 + 0.2 * tail) * np.exp(-ENERGY / 2)
    return shape * (1 + 0.1 * total)


def rate(dials, beam):
    """Events in each bin of visible energy."""
    quasielastic, two_body, resonant, binding, suppression = dials
    visible = (EDGES[1:] + EDGES[:-1])[:, None] / 2

    def channel(share, width):
        middle = share * ENERGY - 0.01 * binding
        return np.exp(-0.5 * ((visible - middle) / width) ** 2) / width

    low = 1 - 0.12 * suppression * np.exp(-ENERGY / 0.7)
    parts = (
        (1 + 0.15 * quasielastic) * np.tanh(2 * ENERGY) * low**2 * channel(0.97, 0.08)
        + 0.3 * (1 + 0.3 * two_body) * np.tanh(ENERGY) * channel(0.8, 0.12)
        + 0.6 * (1 + 0.2 * resonant) * np.tanh(ENERGY**2) * channel(0.7, 0.15)
    )
    return parts @ beam


def cross_section(dials, beam):
    """The cross section, averaged over a flux."""
    return rate(dials, beam) / beam.sum()


def generate(folder: Path) -> None:
    rng = np.random.default_rng(3)
    centre, nominal = np.zeros(len(DIALS)), flux()
    throws = rng.normal(size=(300, len(DIALS)))
    two_dials = throws * [1, 0, 1, 0, 0]
    np.savez(
        folder / "universes.npz",
        names=DIALS,
        parameters=throws,
        predictions=[cross_section(row, nominal) for row in throws],
        nominal=cross_section(centre, nominal),
        narrow_parameters=throws[:, [0, 2]],
        narrow_predictions=[cross_section(row, nominal) for row in two_dials],
    )

    def measure(dials, real):
        """The experiment divides what it counts by the nominal total flux."""
        expected = rate(dials, real) / nominal.sum()
        errors = 0.008 * np.sqrt(expected * expected.max())
        return {"values": expected + errors * rng.normal(size=len(errors)), "stat": errors}

    # The result is quoted for the real flux, whatever that was. So one standard deviation of each
    # flux parameter makes an error in the data, through the total flux, and another error in a
    # prediction that is averaged over the nominal flux.
    varied = [flux(pulls) for pulls in np.eye(3)]
    exact = np.transpose([cross_section(centre, beam) for beam in varied])
    np.savez(
        folder / "real_flux.npz",
        edges=EDGES,
        **measure([0.5, -0.5, 0.5, 0, 0], flux([0.3, 2, -1])),
        data_shifts=np.transpose([rate(centre, beam) / nominal.sum() for beam in varied]) - exact,
        prediction_shifts=cross_section(centre, nominal)[:, None] - exact,
    )
    np.savez(folder / "nominal_flux.npz", edges=EDGES, **measure([0, 1.5, 0, 1.5, 2], nominal))
