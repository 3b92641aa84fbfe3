"""The fitted model, away from the data."""

from collections.abc import Iterator

from pertinent.plot import fit_plots as plots
from pertinent.report.blocks import Block, Picture, drawing
from pertinent.report.sections.measurement import values_table
from pertinent.studies.quantities import ModelBand


def blocks(band: ModelBand) -> Iterator[Block]:
    """The band, and its numbers."""
    yield Picture(drawing(plots.band, band), "The model with its 68% band.", wide=True, height=3.0)
    yield values_table(band)
