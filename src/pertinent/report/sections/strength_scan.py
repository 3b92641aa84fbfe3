"""Bias, spread and coverage against the strength of the regularisation."""

from collections.abc import Iterator

from pertinent.plot import unfolding_plots as plots
from pertinent.report.blocks import Block, Picture, summarised
from pertinent.studies.unfolding_comparison import StrengthScan


def blocks(scan: StrengthScan) -> Iterator[Block]:
    """The curves, then their numbers."""
    caption = "The error of a typical bin, and how often the 68% ranges hold the true contents."
    yield Picture(lambda ax: plots.strength_scan(scan, ax=ax), caption, wide=True, height=3.2)
    yield from summarised(scan)
