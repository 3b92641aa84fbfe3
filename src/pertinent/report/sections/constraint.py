"""A constraint of some bins by others."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.plot import diagnosis_plots, tune_plots
from pertinent.report.blocks import MOST_ROWS, Block, Picture, Table, drawing, summarised
from pertinent.report.sections.universes import height_for
from pertinent.studies.constrain import Constraint


def blocks(result: Constraint) -> Iterator[Block]:
    """Both tests, the model before and after, and the tension that is left."""
    yield from summarised(result)
    caption = "The model, with its 68% band, before and after the constraint."
    yield Picture(drawing(tune_plots.constraint, result), caption, True, height_for(result.data))
    if result.after is not None and result.after.ndf > 3:
        caption = "The tension in each mode, after the constraint."
        yield Picture(drawing(diagnosis_plots.mode_tension, result.after), caption, True, 3.0)
    columns = (result.data, result.prior, result.prediction)
    rows = [
        (str(number), *(rounded(each.values[i], each.errors[i]) for each in columns))
        for i, number in enumerate(result.target[:MOST_ROWS])
    ]
    header = ("bin", "data", "model before", "model after")
    yield Table(header, rows, "The values", folded=True, total=len(result.target))
