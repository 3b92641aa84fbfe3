"""The data against a simulated spectrum."""

from collections.abc import Iterator

from pertinent.plot.measurement_plots import comparison
from pertinent.report.blocks import Block, Picture, summarised
from pertinent.studies.training import Agreement


def blocks(test: Agreement) -> Iterator[Block]:
    """The test, and where its χ² comes from."""
    yield from summarised(test)
    yield Picture(
        lambda ax: comparison(test.data, {"simulated": test.prediction}, errors=test.errors, ax=ax),
        "The simulated spectrum, scaled to the data. The errors are those of both.",
        wide=True,
    )
