"""The cross-validation of one fit."""

from collections.abc import Iterator

from pertinent.fitting.cross_validation import CrossValidation
from pertinent.plot.cross_validation_plots import folds
from pertinent.report.blocks import Block, Picture, drawing, summarised


def blocks(result: CrossValidation) -> Iterator[Block]:
    """The folds, as a table and a picture."""
    yield from summarised(result)
    caption = "How well each fold is predicted from the others, given their correlations."
    yield Picture(drawing(folds, result), caption, height=3.0)
