"""A sign-simplicity curve."""

from collections.abc import Iterator

from pertinent.plot import ssr_plots
from pertinent.report.blocks import Block, Picture, Table, drawing, summarised
from pertinent.ssr import Curve


def blocks(result: Curve) -> Iterator[Block]:
    """The section."""
    yield from summarised(result)
    caption = "The points and their curve. Triangles stand for points beyond the frame."
    yield Picture(drawing(ssr_plots.smoothed_curve, result), caption, wide=True)
    if result.ladder:
        rows = [(str(rung.threshold), str(rung.extrema), str(rung.test)) for rung in result.ladder]
        yield Table(("threshold", "extrema", "test"), rows, "The thresholds that were tried")
