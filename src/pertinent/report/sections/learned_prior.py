"""What `LearnedPrior` adds to an unfolded spectrum."""

from collections.abc import Iterator

from pertinent.plot import training_plots as plots
from pertinent.report.blocks import Block, Facts, Heading, Picture, drawing
from pertinent.unfolding.learned_prior.method import LearnedPrior
from pertinent.unfolding.result import Unfolded


def extras(method: LearnedPrior, result: Unfolded) -> Iterator[Block]:
    """The prior's settings and shapes."""
    details = result.details
    yield Heading("The learned prior")
    yield Facts({
        "shapes": f"{len(method.shapes):,}",
        "neighbours": str(details["neighbours"]),
        "width, length, floor": ", ".join(f"{details[k]:g}" for k in ("width", "length", "floor")),
        "probability outside the family": f"{details['outside']:.1%}",
    })  # fmt: skip
    caption = "The training shapes, scaled to the data, and the result with its 68% intervals."
    yield Picture(drawing(plots.prior_shapes, result), caption, wide=True, height=3.4)
