"""A perceptron trained on signs."""

from collections.abc import Iterator

from pertinent.plot import ssr_plots
from pertinent.report.blocks import Block, Picture, drawing, summarised
from pertinent.ssr import Perceptron


def blocks(result: Perceptron) -> Iterator[Block]:
    """The section."""
    yield from summarised(result)
    yield Picture(drawing(ssr_plots.training_loss, result), "The loss during training.")
