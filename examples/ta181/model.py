"""Neutron transmission through Ta-181: single-level Breit-Wigner resonances.

Each resonance is Doppler broadened (a Voigt profile), and the transmission is then folded with a
Gaussian energy resolution. Constants and resonances are from JEFF-3.3 (OECD NEA); the samples are
those of J. M. Brown et al., doi:10.1080/00295639.2023.2249786.
"""

from functools import lru_cache
from inspect import Parameter, Signature

import numpy as np
from scipy.special import wofz

SPIN, MASS_RATIO, RADIUS = 3.5, 179.393, 0.78  # the radius in 1e-12 cm, so that areas are barns
KT = 8.617333e-5 * 294.26  # eV
RESOLUTION = 2.5e-4  # of the energy
THICKNESS = {"1mm": 0.00566, "3mm": 0.017131}  # atoms a barn
FITTED = (194.0, 238.0)  # eV: resonances in this range are free
WINDOW = (200.0, 237.5)  # eV: the data that are fitted
GRID = np.arange(199.0, 238.5, 0.04)


def wave_number(energy):
    return 2.196771e-3 * MASS_RATIO / (MASS_RATIO + 1) * np.sqrt(energy)


@lru_cache(maxsize=64)  # a derivative moves one resonance at a time
def resonance(energy, spin, neutron_width, capture_width):
    """One resonance's part of the total cross section on `GRID`, in barns."""
    k = wave_number(GRID)
    neutron = neutron_width * np.sqrt(GRID / np.abs(energy))
    doppler = np.sqrt(4 * KT * GRID / MASS_RATIO)
    shape = wofz((GRID - energy + 0.5j * (neutron + capture_width)) / doppler)
    weight = (2 * spin + 1) / (2 * (2 * SPIN + 1))
    phase = np.exp(-2j * k * RADIUS)
    peak = weight * neutron * np.sqrt(np.pi) / (2 * doppler) * (shape * phase).real
    return 4 * np.pi / k**2 * peak


class Transmission:
    """The model for one sample, with the energy ``E<i>`` and neutron width ``G<i>`` of each
    resonance in `FITTED` free.

    `resonances` is a table of energy, spin and both widths, in eV. A fit starts from its values,
    with the neutron widths times `widths`, and keeps energies within 1 eV and widths below 1 eV.
    """

    __name__ = "Breit-Wigner transmission"

    def __init__(self, resonances, sample, widths=1.0):
        table = np.loadtxt(resonances, delimiter=",", skiprows=1)
        free = (table[:, 0] > FITTED[0]) & (table[:, 0] < FITTED[1])
        self.free, self.thickness = table[free], THICKNESS[sample]
        k = wave_number(GRID)
        potential = 4 * np.pi * (np.sin(k * RADIUS) / k) ** 2
        self.rest = potential + sum(resonance(*row) for row in table[~free])
        energies = {f"E{i}": value for i, value in enumerate(self.free[:, 0], 1)}
        neutron = {f"G{i}": value * widths for i, value in enumerate(self.free[:, 2], 1)}
        self.start = energies | neutron
        self.bounds = {name: (value - 1, value + 1) for name, value in energies.items()}
        self.bounds |= dict.fromkeys(neutron, (0, 1))
        # The signature tells Pertinent the parameters' names and start values.
        kind = Parameter.POSITIONAL_OR_KEYWORD
        parameters = [Parameter(name, kind, default=value) for name, value in self.start.items()]
        self.__signature__ = Signature([Parameter("x", kind), *parameters])
        self._folding = (None, None)

    def __call__(self, x, **parameters):
        energy, width = np.reshape([parameters[name] for name in self.start], (2, -1))
        total = self.rest + sum(map(resonance, energy, self.free[:, 1], width, self.free[:, 3]))
        if self._folding[0] is not x:
            kernel = np.exp(-0.5 * ((GRID - x[:, None]) / (RESOLUTION * x[:, None])) ** 2)
            self._folding = (x, kernel / kernel.sum(axis=1, keepdims=True))
        return self._folding[1] @ np.exp(-self.thickness * total)
