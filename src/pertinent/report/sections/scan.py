"""A scan: one plot and one table."""

from collections.abc import Iterator

from pertinent.plot import ensemble_plots as plots
from pertinent.report.blocks import Block, Picture, Table, drawing
from pertinent.studies.scan import Scan

_FEW = 16


def blocks(result: Scan) -> Iterator[Block]:
    """The section of a scan."""
    caption = (
        f"{result.ensembles[0][0].n:,} pseudo-experiments at each value of {result.setting}, with "
        "their Monte Carlo errors. Dashes mark a sound analysis. The total error is the root mean "
        "square distance from the truth."
    )
    yield Picture(drawing(plots.scan, result), caption, wide=True, height=5.6)
    header, rows = result.table()
    yield Table(header, rows, "The figures of each ensemble", folded=len(rows) > _FEW)
