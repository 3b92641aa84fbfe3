"""Quantities derived from a fit. Their section is their summary."""

from pertinent.studies.quantities import DerivedQuantities


def headline(derived: DerivedQuantities) -> dict[str, str]:
    """Each quantity with its error."""
    return {name: shown for name, _, shown in derived.summary().rows}
