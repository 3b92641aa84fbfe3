"""Closure and bottom-line tests."""

from collections.abc import Iterator

from pertinent.plot import unfolding_plots as plots
from pertinent.report.blocks import Block, Picture, Text, summarised
from pertinent.studies.unfolding_checks import UnfoldingChecks


def blocks(checks: UnfoldingChecks) -> Iterator[Block]:
    """The biases, and the χ² of each test truth at both levels."""
    yield Text(
        "Each truth is folded without noise and unfolded again, which shows its bias. It is also "
        "tested as a model: an unfolded result must not reject it more strongly than the data do."
    )
    yield from summarised(checks)
    caption = "Closure (the simulation) and reweighted closure (the other truths)."
    yield Picture(lambda ax: plots.closures(checks, ax=ax), caption, wide=True, height=3.4)
