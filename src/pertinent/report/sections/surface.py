"""A sign-simplicity surface."""

from collections.abc import Iterator

from pertinent.plot import ssr_plots
from pertinent.report.blocks import Block, Picture, drawing, summarised
from pertinent.ssr import Surface

_LARGEST_K = 25


def blocks(result: Surface) -> Iterator[Block]:
    """The section."""
    yield from summarised(result)
    yield Picture(drawing(ssr_plots.smoothed_surface, result), "The surface.")
    sums = result.partial_sums(min(max(len(result.z) // 20, 10), _LARGEST_K))
    caption = "Sums of residual signs. Points above the line mean that the surface is too stiff."
    yield Picture(drawing(ssr_plots.partial_sums, sums), caption)
