"""Neutron spectrometry: from Bonner sphere readings to a spectrum and its dose."""

from pertinent.neutron.coefficients import (
    DoseCoefficients,
    ambient_coefficients,
    effective_coefficients,
)
from pertinent.neutron.energy import NeutronSpectrum
from pertinent.neutron.job import dose
from pertinent.neutron.readings import Field
from pertinent.neutron.result import Dose, FieldQuantity
from pertinent.neutron.shapes import physics_prior, physics_shapes
from pertinent.neutron.spectrometer import Spectrometer

__all__ = [
    "Dose",
    "DoseCoefficients",
    "Field",
    "FieldQuantity",
    "NeutronSpectrum",
    "Spectrometer",
    "ambient_coefficients",
    "dose",
    "effective_coefficients",
    "physics_prior",
    "physics_shapes",
]
