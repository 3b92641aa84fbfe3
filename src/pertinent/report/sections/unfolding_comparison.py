"""All unfolding methods on one problem."""

from collections.abc import Iterator

from pertinent.plot import unfolding_plots as plots
from pertinent.report.blocks import Block, Picture, summarised
from pertinent.studies.unfolding_comparison import UnfoldingComparison


def blocks(compared: UnfoldingComparison) -> Iterator[Block]:
    """How the methods do in pseudo-experiments, and what they make of the data."""
    caption = "The error of a typical bin, and how often the 68% ranges hold the true contents."
    yield Picture(lambda ax: plots.method_errors(compared, ax=ax), caption, wide=True, height=3.4)
    caption = "The results of the better methods on the data, as differences from the first's."
    yield Picture(lambda ax: plots.method_results(compared, ax=ax), caption, wide=True, height=3.2)
    yield from summarised(compared)
