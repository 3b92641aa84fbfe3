"""The bins that an identified response should have."""

from collections.abc import Iterator

from pertinent.plot import training_plots as plots
from pertinent.report.blocks import Block, Facts, Picture, Text, drawing
from pertinent.studies.training import BinningAdvice


def blocks(advice: BinningAdvice) -> Iterator[Block]:
    """The edges, and the search that led to them."""
    reco, truth = advice.response.matrix.shape
    yield Facts({
        "truth bins": f"{truth} of {advice.truth_counts[0]}",
        "largest correlation of neighbours": f"{advice.correlations[-1]:.2f}",
        "reco bins": str(reco),
    })  # fmt: skip
    yield from map(Text, advice.summary().lines)
    caption = "Reco bins are refined for as long as the error falls."
    yield Picture(drawing(plots.binning_advice, advice), caption, wide=True, height=3.0)
