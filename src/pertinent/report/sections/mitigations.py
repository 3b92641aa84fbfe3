"""One fit under several mitigations."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.mitigation import Mitigations
from pertinent.plot import tune_plots as plots
from pertinent.report.blocks import Block, Picture, Table, Text, drawing, summarised
from pertinent.report.sections.universes import height_for, titled


def blocks(result: Mitigations) -> Iterator[Block]:
    """The totals, predictions and parameters side by side."""
    yield Text(
        "A mitigation eases a mismatch without removing its cause. Each χ² belongs to its own "
        "changed errors, so they cannot be compared; after quantile mapping it is no test at all."
    )
    yield from summarised(result)
    for index, data in enumerate(result.data):
        caption = f"{titled(data)}The fit under each mitigation, and the data as published."
        yield Picture(drawing(plots.mitigations, result, index), caption, True, height_for(data))
    height = 0.6 + 1.9 * plots.slice_grid(len(plots.most_changed(result)))[0]
    caption = "The parameters that differ most between the mitigations."
    yield Picture(drawing(plots.mitigated_parameters, result), caption, True, height)
    rows = [
        (name, *map(rounded, result.values[:, column], result.errors[:, column]))
        for column, name in enumerate(result.names)
    ]
    yield Table(("parameter", *result.methods), rows, "All parameters", folded=len(rows) > 8)
