"""What a tune adds to the section of its fit."""

from collections.abc import Iterator

from pertinent.core.measurement import Measurement
from pertinent.fitting.result import Fit
from pertinent.models.universes import Universes
from pertinent.plot import tune_plots as plots
from pertinent.report.blocks import Block, Heading, Picture, drawing


def extras(model: Universes, fit: Fit) -> Iterator[Block]:
    """The predictions before and after, and how far each parameter moved."""
    yield Heading("The tune")
    for index, (data, own) in enumerate(zip(fit.datasets, fit.models, strict=True)):
        if isinstance(own, Universes):
            caption = f"{titled(data)}The prediction before and after the tune, with 68% bands."
            yield Picture(drawing(plots.tune, fit, index), caption, True, height_for(data))
    if fit.setup.priors:
        caption = "The parameters before and after, in units of their priors."
        yield Picture(drawing(plots.parameter_pulls, fit), caption, wide=True, height=4.2)


def titled(data: Measurement) -> str:
    """The start of a caption that names a data set."""
    return f"“{data.name}”. " if data.name else ""


def height_for(data: Measurement) -> float:
    """The height of a picture of `data` by slices."""
    return 1.6 + 2.0 * plots.slice_grid(len(plots.slices_of(data)))[0]
