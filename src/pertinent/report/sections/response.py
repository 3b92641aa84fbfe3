"""A response: its matrix, and the efficiency, purity and stability of its bins."""

from collections.abc import Iterator

from pertinent.core.response import Response
from pertinent.plot import unfolding_plots as plots
from pertinent.report.blocks import Block, Facts, Picture, Table


def blocks(response: Response) -> Iterator[Block]:
    """What the detector does."""
    reco, truth = response.matrix.shape
    facts = {
        "reco × truth bins": f"{reco} × {truth}",
        "condition number": f"{response.condition:.3g}",
    }
    if response.fakes is not None:
        how = "corrected by purity" if response.scale is None else "subtracted"
        facts[f"fakes, {how}"] = f"{response.fake_share:.1%}"
    yield Facts(facts)
    caption = "Where the events of each truth bin are reconstructed, efficiency included."
    yield Picture(lambda ax: plots.response(response, ax=ax), caption, height=3.4)
    caption = (
        "Efficiency: reconstructed anywhere. Stability: of those, in the bin's own range. Purity: "
        "of all that is reconstructed in that range, the bin's own share."
    )
    yield Picture(lambda ax: plots.response_quality(response, ax=ax), caption, height=3.4)
    summary = response.summary()
    yield Table(summary.header, summary.rows, "The truth bins", folded=True, total=truth)
