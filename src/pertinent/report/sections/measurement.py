"""A measurement: its values, sources and correlations."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.core.measurement import Measurement
from pertinent.plot import measurement_plots as plots
from pertinent.report.blocks import MOST_ROWS, Block, Picture, Table

MOST_CORRELATED = 2000


def blocks(data: Measurement) -> Iterator[Block]:
    """The data as they were given."""
    yield Picture(
        lambda ax: plots.measurement(data, ax=ax),
        "The values, with their total errors.",
        wide=len(list(uncertainty_pictures(data))) % 2 == 0,
        height=3.4,
    )
    yield from uncertainty_pictures(data)
    yield values_table(data)


def values_table(data: Measurement) -> Table:
    """The values with their errors, folded away."""
    rows = [
        (data.label(i), rounded(data.values[i], data.errors[i]))
        for i in range(min(len(data), MOST_ROWS))
    ]
    header = ("bin", f"value ({data.unit})" if data.unit else "value")
    return Table(header, rows, "The values", folded=True, total=len(data))


def uncertainty_pictures(data: Measurement) -> Iterator[Picture]:
    """The sources, the correlations and the smearing, where there is something to see."""
    if len(data) > 1 and len(data.uncertainty) > 1:
        caption = "The error from each source, evaluated at the data."
        yield Picture(lambda ax: plots.uncertainties(data, ax=ax), caption, height=3.4)
    covariance = data.covariance()
    if 1 < len(data) <= MOST_CORRELATED and (covariance.full or covariance.shifts is not None):
        caption = "The correlations between the values."
        yield Picture(lambda ax: plots.correlations(data, ax=ax), caption, height=3.4)
    if (smearing := data.smearing) is not None:
        yield Picture(
            lambda ax: plots.matrix(smearing.matrix, xlabel="true bin", ylabel="bin", ax=ax),
            "The smearing, which is applied to any model before it is compared with the values.",
            height=3.4,
        )
