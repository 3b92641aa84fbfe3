"""Which training spectra were kept."""

from collections.abc import Iterator

from pertinent.plot import training_plots as plots
from pertinent.report.blocks import Block, Facts, Picture, drawing, summarised
from pertinent.studies.training import Selection


def blocks(selection: Selection) -> Iterator[Block]:
    """The spectra's tests, and the models'."""
    yield Facts({"spectra kept": f"{len(selection.kept):,} of {len(selection.chi2):,}"})
    yield from summarised(selection)
    caption = "Each simulated reco spectrum, compared in shape with the data."
    yield Picture(drawing(plots.training_selection, selection), caption, wide=True, height=3.0)
